"""Correlations of rows with gaps, and the evidence they give for an edge."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.ndimage
import scipy.stats

MIN_EIGENVALUE = 0.01
MIN_VARIANCE = 0.01
MIN_SHARED_ROWS = 3
FAINT = 0.4
"""The share of an edge's greatest weight below which it is faint."""


@dataclasses.dataclass(frozen=True)
class Correlations:
    """The correlations of each slice of a table.

    Attributes:
        matrices: Positive-definite array `(slices, nodes, nodes)`.
        counts: The rows that a typical pair shares in each slice.
        noise: The variance of each entry if its pair is unrelated; 0 for a
            pair that shares no rows.
    """

    matrices: np.ndarray
    counts: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, slices: Sequence[np.ndarray]) -> "Correlations":
        """Measures slices `(rows, nodes)` of series with variance 1."""
        return cls(*map(np.array, zip(*map(_measure, slices), strict=True)))

    def unshrunk(self, precisions: np.ndarray) -> np.ndarray:
        """Returns partial correlations without the penalty's pull to zero."""
        step = precisions - precisions @ self.matrices @ precisions
        return _scaled(-(precisions + step), precisions) * (self.noise > 0)

    def significant(self, precisions: np.ndarray) -> np.ndarray:
        """Tells which entries of `precisions` are more than chance.

        An edge is tested over each segment of slices in which it lasts. The
        penalty on changes leaves a faint copy of an edge beside its true
        segment, so faint segments must pass on their own.
        """
        counts = self.counts[:, None, None]
        signal = counts * self._refitted(precisions)
        noise = counts**2 * self.noise
        needed = critical_z(len(precisions) * precisions.shape[1])
        weights = np.triu(np.abs(partial_correlations(precisions)))
        clear = weights > FAINT * weights.max(axis=0)
        along_time = np.pad(np.ones((3, 1, 1)), [(0, 0), (1, 1), (1, 1)])
        passed = np.zeros_like(clear)
        for part in (clear, (weights > 0) & ~clear):
            segments, _ = scipy.ndimage.label(part, along_time)
            total, spread = (
                np.bincount(segments.ravel(), terms.ravel())
                for terms in (signal, noise)
            )
            passed |= part & (total**2 > needed**2 * spread)[segments]
        return (passed | passed.mT) & (self.noise > 0)

    def _refitted(self, precisions: np.ndarray) -> np.ndarray:
        """Returns each edge's correlation given either end's neighbours.

        A shrunk edge leaves some of its correlation for false edges to
        explain, such as a–c in the chain a–b–c. A regression leaves none, but
        needs five rows for each term; with fewer, `unshrunk` stands in.
        """
        result, linked = self.unshrunk(precisions), precisions != 0
        terms = linked.sum(axis=-1)
        enough = (terms > 1) & (5 * terms <= self.counts[:, None])
        for number, node in np.argwhere(enough):
            near = np.flatnonzero(linked[number, node])
            local = np.linalg.inv(self.matrices[number][np.ix_(near, near)])
            result[number, node, near] = partial_correlations(local)[
                near == node
            ]
        return (result + result.mT) / 2


def critical_z(num_tests: int) -> float:
    """Returns the z-score that any of the tests passes once in 100 times."""
    return float(scipy.stats.norm.isf(0.005 / num_tests))


def partial_correlations(precisions: np.ndarray) -> np.ndarray:
    """Returns each pair's correlation given all others; 0 on the diagonal."""
    return _scaled(-precisions, precisions).clip(-1, 1)


def _scaled(matrices: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Divides by the roots of `by`'s diagonal, and blanks the diagonal."""
    size = np.sqrt(np.diagonal(by, axis1=-2, axis2=-1).clip(1e-12))
    scaled = matrices / (size[..., None] * size[..., None, :])
    return (scaled + scaled.mT) / 2 * (1 - np.eye(size.shape[-1]))


def _measure(rows: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """Returns one slice's correlations, count and noise."""
    observed = np.isfinite(rows).astype("float64")
    mean = np.nansum(rows, axis=0) / observed.sum(axis=0).clip(1)
    values = np.nan_to_num(rows - mean)
    squares, shared = values**2, observed.T @ observed
    known = (shared >= MIN_SHARED_ROWS) & ~np.eye(len(shared), dtype=bool)
    count = float(np.median(shared[known])) if known.any() else 1.0
    shared = shared.clip(1)
    # The floor keeps a stuck sensor's tiny errors from counting as movement.
    spread = np.maximum(squares.T @ observed, MIN_VARIANCE * shared)
    matrix = values.T @ values / np.sqrt(spread * spread.T)
    # Shared outliers and bursts make chance correlations larger.
    noise = squares.T @ squares / (spread * spread.T) / (1 + 2 * matrix**2)
    noise = np.maximum(noise, 1 / (shared - 1).clip(1))
    # A pair that shares few rows would drown the others in its noise.
    weight = np.sqrt(2 * shared / count).clip(max=1) * known
    identity = np.eye(len(matrix))
    # Entries from different rows need not make a positive-definite matrix.
    sizes, axes = np.linalg.eigh(matrix * weight + identity)
    matrix = (axes * sizes.clip(MIN_EIGENVALUE)) @ axes.T
    return _scaled(matrix, matrix) + identity, count, noise * weight**2
