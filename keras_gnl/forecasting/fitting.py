"""From a table to a fitted predictor, with a progress bar."""

import sys
import time
from collections.abc import Sequence
from typing import Any

import keras
import pandas as pd
from tqdm.auto import tqdm

from keras_gnl.callbacks import sparsity
from keras_gnl.data.tables import (
    Tables,
)
from keras_gnl.forecasting.predictor import Predictor
from keras_gnl.forecasting.problem import Problem
from keras_gnl.forecasting.training import Outcome
from keras_gnl.models import NetworkModel


def fit_predictor(
    settings: dict[str, Any],
    table: Tables,
    past: Tables | None,
    future: Tables | None,
    adjacency: pd.DataFrame | None,
    static: pd.DataFrame | None,
    deadline: float,
    callbacks: Sequence[keras.callbacks.Callback],
    verbose: bool,
) -> Predictor:
    """Does the work of `Forecaster.fit`, given its constructor's arguments."""
    problem = Problem(settings, table, past, future, adjacency, static)
    with progress_bar(verbose) as bar:
        model = problem.prepared_model(deadline - time.monotonic())
        trainer = problem.trainer(model)
        outcome = trainer.train(trainer.num_steps(), deadline, callbacks, bar)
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
