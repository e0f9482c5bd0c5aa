"""Tells a gain from luck."""

import numpy as np


def sure_gain(gains: np.ndarray, doubt: float = 2.0) -> np.ndarray:
    """Returns the mean over the first axis, less `doubt` standard errors."""
    error = gains.std(axis=0, ddof=1) / len(gains) ** 0.5
    return gains.mean(axis=0) - doubt * error
