"""Picks as many origins as a job can afford."""

import math

import numpy as np


def spaced(
    origins: np.ndarray, window: int, horizon: int, nodes: int, values: int
) -> np.ndarray:
    """Returns evenly spaced origins, whose windows hold about `values`."""
    most = max(64, values // (max(window, horizon) * nodes))
    return np.sort(origins)[:: math.ceil(len(origins) / min(most, 2048))]


def thin(origins: np.ndarray, most: int) -> np.ndarray:
    """Returns at most `most` origins, in order and out of step with seasons."""
    chosen = np.random.default_rng(0).permutation(len(origins))[:most]
    return origins[np.sort(chosen)]
