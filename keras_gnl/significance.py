"""Tells a gain from luck."""

import numpy as np

MIN_TEST_WINDOWS = 12
"""Fewer validation windows can't show that training beat an initial estimate:
the test needs three blocks of four."""


def lower_bound(samples: np.ndarray, z: float = 2.0) -> np.ndarray:
    """Returns a lower confidence bound on the mean over the first axis.

    It is the mean less `z` standard errors.
    """
    error = samples.std(axis=0, ddof=1) / len(samples) ** 0.5
    return samples.mean(axis=0) - z * error


def clearly_positive(gains: np.ndarray) -> bool:
    """Tests the mean gain over blocks of windows against its standard error.

    The best of many checks beats the initial estimate by luck, and such a
    model is worse on new rows.
    """
    if len(gains) < MIN_TEST_WINDOWS:
        return False
    blocks = np.array_split(gains, min(10, len(gains) // 4))
    return bool(lower_bound(np.array([block.mean() for block in blocks])) > 0)
