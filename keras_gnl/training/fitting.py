"""From a table to a fitted predictor, with a progress bar."""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence

import keras
from tqdm import tqdm

from keras_gnl.callbacks import sparsity
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models import NetworkModel
from keras_gnl.training.checkpoints import Checkpoint
from keras_gnl.training.data import TrainingData
from keras_gnl.training.packing import as_predictor
from keras_gnl.training.trainer import Outcome, Trainer

Sharing = Callable[[Trainer], contextlib.AbstractContextManager]
"""Gives a block in which the trainer's steps are shared among devices."""


def fit_predictor(
    problem: TrainingData,
    seconds: float,
    callbacks: Sequence[keras.callbacks.Callback],
    verbose: bool,
    checkpoint: Checkpoint | None,
    sharing: Sharing,
) -> Predictor:
    """Does the work of `Forecaster.fit`, in about that many `seconds`."""
    spent = checkpoint.open(problem.digest()) if checkpoint else 0
    deadline = time.monotonic() + seconds - spent
    with progress_bar(verbose) as bar:
        if checkpoint and checkpoint.found:
            bar.set_description("Resuming")
            start = as_predictor(checkpoint.found)
            trainer = Trainer(start, problem.training, problem.validation)
        else:
            trainer = problem.trainer(problem.prepared_model(seconds))
        with sharing(trainer):
            outcome = trainer.train(
                trainer.num_steps(), deadline, callbacks, bar, None, checkpoint
            )
        trainer.finish()
        end_progress(bar, "Fitted", trainer.model, outcome)
    return trainer.predictor


def progress_bar(verbose: bool) -> tqdm:
    """Returns a bar whose total is 1, on standard error."""
    return tqdm(
        desc="Preparing",
        total=1.0,
        bar_format="{l_bar}{bar}| {elapsed} gone, {remaining} left{postfix}",
        mininterval=0.5 if sys.stderr.isatty() else 5.0,
        miniters=0,
        smoothing=0,
        disable=not verbose,
    )


def end_progress(
    bar: tqdm, title: str, model: NetworkModel, outcome: Outcome
) -> None:
    """Fills the bar, and describes the weights that were kept."""
    logs = {"val_loss": outcome.val_loss, **sparsity(model)}
    bar.set_postfix(logs, refresh=False)
    kept = "" if outcome.trained else " (the start stands)"
    bar.set_description(title + kept, refresh=False)
    bar.update(1 - bar.n)
