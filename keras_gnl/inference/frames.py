"""Lays forecasts and graphs out as long tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.data.offsets import add_offsets
from keras_gnl.data.panel import Panel
from keras_gnl.data.tables import Tables
from keras_gnl.graphs.edge_table import (
    refuse_graph_rows,
    with_runs,
)
from keras_gnl.inference.predictor import FORECASTS, Predictor
from keras_gnl.inference.spans import last_span, scored_span
from keras_gnl.likelihoods import parameter_columns

MAX_FORECAST_ROWS = 50_000_000


def next_frame(
    predictor: Predictor,
    table: Tables,
    times: Iterable | None,
    past: Tables | None,
    future: Tables | None,
    likelihood: str | None = None,
) -> pd.DataFrame:
    """Does the work of `Forecaster.predict`."""
    panel, origins = last_span(predictor, table, past, future, times)
    steps = range(1, predictor.horizon + 1)
    return forecast_frame(predictor, panel, origins, steps, True, likelihood)


def backtest_frame(
    predictor: Predictor,
    table: Tables,
    start: Any,
    steps: int | Sequence[int] | None,
    stride: int,
    past: Tables | None,
    future: Tables | None,
    likelihood: str | None = None,
) -> pd.DataFrame:
    """Does the work of `Forecaster.backtest`."""
    allowed = range(1, predictor.horizon + 1)
    wanted = allowed if steps is None else np.unique(steps).tolist()
    if not wanted or not set(wanted) <= set(allowed):
        raise ValueError(
            f"`steps` must lie between 1 and {predictor.horizon}. "
            f"Received: steps={steps!r}"
        )
    panel, origins = scored_span(predictor, table, past, future, start, stride)
    return forecast_frame(
        predictor, panel, origins, list(map(int, wanted)), False, likelihood
    )


def forecast_frame(
    predictor: Predictor,
    panel: Panel,
    origins: np.ndarray,
    steps: Sequence[int],
    ahead: bool,
    likelihood: str | None = None,
) -> pd.DataFrame:
    """Returns one row for each origin, step and node.

    Args:
        predictor: Makes the forecasts.
        panel: The table.
        origins: The rows at which windows end.
        steps: The steps to keep, counted from 1.
        ahead: Whether the steps lie after the table. If not, those that do
            are left out, and there is a column `actual`.
        likelihood: If given, its parameters get columns too.
    """
    nodes, wanted = pd.Index(predictor.schema.nodes), np.asarray(steps)
    if (count := len(origins) * len(steps) * len(nodes)) > MAX_FORECAST_ROWS:
        raise ValueError(
            f"The result would have {count:,} rows, and the limit is "
            f"{MAX_FORECAST_ROWS:,}. Raise `stride`, name fewer `steps` or "
            "`start` later; `evaluate` has no limit."
        )
    keep = panel.has_next(origins[:, None], wanted) | ahead
    which, step = np.nonzero(keep)
    further, offset = parameter_columns(likelihood), predictor.schema.offset()
    shape = (len(FORECASTS) + len(further), len(which), len(nodes))
    values = np.empty(shape, "float64" if offset.any() else "float32")
    for batch, outputs in predictor.forecasts(panel, origins):
        outputs = add_offsets(outputs, offset)
        first, last = np.searchsorted(origins, batch[[0, -1]])
        rows = slice(*np.searchsorted(which, [first, last + 1]))
        found = [outputs[name] for name in FORECASTS]
        found += [outputs["parameters"][..., at] for at in range(len(further))]
        for part, array in zip(values, found, strict=True):
            part[rows] = array[which[rows] - first, wanted[step[rows]] - 1]
    actual = {}
    if not ahead:
        actual["actual"] = panel.actual(origins[which] + wanted[step]).ravel()
    flat = values.reshape(len(values), -1)
    origin = np.repeat(origins[which], len(nodes))
    step = np.repeat(wanted[step], len(nodes))
    columns = {
        "origin": panel.labels[origin],
        "time": panel.labels[origin + step],
        "step": step,
        "node": nodes[np.tile(np.arange(len(nodes)), len(which))],
        **dict(zip(FORECASTS, flat, strict=False)),
        **actual,
        **dict(zip(further, flat[len(FORECASTS) :], strict=True)),
    }
    return with_runs(pd.DataFrame(columns, copy=False), panel, origin)


def graph_frame(
    predictor: Predictor, panel: Panel, origins: np.ndarray, kind: str
) -> pd.DataFrame:
    """Returns one row for each non-zero edge at each origin."""
    nodes = pd.Index(predictor.schema.nodes)
    parts, count, done = [], 0, 0
    for batch, outputs in predictor.graphs(panel, origins, kind):
        edges = np.broadcast_arrays(
            batch[:, None],
            *(outputs[n] for n in ("source", "target", "weight")),
        )
        which, pair = np.nonzero(outputs["weight"])
        parts.append([part[which, pair] for part in edges])
        count, done = count + len(which), done + len(batch)
        # Half the count that the rows so far suggest is sure enough.
        refuse_graph_rows(max(count, count * len(origins) // done // 2))
    rows, source, target, weight = map(np.concatenate, zip(*parts, strict=True))
    columns = {
        "time": panel.labels[rows],
        "source": nodes[source],
        "target": nodes[target],
        "weight": weight,
    }
    return with_runs(pd.DataFrame(columns, copy=False), panel, rows)
