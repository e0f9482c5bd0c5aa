"""Tells a gain from luck."""

import numpy as np


def lower_bound(samples: np.ndarray, z: float = 2.0) -> np.ndarray:
    """Returns a lower confidence bound on the mean over the first axis.

    It is the mean less `z` standard errors.
    """
    error = samples.std(axis=0, ddof=1) / len(samples) ** 0.5
    return samples.mean(axis=0) - z * error
