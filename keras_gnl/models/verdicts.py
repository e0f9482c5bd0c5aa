"""Tells whether a training has paid."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from keras_gnl.data.windows import Windows
from keras_gnl.significance import clearly_positive

JUDGED_WINDOWS, JUDGED_VALUES = 128, 1_000_000
TOLERANCE = 1.02
"""On random walks a model can only equal the last value, and seldom exactly."""


def warn_if_beaten(
    validation: Windows, forecast: Callable[[np.ndarray], np.ndarray]
) -> None:
    """Warns if repeating the last value is clearly better than the model.

    Args:
        validation: Windows that the model has not learned from.
        forecast: Maps some of their origins to `(origins, horizon, nodes)`.
    """
    values, origins = validation.panel.values, np.sort(validation.origins)
    rows = validation.window + validation.horizon
    count = np.clip(JUDGED_VALUES // (rows * len(values.T)), 1, JUDGED_WINDOWS)
    origins = origins[:: -(-len(origins) // count)]
    actual = values[origins[:, None] + np.arange(1, validation.horizon + 1)]
    errors = np.abs(forecast(origins) - actual)
    naive = np.abs(values[origins, None] - actual)
    # Each series counts alike, whatever its units.
    usual = pd.DataFrame(naive.reshape(-1, naive.shape[-1])).mean().to_numpy()
    scored = np.isfinite(errors + naive) & (usual > 0)
    errors, naive = (
        np.divide(part, usual, np.zeros(part.shape), where=scored).sum((1, 2))
        for part in (errors, naive)
    )
    if naive.any() and clearly_positive(errors - TOLERANCE * naive):
        warnings.warn(
            "On the validation rows, the model's error is "
            f"{errors.sum() / naive.sum() - 1:.0%} above that of repeating the "
            "last value. Train it for longer, or choose another model.",
            stacklevel=2,
        )
