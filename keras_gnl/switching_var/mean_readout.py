"""Moves a readout from medians to means, which some likelihoods call for."""

import numpy as np

from keras_gnl.linalg import guarded_least_squares
from keras_gnl.switching_var.decomposition import Decomposition
from keras_gnl.switching_var.design import DEFAULT_LAGS


def toward_means(
    readout: np.ndarray,
    parts: Decomposition,
    rows: np.ndarray,
    predictions: np.ndarray,
) -> np.ndarray:
    """Adds to `readout` the least-squares fit of the errors that it leaves.

    The arguments and the result are those of `fit_readout`.
    """
    readout, (_, width, horizon) = readout.copy(), readout.shape
    steps = np.arange(1, horizon + 1)
    behind = (rows[:, None] - np.arange(width - 2)).clip(0)
    for node, weights in enumerate(readout):
        ahead = parts.rest[rows[:, None] + steps, node]
        targets = ahead - parts.level[rows, node, None]
        targets /= parts.settings["unit"][node]
        own = [predictions[:, node], parts.deviations[behind, node]]
        features = np.column_stack([np.ones(len(rows)), *own])
        # The errors of successive origins overlap, a wandering series' fully.
        overlap = steps if parts.settings["pace"][node] else np.sqrt(steps)
        for used in (1, 2 + DEFAULT_LAGS):
            weights[:used] += guarded_least_squares(
                features[:, :used], targets - features @ weights, overlap
            )
    return readout
