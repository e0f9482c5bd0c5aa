"""Finds how many graphs take turns, and in what way."""

import dataclasses
import warnings
from collections.abc import Iterator

import numpy as np
import scipy.cluster.vq
import scipy.signal
import sklearn.cluster
from sklearn.exceptions import ConvergenceWarning

from keras_gnl.significance import sure_gain
from keras_gnl.switching_var.model import Mixture
from keras_gnl.switching_var.scores import changing_columns

CANDIDATES = 6
"""Columns of each target whose weights are watched for change."""

MAX_GRAPHS = 6
MIN_ROWS = 60
"""Rows that a graph needs."""

MANY_TARGETS = 500
"""Above this, chance alone would often give a change two standard errors."""

SMOOTHING = 20
THINNING = 10


def find_regimes(steady: Mixture, most_graphs: int, polish: bool) -> Mixture:
    """Returns the mixture of least cost, which may be `steady` itself.

    The whole network may switch among graphs or drift from one to the next, or
    each target may switch at times of its own. In each way, graphs are added
    for as long as that lowers the cost.

    Args:
        steady: The fit with one graph.
        most_graphs: The most graphs to try.
        polish: Whether to search for further terms in the graphs found.
    """
    num_rows = steady.shares.shape[2]
    most_graphs = min(most_graphs, MAX_GRAPHS, num_rows // MIN_ROWS)
    if most_graphs < 2:
        return steady
    search = _Search(steady)
    if not search.weights.any():
        return steady
    counts = range(2, most_graphs + 1)
    options = [search.steady, *search.together(counts), *search.apart(counts)]
    best = min(options, key=_cost)
    if best.num_graphs == 1:
        return steady
    for _ in range(2 if polish else 0):
        best = search.refined(best.searched(2), 2)
    return best


def blurred(values: np.ndarray, width: int) -> np.ndarray:
    """Returns bounded series `(count, rows)` under a Gaussian kernel."""
    kernel = scipy.signal.windows.gaussian(8 * width + 1, width).astype("f4")
    padded = np.pad(values, [(0, 0), (4 * width,) * 2], "symmetric")
    return scipy.signal.fftconvolve(
        padded, kernel[None] / kernel.sum(), "valid", axes=1
    )


class _Search:
    def __init__(self, steady: Mixture) -> None:
        self.steady = steady.relabelled()
        design, errors = steady.design, steady.errors()
        self.columns, scores = changing_columns(design, errors, CANDIDATES)
        self.weights = (scores - 2.5).clip(0, 2)
        # How each watched weight departs from the steady one, row by row.
        self.departures = np.stack(
            [
                blurred(
                    (design.columns[columns] * error).clip(-4, 4), SMOOTHING
                )[:, ::THINNING]
                for columns, error in zip(self.columns, errors, strict=True)
            ]
        )

    def together(self, counts: range) -> Iterator[Mixture]:
        """Yields mixtures in which all targets change at the same times."""
        watched = self.weights > 0
        points = self.departures[watched] * self.weights[watched, None]
        last = self.steady
        for count in counts:
            with warnings.catch_warnings(
                action="ignore", category=ConvergenceWarning
            ):
                _, labels, _ = sklearn.cluster.k_means(
                    points.T, count, n_init=4, random_state=0
                )
            sudden = self.refined(self._start(labels[None], count), 3)
            gradual = self.refined(dataclasses.replace(sudden, gradual=True), 3)
            best = min(sudden, gradual, key=_cost)
            if not _clearly_better(best, last):
                return
            yield (last := best)

    def apart(self, counts: range) -> Iterator[Mixture]:
        """Yields a mixture in which each target has its own count and times."""
        if len(self.columns) < 2:
            return
        shares = np.array(self.steady.target_shares)
        steady = dataclasses.replace(self.steady, shares=shares).relabelled()
        points, best = self.departures * (0.3 + self.weights[..., None]), steady
        for count in counts:
            labels = np.stack([_cluster(node, count) for node in points])
            new = self.refined(self._start(labels, count), 5)
            better = (new.costs - best.costs).sum(axis=1) < 0
            better &= _edges_differ(new, best)
            # Two graphs may fit three as badly as one does.
            if not better.any() and count > 2:
                break
            best = _merged(best, new, better)
        # Among many targets, some gain a little by chance; most of them don't.
        gains = steady.costs - best.costs
        changing = gains.sum(axis=1) > 0
        if changing.mean() <= 0.5:
            changing = _clear(gains, len(gains))
        best = _merged(steady, best, changing)
        if _clearly_better(best, steady):
            yield best

    def refined(self, mixture: Mixture, num_rounds: int) -> Mixture:
        """Alternates between fitting the graphs and relabelling the rows."""
        for _ in range(num_rounds):
            mixture = mixture.refitted(self.columns).relabelled()
        return mixture

    def _start(self, labels: np.ndarray, count: int) -> Mixture:
        num_rows = self.steady.shares.shape[2]
        labels = np.repeat(labels, THINNING, axis=1)[:, None, :num_rows]
        shares = (labels == np.c_[:count]).astype("float32")
        return dataclasses.replace(self.steady, shares=shares)


def _cost(mixture: Mixture) -> float:
    return float(mixture.costs.sum())


def _merged(old: Mixture, new: Mixture, targets: np.ndarray) -> Mixture:
    """Takes `new`'s chains for `targets`; it may have more graphs."""
    more = new.num_graphs - old.num_graphs
    shares = np.pad(old.shares, [(0, 0), (0, more), (0, 0)])
    return dataclasses.replace(
        old.taking(new, targets),
        shares=np.where(targets[:, None, None], new.shares, shares),
        costs=np.where(targets[:, None], new.costs, old.costs),
    )


def _clear(gains: np.ndarray, num_targets: int) -> np.ndarray:
    """Tells whether gains over the rows are more than luck or a few wild ones.

    Among many targets, they must pass the most that luck gives any of them.
    """
    doubt = (2 * np.log(num_targets)) ** 0.5
    return sure_gain(gains.T, doubt if num_targets > MANY_TARGETS else 2) > 0


def _clearly_better(new: Mixture, old: Mixture) -> bool:
    gains = old.costs.sum(axis=0) - new.costs.sum(axis=0)
    return bool(_clear(gains, len(new.fits)) and _edges_differ(new, old).any())


def _edges_differ(new: Mixture, old: Mixture) -> np.ndarray:
    """Tells for each target whether `new` has a changing edge, or lacks one.

    A node's own changing level or pace is no change of the graph.
    """
    return (new.links(changing=True) | old.links() & ~new.links()).any(axis=0)


def _cluster(points: np.ndarray, count: int) -> np.ndarray:
    centers, _ = scipy.cluster.vq.kmeans(points.T, count, iter=3, seed=0)
    return scipy.cluster.vq.vq(points.T, centers)[0]
