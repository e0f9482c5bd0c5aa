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
    it is one graph for each target, and ends when any of them changes.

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

    path = together if gain(together) >= 0.6 * gain(alone) else alone
    return pd.factorize(np.unique(path, axis=0, return_inverse=True)[1])[0]
