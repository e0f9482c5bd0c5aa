"""Lays a fitted mixture out as the weights of an attention layer."""

import dataclasses

import numpy as np
import scipy.optimize
import scipy.signal
import scipy.special

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.design import CONSTANT, EVEN, FACTOR, LINEAR
from keras_gnl.switching_var.model import LARGEST_SURPRISE, Mixture, blends_of
from keras_gnl.switching_var.stepwise import ALWAYS

TEMPO_CELLS = 60_000
"""Bound on the errors that the choice of a tempo reads, for each graph."""


@dataclasses.dataclass(frozen=True)
class Bank:
    """Graphs as arrays. A node's own slot holds its weights on itself.

    Attributes:
        candidates: The source in each slot.
        blends: The mixture's graphs that make up each of the bank's, as
            `(target, graph, mixture's graph)`.
        constant: Array `(graph, target)`.
        linear: Array `(lags, slot, graph, target)`.
        even: Like `linear`, for an even function; it may have no lags.
        axes: Array `(count, slot, target)`. A target's products are the sum
            over the axes of a gain times the square of a weighted sum.
        gains: Array `(count, target)`.
        noise: Each node's residual standard deviation.
        tempo: The odds of the evidence's decay, and the weights of a node's
            own evidence and of everyone's, as logarithms.
        shares: The attention on the fitted rows, `(target, graph, rows)`.
    """

    candidates: Candidates
    blends: np.ndarray
    constant: np.ndarray
    linear: np.ndarray
    even: np.ndarray
    axes: np.ndarray
    gains: np.ndarray
    noise: np.ndarray
    tempo: np.ndarray
    shares: np.ndarray


def soft_tempo(nodes: int) -> np.ndarray:
    """Returns a `Bank.tempo` under which every graph keeps some attention."""
    return np.log([4, 0.05, min(0.4, 2.5 / nodes)])


def lay_out(
    mixture: Mixture,
    num_lags: int,
    most: int,
    memory: int,
    size: int | None = None,
    most_products: int = 0,
) -> Bank:
    """Returns the mixture as a bank.

    Args:
        mixture: The fitted graphs.
        num_lags: Lags to make room for.
        most: The most graphs to keep.
        memory: Rows of errors that the attention gets to see.
        size: The size of the bank, if it is fixed.
        most_products: The most axes that a target's products may take.
    """
    design, blends = mixture.design, _blends(mixture, most, size)
    (nodes, graphs, _), lists = blends.shape, design.candidates
    weights = np.zeros((FACTOR, num_lags, len(lists), graphs, nodes), "float32")
    axes = np.zeros((most_products, len(lists), nodes), "float32")
    gains = np.zeros((most_products, nodes), "float32")
    for target, fit in enumerate(mixture.fits):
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
                pairs, fit.weights[~plain], most_products
            )
            # So scaled, a source's weights have the norm of its products.
            axes[: len(sizes), sources, target] = (vectors * sizes).T
            gains[: len(sizes), target] = 1 / sizes
    errors = blends @ mixture.unweighted().errors_by_graph()
    tempo = _fit_tempo(errors, memory)
    count = int(gains.any(axis=1).sum())
    return Bank(
        lists,
        blends,
        weights[CONSTANT, 0].sum(axis=0),
        weights[LINEAR],
        weights[EVEN, : num_lags * weights[EVEN].any()],
        axes[:count],
        gains[:count],
        mixture.noise,
        tempo,
        _attention(_surprise(errors), tempo, memory, slice(None)),
    )


def _blends(mixture: Mixture, most: int, size: int | None) -> np.ndarray:
    """Keeps the graphs, and points between them, that hold for some time.

    A target with fewer of them than the bank has repeats its own.
    """
    blends = blends_of(mixture.num_graphs, 2 if mixture.gradual else 1)
    distance = (blends**2).sum(axis=1)[:, None] - 2 * blends @ mixture.shares
    kept = []
    for nearest in distance.argmin(axis=1):
        counts = np.bincount(nearest, minlength=len(blends))
        order = np.argsort(-counts, kind="stable")[:most]
        least = np.clip(0.1 * len(nearest) / len(blends), 20, counts.max())
        kept.append(np.sort(order[counts[order] >= least]))
    if len(kept) > 1:
        # Graphs that each target found alone go from its low values to its
        # high ones, so that training can gate all targets by one rule.
        levels = np.einsum("nkr,nr->nk", mixture.shares, mixture.design.targets)
        levels /= mixture.shares.sum(axis=2) + 1e-6
        kept = [
            k[np.argsort(at[k])] for k, at in zip(kept, levels, strict=True)
        ]
    size = size or max(map(len, kept))
    chosen = np.array([np.resize(numbers, size) for numbers in kept])
    return np.broadcast_to(
        blends[chosen], (len(mixture.fits), size, mixture.num_graphs)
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


def _surprise(errors: np.ndarray) -> np.ndarray:
    return np.minimum(errors**2, LARGEST_SURPRISE)


def _attention(
    surprise: np.ndarray, tempo: np.ndarray, memory: int, rows: slice
) -> np.ndarray:
    """Returns the shares that the `memory` rows before each row give."""
    decay = scipy.special.expit(tempo[0])
    sums = scipy.signal.lfilter(
        *np.array([[0, 1], [1, -decay]], "float32"), surprise
    )
    sums[..., memory:] -= decay**memory * sums[..., :-memory]
    evidence = sums[..., rows]
    alone, together = np.exp(tempo[1:], dtype="float32")
    return scipy.special.softmax(
        -alone * evidence - together * evidence.sum(axis=0), axis=1
    )


def _fit_tempo(errors: np.ndarray, memory: int) -> np.ndarray:
    """Returns the tempo whose attention predicts the latest rows best."""
    nodes, graphs, _ = errors.shape
    if graphs == 1:
        return soft_tempo(nodes)
    errors = errors[..., -max(1500, 2 * TEMPO_CELLS // nodes) :]
    rows = slice(None, None, max(1, errors[:, 0].size // TEMPO_CELLS))
    surprise = _surprise(errors)

    def loss(tempo: np.ndarray) -> float:
        shares = _attention(surprise, tempo, memory, rows)
        mixed = np.einsum("nkr,nkr->nr", shares, errors[..., rows])
        return float(_surprise(mixed).mean(dtype="float64"))

    alone, slow = np.log([[10, 0.4, 0.01 / nodes], [20, 0.01, 0.5 / nodes]])
    start = min(soft_tempo(nodes), alone, slow, key=loss)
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
