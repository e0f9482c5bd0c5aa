"""Trains a prepared model and calibrates its intervals, within a deadline."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import keras
import numpy as np

from keras_gnl.callbacks import sparsity, with_sparse_iterate
from keras_gnl.checks import check_count
from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor
from keras_gnl.regularizers import prune
from keras_gnl.significance import MIN_TEST_WINDOWS, clearly_positive
from keras_gnl.training import devices
from keras_gnl.training.calibration import fit_intervals
from keras_gnl.training.checkpoints import Checkpoint, State, as_state
from keras_gnl.training.data import Split
from keras_gnl.training.probe import training_may_pay
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.schedule import TrainState, schedule

MIN_STEPS = 300
WARM_CHECKS = 3
COMPILE_SECONDS = 10
"""With less time than this left, an initial estimate is not trained further."""

CHECK_SHARE, CHECK_SECONDS = 0.01, 2
"""Under a deadline, a check takes this share of the time, or that long."""

ALL_CHECKS_SHARE, MIN_CHECKS = 0.1, 3
"""All checks together take this share, or a short fit would do little else."""

CHECKED_VALUES = 45_000_000
"""Nor do they read more than this, though each needs some dozens of windows."""

SEQUEL_STEPS = 100
"""A longer pass of `train_on` is halved, since its windows overlap."""

SEQUEL_WINDOWS = 256
"""So many windows tell whether `train_on` has done harm."""


class Outcome(NamedTuple):
    """How a training ended.

    Attributes:
        val_loss: The validation loss of the weights that the model now holds.
            It has no penalty in it.
        trained: Whether those came from training, not the initial estimate.
        reached: The best weights of the training, whether kept or not.
        interrupted: Whether Ctrl-C ended it.
        num_steps: The steps that were taken.
    """

    val_loss: float
    trained: bool
    reached: list[np.ndarray]
    interrupted: bool = False
    num_steps: int = 0


class Trainer:
    """Trains a predictor's prepared model, and calibrates its intervals.

    It takes each step on one device; a subclass may override `train_step`.

    Args:
        data: The windows to train on, and those that choose the weights and
            the intervals.
        predictor: Holds the prepared model.
    """

    xla = False

    def __init__(self, data: Split, predictor: Predictor) -> None:
        self.predictor, self.model = predictor, predictor.model
        self.training, self.validation = data.training, data.validation
        self.num_nodes = len(predictor.schema.nodes)
        self.max_windows = math.inf
        self.renew_recipe()

    def renew_recipe(self) -> None:
        """Compiles the model afresh, for its present options.

        A new optimizer has no moments, which would triple a saved file.
        """
        self.recipe = self.model.training_recipe(self.training)
        self.model.compile(self.recipe.optimizer, self.recipe.loss)
        self._traced = False

    def num_steps(self, epochs: int | None = None) -> int:
        """Returns the steps in `epochs` passes, or in a whole training."""
        if epochs is None:
            return max(MIN_STEPS, self.recipe.num_steps)
        return check_count("epochs", epochs) * len(self.training)

    @property
    def step_size(self) -> int:
        """Windows in a step."""
        size = self.training.batch_size * self.recipe.batches_a_step
        return min(size, len(self.training.origins))

    def train(
        self,
        num_steps: int,
        deadline: float,
        callbacks: Sequence[keras.callbacks.Callback],
        bar: ProgressBar,
        warm: list[np.ndarray] | None = None,
        checkpoint: Checkpoint | None = None,
        probe: bool = False,
    ) -> Outcome:
        """Leaves the model with its best weights, or its initial estimate.

        Args:
            num_steps: Steps to take if time allows.
            deadline: The `time.monotonic()` by which to end; may be infinite.
            callbacks: The user's callbacks.
            bar: Shows the progress.
            warm: Weights to go on from, in place of the model's. They are
                checked seldom, so that they have adapted by the first check.
            checkpoint: An open one. If it has found a state, the model holds
                the initial weights of that state's training.
            probe: Whether to ask `may_gain` before the first step.
        """
        model, recipe = self.model, self.recipe
        found = checkpoint.found if checkpoint else {}
        if found:
            self.max_windows = found["max_windows"]
        elif math.isfinite(deadline) and math.isinf(self.max_windows):
            self.max_windows = self._affordable_windows(deadline)
        began = time.monotonic()
        initial, before = model.get_weights(), self.window_losses()
        # Four such passes follow the last step.
        each = max(time.monotonic() - began, 1e-3)
        deadline -= 4 * each + 1
        delay = 0 if recipe.optimizer.built else COMPILE_SECONDS
        hurried = not found and deadline - time.monotonic() <= delay
        futile = not callbacks and len(before) < MIN_TEST_WINDOWS
        skipped = recipe.fitted_start and (hurried or futile)
        skipped = skipped or (probe and not found and not self.may_gain())
        if skipped or not model.trainable_weights:
            return Outcome(float(before.mean()), False, warm or initial)

        if checkpoint:
            checkpoint.constants = as_state(self.predictor)
            checkpoint.constants["max_windows"] = self.max_windows
        if warm:
            model.set_weights(warm)
        passes = num_steps * self.training.batch_size / len(before)
        timely = ALL_CHECKS_SHARE * (deadline - began) / each
        values = len(before) * self.validation.window * self.num_nodes
        most = max(MIN_CHECKS, min(timely, CHECKED_VALUES / values))
        affordable = min(np.clip(0.05 * passes, 10, 20), most)
        num_checks = min(WARM_CHECKS if warm else int(affordable), num_steps)
        state = TrainState(num_steps, num_checks, model.get_weights())
        self.optimize(state, deadline, callbacks, bar, checkpoint)
        loss, trained = state.best_loss, math.isfinite(state.best_loss)
        if recipe.fitted_start:
            trained &= clearly_positive(before - self.window_losses())
        elif not trained and not state.interrupted:
            rate = float(recipe.optimizer.learning_rate)
            raise ValueError(
                "Training diverged: its validation loss is not a number. Lower "
                f"`learning_rate` from {rate:g}."
            )
        if not trained:
            model.set_weights(initial)
            loss = float(before.mean())
        return Outcome(
            loss, trained, state.best_weights, state.interrupted, state.step
        )

    def may_gain(self) -> bool:
        """Tells whether training could beat the model's initial estimate."""
        if not self.recipe.fitted_start or self.model.likelihood:
            return True
        return training_may_pay(self.predictor, *self._samples())

    def train_on(
        self,
        windows: Windows,
        most_steps: int,
        deadline: float,
        bar: ProgressBar,
    ) -> None:
        """Takes a trained model through `windows` once, at a low rate.

        No row is left to validate that, so the new weights stay if they suit
        these very windows better. A likelihood's head stays as calibrated.
        """
        model, self.training, self.validation = self.model, windows, windows
        delay = 0 if self.recipe.optimizer.built else COMPILE_SECONDS
        whole = len(windows.origins) // self.step_size
        num_steps = min(whole, max(SEQUEL_STEPS, whole // 2), most_steps)
        if not num_steps or deadline - time.monotonic() <= delay:
            return
        head = model.likelihood and model.likelihood_head.get_weights()
        self.max_windows = min(self.max_windows, SEQUEL_WINDOWS)
        loss = float(self.window_losses().mean())
        state = TrainState(num_steps, 1, model.get_weights(), True, loss)
        self.optimize(state, deadline, [], bar)
        if head:
            model.likelihood_head.set_weights(head)

    def optimize(
        self,
        state: TrainState,
        deadline: float,
        callbacks: Sequence[keras.callbacks.Callback],
        bar: ProgressBar,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """The training loop. It leaves the best weights, even after Ctrl-C.

        This is not `model.fit`, whose epochs can't follow the clock. It
        updates `state`; the other arguments are those of `train`.
        """
        model, recipe = self.model, self.recipe
        optimizer = recipe.optimizer
        if not optimizer.built:
            self.xla = self.suits_xla(state.num_steps, deadline)
            model.compile(optimizer, recipe.loss, jit_compile=self.xla)
            # Or the first step would be traced twice.
            optimizer.build(model.trainable_weights)
        model.stop_training = False
        peak = float(optimizer.learning_rate)
        anneal = recipe.anneal or state.is_sequel
        if checkpoint and checkpoint.found:
            self._restore(state, checkpoint.found)
        sparse, *others = with_sparse_iterate(list(callbacks))
        hooks = keras.callbacks.CallbackList(
            [sparse, *others],
            add_history=True,
            model=model,
            verbose=0,
            epochs=state.num_checks,
            steps=math.ceil(state.num_steps / state.num_checks),
        )
        batches = itertools.islice(self._batches(), state.step, None)
        shares_done = schedule(state, deadline)
        bar.set_description("Compiling")
        hooks.on_train_begin()
        try:
            for count, origins in enumerate(batches):
                if count == 0 or not state.losses:
                    hooks.on_epoch_begin(state.epoch)
                if checkpoint:
                    checkpoint.offer(lambda: self._snapshot(state))
                if anneal:
                    optimizer.learning_rate = peak * state.rate(recipe.hold)
                model.on_progress(max(state.done, state.is_sequel))
                hooks.on_train_batch_begin(len(state.losses))
                logs = self.train_step(state.step, origins)
                hooks.on_train_batch_end(len(state.losses), logs)
                state.losses.append(logs["loss"])
                state.step += 1
                state.done = next(shares_done)
                if recipe.average and state.done >= state.next_sample:
                    state.add_to_mean(model.get_weights())
                if count == 0:
                    bar.start_training(state.done)
                bar.advance(state.done)
                if model.stop_training or state.check_is_due():
                    sparse.settle()
                    self._check(state, hooks, bar)
                    finished = model.stop_training or state.done >= 1
                    if finished or state.has_stalled():
                        break
                    state.epoch, state.losses = state.epoch + 1, []
        except KeyboardInterrupt:
            state.interrupted = True
        sparse.settle()
        hooks.on_train_end()
        model.set_weights(state.best_weights)
        if anneal:
            optimizer.learning_rate = peak

    def train_step(self, number: int, origins: np.ndarray) -> dict[str, float]:
        """Takes step `number` on the windows at `origins`; returns its logs."""
        batch = self.training.cut(origins)
        with contextlib.ExitStack() as stack:
            if not self.xla:
                stack.enter_context(devices.as_traced())
            if not self._traced:
                stack.enter_context(devices.precision(self.model))
            self.model.reset_metrics()
            logs = self.model.train_on_batch(*batch, return_dict=True)
        self._traced = True
        return logs

    def suits_xla(self, num_steps: int, deadline: float = math.inf) -> bool:
        """Tells whether XLA compiles the step. Sizes decide, so fits repeat."""
        if deadline - time.monotonic() <= self.model.xla_seconds:
            return devices.xla_pays(0)
        rows = min(self.training.window, self.model.trained_rows)
        values = num_steps * self.step_size * rows * self.num_nodes
        return devices.xla_pays(values)

    def window_losses(self) -> np.ndarray:
        """Returns the recipe's loss on each checked validation window."""
        forecasts = self.predictor.forecasts(
            self.validation.panel, self._sample(self.validation)
        )
        batches = [batch for _, batch in forecasts]
        actual, outputs, lost = (
            np.concatenate([batch[name] for batch in batches])
            for name in ("actual", "parameters", "lost")
        )
        actual = np.where(lost, np.nan, actual)[..., None]
        outputs = np.where(lost[..., None], np.float32(1), outputs)
        losses = self.recipe.loss.call(*map(keras.ops.array, (actual, outputs)))
        return keras.ops.convert_to_numpy(losses)

    def calibrate(self) -> None:
        """Fits the intervals: their size on the validation windows."""
        fit_intervals(self.predictor, *self._samples())

    def alone_for(self, predictor: Predictor) -> "Trainer":
        """Returns a trainer on one device; this one, if its step will do."""
        if predictor is self.predictor and type(self) is Trainer:
            return self
        trainer = Trainer(Split(self.training, self.validation), predictor)
        trainer.max_windows = self.max_windows
        if predictor is self.predictor:
            # With the optimizer's moments, a cluster ends as one device does.
            recipe = trainer.recipe = self.recipe
            trainer.xla = self.xla
            self.model.compile(
                recipe.optimizer, recipe.loss, jit_compile=self.xla
            )
        return trainer

    def end_progress(
        self, bar: ProgressBar, title: str, outcome: Outcome
    ) -> None:
        """Fills the bar, and describes the weights that were kept."""
        logs = {"val_loss": outcome.val_loss, **sparsity(self.model)}
        bar.set_postfix(logs, refresh=False)
        kept = "" if outcome.trained else " (initial estimate kept)"
        bar.finish(title + kept)

    def _batches(self) -> Iterator[np.ndarray]:
        """Yields whole batches only: another shape would be compiled anew."""
        random, size = np.random.default_rng(self.model.seed), self.step_size
        while True:
            order = random.permutation(self.training.origins)
            yield from order[len(order) % size :].reshape(-1, size)

    def _check(
        self,
        state: TrainState,
        hooks: keras.callbacks.CallbackList,
        bar: ProgressBar,
    ) -> None:
        """Validates the weights that would be kept, and ends the epoch.

        Those may be averaged and pruned, but training goes on from its own,
        so weak edges may go on growing. What a callback sets, stays.
        """
        model, own = self.model, self.model.get_weights()
        if self.recipe.average:
            model.set_weights(state.averaged(own))
        if self.recipe.prune:
            prune(model)
        shown, loss = model.get_weights(), float(self.window_losses().mean())
        if loss < state.best_loss:
            state.best_weights = shown
            state.best_loss, state.best_epoch = loss, state.epoch
        logs = {"val_loss": loss, **sparsity(model)}
        bar.set_postfix(logs, refresh=False)
        logs = {"loss": float(np.mean(state.losses)), **logs}
        hooks.on_epoch_end(state.epoch, logs)
        if self.recipe.average or self.recipe.prune:
            triples = zip(model.get_weights(), shown, own, strict=True)
            model.set_weights(
                [np.where(now == seen, old, now) for now, seen, old in triples]
            )

    def _sample(self, windows: Windows) -> np.ndarray:
        """Returns as many origins as a check or a calibration can afford."""
        origins = self.predictor.sample_origins(windows.origins)
        return origins[:: max(1, math.ceil(len(origins) / self.max_windows))]

    def _samples(self) -> tuple[Windows, Windows]:
        return (
            self.training.in_order(self._sample(self.training), 1),
            self.validation.in_order(self._sample(self.validation), 1),
        )

    def _affordable_windows(self, deadline: float) -> float:
        """Returns how many a check can read without using the time up."""
        probe = self._sample(self.validation)[:16]
        for _ in range(2):  # The first pass compiles.
            began = time.monotonic()
            list(self.predictor.forecasts(self.validation.panel, probe))
        each = (time.monotonic() - began) / len(probe)
        allowed = max(CHECK_SECONDS, CHECK_SHARE * (deadline - began))
        return max(32, allowed / each)

    def _variables(self) -> list[keras.Variable]:
        model = self.model
        return model.weights + model.random_states() + model.optimizer.variables

    def _snapshot(self, state: TrainState) -> State:
        """Returns what `_restore` needs to go on exactly from here."""
        values = [variable.numpy() for variable in self._variables()]
        return {**vars(state), "variables": values}

    def _restore(self, state: TrainState, found: State) -> None:
        values, num_steps = found["variables"], state.num_steps
        for variable, value in zip(self._variables(), values, strict=True):
            variable.assign(value)
        vars(state).update({name: found[name] for name in vars(state)})
        # Another number of replicas can mean another number of steps.
        state.step = state.step * num_steps // state.num_steps
        state.num_steps = num_steps
