"""Estimates an `ErrorModel` from forecasts that were not trained on.

The shapes come from the errors' quantiles, and the copula from the second
moments of their normal scores, by probabilistic principal components (Tipping
and Bishop, 1999). The gains and the persistences are then set so that sums over
the nodes and over the steps vary as much as they did.
"""

import numpy as np
import scipy.linalg
import scipy.special

from keras_gnl.uncertainty.error_model import KNOTS, NUM_FACTORS, ErrorModel

PRIOR_TAIL = 10
"""Errors beyond a knot at which they count as much as the prior shape."""

PRIOR_WINDOWS = 10
"""Independent windows at which an own figure counts as much as the shared."""

CHUNK_VALUES = 100_000

GAINS = np.geomspace(0.25, 4, 17)
PERSISTENCES = np.linspace(-1, 1, 21)


def fit_error_model(
    old: ErrorModel, bounds: np.ndarray, actual: np.ndarray
) -> ErrorModel:
    """Returns the model of some windows' errors.

    Args:
        old: The prior of the shapes. The new factors are aligned with its own,
            so that a weighted mean of the two models is a model too.
        bounds: The forecasts and their bounds, `(3, windows, horizon, nodes)`.
        actual: The targets `(windows, horizon, nodes)`, with NaN.
    """
    model = old._replace(shape=_shapes(old.shape, bounds, actual))
    z = np.empty(actual.shape, "float32")
    for part in np.array_split(np.arange(len(z)), 1 + z.size // CHUNK_VALUES):
        scores = model.scores(bounds[:, part].astype(float), actual[part])
        z[part] = scores.clip(KNOTS[0], KNOTS[-1])
    seen = np.isfinite(z) & (bounds[2] > bounds[1])
    z = np.where(seen, z, 0)
    z /= np.sqrt(np.square(z).sum((0, 1)) / seen.sum((0, 1)).clip(1) + 1e-9)
    # The errors of successive origins overlap.
    count = len(z) / z.shape[1] ** 0.5
    loadings, factors, own = _components(z, seen, count)
    turn, _ = scipy.linalg.orthogonal_procrustes(loadings.T, old.loadings.T)
    model = model._replace(
        loadings=turn.T @ loadings,
        factor_steps=_step_correlations(factors),
        own_steps=_step_correlations(own),
    )
    trust = count / (count + PRIOR_WINDOWS)
    sizes = np.where(seen, bounds[2] - bounds[1], 0).mean((0, 1), float)
    # Each of the two depends a little on the other.
    model = model._replace(gains=np.ones(z.shape[1]))
    model = model._replace(persistence=trust * _persistences(model, z))
    model = model._replace(gains=_gains(model, z, sizes) ** trust)
    return model._replace(persistence=trust * _persistences(model, z))


def _shapes(
    prior: np.ndarray, bounds: np.ndarray, actual: np.ndarray
) -> np.ndarray:
    """Moves `prior` toward all nodes' symmetric shape, then toward each own."""
    forecast, lower, upper = bounds
    errors = actual - forecast
    widths = np.where(errors < 0, forecast - lower, upper - forecast)
    errors = np.divide(errors, widths, 0 * errors, where=widths > 0)
    errors = np.sort(errors.reshape(-1, errors.shape[2]), axis=0)
    counts, levels = np.isfinite(errors).sum(axis=0), scipy.special.ndtr(KNOTS)
    if not counts.any():
        return prior
    signs = np.sign(KNOTS)[:, None]
    sizes = np.abs(errors[np.isfinite(errors)])
    pooled = signs * np.quantile(sizes, np.abs(2 * levels - 1))[:, None]
    ranks = (levels[:, None] * counts).astype(int)
    own = np.nan_to_num(np.take_along_axis(errors, ranks, axis=0))
    # The forecast stays the median, since a bias seldom lasts.
    own = signs * np.abs(own * (own * signs > 0))
    tails = np.minimum(levels, 1 - levels).clip(max=0.05)[:, None]
    for found, count in [(pooled, 2 * counts.sum()), (own, counts)]:
        beyond = tails * count / actual.shape[1]
        prior = prior + (found - prior) * beyond / (beyond + PRIOR_TAIL)
    below, above = np.split(prior, [len(KNOTS) // 2])
    below = np.minimum.accumulate(below[::-1])[::-1]
    return np.vstack([below, np.maximum.accumulate(above)])


def _components(
    z: np.ndarray, seen: np.ndarray, count: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the loadings, and the common and the own parts of `z`."""
    nodes = z.shape[2]
    present = np.sqrt(seen.sum(axis=(0, 1)).clip(1), dtype="float32")
    rows = z.reshape(-1, nodes) / present
    rank = min(NUM_FACTORS, nodes - 1, len(rows))
    # A randomised SVD (Halko et al., 2011), which forms no pair of nodes.
    random = np.random.default_rng(0)
    basis = random.standard_normal((nodes, 2 * NUM_FACTORS), "float32")
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    _, roots, axes = np.linalg.svd(rows @ basis, full_matrices=False)
    variances, axes = roots[:rank] ** 2, axes[:rank] @ basis.T
    left = (np.square(rows).sum() - variances.sum()) / (nodes - rank)
    # With few rows for their number, chance alone makes components this large.
    signal = (variances - left - nodes / count / z.shape[1] ** 0.5).clip(0)
    loadings = np.zeros((NUM_FACTORS, nodes))
    loadings[:rank] = np.sqrt(signal)[:, None] * axes
    along = z @ axes.T
    shares = signal / variances.clip(1e-12)
    own = z - along * (1 - np.sqrt(1 - shares.clip(max=1))) @ axes
    return loadings, along * np.sqrt(shares), own * seen


def _step_correlations(z: np.ndarray) -> np.ndarray:
    """Returns the correlations of the steps of `(windows, steps, series)`."""
    moments = 1e-6 * np.eye(z.shape[1])
    for window in z:
        moments += window.astype(float) @ window.T
    sizes = np.sqrt(np.diag(moments))
    return moments / np.outer(sizes, sizes)


def _gains(model: ErrorModel, z: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns those at which each step's sum over the nodes varies rightly.

    The sum weighs the nodes by their `sizes`.
    """
    common, own = (part * sizes for part in model.weights(GAINS))
    filters, blends = model.filters(model.factor_steps)
    overlaps = np.einsum("ahs,bhs->abh", filters, filters)
    sums = np.array([blends @ (each * model.loadings).T for each in common])
    inflation = np.einsum("gahf,abh,gbhf->gh", sums, overlaps, sums)
    inflation += np.square(own).sum(axis=1, keepdims=True)
    inflation /= np.square(sizes).sum() + 1e-300
    found = np.square(np.einsum("whn,n->wh", z, sizes)).sum(axis=0) + 1e-300
    found /= np.square(z).sum(axis=0) @ np.square(sizes) + 1e-300
    misses = np.abs(np.log(inflation.clip(1e-9) / found.clip(1e-9)))
    # Where the gain hardly matters, it stays at 1.
    misses += 0.05 * np.abs(np.log(GAINS))[:, None]
    return GAINS[misses.argmin(axis=0)]


def _persistences(model: ErrorModel, z: np.ndarray) -> np.ndarray:
    """Returns those at which each node's sum over the steps varies rightly."""
    grid, horizon = model._replace(persistence=PERSISTENCES), z.shape[1]
    common, own = (
        np.square(np.einsum("ahs,ahp->sp", *grid.filters(steps))).sum(axis=0)
        for steps in (model.factor_steps, model.own_steps)
    )
    share = np.square(model.weights(model.gains)[1]).mean(axis=0)
    variances = np.outer(common, 1 - share) + np.outer(own, share)
    squares = np.square(z).sum(axis=(0, 1))
    found = horizon * np.square(z.sum(axis=1)).sum(axis=0) / squares.clip(1e-9)
    misses = np.abs(variances - found)
    misses += 1e-3 * horizon * np.abs(PERSISTENCES)[:, None]
    return PERSISTENCES[misses.argmin(axis=0)] * (squares > 0)
