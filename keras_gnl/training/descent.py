"""The training loop."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import keras
import numpy as np
from tqdm import tqdm

from keras_gnl.callbacks import sparsity, with_sparse_iterate
from keras_gnl.data.windows import Windows
from keras_gnl.models import NetworkModel, Recipe
from keras_gnl.regularizers import prune
from keras_gnl.training.averaging import RunningMean
from keras_gnl.training.checkpoints import Checkpoint
from keras_gnl.training.progress import Run, Schedule
from keras_gnl.training.steps import Step, device_name


def descend(
    model: NetworkModel,
    recipe: Recipe,
    windows: Windows,
    schedule: Schedule,
    num_checks: int,
    validate: Callable[[], float],
    callbacks: Sequence[keras.callbacks.Callback],
    bar: tqdm,
    step: Step | None = None,
    checkpoint: Checkpoint | None = None,
) -> float:
    """Trains, and leaves the model with its best weights, even after Ctrl-C.

    An epoch is the stretch between two checks. Training stops early once a
    third of the checks in a row have brought no new best.

    This is not `model.fit`, whose epochs can't follow the clock.

    Args:
        model: The prepared model.
        recipe: Its optimizer and loss.
        windows: The training windows.
        schedule: Says when training ends.
        num_checks: How often to validate.
        validate: Returns the validation loss of the present weights.
        callbacks: The user's callbacks.
        bar: A progress bar whose total is 1.
        step: Takes each step. By default, one device does.
        checkpoint: Where to keep the state, and maybe a state to go on from.

    Returns:
        The best validation loss; infinite if no check gave a number.
    """
    step = step or Step(model, recipe, windows, schedule.num_steps)
    step.build()
    model.stop_training = False
    peak = float(recipe.optimizer.learning_rate)
    run = Run(model, schedule, num_checks)
    if checkpoint and checkpoint.found:
        run.restore(checkpoint.found)
    sparse, *others = with_sparse_iterate(list(callbacks))
    hooks = keras.callbacks.CallbackList(
        [sparse, *others],
        add_history=True,
        model=model,
        verbose=0,
        epochs=run.checks.count,
        steps=math.ceil(schedule.num_steps / run.checks.count),
    )
    batches = itertools.islice(
        _endless(windows.origins, step.size, model.seed), schedule.step, None
    )
    checks, first = run.checks, schedule.step

    def take_step() -> None:
        if checkpoint:
            checkpoint.offer(run.state)
        if recipe.anneal:
            recipe.optimizer.learning_rate = peak * schedule.rate()
        model.on_progress(schedule.done)
        hooks.on_train_batch_begin(len(checks.losses))
        logs = step(schedule.step, next(batches))
        hooks.on_train_batch_end(len(checks.losses), logs)
        checks.losses.append(logs["loss"])
        schedule.advance()
        if recipe.average and run.mean.is_due(schedule.done):
            run.mean.add(model.get_weights())
        if schedule.step == first + 1:
            bar.set_description(f"Training on {device_name()}", refresh=False)
            bar.reset()
            bar.initial = schedule.done
        bar.update(schedule.done - bar.n)

    bar.set_description("Compiling")
    hooks.on_train_begin()
    try:
        while True:
            hooks.on_epoch_begin(checks.epoch)
            take_step()
            while not (model.stop_training or checks.is_due(schedule.done)):
                take_step()
            sparse.settle()
            with _checked(model, recipe, run.mean):
                logs = {"val_loss": validate(), **sparsity(model)}
                checks.note(logs["val_loss"], model)
                bar.set_postfix(logs, refresh=False)
                loss = float(np.mean(checks.losses))
                hooks.on_epoch_end(checks.epoch, {"loss": loss, **logs})
            if checks.are_over() or model.stop_training or schedule.done >= 1:
                break
            checks.epoch, checks.losses = checks.epoch + 1, []
    except KeyboardInterrupt:
        schedule.interrupted = True
    sparse.settle()
    hooks.on_train_end()
    model.set_weights(checks.best)
    if recipe.anneal:
        recipe.optimizer.learning_rate = peak
    return checks.best_loss


@contextlib.contextmanager
def _checked(
    model: NetworkModel, recipe: Recipe, mean: RunningMean
) -> Iterator[None]:
    """Shows a check the weights that would be kept; training goes on without.

    Weak edges are hidden, but may go on growing. What a callback sets, stays.
    """
    if not (recipe.average or recipe.prune):
        yield
        return
    weights = model.get_weights()
    if recipe.average:
        model.set_weights(mean.weights(weights))
    if recipe.prune:
        prune(model)
    shown = model.get_weights()
    yield
    for variable, own, seen in zip(model.weights, weights, shown, strict=True):
        now = variable.numpy()
        variable.assign(np.where(now == seen, own, now))


def _endless(
    origins: np.ndarray, size: int, seed: int | None
) -> Iterator[np.ndarray]:
    """Yields whole batches only: each further shape would be compiled anew."""
    random = np.random.default_rng(seed)
    while True:
        order = random.permutation(origins)
        yield from order[len(order) % size :].reshape(-1, size)
