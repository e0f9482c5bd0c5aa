"""Finds the series that are sums or means of others.

    total = a + b + c

Given the total, its parts depend on each other exactly, so a neighbourhood
selection would link every pair of them (Berkson's paradox, 1946).
"""

import numpy as np
import scipy.linalg

TOLERANCE = 1e-3
"""The share of an aggregate's variance that rounding may leave unexplained."""


def aggregates(values: np.ndarray) -> np.ndarray:
    """Marks the columns of `(rows, nodes)` that two or more others add up to.

    That takes twice as many complete rows as there are columns.
    """
    changes = np.diff(values, axis=0)
    changes = changes[np.isfinite(changes).all(axis=1)].astype("float64")
    found = np.zeros(values.shape[1], bool)
    if len(changes) < 2 * len(found):
        return found
    changes -= changes.mean(axis=0)
    sizes = np.linalg.norm(changes, axis=0)
    left = np.flatnonzero(sizes > 0)
    changes /= sizes.clip(1e-300)
    gram = changes.T @ changes
    while len(left):
        # The factorisation stops at the first column that earlier ones explain.
        block = gram[np.ix_(left, left)] + 1e-9 * np.eye(len(left))
        factor = scipy.linalg.cholesky(block)
        explained = np.flatnonzero(factor.diagonal() ** 2 < TOLERANCE)
        if not len(explained):
            break
        at = explained[0]
        weights = scipy.linalg.solve_triangular(
            factor[:at, :at], factor[:at, at]
        )
        signs = np.sign(np.append(weights, -1).round(2))
        # The total is the one whose sign differs from all its parts'.
        alone = [s for s in (-1, 1) if np.sum(signs == s) == 1]
        at = np.flatnonzero(signs == alone[0])[0] if alone else at
        found[left[at]] = np.count_nonzero(signs) > 2
        left = np.delete(left, at)
    return found
