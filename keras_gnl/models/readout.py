"""Fits the linear part of the default model's forecast."""

import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.models.decomposition import Decomposition
from keras_gnl.models.least_squares import guarded_least_squares


def fit_readout(
    panel: Panel,
    parts: Decomposition,
    rows: np.ndarray,
    predictions: np.ndarray,
    horizon: int,
    history: int,
    reach: int,
) -> np.ndarray:
    """Regresses each step's distance from the level on a node's own features.

    Each stage must earn its weights on what the simpler ones leave: a drift,
    then the prediction with `reach` deviations, then the whole history.
    """
    steps = np.arange(1, horizon + 1)
    behind = (rows[:, None] - np.arange(history)).clip(0)
    whole = np.isin(rows, panel.origins(history, 1))
    stages: list[tuple[int, slice | np.ndarray]] = [
        (1, slice(None)),
        (2 + reach, slice(None)),
        (2 + history, whole),
    ]
    readout = np.zeros((predictions.shape[1], 2 + history, horizon), "float32")
    for node, weights in enumerate(readout):
        ahead = parts.rest[:, node][rows[:, None] + steps]
        targets = (ahead - parts.level[rows, node, None]) / parts.settings[
            "unit"
        ][node]
        features = np.column_stack(
            [
                np.ones(len(rows)),
                predictions[:, node],
                parts.deviations[:, node][behind],
            ]
        )
        # The errors of successive origins overlap, a wandering series' fully.
        overlap = steps if parts.settings["pace"][node] else np.sqrt(steps)
        for width, used in stages:
            left = (targets - features @ weights)[used]
            weights[:width] += guarded_least_squares(
                features[used, :width], left, overlap
            )
    return readout
