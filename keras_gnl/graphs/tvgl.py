"""A sparse same-step graph that changes, by the time-varying lasso."""

import math
from collections.abc import Iterable

import numpy as np

from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.graphs.admm import PENALTIES, solve_tvgl
from keras_gnl.graphs.correlations import Correlations
from keras_gnl.graphs.estimator import Estimate, GraphEstimator

MAX_ENTRIES = 4_000_000
"""The limit on slices × nodes², at which the solver holds about 1 GB."""

DEFAULT_ENTRIES = 250_000
DEFAULT_ROWS = 25


class TVGL(GraphEstimator):
    """Finds which series move together within a step, slice by slice.

    The time-varying graphical lasso (Hallac et al., KDD 2017) cuts each run
    into slices and penalises edges, and changes between slices. Like
    `GraphicalLasso`, it reads what each series' own past, trend and seasons
    leave unexplained. It looks ahead: each slice's graph has seen the whole
    run. It takes up to 500 series, and 4,000,000 slices × series².

    Args:
        penalty: The kind of change to expect. `"l1"`: a few edges at a time.
            `"l2"`: everything, but rarely. `"laplacian"`: slow drift.
            `"linf"`: blocks of edges. `"node"`: one node's edges.
        slice_rows: Rows in a slice; those left over are spread among the
            slices. `None` gives 25, or more for a long or wide table.
        alpha: The penalty on an edge for each row; higher gives fewer edges.
            `None` sets it from the size of the table, and keeps only the
            edges that are more than chance.
        beta: The penalty on a change for each row of a slice; higher gives a
            steadier graph. `None` sets it from the size of the table.
        missing_value: A value that stands for "not observed", like NaN.
        freq: As for `Forecaster`.

    Example:

    >>> values = np.random.default_rng(0).normal(size=(600, 3))
    >>> values[:300, 0] += values[:300, 1]
    >>> values[300:, 0] += values[300:, 2]
    >>> graph = TVGL().fit(values).graph(start=100, stride=400)
    >>> graph[graph.source == 0][["time", "target"]].values.tolist()
    [[100, 1], [500, 2]]
    """

    most_nodes = 500

    def __init__(
        self,
        penalty: str = "l1",
        slice_rows: int | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        missing_value: float | None = None,
        freq: str | None = None,
    ) -> None:
        super().__init__(alpha, missing_value, freq)
        self.penalty = check_choice("penalty", penalty, PENALTIES)
        self.slice_rows = optional(check_count, "slice_rows", slice_rows, 5)
        self.beta = optional(check_number, "beta", beta)

    def estimate(self, values: np.ndarray, runs: Iterable[range]) -> Estimate:
        parts = [
            self._estimate_run(values, slices)
            for slices in self._cut(list(runs), values.shape[1])
        ]
        return Estimate(*map(np.concatenate, zip(*parts, strict=True)))

    def _cut(self, runs: list[range], num_nodes: int) -> list[list[np.ndarray]]:
        """Returns the rows of each slice of each run."""
        usual = np.clip(DEFAULT_ENTRIES // num_nodes**2, 6, 100)
        rows = self.slice_rows or max(
            DEFAULT_ROWS, sum(map(len, runs)) // usual
        )
        counts = [max(1, len(run) // rows) for run in runs]
        if sum(counts) * num_nodes**2 > MAX_ENTRIES:
            raise ValueError(
                f"TVGL takes at most {MAX_ENTRIES // num_nodes**2:,} slices "
                f"of {num_nodes} series, and each run needs one. Raise "
                f"`slice_rows`, or pass fewer rows. Received: {sum(counts):,} "
                "slices"
            )
        return list(map(np.array_split, runs, counts))

    def _estimate_run(
        self, values: np.ndarray, slices: list[np.ndarray]
    ) -> Estimate:
        correlations = Correlations.of([values[rows] for rows in slices])
        count, num_nodes = correlations.counts.max(), values.shape[1]
        alpha, beta = _defaults(self.penalty, count, len(slices), num_nodes)
        precisions = solve_tvgl(
            correlations.matrices,
            correlations.counts,
            count * (alpha if self.alpha is None else self.alpha),
            count * (beta if self.beta is None else self.beta),
            self.penalty,
        )
        starts = np.array([rows[0] for rows in slices])
        return Estimate.of(starts, correlations, precisions, self.alpha is None)


def estimate_last_adjacency(values: np.ndarray) -> np.ndarray:
    """Returns the absolute partial correlations of TVGL's last slice.

    Args:
        values: Array `(rows, nodes)`, with NaN for missing values.

    Returns:
        A symmetric array `(nodes, nodes)`, zero where there is no edge and on
        the diagonal.
    """
    return TVGL().last_adjacency(values)


def _defaults(
    penalty: str, count: float, num_slices: int, num_nodes: int
) -> tuple[float, float]:
    """Returns `alpha` and `beta` for slices of `count` rows.

    Chance moves a correlation's sum over L slices by √(L / count). The two
    penalties share the work of holding that at zero, evenly for the shortest
    segment that is expected: the root of the number of slices.
    """
    segment = math.sqrt(num_slices)
    chance = math.sqrt(segment / count)
    # Each penalty resists noise in its dual norm, which grows with the nodes.
    beta = {
        "l1": chance,
        "l2": 0.5 * chance * math.sqrt(num_nodes),
        "laplacian": segment**2 / 8,
        "linf": 0.4 * chance * num_nodes,
        "node": chance * math.sqrt(num_nodes),
    }[penalty]
    return 1.5 * chance / segment, beta
