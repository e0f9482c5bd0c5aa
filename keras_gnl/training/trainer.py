"""Trains a prepared model and calibrates its intervals, within a deadline."""

import dataclasses
import math
import time
from collections.abc import Sequence

import keras
import numpy as np
from tqdm import tqdm

from keras_gnl.checks import check_count
from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor
from keras_gnl.significance import sure_gain
from keras_gnl.training.calibration import fit_intervals
from keras_gnl.training.checkpoints import Checkpoint
from keras_gnl.training.descent import descend
from keras_gnl.training.packing import as_state
from keras_gnl.training.progress import Schedule
from keras_gnl.training.steps import Step

MIN_STEPS = 300
WARM_CHECKS = 3
COMPILE_SECONDS = 10
"""With less time than this left, a fitted start is not trained further."""

CHECK_SHARE, CHECK_SECONDS = 0.01, 2
"""Under a deadline, a check takes this share of the time, or that long."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a stretch of training ended.

    Attributes:
        val_loss: The validation loss of the weights that the model now holds.
            It has no penalty in it.
        trained: Whether those came from training, and are not its start.
        reached: The best weights of the training, whether kept or not.
        interrupted: Whether Ctrl-C ended it.
    """

    val_loss: float
    trained: bool
    reached: list[np.ndarray]
    interrupted: bool = False


class Trainer:
    """Trains a predictor's prepared model, and calibrates its intervals.

    Args:
        predictor: Holds the prepared model.
        training: The windows to train on.
        validation: The windows that choose the weights and the intervals.
    """

    step: Step | None
    """Takes each step. Unless a team sets its own, `train` makes one."""

    def __init__(
        self, predictor: Predictor, training: Windows, validation: Windows
    ) -> None:
        self.predictor, self.model = predictor, predictor.model
        self.training, self.validation = training, validation
        self.renew_recipe()
        self.checked = predictor.sample_origins(validation.origins)
        self.most_read = math.inf

    def num_steps(self, epochs: int | None = None) -> int:
        """Returns the steps in `epochs` passes, or in a whole training."""
        if epochs is None:
            return max(MIN_STEPS, self.recipe.num_steps)
        return check_count("epochs", epochs) * len(self.training)

    def window_losses(self) -> np.ndarray:
        """Returns the recipe's loss on each checked validation window."""
        forecasts = self.predictor.forecasts(
            self.validation.panel, self.checked
        )
        batches = [batch for _, batch in forecasts]
        actual, outputs = (
            keras.ops.array(np.concatenate([batch[name] for batch in batches]))
            for name in ("actual", "parameters")
        )
        return keras.ops.convert_to_numpy(
            self.recipe.loss.call(actual[..., None], outputs)
        )

    def _affordable(self, origins: np.ndarray) -> np.ndarray:
        return origins[:: max(1, math.ceil(len(origins) / self.most_read))]

    def _limit_checks(self, deadline: float) -> None:
        """Checks fewer windows where reading them would use the time up."""
        probe = self.checked[:16]
        for _ in range(2):  # The first pass compiles.
            began = time.monotonic()
            list(self.predictor.forecasts(self.validation.panel, probe))
        each = (time.monotonic() - began) / len(probe)
        allowed = max(CHECK_SECONDS, CHECK_SHARE * (deadline - began))
        self._read_at_most(max(32, allowed / each))

    def _read_at_most(self, num_windows: float) -> None:
        self.most_read = num_windows
        self.checked = self._affordable(self.checked)

    def train(
        self,
        num_steps: int,
        deadline: float,
        callbacks: Sequence[keras.callbacks.Callback],
        bar: tqdm,
        warm: list[np.ndarray] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> Outcome:
        """Leaves the model with its best weights.

        Args:
            num_steps: Steps to take if time allows.
            deadline: The `time.monotonic()` by which to end; may be infinite.
            callbacks: The user's callbacks.
            bar: A progress bar whose total is 1.
            warm: Weights to go on from, in place of the model's. They are
                checked seldom, so that they have adapted by the first check.
            checkpoint: An open one. If it has found a state, the model holds
                the start of that state's training.
        """
        model, recipe = self.model, self.recipe
        found = checkpoint.found if checkpoint else {}
        if found:
            self._read_at_most(found["most_read"])
        elif math.isfinite(deadline) and math.isinf(self.most_read):
            self._limit_checks(deadline)
        began = time.monotonic()
        start, before = model.get_weights(), self.window_losses()
        # Four such passes follow the last step.
        deadline -= 4 * (time.monotonic() - began) + 1
        delay = 0 if recipe.optimizer.built else COMPILE_SECONDS
        hurried = recipe.fitted_start and deadline - time.monotonic() <= delay
        if (hurried and not found) or not model.trainable_weights:
            return Outcome(float(before.mean()), False, warm or start)

        if checkpoint:
            checkpoint.constants = as_state(self.predictor)
            checkpoint.constants["most_read"] = self.most_read
        self.step = self.step or Step(model, recipe, self.training, num_steps)
        if warm:
            model.set_weights(warm)
        steps_windows = num_steps * self.training.batch_size
        affordable = np.clip(0.05 * steps_windows / len(self.checked), 10, 20)
        schedule = Schedule(num_steps, deadline)
        loss = descend(
            model,
            recipe,
            self.training,
            schedule,
            min(WARM_CHECKS if warm else int(affordable), num_steps),
            lambda: float(self.window_losses().mean()),
            callbacks,
            bar,
            self.step,
            checkpoint,
        )
        reached, trained = model.get_weights(), math.isfinite(loss)
        if recipe.fitted_start:
            trained &= _clearly_positive(before - self.window_losses())
        elif not trained and not schedule.interrupted:
            rate = float(recipe.optimizer.learning_rate)
            raise ValueError(
                "Training diverged: its validation loss is not a number. Lower "
                f"`learning_rate` from {rate:g}."
            )
        if not trained:
            model.set_weights(start)
            loss = float(before.mean())
        return Outcome(loss, trained, reached, schedule.interrupted)

    def renew_recipe(self) -> None:
        """Compiles the model afresh, for its present options.

        A new optimizer has no moments, which would triple a saved file.
        """
        self.recipe = self.model.training_recipe(self.training)
        self.model.compile(self.recipe.optimizer, self.recipe.loss)
        self.step = None

    def finish(self) -> None:
        """Drops the optimizer's state, and calibrates the intervals."""
        self.renew_recipe()
        seen = self.predictor.sample_origins(self.training.origins)
        fit_intervals(
            self.predictor,
            self.training.in_order(self._affordable(seen), 1),
            self.validation.in_order(self.checked, 1),
        )


def _clearly_positive(gains: np.ndarray) -> bool:
    """Tests the mean gain over stretches of windows against its spread.

    The best of many checks beats the start by luck, and such a model is worse
    on new rows.
    """
    count = min(10, len(gains) // 4)
    if count < 3:
        return False
    stretches = [stretch.mean() for stretch in np.array_split(gains, count)]
    return bool(sure_gain(np.array(stretches)) > 0)
