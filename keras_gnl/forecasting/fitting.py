"""From a table to a fitted predictor, with a progress bar."""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence

import keras
from tqdm.auto import tqdm

from keras_gnl.callbacks import sparsity
from keras_gnl.distributed.cluster import rank
from keras_gnl.forecasting.checkpoints import Checkpoint
from keras_gnl.forecasting.packing import as_predictor
from keras_gnl.forecasting.predictor import Predictor
from keras_gnl.forecasting.problem import Problem
from keras_gnl.forecasting.training import Outcome, Trainer
from keras_gnl.models import NetworkModel


def fit_predictor(
    problem: Problem,
    deadline: float,
    callbacks: Sequence[keras.callbacks.Callback],
    verbose: bool,
    checkpoint: Checkpoint | None,
) -> tuple[Predictor, bool]:
    """Does the work of `Forecaster.fit`, and says if this is the chief."""
    # The wait for other workers does not count.
    seconds = deadline - time.monotonic()

    def fit(sharing: Callable = contextlib.nullcontext) -> Predictor:
        spent = checkpoint.open(problem.digest()) if checkpoint else 0
        end = time.monotonic() + seconds - spent
        with progress_bar(verbose) as bar:
            if checkpoint and checkpoint.found:
                bar.set_description("Resuming")
                start = as_predictor(checkpoint.found)
                trainer = Trainer(start, problem.training, problem.validation)
            else:
                trainer = problem.trainer(problem.prepared_model(seconds))
            with sharing(trainer):
                outcome = trainer.train(
                    trainer.num_steps(), end, callbacks, bar, None, checkpoint
                )
            trainer.finish()
            end_progress(bar, "Fitted", trainer.model, outcome)
        return trainer.predictor

    if keras.backend.backend() == "tensorflow":
        from keras_gnl.distributed.roles import fit_together
        from keras_gnl.distributed.team import gathered

        with gathered() as team:
            if team:
                return fit_together(team, problem, fit), team.is_chief
    elif rank() is not None:
        raise ValueError(
            "TF_CONFIG names a cluster, which needs KERAS_BACKEND=tensorflow."
        )
    return fit(), True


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
