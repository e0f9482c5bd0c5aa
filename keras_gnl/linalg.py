"""Least squares that claims no effect without evidence."""

import numpy as np
import scipy.special


def guarded_least_squares(
    features: np.ndarray, targets: np.ndarray, overlap: np.ndarray | float = 1.0
) -> np.ndarray:
    """Returns weights `(features, targets)`, zero unless they pass an F test.

    Weights that pass narrowly are shrunk; clear ones are not.

    Args:
        features: Array `(rows, features)` without NaN.
        targets: Array `(rows, targets)`. Rows with a NaN are left out.
        overlap: For each target, how many rows share one independent error.
    """
    weights, share = _fit(features, targets, overlap)
    return weights * share


def shrinkage(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns the share of each target's weights that the guard would keep."""
    return _fit(features, targets, 1.0)[1]


def _fit(
    features: np.ndarray, targets: np.ndarray, overlap: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.isfinite(targets).all(axis=1)
    features, targets = (a[rows].astype("float64") for a in (features, targets))
    gram, cross = features.T @ features, features.T @ targets
    weights, _, rank, _ = np.linalg.lstsq(gram, cross, rcond=1e-7)
    freedom = len(targets) - rank
    if rank == 0 or freedom < 3:
        return weights, np.zeros(targets.shape[1])
    explained = (weights * cross).sum(axis=0)
    noise = (np.square(targets).sum(axis=0) - explained) / freedom
    needed = scipy.special.fdtri(rank, freedom, 0.99) * rank * noise * overlap
    return weights, (1 - (needed / (explained + 1e-12)) ** 2).clip(0)
