"""Regressions for the least absolute error, shrunk as unseen rows advise.

    minimise  sum |target - features @ w| + penalty * |w|^2 / 2

by iteratively reweighted least squares (Schlossmacher, 1973).

Many regressions of one size are solved at once: features are `(groups, rows,
features)` and targets `(groups, rows)`, in order of time, with NaN where
missing. Targets should have a mean size of about 1.
"""

import numpy as np

from keras_gnl.significance import lower_bound

PENALTIES = 10.0 ** np.arange(0, 5.5, 0.75)
"""The candidates for the weight of a ridge penalty."""

FLOORS = np.geomspace(1, 0.05, 5, dtype="float32")
"""In each round of reweighting, smaller errors count as squares."""

LIGHT_PENALTY = 10.0
NUM_FOLDS = 4
NUM_STRETCHES = 8
OWN_Z = 3.0
"""A group needs a gain of this many standard errors to go its own way."""


def ridge_path(
    features: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Returns weights `(groups, features, candidates)`.

    Args:
        features: Array `(groups, rows, features)`.
        targets: Array `(groups, rows)`.
        penalties: Array `(groups, candidates)`, or one row for all groups.
    """
    # Large features would otherwise escape the penalty.
    size = np.abs(features).mean(axis=1, keepdims=True).clip(1)
    features = features / size
    seen = np.isfinite(targets)[..., None]
    errors = targets = np.nan_to_num(targets)[..., None]
    eye = np.eye(features.shape[-1])

    def solve(penalty: np.ndarray | float) -> np.ndarray:
        # The second term outweighs rounding, where features are alike.
        ridge = eye * (penalty + 1e-5 * gram)
        return np.linalg.solve(gram + ridge, cross).astype("float32")

    for floor in FLOORS:
        weighted = features * (seen / np.abs(errors).clip(floor))
        gram, cross = (weighted.swapaxes(1, 2) @ a for a in (features, targets))
        errors = targets - features @ solve(LIGHT_PENALTY)
    path = [solve(penalty[:, None, None]) for penalty in penalties.T]
    return np.concatenate(path, axis=-1) / size.swapaxes(1, 2)


def held_out_fits(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fits each stretch of rows from the others, with each of `PENALTIES`."""
    fits = []
    for held in np.array_split(np.arange(targets.shape[1]), NUM_FOLDS):
        kept, known = (np.delete(a, held, axis=1) for a in (features, targets))
        weights = ridge_path(kept, known, PENALTIES[None])
        fits.append(features[:, held] @ weights)
    return np.concatenate(fits, axis=1)


def gains_of(fits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns by how much each of the `fits` beats a forecast of zero.

    Args:
        fits: Array `(groups, rows, candidates)`.
        targets: Array `(groups, rows)`.

    Returns:
        An array `(stretches, groups, 1 + candidates)` of sums over long
        stretches of rows. The first candidate is the forecast of zero.
    """
    gains = np.abs(targets)[..., None] - np.abs(targets[..., None] - fits)
    stretches = np.array_split(gains, NUM_STRETCHES, axis=1)
    sums = [np.nansum(stretch, axis=1) for stretch in stretches]
    return np.pad(sums, [(0, 0), (0, 0), (1, 0)])


def best_candidate(gains: np.ndarray, z: float = 1.0) -> np.ndarray:
    """Returns the candidate with the largest clear gain, or else the first.

    Rows that overlap and nodes that move together are not independent, so the
    standard error comes from the spread over stretches.

    Args:
        gains: Array `(stretches, ..., candidates)`.
        z: Standard errors from which a gain is clear.
    """
    mean = gains.mean(axis=0)
    return np.argmax(mean * (lower_bound(gains, z) > 0), axis=-1)


def choose_for_groups(gains: np.ndarray) -> np.ndarray:
    """Gives each group the best candidate for all, or its own if that is clear.

    Args:
        gains: Array `(stretches, groups, candidates)`.
    """
    common = best_candidate(gains.sum(axis=1))
    order = np.roll(np.arange(gains.shape[-1]), -common)
    return order[
        best_candidate(gains[..., order] - gains[..., [common]], OWN_Z)
    ]
