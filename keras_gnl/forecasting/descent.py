"""The training loop: its schedule, its checks and its best weights."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence

import keras
import numpy as np
from tqdm.auto import tqdm

from keras_gnl.callbacks import sparsity, with_sparse_iterate
from keras_gnl.data.windows import Inputs, Windows
from keras_gnl.forecasting.averaging import RunningMean
from keras_gnl.models import NetworkModel, Recipe
from keras_gnl.regularizers import prune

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
        if self.step == 1:
            self.began = now
        spent = (now - self.began) / max(self.deadline - self.began, 1e-9)
        self.done = min(1, max(self.step / self.num_steps, spent))


def descend(
    model: NetworkModel,
    recipe: Recipe,
    windows: Windows,
    schedule: Schedule,
    num_checks: int,
    validate: Callable[[], float],
    callbacks: Sequence[keras.callbacks.Callback],
    bar: tqdm,
) -> float:
    """Trains, and leaves the model with its best weights, even after Ctrl-C.

    An epoch is the stretch between two checks. Training stops early once a
    third of the checks in a row have brought no new best.

    This is not `model.fit`, whose epochs can't follow the clock, and whose
    generator input makes TensorFlow under Python 3.11 lower malloc's mmap
    threshold for good, which slows every later step.

    Args:
        model: The prepared model.
        recipe: Its optimizer and loss.
        windows: The training windows.
        schedule: Says when training ends.
        num_checks: How often to validate.
        validate: Returns the validation loss of the present weights.
        callbacks: The user's callbacks.
        bar: A progress bar whose total is 1.

    Returns:
        The best validation loss; infinite if no check gave a number.
    """
    if not is_compiled(model, recipe):
        model.compile(recipe.optimizer, recipe.loss, jit_compile=True)
        # Slots that the first step made would have it traced twice.
        recipe.optimizer.build(model.trainable_weights)
    model.stop_training = False
    peak = float(recipe.optimizer.learning_rate)
    sparse, *others = with_sparse_iterate(list(callbacks))
    hooks = keras.callbacks.CallbackList(
        [sparse, *others],
        add_history=True,
        model=model,
        verbose=0,
        epochs=num_checks,
        steps=math.ceil(schedule.num_steps / num_checks),
    )
    size = windows.batch_size * recipe.batches_a_step
    batches, mean = _endless(windows, size, model.seed), RunningMean()

    def step(number: int) -> float:
        if recipe.anneal:
            recipe.optimizer.learning_rate = peak * schedule.rate()
        model.on_progress(schedule.done)
        hooks.on_train_batch_begin(number)
        model.reset_metrics()
        logs = model.train_on_batch(*next(batches), return_dict=True)
        hooks.on_train_batch_end(number, logs)
        schedule.advance()
        if recipe.average and mean.is_due(schedule.done):
            mean.add(model.get_weights())
        if schedule.step == 1:
            bar.set_description("Training", refresh=False)
            bar.reset()
        bar.update(schedule.done - bar.n)
        return logs["loss"]

    best_loss, best_epoch, best = math.inf, 0, model.get_weights()
    bar.set_description("Compiling")
    hooks.on_train_begin()
    try:
        for epoch in range(num_checks):
            hooks.on_epoch_begin(epoch)
            losses: list[float] = []
            while not losses or not (
                model.stop_training or schedule.done >= (epoch + 1) / num_checks
            ):
                losses.append(step(len(losses)))
            sparse.settle()
            with _checked(model, recipe, mean):
                loss = validate()
                if loss < best_loss:
                    best_loss, best_epoch = loss, epoch
                    best = model.get_weights()
                logs = {"val_loss": loss, **sparsity(model)}
                bar.set_postfix(logs, refresh=False)
                hooks.on_epoch_end(
                    epoch, {"loss": float(np.mean(losses)), **logs}
                )
            stale = epoch - best_epoch > max(3, num_checks / 3)
            if stale or model.stop_training or schedule.done >= 1:
                break
    except KeyboardInterrupt:
        schedule.interrupted = True
    sparse.settle()
    hooks.on_train_end()
    model.set_weights(best)
    if recipe.anneal:
        recipe.optimizer.learning_rate = peak
    return best_loss


def is_compiled(model: NetworkModel, recipe: Recipe) -> bool:
    """Tells whether `model` can go on with `recipe` at once."""
    optimizer = getattr(model, "optimizer", None)
    return optimizer is recipe.optimizer and optimizer.built


@contextlib.contextmanager
def _checked(
    model: NetworkModel, recipe: Recipe, mean: RunningMean
) -> Iterator[None]:
    """Shows a check the weights that would be kept; training goes on without.

    Weak edges are hidden, but may go on growing.
    """
    if not (recipe.average or recipe.prune):
        yield
        return
    weights = model.get_weights()
    if recipe.average:
        model.set_weights(mean.weights(weights))
    if recipe.prune:
        prune(model)
    try:
        yield
    finally:
        model.set_weights(weights)


def _endless(
    windows: Windows, size: int, seed: int | None
) -> Iterator[tuple[Inputs, np.ndarray]]:
    """Yields whole batches only: each further shape would be compiled anew."""
    random = np.random.default_rng(seed)
    size = min(size, len(windows.origins))
    while True:
        order = random.permutation(windows.origins)
        for batch in order[len(order) % size :].reshape(-1, size):
            yield windows.cut(batch)
