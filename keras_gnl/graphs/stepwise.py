"""A sparse vector autoregression, by adding and dropping whole edges."""

import dataclasses

import numpy as np
import scipy.sparse
import scipy.stats

MOST_PARENTS = 16
LEAST_VARIANCE = 1e-3


@dataclasses.dataclass(frozen=True)
class SparseVAR:
    """One graph with its weights.

    Attributes:
        weights: Array `(source * lags + 1, target)`: each source's lags in
            turn, then a constant. A target's own lags are among them.
        edges: Boolean array `[source, target]`, true on the diagonal.
        variance: Each target's residual variance.
    """

    weights: np.ndarray
    edges: np.ndarray
    variance: np.ndarray


def entry_threshold(num_nodes: int, num_lags: int) -> float:
    """Returns the test statistic that an edge must pass to count.

    One target in a hundred gets a false edge by chance.
    """
    return float(scipy.stats.chi2.isf(0.01 / num_nodes, num_lags))


def fit_sparse_var(
    design: np.ndarray,
    targets: np.ndarray,
    thresholds: np.ndarray,
    start: np.ndarray | None = None,
) -> SparseVAR:
    """Selects each target's parents, and fits their weights without shrinkage.

    In each round a target drops its weakest parent if that fails a Wald test
    given the others. Otherwise it tries the source that best matches its
    residuals.

    Args:
        design: Array `(rows, source * lags + 1)`, laid out like the weights.
        targets: Array `(rows, target)` without NaN.
        thresholds: The statistic that each pair `[source, target]` must pass.
        start: Edges to start from.
    """
    (num_rows, num_nodes), size = targets.shape, design.shape[1]
    lags = (size - 1) // num_nodes
    gram = (design.T @ design).astype("float64")
    gram[np.diag_indices(size)] += 1e-4 * num_rows
    cross = (design.T @ targets).astype("float64")
    total = np.square(targets, dtype="float64").sum(axis=0)
    blocks = np.arange(size - 1).reshape(num_nodes, lags)
    whiten = np.linalg.inv(gram[blocks[:, :, None], blocks[:, None, :]])
    most = min(MOST_PARENTS, num_rows // (5 * lags))

    own = np.eye(num_nodes, dtype=bool)
    edges = own.copy() if start is None else start.copy()
    tried = edges.copy()
    weights, variance = np.zeros((size, num_nodes)), np.ones(num_nodes)
    active = np.arange(num_nodes)
    while len(active):
        fitted, gains = _refit(gram, cross[:, active], edges[:, active])
        num_edges = edges[:, active].sum(axis=0)
        left = total[active] - (fitted * cross[:, active]).sum(axis=0)
        noise = left / np.maximum(num_rows - num_edges * lags - 1, 1)
        noise = np.maximum(noise, LEAST_VARIANCE)
        weights[:, active], variance[active] = fitted, noise
        needed = thresholds[:, active] * noise

        merit = np.where((edges & ~own)[:, active], gains / needed, np.inf)
        drop = merit.min(axis=0) < 1
        edges[merit.argmin(axis=0)[drop], active[drop]] = False

        match = cross[:, active] - (scipy.sparse.csr_array(fitted.T) @ gram).T
        match = match[:-1].reshape(num_nodes, lags, -1)
        promise = (match * (whiten @ match)).sum(axis=1) / needed
        promise[tried[:, active]] = 0
        # The match understates a source that resembles present parents.
        add = ~drop & (promise.max(axis=0) > 0.5) & (num_edges <= most)
        new = (promise.argmax(axis=0)[add], active[add])
        edges[new] = tried[new] = True
        active = active[drop | add]
    return SparseVAR(weights.astype("float32"), edges, variance)


def _refit(
    gram: np.ndarray, cross: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns least-squares weights, and the squared error each edge saves."""
    (num_nodes, count), size = edges.shape, len(gram)
    slots = edges.sum(axis=0).max()
    lags = (size - 1) // num_nodes
    target = np.arange(count)[:, None]
    # Every target gets as many slots; an identity block pads the unused.
    parents = np.argsort(~edges.T, axis=1, kind="stable")[:, :slots]
    columns = (parents[..., None] * lags + np.arange(lags)).reshape(count, -1)
    columns = np.pad(columns, [(0, 0), (0, 1)], constant_values=size - 1)
    used = np.repeat(edges[parents, target], lags, axis=1)
    used = np.pad(used, [(0, 0), (0, 1)], constant_values=True)
    inverse = np.linalg.inv(
        np.where(
            used[:, :, None] & used[:, None, :],
            gram[columns[:, :, None], columns[:, None, :]],
            np.eye(columns.shape[1]),
        )
    )
    solution = (inverse @ (cross[columns, target] * used)[..., None])[..., 0]
    blocks = np.arange(slots * lags).reshape(slots, lags)
    grouped = solution[:, blocks, None]
    spread = inverse[:, blocks[:, :, None], blocks[:, None, :]]
    weights, gains = np.zeros((size, count)), np.zeros((num_nodes, count))
    weights[columns, target] = solution
    gains[parents, target] = (grouped * np.linalg.solve(spread, grouped)).sum(
        (2, 3)
    )
    return weights, gains
