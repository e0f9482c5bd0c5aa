"""Where a training stands, and how it follows the steps and the clock."""

import dataclasses
import math
import time
from collections.abc import Iterator

import numpy as np

from keras_gnl.checks import check_number
from keras_gnl.models.recipe import annealed

SEQUEL_RATE = 0.2
"""The share of the peak rate at which a trained model learns further rows."""

NUM_SAMPLES = 200
"""How often the weights are sampled for their mean in a whole training."""

MEMORY = 0.1
"""The mean covers about this last share of the samples so far."""


@dataclasses.dataclass
class TrainState:
    """All that changes in a training, apart from the model's variables.

    Attributes:
        num_steps: Steps to take if time allows.
        num_checks: Validation checks planned. Each one ends an epoch.
        best_weights: Those at the best check so far.
        is_sequel: Whether it goes on from a whole training, at a lower rate.
        done: The share of the training that is done, by steps or by the clock.
        losses: The loss of each step in this epoch.
        mean_weights: A running mean, which is rid of the last batches' noise.
        next_sample: The share done at which that takes its next sample.
    """

    num_steps: int
    num_checks: int
    best_weights: list[np.ndarray]
    is_sequel: bool = False
    best_loss: float = math.inf
    best_epoch: int = 0
    step: int = 0
    done: float = 0.0
    epoch: int = 0
    losses: list[float] = dataclasses.field(default_factory=list)
    mean_weights: list[np.ndarray] = dataclasses.field(default_factory=list)
    num_samples: int = 0
    next_sample: float = 0.0
    interrupted: bool = False

    def rate(self, hold: float = 0.0) -> float:
        """Returns the share of the peak learning rate: warm-up, then cosine.

        It follows the share that is done, so that a short budget still gets
        the whole curve. `hold` is the recipe's; a sequel has none.
        """
        peak, hold = (SEQUEL_RATE, 0) if self.is_sequel else (1, hold)
        return peak * annealed(self.done, 1 / self.num_steps, hold)

    def check_is_due(self) -> bool:
        return self.done >= (self.epoch + 1) / self.num_checks

    def has_stalled(self) -> bool:
        """Tells whether a third of the checks in a row brought no new best."""
        return self.epoch - self.best_epoch > max(3, self.num_checks / 3)

    def add_to_mean(self, weights: list[np.ndarray]) -> None:
        self.num_samples += 1
        self.next_sample = self.done + 1 / NUM_SAMPLES
        uptake = min(1, 1 / (MEMORY * self.num_samples))
        pairs = zip(self.mean_weights or weights, weights, strict=True)
        self.mean_weights = [old + uptake * (new - old) for old, new in pairs]

    def averaged(self, present: list[np.ndarray]) -> list[np.ndarray]:
        """Returns the mean, with the exact zeros of the `present` weights.

        Keras's own moving average would lose the lasso's zeros.
        """
        return [
            np.where(weight == 0, weight, mean)
            for mean, weight in zip(self.mean_weights, present, strict=True)
        ]


def schedule(state: TrainState, deadline: float) -> Iterator[float]:
    """Yields the share done after each step: by steps, or by the clock.

    The first step compiles, so the clock starts after it. `deadline` is a
    `time.monotonic()`, and may be infinite.
    """
    began = now = time.monotonic()
    before = state.done
    while True:
        spent = (now - began) / max(deadline - began, 1e-9)
        by_clock = before + (1 - before) * spent
        yield min(1, max(state.step / state.num_steps, by_clock))
        now = time.monotonic()


def budget(max_minutes: float | None) -> float:
    """Returns `max_minutes` in seconds; infinite for `None`."""
    if max_minutes is None:
        return math.inf
    return 60 * check_number("max_minutes", max_minutes)
