"""Finds the few terms that are worth offering to each target."""

import numpy as np

from keras_gnl.graphs.design import FACTOR, Design
from keras_gnl.graphs.stepwise import ALWAYS, Fit

OFFERS = 16
MOST_FACTORS = 5
STRETCH = 40
"""Rows over which a changing weight is taken to stay the same."""


def promising_terms(
    design: Design,
    targets: np.ndarray,
    fits: list[Fit],
    errors: np.ndarray,
    shares: np.ndarray,
) -> list[np.ndarray]:
    """Returns for each target the terms that best match its errors.

    Args:
        design: The columns and their prices.
        targets: The nodes in question.
        fits: Their present fits.
        errors: Those fits' errors in units of their noise, `(targets, rows)`.
        shares: How far each graph holds, `(targets, graphs, rows)`.
    """
    num_graphs = shares.shape[1]
    errors = errors * design.weights[targets]
    usual = np.mean(design.weights[targets] ** 2, axis=0)
    sizes = np.einsum("cr,cr,r->c", *[design.columns] * 2, usual) + 1e-6
    scores = (errors @ design.columns.T) ** 2 / sizes
    if num_graphs > 1:
        for share in shares.swapaxes(0, 1):
            match = ((errors * share) @ design.columns.T) ** 2 / sizes
            match /= np.mean(share**2, axis=1, keepdims=True) + 1e-6
            scores = np.maximum(scores, match - 2 * np.log(num_graphs))
    scores = _worth(design, targets, fits, scores)
    factors = np.flatnonzero(
        (design.kinds == FACTOR) & np.isfinite(design.prices)
    )
    plain = np.flatnonzero(design.kinds != FACTOR)
    offers = []
    for target, fit, score, error in zip(
        targets, fits, scores, errors, strict=True
    ):
        best = plain[_best(score[plain], OFFERS // min(num_graphs, 2))]
        offered = in_every_graph(
            np.append(best, fit.terms[:, 0]), design, num_graphs
        )
        if len(factors):
            parents = design.sources[fit.terms[np.argsort(-fit.gains), 0]]
            parents = [target, *parents[parents >= 0], *design.sources[best]]
            parents = [p for p in dict.fromkeys(parents) if p >= 0]
            products = _products(design, factors, parents[:MOST_FACTORS], error)
            offered = np.concatenate([offered, products])
        offers.append(offered)
    return offers


def in_every_graph(
    columns: np.ndarray, design: Design, num_graphs: int
) -> np.ndarray:
    """Returns each column as a term of all graphs, and of each alone."""
    columns = np.unique(columns[design.kinds[columns] != FACTOR])
    graphs = np.arange(num_graphs + 1) if num_graphs > 1 else [ALWAYS]
    return np.stack(np.meshgrid(columns, [0], graphs), axis=-1).reshape(-1, 3)


def changing_columns(
    design: Design, errors: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each target the columns whose weight seems to change.

    Such a column matches the errors of a steady fit in the same way in
    neighbouring stretches of rows. Chance does not, whatever the noise's size.

    Args:
        design: The columns.
        errors: Array `(nodes, rows)` in units of the noise.
        count: Columns to return for each target.

    Returns:
        The columns `(nodes, count)`, and their standard scores.
    """
    shape = (len(errors), len(design.columns))
    total, squares, before = np.zeros((3, *shape), "float32")
    for start in range(0, errors.shape[1], STRETCH):
        rows = slice(start, start + STRETCH)
        match = errors[:, rows] @ design.columns[:, rows].T
        before *= match
        total += before
        squares += before * before
        before = match
    # Squares tame a column that rests on one pair of stretches, but they would
    # also cap the score of a real change; hence the blend.
    usual = np.median(squares, axis=1, keepdims=True)
    scores = total / np.sqrt(np.sqrt(squares * usual) + 1e-6)
    barred = (design.kinds == FACTOR) | np.isinf(design.prices)
    barred = barred | np.isinf(design.edge_prices[design.sources].T)
    scores[barred | (design.sources < 0)] = -np.inf
    scores -= (design.prices - design.prices.min()) / 10
    best = np.argsort(-scores, axis=1)[:, :count]
    return best, np.take_along_axis(scores, best, axis=1)


def _worth(
    design: Design, targets: np.ndarray, fits: list[Fit], scores: np.ndarray
) -> np.ndarray:
    """Returns scores over prices; 0 for columns that are in use or barred."""
    edge_prices = np.pad(design.edge_prices.T[targets], [(0, 0), (0, 1)])
    for row, fit in enumerate(fits):
        edge_prices[row, design.sources[fit.terms[:, :2]]] = 0
        edge_prices[row, list(fit.barred)] = np.inf
        scores[row, fit.terms[:, 0]] = 0
    return scores / (design.prices + edge_prices[:, design.sources] + 1e-6)


def _products(
    design: Design, factors: np.ndarray, parents: list[int], error: np.ndarray
) -> np.ndarray:
    """Returns the best products of a parent's last value and any node's."""
    values = design.columns[factors[0] : factors[-1] + 1]
    match = np.abs((values[parents] * error) @ values.T)
    first, second = np.divmod(_best(match.ravel(), OFFERS // 2), len(factors))
    pairs = np.sort([factors[parents][first], factors[second]], axis=0)
    return np.column_stack([*pairs, np.full(len(first), ALWAYS)])


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:count]
