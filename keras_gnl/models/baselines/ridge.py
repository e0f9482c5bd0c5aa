"""Ridge regression with gaps in the targets and a penalty from the data."""

import collections

import numpy as np

PENALTIES = 10.0 ** np.arange(-6, 3)
"""The candidates, for each row. The smallest only keeps the solve stable."""


def fit_ridge(
    features: np.ndarray, targets: np.ndarray, free: list[int]
) -> np.ndarray:
    """Returns weights `(features, targets)`.

    The penalty is the one that best predicts the last fifth of the rows from
    the others. All rows are then fitted with it.

    Args:
        features: Array `(rows, features)` without NaN, in order of time.
        targets: Array `(rows, targets)`. Each skips the rows where it is NaN.
        free: The features that are not shrunk.
    """
    features = features.astype("float64")
    penalties = np.tile(PENALTIES[:, None], features.shape[1])
    penalties[:, free] = PENALTIES[0]
    kept = max(1, len(features) * 4 // 5)
    trials = _solve(features[:kept], targets[:kept], penalties)
    errors = features[kept:] @ trials - targets[kept:]
    best = np.nansum(np.square(errors), axis=(1, 2)).argmin()
    return _solve(features, targets, penalties[[best]])[0]


def _solve(
    features: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Returns weights `(candidates, features, targets)`."""
    gram, cross = features.T @ features, features.T @ np.nan_to_num(targets)
    ridges = len(features) * penalties[:, None] * np.eye(len(gram))
    gaps = np.isnan(targets).T
    alike = collections.defaultdict(list)
    for target, pattern in enumerate(gaps):
        alike[pattern.tobytes()].append(target)
    weights = np.empty((len(penalties), *cross.shape))
    for group in alike.values():
        skipped = features[gaps[group[0]]]
        weights[..., group] = np.linalg.solve(
            gram - skipped.T @ skipped + ridges, cross[None, :, group]
        )
    return weights
