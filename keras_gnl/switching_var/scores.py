"""Score tests, which find the few terms to try in each regression.

    statistic = (sum_t regressor[t] * residual[t])^2 / sum_t regressor[t]^2

Rao's (1948) test needs no refit, so one matrix product tries all pairs.
"""

import numpy as np

from keras_gnl.switching_var.design import FACTOR, Design
from keras_gnl.switching_var.stepwise import ALWAYS, NodeRegression

OFFERS = 16
MAX_FACTORS = 5
STRETCH = 40
"""Rows over which a changing weight is taken to stay the same."""


def promising_terms(
    design: Design,
    targets: np.ndarray,
    fits: list[NodeRegression],
    errors: np.ndarray,
    probs: np.ndarray,
) -> list[np.ndarray]:
    """Returns for each target the terms that best match its errors.

    Args:
        design: The columns and their penalties.
        targets: The nodes in question.
        fits: Their present regressions.
        errors: Their standardised residuals, `(targets, rows)`.
        probs: The regimes' probabilities, `(targets, regimes, rows)`.
    """
    num_regimes, lists = probs.shape[1], design.candidates
    errors = errors * design.weights[targets]
    places, columns, sizes = design.offered
    matches = lists.inner(errors[:, None] * probs, columns, targets)
    squares = np.mean(probs**2, axis=2)[..., None, None] + 1e-6
    factors = np.flatnonzero(
        (design.kinds == FACTOR) & np.isfinite(design.penalties)
    )
    offers = []
    for target, fit, match, square, error in zip(
        targets, fits, matches, squares, errors, strict=True
    ):
        sources = lists.sources[:, target]
        own_places, size = places[:, sources], sizes[:, sources]
        score = match.sum(axis=0) ** 2 / size
        if num_regimes > 1:
            alone = np.max(match**2 / square, axis=0) / size
            score = np.maximum(score, alone - 2 * np.log(num_regimes))
        penalties = design.penalties[own_places] + _edge_penalties(
            design, target, fit
        )
        score = score / (penalties + 1e-6)
        score *= (own_places != fit.terms[:, :1, None]).all(axis=0)
        best = own_places.flat[
            _best(score.ravel(), OFFERS // min(num_regimes, 2))
        ]
        offered = in_every_regime(
            np.append(best, fit.terms[:, 0]), design, num_regimes
        )
        if len(factors):
            parents = design.sources[fit.terms[np.argsort(-fit.reductions), 0]]
            parents = [target, *parents[parents >= 0], *design.sources[best]]
            parents = [p for p in dict.fromkeys(parents) if p >= 0]
            products = _products(design, factors, parents[:MAX_FACTORS], error)
            offered = np.concatenate([offered, products])
        offers.append(offered)
    return offers


def in_every_regime(
    columns: np.ndarray, design: Design, num_regimes: int
) -> np.ndarray:
    """Returns each column as a term of all regimes, and of each alone."""
    columns = columns[design.kinds[columns] != FACTOR]
    regimes = np.arange(num_regimes + 1 if num_regimes > 1 else 1)
    terms = np.zeros((len(columns), len(regimes), 3), int)
    terms[..., 0], terms[..., 2] = columns[:, None], regimes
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
    (places, columns, _), lists = design.offered, design.candidates
    places = places[:, lists.sources].transpose(2, 0, 1)
    total, squares, before = np.zeros((3, *places.shape), "float32")
    for start in range(0, errors.shape[1], STRETCH):
        rows = slice(start, start + STRETCH)
        match = lists.inner(errors[:, None, rows], columns[..., rows])[:, 0]
        before *= match
        total += before
        squares += before * before
        before = match
    # Squares tame a column that rests on one pair of stretches, but they would
    # also cap the score of a real change; hence the blend.
    usual = np.median(squares, axis=(1, 2), keepdims=True)
    scores = total / np.sqrt(np.sqrt(squares * usual) + 1e-6)
    scores -= (design.penalties[places] - design.penalties.min()) / 10
    scores = np.where(
        np.isinf(design.edge_penalties.T[:, None]), -np.inf, scores
    )
    places, scores = (a.reshape(len(errors), -1) for a in (places, scores))
    best = _best(scores, count)
    return np.take_along_axis(places, best, 1), np.take_along_axis(
        scores, best, 1
    )


def _edge_penalties(
    design: Design, target: int, fit: NodeRegression
) -> np.ndarray:
    """Returns what the edge in each of a target's slots would add."""
    penalties = design.edge_penalties[:, target].copy()
    lists = design.candidates
    penalties[lists.slots(fit.sources(design), target)] = 0
    penalties[lists.slots(np.array(fit.barred, int), target)] = np.inf
    return penalties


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
