"""From a table to a fitted predictor: sizes, limits and the split."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from keras_gnl.data.covariates import adjacency_matrix, static_features
from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import DAY, WEEK
from keras_gnl.data.tables import Tables, as_runs, list_names, match_columns
from keras_gnl.data.windows import Windows
from keras_gnl.forecasting.predictor import Predictor
from keras_gnl.forecasting.training import train
from keras_gnl.models import MODELS

MOST_NODES = 3_000
MOST_WINDOW_VALUES = 1_000_000
"""Limit on nodes times window, and on nodes times horizon."""

LEAST_WINDOWS = 8
BATCH_VALUES = 160_000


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
    horizon, window = settings["horizon"], settings["window"]
    schema = Schema.infer(
        table, settings["missing_value"], settings["freq"], past, future
    )
    nodes = schema.nodes
    _refuse_too_large(len(nodes), max(window or 1, horizon))
    hint = None if adjacency is None else adjacency_matrix(adjacency, nodes)
    traits = None if static is None else static_features(static, nodes)
    known = schema.encode(table, horizon, past, future).for_training()
    schema = schema.with_seasons(known)
    panel = schema.encode(table, horizon, past, future)
    panel.require_future(panel.rows())
    _refuse_unusable_columns(table, schema)
    window = window or _choose_window(panel, schema, horizon)
    _refuse_too_short(panel, known.origins(window, horizon), window, horizon)

    periods = [season.period for season in schema.seasons]
    model = MODELS[settings["model"]](
        horizon,
        harmonics=[season.harmonics for season in schema.seasons],
        weekend=periods[:2] == [DAY, WEEK],
        seed=settings["seed"],
        **settings["options"],
    )
    size = int(
        np.clip(BATCH_VALUES // (window * len(nodes)), 1, model.batch_size)
    )
    training, validation = Windows(panel, window, horizon, size).split()
    with _progress_bar(verbose) as bar:
        model.prepare(training, hint, traits)
        predictor = Predictor(model, schema, window, settings)
        train(predictor, training, validation, deadline, callbacks, bar)
        bar.set_description("Fitted", refresh=False)
        bar.update(1 - bar.n)
    return predictor


def _choose_window(panel: Panel, schema: Schema, horizon: int) -> int:
    """Covers two horizons and two short seasons, as far as the rows allow.

    Longer seasons reach the model through their phase. Each row of a window
    costs time at every node, so large networks get less.
    """
    num_nodes = len(schema.nodes)
    seasons = [
        2 * season.rows for season in schema.seasons if season.rows <= 24
    ]
    wanted = max(24, 2 * horizon, *seasons)
    affordable = 48 if num_nodes <= 50 else 24 if num_nodes <= 500 else 12
    usual_run = np.median([len(run) for run in panel.runs.values()])
    return max(1, min(wanted, affordable, int(usual_run - horizon) // 4))


def _refuse_too_large(num_nodes: int, length: int) -> None:
    if num_nodes > MOST_NODES:
        raise ValueError(
            f"A table can have at most {MOST_NODES:,} series, one in each "
            f"column. Received: {num_nodes:,} columns"
        )
    if num_nodes * length > MOST_WINDOW_VALUES:
        raise ValueError(
            f"With {num_nodes:,} series, `window` and `horizon` can be at most "
            f"{MOST_WINDOW_VALUES // num_nodes:,}. Received: {length:,}"
        )


def _refuse_too_short(
    panel: Panel, training: np.ndarray, window: int, horizon: int
) -> None:
    checked = panel.validation_origins(window)
    if len(training) < LEAST_WINDOWS or not len(checked):
        needed = math.ceil((window + horizon + LEAST_WINDOWS - 1) * 8 / 7)
        lengths = list_names(len(run) for run in panel.runs.values())
        raise ValueError(
            f"window={window} and horizon={horizon} need at least {needed} "
            f"rows in a run, to train and to validate. Received: {lengths} rows"
        )
    if np.isnan(panel.values[training + 1]).all():
        raise ValueError(
            f"The rows before {panel.labels[checked[0] + 1]} train the model, "
            "but they hold next to no value. Drop the empty rows at the start."
        )
    if np.isnan(panel.values[checked + 1]).all():
        raise ValueError(
            f"The rows from {panel.labels[checked[0] + 1]} on validate the "
            "model, but they hold no value. Drop the empty rows at the end."
        )


def _refuse_unusable_columns(table: Tables, schema: Schema) -> None:
    names = np.array(schema.nodes, object)
    extremes = [
        extreme(match_columns(run, schema.nodes, "The table")).to_numpy()
        for run in as_runs(table, schema.missing_value).values()
        for extreme in (pd.DataFrame.min, pd.DataFrame.max)
    ]
    low, high = np.fmin.reduce(extremes), np.fmax.reduce(extremes)
    if (empty := np.isnan(low)).any():
        raise ValueError(
            f"The columns {list_names(names[empty])} hold no value in the rows "
            "to fit. Drop them."
        )
    # A spread that is mere rounding in double precision is a constant.
    size, spread = np.abs(high), high - low
    coarse = (spread > 1e-14 * size) & (
        spread < 20 * np.spacing(size, dtype="f4")
    )
    if coarse.any():
        raise ValueError(
            f"The columns {list_names(names[coarse])} vary too little for "
            "their size to be held in single precision. Subtract a constant."
        )


def _progress_bar(verbose: bool) -> tqdm:
    return tqdm(
        desc="Preparing",
        total=1.0,
        bar_format="{l_bar}{bar}| {elapsed} gone, {remaining} left{postfix}",
        mininterval=0.5 if sys.stderr.isatty() else 5.0,
        miniters=0,
        smoothing=0,
        disable=not verbose,
    )
