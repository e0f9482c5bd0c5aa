"""Hidden Markov chains that tend to stay where they are."""

import numpy as np

BLOCK = 1024
"""Chains that are smoothed at once, each with ten copies of its misfit."""


def smooth(
    misfit: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the chances of the states at each row, and what the rows cost.

    The chances at a row come from all other rows. Its own would let a
    regression on them find whatever it had put there.

    Args:
        misfit: Twice the negative log-likelihood, `(rows, states, chains)`.
        rates: Each chain's chance of drawing a new state at a row.

    Returns:
        An array shaped like `misfit`, and twice the negative log-likelihood
        of each row given those before it, `(rows, chains)`.
    """
    chances, costs = np.empty_like(misfit), np.empty_like(misfit[:, 0])
    for first in range(0, len(rates), BLOCK):
        block = slice(first, first + BLOCK)
        chances[..., block], costs[:, block] = _smoothed(
            np.ascontiguousarray(misfit[..., block]), rates[block]
        )
    return chances, costs


def _smoothed(
    misfit: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    least = misfit.min(axis=1, keepdims=True)
    likely = np.exp((least - misfit) / 2)
    # Both directions run in one loop, as twice the chains.
    likely = np.concatenate([likely, likely[::-1]], axis=-1)
    stay = np.tile(1 - rates, 2).astype(likely.dtype)
    draw = (1 - stay) / misfit.shape[1]
    before = np.empty_like(likely)
    belief = np.full_like(likely[0], 1 / misfit.shape[1])
    for row, evidence in enumerate(likely):
        before[row] = belief
        belief *= evidence
        belief *= stay / belief.sum(axis=0)
        belief += draw
    forward, backward = np.split(before, 2, axis=-1)
    totals = (forward * np.split(likely, 2, axis=-1)[0]).sum(axis=1)
    chances = forward * backward[::-1]
    cost = least[:, 0] - 2 * np.log(totals)
    return chances / chances.sum(axis=1, keepdims=True), cost


def best_path(misfit: np.ndarray, price: np.ndarray | float) -> np.ndarray:
    """Returns the states `(rows, chains)` of least misfit and prices.

    Args:
        misfit: Array `(rows, states, chains)`.
        price: What a change of state costs, for all chains or for each.
    """
    totals = np.empty_like(misfit)
    total = np.zeros_like(misfit[0])
    for row, cost in enumerate(misfit):
        total = np.minimum(total - total.min(axis=0), price) + cost
        totals[row] = total
    path = totals.argmin(axis=1)
    chains = np.arange(misfit.shape[2])
    stays = totals <= totals.min(axis=1, keepdims=True) + price
    for row in range(len(misfit) - 2, -1, -1):
        after = path[row + 1]
        path[row] = np.where(stays[row, after, chains], after, path[row])
    return path
