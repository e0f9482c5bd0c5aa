"""Splits the rows into regimes, each with a sparse graph of its own."""

import dataclasses
import warnings

import numpy as np
import scipy.ndimage
import sklearn.cluster
from sklearn.exceptions import ConvergenceWarning

from keras_gnl.graphs.stepwise import SparseVAR, fit_sparse_var

SEGMENT = 20
MOST_SEGMENTS = 200
LEAST_ROWS = 60
"""Rows that a regime needs."""


@dataclasses.dataclass(frozen=True)
class Regimes:
    """Graphs, and which of them holds at each row.

    Attributes:
        labels: The graph of each row.
        predictions: Each row's targets by its graph, `(rows, target)`.
        cost: Twice the negative log-likelihood, plus a price for each edge,
            weight and switch.
    """

    graphs: list[SparseVAR]
    labels: np.ndarray
    predictions: np.ndarray
    cost: float


class RegimeSearch:
    """Fits mixtures of sparse autoregressions that persist over time.

    Args:
        design: Array `(rows, source * lags + 1)`; see `fit_sparse_var`.
        targets: Array `(rows, target)`, with NaN for missing values.
        thresholds: The statistic that each pair `[source, target]` must pass.
        guess: Stand-ins for the missing targets, until graphs predict them.
    """

    def __init__(
        self,
        design: np.ndarray,
        targets: np.ndarray,
        thresholds: np.ndarray,
        guess: np.ndarray,
    ) -> None:
        self.design, self.targets, self.thresholds = design, targets, thresholds
        self.observed = np.isfinite(targets)
        self.steady = self._refine(np.zeros(len(targets), int), guess, 2)

    def best(self, most_graphs: int) -> Regimes:
        """Adds graphs for as long as that lowers the cost."""
        best = self.steady
        most_graphs = min(most_graphs, len(self.targets) // (2 * LEAST_ROWS))
        for num_graphs in range(2, most_graphs + 1):
            candidate = self.with_graphs(num_graphs)
            if candidate.cost >= best.cost:
                break
            best = candidate
        return best

    def with_graphs(self, num_graphs: int) -> Regimes:
        """Returns a fit with at most `num_graphs` graphs."""
        if num_graphs == 1 or len(self.targets) < num_graphs * LEAST_ROWS:
            return self.steady
        labels = self._cluster_segments(num_graphs)
        return self._refine(labels, self.steady.predictions, 5)

    def _errors(self, predictions: np.ndarray) -> np.ndarray:
        return np.where(self.observed, self.targets - predictions, 0)

    def _cluster_segments(self, num_graphs: int) -> np.ndarray:
        """Groups short stretches by how they would change the steady graph.

        Rows outside the sampled stretches get the label -1.
        """
        whole = len(self.targets) // SEGMENT
        count = min(whole, MOST_SEGMENTS)
        starts = np.linspace(0, whole - 1, count).astype(int) * SEGMENT
        rows = (starts[:, None] + np.arange(SEGMENT)).ravel()
        errors = self._errors(self.steady.predictions)[rows]
        errors /= np.sqrt(self.steady.graphs[0].variance)
        # Inner products of the stretches' gradients, without forming them.
        likeness = errors @ errors.T
        likeness *= self.design[rows] @ self.design[rows].T
        likeness = likeness.reshape(count, SEGMENT, count, SEGMENT).sum((1, 3))
        size = np.sqrt(np.diag(likeness).clip(1e-9))
        likeness = likeness / np.outer(size, size) * (1 - np.eye(count))
        strengths, axes = np.linalg.eigh(likeness)
        places = (axes * np.abs(strengths))[:, 1 - num_graphs :]
        labels = np.full(len(self.targets), -1)
        # Stretches that are all alike give fewer clusters, and rightly so.
        with warnings.catch_warnings(
            action="ignore", category=ConvergenceWarning
        ):
            _, clusters, _ = sklearn.cluster.k_means(
                places, num_graphs, n_init=5, random_state=0
            )
        labels[rows] = np.repeat(clusters, SEGMENT)
        return labels

    def _refine(
        self, labels: np.ndarray, predictions: np.ndarray, rounds: int
    ) -> Regimes:
        """Alternates between fitting the graphs and relabelling the rows."""
        graphs: list[SparseVAR] = []
        for _ in range(rounds):
            filled = np.where(self.observed, self.targets, predictions)
            counts = np.bincount(labels[labels >= 0])
            graphs = [
                fit_sparse_var(
                    self.design[labels == k],
                    filled[labels == k],
                    self.thresholds,
                    graphs[k].edges if graphs else None,
                )
                for k in np.flatnonzero(counts >= min(LEAST_ROWS, counts.max()))
            ]
            options = np.stack([self.design @ g.weights for g in graphs])
            noise = np.mean([graph.variance for graph in graphs], axis=0)
            misfit = [self._errors(o) ** 2 @ (1 / noise) for o in options]
            labels = scipy.ndimage.gaussian_filter1d(misfit, 5.0).argmin(axis=0)
            predictions = options[labels, np.arange(len(labels))]
        return Regimes(
            graphs, labels, predictions, self._cost(graphs, labels, predictions)
        )

    def _cost(
        self,
        graphs: list[SparseVAR],
        labels: np.ndarray,
        predictions: np.ndarray,
    ) -> float:
        counts = self.observed.sum(axis=0)
        squares = np.square(self._errors(predictions), dtype="float64").sum(
            axis=0
        )
        fit = counts @ np.log(squares / counts.clip(1) + 1e-3)
        # An edge pays to be found once, and half as much for each new weight.
        copies = np.sum([graph.edges for graph in graphs], axis=0)
        edges = np.sum(self.thresholds * (copies + (copies > 0)) / 2)
        switches = np.count_nonzero(np.diff(labels))
        return float(fit + edges + 2 * np.log(len(labels)) * switches)
