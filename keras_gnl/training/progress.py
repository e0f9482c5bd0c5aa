"""Where a training stands: its schedule, its checks and its best weights."""

import dataclasses
import math
import time

import keras
import numpy as np

from keras_gnl.models import NetworkModel
from keras_gnl.training.averaging import RunningMean
from keras_gnl.training.packing import State

WARM_UP = 0.03


class Schedule:
    """Tells how much of the training is done, by steps or by the clock.

    Args:
        num_steps: Steps to take if time allows.
        deadline: The `time.monotonic()` by which to end; may be infinite.
    """

    def __init__(self, num_steps: int, deadline: float) -> None:
        self.num_steps, self.deadline = num_steps, deadline
        self.step, self.done = 0, 0.0
        self.interrupted = False
        self._start: tuple[float, float] | None = None

    def rate(self) -> float:
        """Returns the share of the peak learning rate: warm-up, then cosine.

        It follows the share that is done, so that a short budget still gets
        the whole curve.
        """
        rise = min(1, (self.done + 1 / self.num_steps) / WARM_UP)
        return rise * (1 + math.cos(math.pi * self.done)) / 2

    def advance(self) -> None:
        """Counts a step. The first one compiles, so the clock starts after."""
        now = time.monotonic()
        self.step += 1
        began, before = self._start = self._start or (now, self.done)
        spent = (now - began) / max(self.deadline - began, 1e-9)
        by_clock = before + (1 - before) * spent
        self.done = min(1, max(self.step / self.num_steps, by_clock))


@dataclasses.dataclass
class Checks:
    """The validation checks, each of which ends an epoch.

    Attributes:
        count: How many are planned.
        best: The weights at the best one so far.
        epoch: The number of the next one.
        losses: The loss of each step since the last one.
    """

    count: int
    best: list[np.ndarray]
    best_loss: float = math.inf
    best_epoch: int = 0
    epoch: int = 0
    losses: list[float] = dataclasses.field(default_factory=list)

    def is_due(self, done: float) -> bool:
        """Tells whether to check, now that this share of training is done."""
        return done >= (self.epoch + 1) / self.count

    def note(self, loss: float, model: NetworkModel) -> None:
        """Keeps the model's weights if their `loss` is the best so far."""
        if loss < self.best_loss:
            self.best = model.get_weights()
            self.best_loss, self.best_epoch = loss, self.epoch

    def are_over(self) -> bool:
        """Tells whether a third of them in a row have brought no new best."""
        return self.epoch - self.best_epoch > max(3, self.count / 3)


class Run:
    """All that changes while a compiled model trains."""

    def __init__(
        self, model: NetworkModel, schedule: Schedule, num_checks: int
    ) -> None:
        self.model, self.schedule = model, schedule
        self.checks = Checks(num_checks, model.get_weights())
        self.mean = RunningMean()

    def state(self) -> State:
        """Returns what `restore` needs to go on exactly from here."""
        schedule = self.schedule
        return {
            "variables": [variable.numpy() for variable in self._variables()],
            "schedule": [schedule.step, schedule.num_steps, schedule.done],
            **{f"checks_{k}": v for k, v in vars(self.checks).items()},
            **{f"mean_{k}": v for k, v in vars(self.mean).items()},
        }

    def restore(self, state: State) -> None:
        """Goes back to where `state` was called."""
        values = state["variables"]
        for variable, value in zip(self._variables(), values, strict=True):
            variable.assign(value)
        step, num_steps, self.schedule.done = state["schedule"]
        # Another number of replicas can mean another number of steps.
        self.schedule.step = step * self.schedule.num_steps // num_steps
        for name, part in [("checks", self.checks), ("mean", self.mean)]:
            vars(part).update({k: state[f"{name}_{k}"] for k in vars(part)})

    def _variables(self) -> list[keras.Variable]:
        model = self.model
        return model.weights + model.random_states() + model.optimizer.variables
