"""What the graphical lasso and TVGL share: tables in, tables out."""

import abc
import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from keras_gnl.checks import check_number, optional
from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.tables import Tables, as_runs
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.graphs.correlations import Correlations, partial_correlations
from keras_gnl.graphs.edge_table import (
    edge_table,
    edges_first,
    pair_table,
    refuse_graph_rows,
    sign_of,
    with_runs,
)
from keras_gnl.graphs.innovations import MIN_ROWS, innovations


class Estimate(NamedTuple):
    """A same-step graph for each slice of rows.

    Attributes:
        starts: The first row of each slice.
        weights: Partial correlations `(slices, nodes, nodes)`, or exact zeros.
        unshrunk: Partial correlations of all pairs, with an edge or not.
    """

    starts: np.ndarray
    weights: np.ndarray
    unshrunk: np.ndarray

    @classmethod
    def of(
        cls,
        starts: np.ndarray,
        correlations: Correlations,
        precisions: np.ndarray,
        tested: bool,
    ) -> "Estimate":
        """Keeps the edges that were observed and, if `tested`, significant."""
        keep = correlations.noise > 0
        if tested:
            keep = correlations.significant(precisions)
        weights = np.where(keep, partial_correlations(precisions), 0)
        return cls(starts, weights, correlations.unshrunk(precisions))


class GraphEstimator(abc.ABC):
    """Describes the same-step graph of the table that it is fitted on."""

    most_nodes: int

    def __init__(
        self,
        alpha: float | None = None,
        missing_value: float | None = None,
        freq: str | None = None,
    ) -> None:
        self.alpha = optional(check_number, "alpha", alpha)
        self.missing_value = None
        if not pd.isna(missing_value):
            self.missing_value = check_number(
                "missing_value", missing_value, -math.inf
            )
        self.freq = getattr(freq, "freqstr", freq)
        self._result: tuple[list[Hashable], Panel, Estimate] | None = None

    @abc.abstractmethod
    def estimate(self, values: np.ndarray, runs: Iterable[range]) -> Estimate:
        """Returns the graphs of innovations `(rows, nodes)` of variance 1."""

    def fit(self, table: Tables) -> Self:
        """Estimates the graph from all rows, and returns this estimator.

        Args:
            table: A wide table, a long one with the columns `time, node,
                value[, run]`, or a list of runs. NaN is a missing value.
        """
        table = as_runs(table, self.missing_value)
        schema = Schema.infer(table, self.missing_value, self.freq)
        schema = schema.with_offsets(values=table)
        self._refuse_nodes(len(schema.nodes))
        panel = schema.encode(table, 1)
        schema = schema.with_seasons(panel)
        if schema.seasons:
            panel = schema.encode(table, 1)
        pairs = np.isfinite(np.diff(panel.values, axis=0)).sum(axis=0).max()
        if pairs < MIN_ROWS:
            raise ValueError(
                f"A graph needs a series with at least {MIN_ROWS} values "
                f"that directly follow another. Received: at most {pairs}"
            )
        runs = panel.runs.values()
        values = innovations(panel.values, runs, _waves(schema, panel))
        self._result = schema.nodes, panel, self.estimate(values, runs)
        return self

    def graph(
        self, *, start: Any = None, end: Any = None, stride: int = 1
    ) -> pd.DataFrame:
        """Returns `time, source, target, weight[, run]` for the fitted table.

        The weight is a partial correlation, and each edge is listed both
        ways. Every time's graph has seen all rows, later ones included.

        Args:
            start: The first time, as a label of the table's index.
            end: The last time.
            stride: Rows from one time to the next.
        """
        names, panel, estimate = self._fitted
        rows = panel.origins_between(1, start, end, stride)
        slices = np.searchsorted(estimate.starts, rows, side="right") - 1
        count = np.count_nonzero(estimate.weights, axis=(1, 2))[slices].sum()
        refuse_graph_rows(int(count))
        places = [np.flatnonzero(weights) for weights in estimate.weights]
        sizes = [len(places[number]) for number in slices]
        source, target = np.divmod(
            np.concatenate([places[number] for number in slices]), len(names)
        )
        rows, slices = np.repeat(rows, sizes), np.repeat(slices, sizes)
        frame = pair_table(names, source, target)
        frame.insert(0, "time", panel.labels[rows])
        frame["weight"] = estimate.weights[slices, source, target]
        return with_runs(frame, panel, rows)

    def edges(self) -> pd.DataFrame:
        """Returns `source, target, strength, selected, lag, sign`.

        A selected pair has an edge at some time; its strength is the root
        mean square of its weight. The others follow below, ranked by their
        partial correlation without the penalty.
        """
        names, panel, estimate = self._fitted
        rows = np.diff(
            np.searchsorted(panel.rows(), [*estimate.starts, np.inf])
        )
        pairs = Candidates.everyone(len(names)).pairs()
        strength, rest = (
            pairs.take(np.sqrt(np.average(part**2, 0, rows)))
            for part in (estimate.weights, estimate.unshrunk)
        )
        mean, size = (
            pairs.take(np.average(part, 0, rows))
            for part in (estimate.weights, np.abs(estimate.weights))
        )
        return edge_table(
            names,
            pairs,
            edges_first(strength, rest),
            strength > 0,
            0 * size,
            sign_of(mean, size),
        )

    def last_adjacency(self, values: np.ndarray) -> np.ndarray:
        """Returns the last absolute weights of one run `(rows, nodes)`.

        They are symmetric, and zero on the diagonal. `values` may hold NaN.
        """
        self._refuse_nodes(values.shape[1])
        estimate = self.estimate(innovations(values), [range(len(values))])
        return np.abs(estimate.weights[-1])

    def _refuse_nodes(self, count: int) -> None:
        if count > self.most_nodes:
            raise ValueError(
                f"{type(self).__name__} takes at most {self.most_nodes:,} "
                "series, as its time grows with the cube of their number. "
                f"Received: {count:,} series"
            )

    @property
    def _fitted(self) -> tuple[list[Hashable], Panel, Estimate]:
        if self._result is None:
            raise ValueError(
                "The estimator is not fitted yet. Call `fit` first."
            )
        return self._result


def _waves(schema: Schema, panel: Panel) -> np.ndarray:
    """Returns the sines and cosines `(rows, count)` of all seasons."""
    waves = [
        wave(2 * np.pi * harmonic * phase)
        for season, phase in zip(schema.seasons, panel.phases.T, strict=True)
        for harmonic in range(1, season.harmonics + 1)
        for wave in (np.sin, np.cos)
    ]
    return np.reshape(waves, (-1, len(panel.values))).T
