"""One sparse same-step graph for a whole table, by the graphical lasso."""

import warnings
from collections.abc import Iterable

import numpy as np
import sklearn.covariance
from sklearn.exceptions import ConvergenceWarning

from keras_gnl.graphs.correlations import Correlations, critical_z
from keras_gnl.graphs.estimator import Estimate, GraphEstimator


class GraphicalLasso(GraphEstimator):
    """Finds which series move together within a step, given all the others.

    It reads what each series' own past, trend and seasons leave unexplained,
    so units, levels and random walks make no edge. There is one graph, which
    has seen all rows of all runs. It takes up to 1,000 series.

    Args:
        alpha: scikit-learn's penalty, on correlations; higher gives fewer
            edges. `None` sets it from the size of the table, and keeps only
            the edges that are more than chance.
        missing_value: A value that stands for "not observed", like NaN.
        freq: As for `Forecaster`.

    Example:

    >>> values = np.random.default_rng(0).normal(size=(500, 4))
    >>> values[:, 3] += values[:, 1]
    >>> edges = GraphicalLasso().fit(values.cumsum(axis=0)).edges()
    >>> edges[edges.selected][["source", "target"]].values.tolist()
    [[1, 3], [3, 1]]
    """

    most_nodes = 1000

    def estimate(self, values: np.ndarray, runs: Iterable[range]) -> Estimate:
        correlations = Correlations.of([values])
        alpha = self.alpha
        if alpha is None:
            z = critical_z(values.shape[1])
            alpha = 0.7 * z / np.sqrt(correlations.counts[0])
        precision = _precision(correlations.matrices[0], alpha)
        return Estimate.of(
            np.array([0]), correlations, precision[None], self.alpha is None
        )


def _precision(matrix: np.ndarray, alpha: float) -> np.ndarray:
    """Solves the lasso, adding as little ridge as the solver needs."""
    identity, ridge = np.eye(len(matrix)), 0.0
    if np.abs(matrix - identity).max() <= alpha:
        return identity
    while True:
        try:
            # The dual gap stalls near the inner solver's tolerance, long
            # after the edges have settled.
            with warnings.catch_warnings(
                action="ignore", category=ConvergenceWarning
            ):
                return sklearn.covariance.graphical_lasso(
                    matrix + ridge * identity,
                    alpha,
                    tol=1e-4 * len(matrix),
                    enet_tol=1e-6,
                    max_iter=20,
                )[1]
        except FloatingPointError:
            ridge = max(0.03, 3 * ridge)
