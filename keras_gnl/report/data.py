"""All that a report knows of a model, as plain tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd


class Graphs(NamedTuple):
    """A graph, read at some times.

    Attributes:
        edges: `time, source, target, weight[, run]`, for the non-zero edges.
        times: `time[, run]`, in order, including the times without an edge.
        gaps: The rows of `times` at which most series have no value.
    """

    edges: pd.DataFrame
    times: pd.DataFrame
    gaps: Sequence[int] = ()

    def places(self) -> np.ndarray:
        """Returns the row of `times` at which each edge lies."""
        keys = pd.MultiIndex.from_frame(self.edges[self.times.columns])
        return pd.MultiIndex.from_frame(self.times).get_indexer(keys)


class ReportData(NamedTuple):
    """What the page is made from.

    Attributes:
        history: The last run, `(time, nodes)`, with NaN for missing values.
        runs: The names of all runs; `[None]` for a plain table.
        forecast: As from `Forecaster.predict`.
        coverage: The share of values that the intervals should enclose.
        scores: As from `Forecaster.evaluate`.
        scored: `time[, run]` of the origins of `scores`.
        unseen: Whether training is known not to have seen those.
        by_origin: `time[, run], count, covered` for each of them: the
            observed targets, and those inside their interval.
        by_node: `mae, naive, coverage` over them, for each column of
            `history`. `naive` is the MAE of the node's best naive forecast.
        reliance: The share by which the MAE rises without the edges, on a
            sample of them, or NaN if the model can't tell.
        lagged: The graph, or `None` for a model without one.
        same_step: Likewise, the same-step graph.
        changes: As from `Forecaster.changes`, for the scored rows and any newer
            than the model; `None` where they can't be tested.
        set_aside: As from `Forecaster.set_aside`.
        parts: As from `Forecaster.explain`, for the last run's first and last
            step ahead; `None` for a model that can't tell.
    """

    history: pd.DataFrame
    runs: list
    forecast: pd.DataFrame
    coverage: float
    scores: pd.DataFrame
    scored: pd.DataFrame
    unseen: bool
    by_origin: pd.DataFrame
    by_node: pd.DataFrame
    reliance: float
    lagged: Graphs | None
    same_step: Graphs | None
    changes: pd.DataFrame | None
    set_aside: pd.DataFrame
    parts: pd.DataFrame | None
