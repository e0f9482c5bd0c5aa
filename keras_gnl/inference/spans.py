"""Finds the windows of a table that a call asks about."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.data.tables import Tables
from keras_gnl.inference.predictor import Predictor


def span(
    predictor: Predictor,
    table: Tables,
    past: Tables | None,
    future: Tables | None,
    start: Any = None,
    end: Any = None,
    stride: int = 1,
) -> tuple[Panel, np.ndarray]:
    """Returns the table as a panel, and the rows at which windows end."""
    panel = predictor.schema.encode(table, predictor.horizon, past, future)
    origins = panel.origins_between(predictor.window, start, end, stride)
    rows = panel.rows()
    first, last = origins[0] - predictor.window, origins[-1] + predictor.horizon
    panel.require_future(rows[(rows > first) & (rows <= last)])
    return panel, origins


def scored_span(
    predictor: Predictor,
    table: Tables,
    past: Tables | None,
    future: Tables | None,
    start: Any = None,
    stride: int = 1,
) -> tuple[Panel, np.ndarray]:
    """As `span`, for the origins that are followed by a row to score."""
    panel, origins = span(predictor, table, past, future, start, None, stride)
    if not panel.has_next(origins).any():
        raise ValueError(
            f"No row follows the origin {panel.labels[origins[0]]}, so "
            "there is nothing to compare with. Start earlier."
        )
    return panel, origins[panel.has_next(origins)]


def last_span(
    predictor: Predictor,
    table: Tables,
    past: Tables | None,
    future: Tables | None,
    times: Iterable | None = None,
) -> tuple[Panel, np.ndarray]:
    """As `span`, for the last row of each run; `times` label the next ones."""
    window, horizon = predictor.window, predictor.horizon
    panel = predictor.schema.encode(table, horizon, past, future, times)
    if (rows := min(map(len, panel.runs.values()))) < window:
        raise ValueError(
            f"A forecast reads the last {window} rows. Received: {rows} rows"
        )
    origins = np.array([run[-1] for run in panel.runs.values()])
    reach = np.arange(1 - window, horizon + 1)
    panel.require_future((origins[:, None] + reach).ravel())
    return panel, origins
