"""Lays forecasts and graphs out as long tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.forecasting.predictor import Predictor
from keras_gnl.graphs.edge_table import (
    refuse_graph_rows,
    with_runs,
)

MOST_FORECAST_ROWS = 50_000_000


def forecast_frame(
    predictor: Predictor,
    panel: Panel,
    origins: np.ndarray,
    steps: Sequence[int],
    ahead: bool,
) -> pd.DataFrame:
    """Returns one row for each origin, step and node.

    Args:
        predictor: Makes the forecasts.
        panel: The table.
        origins: The rows at which windows end.
        steps: The steps to keep, counted from 1.
        ahead: Whether the steps lie after the table. If not, those that do
            are left out, and there is a column `actual`.
    """
    nodes, wanted = pd.Index(predictor.schema.nodes), np.asarray(steps)
    if (count := len(origins) * len(steps) * len(nodes)) > MOST_FORECAST_ROWS:
        raise ValueError(
            f"The result would have {count:,} rows, and the limit is "
            f"{MOST_FORECAST_ROWS:,}. Raise `stride`, name fewer `steps` or "
            "`start` later; `evaluate` has no limit."
        )
    keep = panel.has_next(origins[:, None], wanted) | ahead
    which, step = np.nonzero(keep)
    forecast, width, actual = values = np.empty(
        (3, len(which), len(nodes)), "f4"
    )
    for batch, outputs in predictor.forecasts(panel, origins):
        first, last = np.searchsorted(origins, batch[[0, -1]])
        rows = slice(*np.searchsorted(which, [first, last + 1]))
        for part, name in zip(
            values, ("forecast", "width", "actual"), strict=True
        ):
            part[rows] = outputs[name][
                which[rows] - first, wanted[step[rows]] - 1
            ]
    origin = np.repeat(origins[which], len(nodes))
    step = np.repeat(wanted[step], len(nodes))
    columns = {
        "origin": panel.labels[origin],
        "time": panel.labels[origin + step],
        "step": step,
        "node": nodes[np.tile(np.arange(len(nodes)), len(which))],
        "forecast": forecast.ravel(),
        "lower": (forecast - width).ravel(),
        "upper": (forecast + width).ravel(),
        **({} if ahead else {"actual": actual.ravel()}),
    }
    return with_runs(pd.DataFrame(columns, copy=False), panel, origin)


def graph_frame(
    predictor: Predictor, panel: Panel, origins: np.ndarray, kind: str
) -> pd.DataFrame:
    """Returns one row for each non-zero edge at each origin."""
    nodes = pd.Index(predictor.schema.nodes)
    parts, count, done = [], 0, 0
    for batch, outputs in predictor.graphs(panel, origins, kind):
        which, source, target = places = np.nonzero(outputs["graph"])
        parts.append((batch[which], source, target, outputs["graph"][places]))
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
