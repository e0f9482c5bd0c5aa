"""Hidden Markov chains that tend to stay where they are.

    P(next state = k | state = j) = (1 - rate) * [j = k] + rate / states

See Rabiner (1989) for the forward-backward and Viterbi recursions.
"""

import numpy as np

BLOCK = 1024
"""Chains that are smoothed at once, each with ten copies of its deviance."""

WIDTH = 8192
"""NumPy takes about as long to be called as to multiply so many numbers."""


def forward_backward(
    deviance: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the states' probabilities at each row, and the deviance.

    The probabilities at a row come from all other rows. Its own would let a
    regression on them find whatever it had put there.

    Args:
        deviance: Twice the negative log-likelihood, `(rows, states, chains)`.
        rates: Each chain's chance of drawing a new state at a row.

    Returns:
        An array shaped like `deviance`, and twice the negative log-likelihood
        of each row given those before it, `(rows, chains)`.
    """
    probs = np.full_like(deviance, 1 / deviance.shape[1])
    by_row = deviance[:, 0].copy()
    # A chain whose states all fit alike has nothing to smooth.
    telling = np.flatnonzero((deviance != deviance[:, :1]).any(axis=(0, 1)))
    for first in range(0, len(telling), BLOCK):
        block = telling[first : first + BLOCK]
        probs[..., block], by_row[:, block] = _smoothed(
            np.ascontiguousarray(deviance[..., block]), rates[block]
        )
    return probs, by_row


def _smoothed(
    deviance: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    least = deviance.min(axis=1, keepdims=True)
    likely = np.exp((least - deviance) / 2)
    # Both directions run in one loop, as twice the chains.
    likely = np.concatenate([likely, likely[::-1]], axis=-1)
    before = _filtered(likely, np.tile(1 - rates, 2).astype(likely.dtype))
    forward, backward = np.split(before, 2, axis=-1)
    totals = (forward * np.split(likely, 2, axis=-1)[0]).sum(axis=1)
    probs = forward * backward[::-1]
    cost = least[:, 0] - 2 * np.log(totals)
    return probs / probs.sum(axis=1, keepdims=True), cost


def _filtered(likely: np.ndarray, stay: np.ndarray) -> np.ndarray:
    """Returns the states' probabilities at each row, given the rows before.

    A loop over few chains waits for Python. So the rows are cut into pieces
    that run side by side, once it is known how each one starts.
    """
    rows, states, chains = likely.shape
    count = int(np.clip(WIDTH // (states**2 * chains), 1, rows**0.5))
    likely = np.pad(likely, [(0, -rows % count), (0, 0), (0, 0)], "edge")
    pieces = likely.reshape(count, -1, states, chains).transpose(1, 2, 0, 3)
    pieces, draw = np.ascontiguousarray(pieces), (1 - stay) / states
    before = np.full_like(pieces, 1 / states)
    if count > 1:
        # What each piece makes of each first state: [first, last, piece].
        passage = np.eye(states, dtype=likely.dtype)[..., None, None]
        for evidence in pieces:
            passage = passage * evidence
            totals = passage.sum(axis=1, keepdims=True)
            passage = (stay * passage + draw * totals) / totals.sum(axis=0)
        for at in range(count - 1):
            end = (before[0, :, None, at] * passage[:, :, at]).sum(axis=0)
            before[0, :, at + 1] = end / end.sum(axis=0)
    for evidence, now, belief in zip(pieces, before, before[1:], strict=False):
        np.multiply(now, evidence, belief)
        belief *= stay / np.add.reduce(belief)
        belief += draw
    return before.transpose(2, 0, 1, 3).reshape(likely.shape)[:rows]


def viterbi(deviance: np.ndarray, penalty: np.ndarray | float) -> np.ndarray:
    """Returns the states `(rows, chains)` of least deviance and penalties.

    Args:
        deviance: Array `(rows, states, chains)`.
        penalty: That of a change of state, for all chains or for each.
    """
    totals = np.empty_like(deviance)
    total = np.zeros_like(deviance[0])
    for row, cost in enumerate(deviance):
        total = np.minimum(total - total.min(axis=0), penalty) + cost
        totals[row] = total
    path = totals.argmin(axis=1)
    chains = np.arange(deviance.shape[2])
    stays = totals <= totals.min(axis=1, keepdims=True) + penalty
    for row in range(len(deviance) - 2, -1, -1):
        after = path[row + 1]
        path[row] = np.where(stays[row, after, chains], after, path[row])
    return path
