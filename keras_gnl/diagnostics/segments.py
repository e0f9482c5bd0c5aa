"""Turns attention over a bank into segments in which one graph holds."""

import numpy as np
import pandas as pd

from keras_gnl.switching_var.hmm import viterbi

MIN_SEGMENT = 12
"""Rows that a graph must clearly hold for, to count as a segment."""

MIN_CHANGE = 0.1
"""A node's edges are steady unless they move by this much, and by a quarter."""


def label_rows(attention: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """Returns each row's regime, numbered in the order of first appearance.

    If the targets change together, a regime is a graph of the bank. Otherwise
    it is one graph for each target. Either way, a change must be worth as much
    as a change of all targets that holds for `MIN_SEGMENT` rows.

    Args:
        attention: The attention `(rows, targets, graphs)`.
        bank: The weights `(channels, slots, graphs, targets)`.
    """
    gram = np.einsum("cjki,cjli->ikl", bank, bank, optimize=True)
    sizes = np.einsum("ikk->ik", gram)
    apart = (sizes[:, :, None] + sizes[:, None] - 2 * gram).max(axis=(1, 2))
    changing = apart > np.maximum(MIN_CHANGE**2, sizes.max(axis=1) / 16)
    if not changing.any():
        return np.zeros(len(attention), int)
    # Each graph's squared distance from the reported one, but for a constant.
    misfit = sizes.T - 2 * np.einsum("rik,ikl->rli", attention, gram)
    misfit, apart = misfit[..., changing], apart[changing]
    penalties = apart * MIN_SEGMENT / 4
    alone = viterbi(misfit, penalties)
    together = viterbi(misfit.sum(axis=-1, keepdims=True), penalties.sum())

    def gain(path: np.ndarray) -> float:
        steady = misfit.sum(axis=0).min(axis=0).sum()
        return steady - np.take_along_axis(misfit, path[:, None], 1).sum()

    if gain(together) >= 0.6 * gain(alone):
        return pd.factorize(together[:, 0])[0]
    starts = np.flatnonzero(np.diff(alone, axis=0, prepend=-1).any(axis=1))
    totals = np.add.reduceat(misfit, starts, dtype="float64")
    kept = _merge_neighbours(totals, penalties.sum())
    lengths = np.diff(starts[kept], append=len(attention))
    return np.repeat(_number_alike(totals[kept], penalties.sum()), lengths)


def _loss_of_joining(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Returns the misfit that two segments gain if they share their graphs.

    Each is given by its total misfit, `(..., graphs, targets)`.
    """
    apart = one.min(axis=-2) + other.min(axis=-2)
    return ((one + other).min(axis=-2) - apart).sum(axis=-1)


def _merge_neighbours(totals: np.ndarray, penalty: float) -> list[int]:
    """Segments bottom-up: returns those that remain, and updates `totals`."""
    kept = list(range(len(totals)))
    losses = _loss_of_joining(totals[:-1], totals[1:])
    while losses.min(initial=np.inf) < penalty:
        place = int(losses.argmin())
        totals[kept[place]] += totals[kept.pop(place + 1)]
        losses = np.delete(losses, place)
        near = totals[kept[(first := max(place - 1, 0)) : place + 2]]
        losses[first : place + 1] = _loss_of_joining(near[:-1], near[1:])
    return kept


def _number_alike(totals: np.ndarray, penalty: float) -> np.ndarray:
    """Gives a segment the number of an earlier regime that fits it as well."""
    regimes, numbers = totals[:0], []
    for total in totals:
        losses = np.append(_loss_of_joining(regimes, total), penalty)
        numbers.append(number := losses.argmin())
        if number < len(regimes):
            regimes[number] += total
        else:
            regimes = np.concatenate([regimes, total[None]])
    return np.array(numbers)
