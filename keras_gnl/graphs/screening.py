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
    places, columns, sizes = design.offered
    if num_graphs == 1:
        scores = (errors @ columns.T) ** 2 / sizes
    else:
        matches = [(errors * s) @ columns.T for s in shares.swapaxes(0, 1)]
        squares = np.mean(shares**2, axis=2).T[..., None] + 1e-6
        alone = np.max(np.square(matches) / squares, axis=0) / sizes
        scores = np.maximum(
            sum(matches) ** 2 / sizes, alone - 2 * np.log(num_graphs)
        )
    prices = design.prices[places] + 1e-6
    sources = design.sources[places]
    factors = np.flatnonzero(
        (design.kinds == FACTOR) & np.isfinite(design.prices)
    )
    offers = []
    for target, fit, score, error in zip(
        targets, fits, scores, errors, strict=True
    ):
        worth = score / (prices + _edge_prices(design, target, fit)[sources])
        unused = np.ones(len(design.columns), bool)
        unused[fit.terms[:, 0]] = False
        worth *= unused[places]
        best = places[_best(worth, OFFERS // min(num_graphs, 2))]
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
    columns = columns[design.kinds[columns] != FACTOR]
    graphs = np.arange(num_graphs + 1 if num_graphs > 1 else 1)
    terms = np.zeros((len(columns), len(graphs), 3), int)
    terms[..., 0], terms[..., 2] = columns[:, None], graphs
    return terms.reshape(-1, 3)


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
    places, columns, _ = design.offered
    shape = (len(errors), len(columns))
    total, squares, before = np.zeros((3, *shape), "float32")
    for start in range(0, errors.shape[1], STRETCH):
        rows = slice(start, start + STRETCH)
        match = errors[:, rows] @ columns[:, rows].T
        before *= match
        total += before
        squares += before * before
        before = match
    # Squares tame a column that rests on one pair of stretches, but they would
    # also cap the score of a real change; hence the blend.
    usual = np.median(squares, axis=1, keepdims=True)
    scores = total / np.sqrt(np.sqrt(squares * usual) + 1e-6)
    sources = design.sources[places]
    scores[np.isinf(design.edge_prices[sources].T) | (sources < 0)] = -np.inf
    scores -= (design.prices[places] - design.prices.min()) / 10
    best = _best(scores, count)
    return places[best], np.take_along_axis(scores, best, axis=1)


def _edge_prices(design: Design, target: int, fit: Fit) -> np.ndarray:
    """Returns what each source's edge would add; the constant's comes last."""
    prices = np.append(design.edge_prices[:, target], 0)
    prices[design.sources[fit.terms[:, :2]]] = 0
    prices[list(fit.barred)] = np.inf
    return prices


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
    """Returns the places of the highest scores on the last axis, in order."""
    count = min(count, scores.shape[-1])
    places = np.argpartition(-scores, count - 1)[..., :count]
    order = np.argsort(-np.take_along_axis(scores, places, -1))
    return np.take_along_axis(places, order, -1)
