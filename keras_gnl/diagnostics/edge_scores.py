"""Ranks all pairs, with or without an edge, by what a table says for them."""

import numpy as np
import scipy.linalg
import scipy.stats
import sklearn.covariance

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.graphs.correlations import partial_correlations
from keras_gnl.linalg import residuals
from keras_gnl.switching_var.config import DEFAULT_LAGS, MAX_DEVIATION

JOINT_LAGS = 2
MAX_CELLS = 6_000_000
"""Bound on rows times nodes; the latest rows are kept."""

EDGE_UNIT = 10.0
"""The test statistic of an edge that can just be selected."""


class EdgeScores:
    """Test statistics `[slot, target]` from three simple views of a table.

    Each view fails somewhere. The joint one spreads an effect over sources
    that resemble each other, the one by pairs takes a path for an edge, and the
    one within a step has no direction. They seldom fail on the same pair.
    The first and the last need all pairs, so short lists go without them.

    Args:
        values: Deviations `(time, nodes)` of about unit variance, without NaN.
        seen: Where they were observed.
        panel: Tells which rows belong to which run.
        candidates: The pairs to judge.

    Attributes:
        correlations: The partial correlations of the joint view's errors; for
            short lists, the plain ones of what own lags leave.
    """

    def __init__(
        self,
        values: np.ndarray,
        seen: np.ndarray,
        panel: Panel,
        candidates: Candidates,
    ) -> None:
        self.values = values.clip(-MAX_DEVIATION, MAX_DEVIATION)
        self.seen, self.panel, self.candidates = seen, panel, candidates
        lags, errors = self._regression(JOINT_LAGS)
        self.num_rows = errors.shape[1]
        if candidates.complete:
            self.joint, errors = _ridge(lags, errors)
            self.correlations = partial_correlations(_precision(errors))
        else:
            products = candidates.inner(errors[:, None], errors[None])
            self.correlations = products[:, 0, 0].T / self.num_rows

    def lagged(self, signal: np.ndarray) -> np.ndarray:
        """Returns a score of at least 0 for each lagged edge.

        The views count as logarithms, so that none can outvote the others.
        Influence that is faster than the sampling shows within the step, so
        that view counts as far as it is more than noise.

        Args:
            signal: The variance that a model's edges pass on, over the noise.
        """
        lists = self.candidates
        pairs = _by_pairs(*self._regression(DEFAULT_LAGS), lists)
        clarity = signal * self.num_rows / EDGE_UNIT
        views = [clarity, self._calibrated(pairs, DEFAULT_LAGS)]
        if lists.complete:
            same_step = self._calibrated(self.correlations**2, 1, least=0)
            trust = max(0, 1 - 1 / max(same_step[~lists.own].mean(), 1))
            views += [
                self._calibrated(self.joint, JOINT_LAGS),
                trust * same_step,
            ]
        # Training leaves edges too faint to be selected, which mark no hub.
        counts = np.bincount(
            lists.sources[clarity >= 1], minlength=len(self.seen.T)
        )
        hubs = (clarity < 1) * _hub_odds(counts)[lists.sources]
        return sum(map(np.log1p, views), hubs)

    def _calibrated(
        self, statistic: np.ndarray, freedom: int, least: float = 1
    ) -> np.ndarray:
        """Scales a statistic so that the usual pair, as no edge, has 1."""
        usual = np.median(statistic[~self.candidates.own])
        usual /= scipy.stats.chi2.median(freedom)
        return statistic / freedom / max(usual, least, 1e-12)

    def _regression(self, num_lags: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns lags `(lags, nodes, rows)`, and what own lags leave."""
        longest = max(map(len, self.panel.runs.values()))
        num_lags = min(num_lags, max(1, longest // 3))
        most = max(2000, MAX_CELLS // self.values.shape[1])
        rows = self.panel.origins(num_lags, 1)[-most:]
        values = np.ascontiguousarray(self.values.T)
        lags = np.stack([values.take(rows - n, 1) for n in range(num_lags)])
        lags -= lags.mean(axis=2, keepdims=True)
        errors = values.take(rows + 1, 1)
        for node, used in enumerate(self.seen[rows + 1].T):
            own = np.vstack([lags[:, node], used]) * used.astype(float)
            left = residuals(own.T, errors[node] * used)
            enough = used.sum() > num_lags + 2
            errors[node] = left / (left[used].std() + 1e-4) if enough else 0
        return lags, errors


def _ridge(
    lags: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regresses on all sources at once, as gently as the likelihood asks.

    Returns:
        Each pair's squared weights over their variance, and the errors left.
    """
    count, nodes, num_rows = lags.shape
    design = np.concatenate([lag * 0.7**n for n, lag in enumerate(lags)])
    sizes, axes = scipy.linalg.eigh(design @ design.T, driver="evd")
    sizes, match = sizes.clip(0), axes.T @ (design @ errors.T)
    squares, explained = np.square(errors).sum(axis=1), np.square(match)

    def cost(penalty: float) -> float:
        left = squares - (1 / (sizes + penalty)) @ explained
        fit = num_rows * np.log(left.clip(1e-6 * num_rows)).sum()
        return fit + nodes * np.log1p(sizes / penalty).sum()

    penalty = float(
        min(num_rows * np.logspace(-3, 2.5, 23, dtype="f4"), key=cost)
    )
    weights = axes @ (match / (sizes + penalty)[:, None])
    spread = axes**2 @ (sizes / (sizes + penalty) ** 2)
    statistic = np.square(weights).reshape(count, nodes, nodes).sum(axis=0)
    statistic /= spread.reshape(count, nodes).mean(axis=0)[:, None] + 1e-20
    return statistic, errors - (weights.T @ design) * (errors != 0)


def _by_pairs(
    lags: np.ndarray, errors: np.ndarray, candidates: Candidates
) -> np.ndarray:
    """Returns Granger's statistic for each source alone."""
    count, _, num_rows = lags.shape
    white = np.empty_like(lags)
    for node, own in enumerate(lags.swapaxes(0, 1)):
        gram = own.astype(float) @ own.T + 1e-4 * num_rows * np.eye(count)
        white[:, node] = np.linalg.inv(np.linalg.cholesky(gram)) @ own
    of_targets = np.concatenate([errors[None], white]).swapaxes(0, 1)
    products = candidates.inner(of_targets, white).T
    statistic = np.zeros(candidates.sources.shape)
    for total, product in zip(statistic, products, strict=True):
        # For all targets at once, what their own lags leave of the source's.
        found, shared = product[:, 0], product[:, 1:].astype(float, order="C")
        explained = np.einsum("akn,bkn->abn", shared, shared)
        left = np.eye(count)[..., None] - explained
        for lag in range(count):
            pivot = left[lag, lag].clip(1e-6)
            ratios = left[lag] / pivot
            total += found[lag] ** 2 / pivot
            found = found - ratios * found[lag]
            left = left - ratios[:, None] * left[lag]
    return statistic


def _precision(errors: np.ndarray) -> np.ndarray:
    """Inverts the shrunk covariance of errors `(nodes, rows)`."""
    shrunk = sklearn.covariance.OAS(store_precision=False, assume_centered=True)
    covariance = shrunk.fit(errors.T).covariance_
    return np.linalg.inv(covariance + 1e-3 * np.eye(len(covariance)))


def _hub_odds(counts: np.ndarray) -> np.ndarray:
    """Returns how much likelier each source's other pairs are to be edges.

    Where sources differ more in their numbers of edges than chance explains, a
    source with many found has more that are not. This is the logarithm of a
    gamma-Poisson estimate of its rate, over that of a source without an edge.
    """
    excess = max(counts.var() - counts.mean(), 0)
    return np.log1p(counts * excess / max(counts.mean() ** 2, 1e-12))
