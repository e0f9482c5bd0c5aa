"""Sums a changing graph up as one strength for each pair."""

import math

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.forecasting.predictor import Predictor

MOST_TIMES = 4096
MOST_PAIR_TIMES = 400_000_000


def edge_frame(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> pd.DataFrame:
    """Returns `source, target, strength, selected`, strongest first.

    A selected pair has an edge at some time; its strength is the root mean
    square of its weight. The others follow below, ranked by how well the
    source matches what the forecast of the target missed.
    """
    nodes = pd.Index(predictor.schema.nodes)
    most = np.clip(MOST_PAIR_TIMES // len(nodes) ** 2, 100, MOST_TIMES)
    origins = origins[:: math.ceil(len(origins) / most)]
    squares, signals = np.zeros((len(nodes), len(nodes))), []
    for _, outputs in predictor.graphs(panel, origins):
        squares += np.einsum("bji,bji->ji", outputs["graph"], outputs["graph"])
        signals.append(outputs["signals"])
    errors = [
        (outputs["actual"] - outputs["forecast"])[:, 0]
        for _, outputs in predictor.forecasts(panel, origins)
    ]
    match = _match(np.concatenate(signals), np.concatenate(errors))
    source, target = pairs = np.nonzero(~np.eye(len(nodes), dtype=bool))
    strength, match = np.sqrt(squares[pairs] / len(origins)), match[pairs]
    selected = strength > 0
    weakest = strength[selected].min(initial=1.0)
    frame = pd.DataFrame(
        {
            "source": nodes[source],
            "target": nodes[target],
            "strength": np.where(selected, strength, weakest * match),
            "selected": selected,
        }
    )
    return frame.sort_values(
        "strength", ascending=False, kind="stable", ignore_index=True
    )


def _match(signals: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Returns the largest absolute correlation, as `[source, target]`."""

    def standard(values: np.ndarray) -> np.ndarray:
        values = np.ma.masked_invalid(values.astype("float64"))
        return ((values - values.mean(axis=0)) / values.std(axis=0)).filled(0)

    products = np.tensordot(standard(signals), standard(errors), axes=(0, 0))
    return np.abs(products).max(axis=1) / (len(errors) + 1)
