"""What had been seen by each row of a table, and which events came next."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.events.levels import Levels
from keras_gnl.events.scores import ByScope
from keras_gnl.inference.predictor import Predictor

SPANS = (4, 16, 64, 256, 1024)
"""Rows that the recent past is summed over."""

MAX_VALUES = 50_000_000


class EventTask:
    """A table, with the `Warner`'s settings that define its events.

    It keeps running totals, so that a sum over any span costs the same.
    Methods take rows of the panel and return arrays `(rows, nodes)`. None
    reads across the start of a run, and only `labels` reads a later row.

    Attributes:
        latest: The last observed excess over the level; NaN if there is none.
    """

    def __init__(
        self,
        predictor: Predictor,
        panel: Panel,
        levels: Levels,
        settings: Mapping[str, Any],
    ) -> None:
        refuse_large(panel.values.size)
        self.predictor, self.panel, self.levels = predictor, panel, levels
        self.within, self.calm = settings["within"], settings["calm"]
        self.min_nodes, self.fpr = settings["min_nodes"], settings["fpr"]
        runs = panel.run_numbers(np.arange(len(panel.values)))
        self._first = np.array([run.start for run in panel.runs.values()])[runs]
        excess = levels.excess(panel.values)
        filled = pd.DataFrame(excess).groupby(runs).ffill(limit=SPANS[-2])
        self.latest = filled.to_numpy()
        signals = {
            "seen": np.isfinite(excess),
            "extreme": levels.passed(panel.values),
            "excess": excess,
            # Its mean follows the greatest values of a span.
            "peak": np.exp(4 * np.minimum(excess, 1)),
            # The empty rows after each run keep this from crossing runs.
            "change": np.abs(np.diff(excess, axis=0, prepend=excess[:1])),
        }
        self._totals = {name: _totals(part) for name, part in signals.items()}

    def lagged(self, rows: np.ndarray, lag: int) -> np.ndarray:
        """Returns `latest` as it was `lag` rows earlier."""
        return self.latest[np.maximum(rows - lag, self._first[rows])]

    def total(self, signal: str, rows: np.ndarray, span: int) -> np.ndarray:
        """Sums a signal over the `span` rows that end at each row."""
        totals = self._totals[signal]
        first = np.maximum(rows + 1 - span, self._first[rows])
        return (totals[rows + 1] - totals[first]).astype("float32")

    def mean(self, signal: str, rows: np.ndarray, span: int) -> np.ndarray:
        """As `total`, for the mean of the observed rows; NaN without any."""
        seen = self.total("seen", rows, span)
        return self.total(signal, rows, span) / np.where(seen, seen, np.nan)

    def at_risk(self, rows: np.ndarray) -> np.ndarray:
        """Tells where a node has a level, and `calm` rows without extremes."""
        is_calm = self.total("extreme", rows, self.calm) == 0
        return self.levels.watched & is_calm

    def labels(self, rows: np.ndarray) -> ByScope:
        """Returns 1 where an event follows `within` rows, and otherwise 0.

        It is NaN where the node is not at risk, or none of these rows is
        observed. Each run must go on for that long.
        """
        seen, extreme = (
            self.total(signal, rows + self.within, self.within) > 0
            for signal in ("seen", "extreme")
        )
        known = seen & self.at_risk(rows)
        nodes = np.where(known, extreme, np.float32("nan"))
        enough = np.nansum(nodes, axis=1) >= self.min_nodes
        return ByScope(nodes, np.where(known.any(axis=1), enough, np.nan))


def refuse_large(num_values: int) -> None:
    if num_values > MAX_VALUES:
        raise ValueError(
            f"Events are sought in at most {MAX_VALUES:,} values at a time. "
            f"Pass fewer rows. Received: {num_values:,} values"
        )


def _totals(signal: np.ndarray) -> np.ndarray:
    kind = "int32" if signal.dtype == bool else "float64"
    totals = np.zeros((len(signal) + 1, signal.shape[1]), kind)
    np.copyto(totals[1:], signal, where=signal == signal)
    return np.cumsum(totals, axis=0, out=totals)
