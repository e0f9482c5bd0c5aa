"""Finds how many regimes there are, and in what way they switch.

    add a regime if  mean(d) > z * standard error(d),

where d is by how much it lowers each row's penalised deviance: Vuong's (1989)
test. EM starts from k-means clusters of the coefficients' local departures.
"""

import copy
import dataclasses
import itertools
import warnings
from collections.abc import Iterator

import numpy as np
import scipy.cluster.vq
import scipy.signal
import sklearn.cluster
from sklearn.exceptions import ConvergenceWarning

from keras_gnl.significance import lower_bound
from keras_gnl.switching_var.model import SwitchingVAR
from keras_gnl.switching_var.scores import changing_columns

CANDIDATES = 6
"""Columns of each target whose weights are watched for change."""

SMOOTHING = 20
THINNING = 10


def find_regimes(steady: SwitchingVAR) -> SwitchingVAR:
    """Returns the model of least deviance, which may be `steady` itself.

    The whole network may switch among regimes or drift from one to the next, or
    each target may switch at times of its own. In each way, regimes are added
    for as long as they pay for the weights that they add.
    """
    design, config = steady.design, steady.design.config
    affordable = steady.probs.shape[2] // config.rows_per_regime
    most = min(config.num_graphs or np.inf, config.max_regimes, affordable)
    if most < 2 or config.is_late():
        return steady
    search, counts = _RegimeSearch(steady), range(2, int(most) + 1)
    if not search.weights.any() or search.is_futile(counts[:2]):
        return steady

    def cost(var: SwitchingVAR) -> float:
        pairs, by_node = design.candidates.sources.size, len(var.probs) > 1
        return config.regime_cost(pairs, by_node) * design.counts.sum()

    def penalized(var: SwitchingVAR) -> float:
        return _deviance(var) + cost(var) * max(var.num_regimes - 2, 0)

    def grown(way: Iterator[SwitchingVAR]) -> SwitchingVAR:
        last = next(way, search.steady)
        # A third regime seldom saves more than the second did.
        if 0 < _deviance(search.steady) - _deviance(last) < cost(last):
            return last
        for var in way:
            if penalized(var) >= penalized(last):
                break
            last = var
        return last

    ways = search.together(counts), search.apart(counts)
    best = min(map(grown, ways), key=penalized)
    if best.num_regimes == 1:
        return steady
    for _ in range(2):
        best = dataclasses.replace(best, fits=best.sampled().stepwise(2).fits)
        best = search.refined(best, 2)
        if config.is_late():
            return best
    return best if best.sampled() is best else best.stepwise(2).e_step()


def blurred(values: np.ndarray, width: int) -> np.ndarray:
    """Returns bounded series `(count, rows)` under a Gaussian kernel."""
    kernel = scipy.signal.windows.gaussian(8 * width + 1, width).astype("f4")
    padded = np.pad(values, [(0, 0), (4 * width,) * 2], "symmetric")
    return scipy.signal.fftconvolve(
        padded, kernel[None] / kernel.sum(), "valid", axes=1
    )


class _RegimeSearch:
    def __init__(self, steady: SwitchingVAR) -> None:
        # Rivals are fitted on a sample, so the steady model must be too.
        fits = steady.sampled().stepwise(0).fits
        self.steady = dataclasses.replace(steady, fits=fits).e_step()
        design, errors = steady.design, steady.errors()
        self.columns, scores = changing_columns(design, errors, CANDIDATES)
        self.weights = (scores - 2.5).clip(0, 2)
        self.suspects = np.argsort(-scores[:, 0])[: design.config.num_suspects]
        self.targets = np.arange(len(scores))
        # How each watched weight departs from the steady one, row by row.
        self.departures = np.stack(
            [
                blurred(
                    (design.columns[columns] * error).clip(-4, 4), SMOOTHING
                )[:, ::THINNING]
                for columns, error in zip(self.columns, errors, strict=True)
            ]
        )

    def is_futile(self, counts: range) -> bool:
        """Tells whether the likeliest targets alone show that none changes.

        That is asked only where it takes a small part of a whole search.
        """
        if len(self.targets) <= 4 * len(self.suspects):
            return False
        pilot = copy.copy(self)
        pilot.targets = self.suspects
        found = itertools.chain(pilot.together(counts), pilot.apart(counts))
        return all(var is self.steady for var in found)

    def together(self, counts: range) -> Iterator[SwitchingVAR]:
        """Yields models in which all targets change at the same times."""
        watched = self.weights > 0
        points = self.departures[watched] * self.weights[watched, None]
        last = self.steady
        for count in self._in_time(counts):
            with warnings.catch_warnings(
                action="ignore", category=ConvergenceWarning
            ):
                _, labels, _ = sklearn.cluster.k_means(
                    points.T, count, n_init=4, random_state=0
                )
            sudden = self.refined(self._initial(labels[None], count), 3)
            gradual = self.refined(dataclasses.replace(sudden, gradual=True), 3)
            best = min(sudden, gradual, key=_deviance)
            if not _clearly_better(best, last):
                return
            yield (last := best)

    def apart(self, counts: range) -> Iterator[SwitchingVAR]:
        """Yields models in which each target has its own count and times."""
        if len(self.columns) < 2:
            return
        probs = np.array(self.steady.target_probs)
        best = steady = dataclasses.replace(self.steady, probs=probs).e_step()
        points = self.departures * (0.3 + self.weights[..., None])

        # Each model is large, so these functions let go of theirs on return.
        def improved(best: SwitchingVAR, count: int) -> SwitchingVAR:
            labels = np.zeros(points[:, 0].shape, "int8")
            for target in self.targets:
                labels[target] = _cluster(points[target], count)
            new = self.refined(self._initial(labels, count), 5)
            better = (new.deviance - best.deviance).sum(axis=1) < 0
            return _merged(best, new, better & _edges_differ(new, best))

        def tested(best: SwitchingVAR) -> SwitchingVAR:
            # Among many targets, some gain a little by chance, but not most.
            reductions = steady.deviance - best.deviance
            changing = reductions.sum(axis=1) > 0
            if changing[self.targets].mean() <= 0.5:
                changing = _significant(reductions, len(reductions))
            found = _merged(steady, best, changing)
            return found if _clearly_better(found, steady) else self.steady

        # Two regimes may fit three as badly as one does, so this goes on.
        for count in self._in_time(counts):
            yield tested(best := improved(best, count))

    def refined(self, var: SwitchingVAR, num_rounds: int) -> SwitchingVAR:
        """Takes so many rounds of the EM algorithm."""
        for _ in range(num_rounds):
            fits = var.sampled().m_step(self.columns, self.targets).fits
            var = dataclasses.replace(var, fits=fits).e_step()
            if var.design.config.is_late():
                break
        return var

    def _in_time(self, counts: range) -> Iterator[int]:
        config = self.steady.design.config
        return itertools.takewhile(lambda _: not config.is_late(), counts)

    def _initial(self, labels: np.ndarray, count: int) -> SwitchingVAR:
        num_rows = self.steady.probs.shape[2]
        labels = np.repeat(labels, THINNING, axis=1)[:, None, :num_rows]
        probs = (labels == np.c_[:count]).astype("float32")
        return dataclasses.replace(self.steady, probs=probs)


def _deviance(var: SwitchingVAR) -> float:
    return float(var.deviance.sum())


def _merged(
    old: SwitchingVAR, new: SwitchingVAR, targets: np.ndarray
) -> SwitchingVAR:
    """Takes `new`'s chains for `targets`; it may have more regimes."""
    more = new.num_regimes - old.num_regimes
    probs = np.pad(old.probs, [(0, 0), (0, more), (0, 0)])
    return dataclasses.replace(
        old.taking(new, targets),
        probs=np.where(targets[:, None, None], new.probs, probs),
        deviance=np.where(targets[:, None], new.deviance, old.deviance),
    )


def _significant(reductions: np.ndarray, num_targets: int) -> np.ndarray:
    """Tells whether reductions by row are more than luck or a few wild ones.

    Among many targets, they must pass the most that luck gives any of them.
    """
    return (
        lower_bound(reductions.T, max(2, (2 * np.log(num_targets)) ** 0.5)) > 0
    )


def _clearly_better(new: SwitchingVAR, old: SwitchingVAR) -> bool:
    reductions = old.deviance.sum(axis=0) - new.deviance.sum(axis=0)
    return bool(
        _significant(reductions, len(new.fits))
        and _edges_differ(new, old).any()
    )


def _edges_differ(new: SwitchingVAR, old: SwitchingVAR) -> np.ndarray:
    """Tells for each target whether `new` has a changing edge, or lacks one.

    A node's own changing level or persistence is no change of the graph.
    """
    return (new.links(changing=True) | old.links() & ~new.links()).any(axis=0)


def _cluster(points: np.ndarray, count: int) -> np.ndarray:
    centers, _ = scipy.cluster.vq.kmeans(points.T, count, iter=3, seed=0)
    return scipy.cluster.vq.vq(points.T, centers)[0]
