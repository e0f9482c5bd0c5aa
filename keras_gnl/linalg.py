"""Least squares: plain, robust, guarded by an F test, or with a ridge."""

import collections

import numpy as np
import pandas as pd
import scipy.special

PENALTIES = 10.0 ** np.arange(-6, 3)
"""Ridge penalties, for each row. The smallest only keeps the solve stable."""


def winsorized(frame: pd.DataFrame) -> pd.DataFrame:
    """Clips each column's rare shocks, so that least squares can't chase them.

    The bound is thrice the 99th percentile of the distance from the median, or
    eight deviations of normal noise. A column that seldom moves has none.
    """
    values = frame.to_numpy()
    median = frame.median().to_numpy(values.dtype)
    bound = 3 * (frame - median).abs().quantile(0.99).to_numpy(values.dtype)
    bound = np.where(bound > 0, bound, np.inf)
    clipped = np.fmin(np.fmax(values, median - bound), median + bound)
    return frame.where(frame.isna(), clipped)


def residuals(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Returns what the columns of `features` leave of `target`, `(rows,)`.

    The columns may have any units, and may repeat each other.
    """
    features = features / np.linalg.norm(features, axis=0).clip(1e-300)
    weights = np.linalg.lstsq(features.T @ features, features.T @ target)[0]
    return target - features @ weights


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
    weights, share = _guarded(features, targets, overlap)
    return weights * share


def shrinkage(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns the share of each target's weights that the guard would keep."""
    return _guarded(features, targets, 1.0)[1]


def _guarded(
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


def fit_ridge(
    features: np.ndarray, targets: np.ndarray, free: list[int]
) -> np.ndarray:
    """Returns ridge weights `(features, targets)`.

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
    trials = _ridge_path(features[:kept], targets[:kept], penalties)
    errors = features[kept:] @ trials - targets[kept:]
    best = np.nansum(np.square(errors), axis=(1, 2)).argmin()
    return _ridge_path(features, targets, penalties[[best]])[0]


def _ridge_path(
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
