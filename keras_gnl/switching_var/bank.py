"""Lays a fitted model out as the weights of an attention layer.

The *bank* is the regimes' coefficients, as arrays. A forecast can't smooth, so

    attention[k, i] = softmax_k(-a * loss[k, i] - b * sum_i loss[k, i])

stands in for the regime probabilities. `loss` is the discounted sum of squared
residuals, as in dynamic model averaging (Raftery, Kárný and Ettler, 2010).
"""

import dataclasses

import numpy as np
import scipy.optimize
import scipy.special

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.config import MAX_SQUARED_ERROR, Config
from keras_gnl.switching_var.design import CONSTANT, EVEN, FACTOR, LINEAR
from keras_gnl.switching_var.model import SwitchingVAR, blends_of
from keras_gnl.switching_var.stepwise import ALWAYS


@dataclasses.dataclass(frozen=True)
class Bank:
    """Graphs as arrays. A node's own slot holds its weights on itself.

    Attributes:
        candidates: The source in each slot.
        blends: The regimes that make up each graph, `(target, graph, regime)`.
        constant: Array `(graph, target)`.
        linear: Array `(lags, slot, graph, target)`.
        even: Like `linear`, for an even function; it may have no lags.
        axes: Array `(count, slot, target)`. A target's products are the sum
            over the axes of a gain times the square of a weighted sum.
        gains: Array `(count, target)`.
        noise: Each node's residual standard deviation.
        gating: The odds of the forgetting factor, and the inverse
            temperatures `a` and `b`, as logarithms.
        attention: The attention on the fitted rows, `(target, graph, rows)`.
    """

    candidates: Candidates
    blends: np.ndarray
    constant: np.ndarray
    linear: np.ndarray
    even: np.ndarray
    axes: np.ndarray
    gains: np.ndarray
    noise: np.ndarray
    gating: np.ndarray
    attention: np.ndarray


def soft_gating(nodes: int) -> np.ndarray:
    """Returns a `Bank.gating` under which every graph keeps some attention."""
    return np.log([4, 0.05, min(0.4, 2.5 / nodes)])


def alone_gating(nodes: int) -> np.ndarray:
    """Returns a `Bank.gating` by which each target's own errors decide."""
    return np.log([10, 0.4, 0.01 / nodes])


def lay_out(
    var: SwitchingVAR,
    num_lags: int,
    size: int | None = None,
    max_products: int = 0,
    blends: np.ndarray | None = None,
) -> Bank:
    """Returns the fitted model as a bank.

    Args:
        var: The fitted graphs.
        num_lags: Lags to make room for.
        size: The size of the bank, if it is fixed.
        max_products: The most axes that a target's products may take.
        blends: Those of the bank, if they are fixed.
    """
    design = var.design
    blends = _blends(var, size) if blends is None else blends
    (nodes, graphs, _), lists = blends.shape, design.candidates
    weights = np.zeros((FACTOR, num_lags, len(lists), graphs, nodes), "float32")
    axes = np.zeros((max_products, len(lists), nodes), "float32")
    gains = np.zeros((max_products, nodes), "float32")
    for target, fit in enumerate(var.fits):
        plain = fit.terms[:, 1] == 0
        column, _, graph = fit.terms[plain].T
        holds = np.where(graph == ALWAYS, 1, blends[target][:, graph - 1]).T
        slots = lists.slots(design.sources[column], target)
        np.add.at(
            weights[..., target],
            (design.kinds[column], design.lags[column], slots),
            holds * fit.weights[plain, None],
        )
        if not plain.all():
            pairs = design.sources[fit.terms[~plain, :2]]
            sources, sizes, vectors = _principal_axes(
                pairs, fit.weights[~plain], max_products
            )
            # So scaled, a source's weights have the norm of its products.
            axes[: len(sizes), sources, target] = (vectors * sizes).T
            gains[: len(sizes), target] = 1 / sizes
    errors = blends @ var.unweighted().errors_by_regime()
    gating = _fit_gating(errors, design.config)
    count = int(gains.any(axis=1).sum())
    return Bank(
        lists,
        blends,
        weights[CONSTANT, 0].sum(axis=0),
        weights[LINEAR],
        weights[EVEN, : num_lags * weights[EVEN].any()],
        axes[:count],
        gains[:count],
        var.noise,
        gating,
        _attention(_recent(errors, design.config.window), gating),
    )


def _blends(var: SwitchingVAR, size: int | None) -> np.ndarray:
    """Keeps the graphs, and points between them, that hold for some time.

    A target with fewer of them than the bank has repeats its own.
    """
    blends = blends_of(var.num_regimes, 2 if var.gradual else 1)
    distance = (blends**2).sum(axis=1)[:, None] - 2 * blends @ var.probs
    kept, most = [], size or var.design.config.max_graphs
    for nearest in distance.argmin(axis=1):
        counts = np.bincount(nearest, minlength=len(blends))
        order = np.argsort(-counts, kind="stable")[:most]
        # A regime has passed its test, however rare it is. A blend has not.
        least = (blends.max(axis=1) < 1) * 0.1 * len(nearest) / len(blends)
        least = least.clip(20, counts.max())[order]
        kept.append(np.sort(order[counts[order] >= least]))
    if len(kept) > 1:
        # Graphs that each target found alone go from its low values to its
        # high ones, so that training can gate all targets by one rule.
        levels = np.einsum("nkr,nr->nk", var.probs, var.design.targets)
        levels /= var.probs.sum(axis=2) + 1e-6
        kept = [
            k[np.argsort(at[k])] for k, at in zip(kept, levels, strict=True)
        ]
    size = size or max(map(len, kept))
    chosen = np.array([np.resize(numbers, size) for numbers in kept])
    return np.broadcast_to(
        blends[chosen], (len(var.fits), size, var.num_regimes)
    )


def _principal_axes(
    pairs: np.ndarray, weights: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the sources, eigenvalues and eigenvectors of their products."""
    sources, places = np.unique(pairs, return_inverse=True)
    form = np.zeros((len(sources), len(sources)))
    form[tuple(places.reshape(-1, 2).T)] = weights / 2
    sizes, vectors = np.linalg.eigh(form + form.T)
    order = np.argsort(-np.abs(sizes))[:most]
    order = order[np.abs(sizes[order]) > 0.02 * np.abs(sizes).max()]
    return sources, sizes[order], vectors[:, order]


def _squared(errors: np.ndarray) -> np.ndarray:
    return np.minimum(errors**2, MAX_SQUARED_ERROR)


def _recent(errors: np.ndarray, window: int) -> np.ndarray:
    """Returns a view of the `window` squared errors before each row."""
    squares = np.pad(_squared(errors)[..., :-1], [(0, 0), (0, 0), (window, 0)])
    return np.lib.stride_tricks.sliding_window_view(squares, window, axis=2)


def _attention(recent: np.ndarray, gating: np.ndarray) -> np.ndarray:
    """Returns the attention `(target, graph, rows)` after `recent` errors."""
    ages = np.arange(recent.shape[-1])[::-1]
    discounts = (scipy.special.expit(gating[0]) ** ages).astype("float32")
    first = discounts.searchsorted(1e-8)  # Older errors are lost in rounding.
    losses = np.einsum("nkrw,w->nkr", recent[..., first:], discounts[first:])
    alone, together = np.exp(gating[1:], dtype="float32")
    return scipy.special.softmax(
        -alone * losses - together * losses.sum(axis=0), axis=1
    )


def _fit_gating(errors: np.ndarray, config: Config) -> np.ndarray:
    """Returns the gating whose attention predicts a sample of rows best."""
    nodes, graphs, _ = errors.shape
    if graphs == 1:
        return soft_gating(nodes)
    stride = max(1, errors[:, 0].size // config.gating_values)
    recent = _recent(errors, config.window)[:, :, ::stride].copy()

    def loss(gating: np.ndarray) -> float:
        attention = _attention(recent, gating)
        mixed = np.einsum("nkr,nkr->nr", attention, errors[..., ::stride])
        return float(_squared(mixed).mean(dtype="float64"))

    slow = np.log([20, 0.01, 0.5 / nodes])
    start = min(soft_gating(nodes), alone_gating(nodes), slow, key=loss)
    options = {
        "initial_simplex": start + np.eye(4, 3, -1),
        "maxfev": 40,
        "xatol": 0.1,
    }
    return scipy.optimize.minimize(
        loss,
        start,
        method="Nelder-Mead",
        bounds=[(-15, 4)] * 3,
        options=options,
    ).x
