"""How a model is best trained."""

import dataclasses
import math

import keras

LEAST_SECONDS = 60

WARM_UP = 0.03
"""The share of a training over which the learning rate rises to its peak."""


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How a model is best trained.

    Attributes:
        optimizer: Its learning rate is the peak of the schedule.
        loss: Takes targets and forecasts in the table's units.
        num_steps: Steps to take when time is no concern.
        anneal: Whether the learning rate warms up and then decays.
        average: Whether a running mean of the weights is checked and kept.
        fitted_start: Whether `prepare` alone gives a good model, which stands
            unless training clearly beats it on the validation rows.
        prune: Whether edges must reach `regularizers.EDGE_THRESHOLD`, since
            the optimizer does not hold the others at zero.
        beta_range: The least and the largest `beta` that are worth trying.
        hold: The share of the training before the learning rate decays.
        batches_a_step: Batches that `Forecaster` joins for one step.
    """

    optimizer: keras.Optimizer
    loss: keras.Loss
    num_steps: int
    anneal: bool
    fitted_start: bool = False
    prune: bool = False
    beta_range: tuple[float, float] | None = None
    average: bool = False
    hold: float = 0.0
    batches_a_step: int = 1


def granted(seconds: float) -> float:
    """Returns the time for the work without gradients, under a time limit.

    A short limit comes out of the training alone. One of 0 asks for a whole
    initial estimate, and no more.
    """
    return max(seconds, LEAST_SECONDS) if seconds else math.inf


def annealed(done: float, step: float, hold: float = 0.0) -> float:
    """Returns the share of the peak learning rate: warm-up, then cosine.

    Args:
        done: The share of the training that is done.
        step: The share that the next step adds.
        hold: The share that is done when the cosine begins.
    """
    angle = math.pi * max(0, done - hold) / (1 - hold)
    return min(1, (done + step) / WARM_UP) * (1 + math.cos(angle)) / 2
