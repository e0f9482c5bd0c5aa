"""How often events come at each node, and at each point of the seasons."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

BINS = 672
"""Parts of a season: the quarters of an hour in a week."""

WIDTHS = (1, 3, 9, 27, 81)
"""Bins to smooth over."""

PRIORS = (1, 4, 16, 256)
"""Events that it takes to move a rate halfway from what was expected."""


class Cases(NamedTuple):
    """Origins with their `phases` and their `labels`, `(origins, nodes)`."""

    origins: np.ndarray
    phases: np.ndarray
    labels: np.ndarray


class Rates(NamedTuple):
    """A rate for each node, times a factor for each season.

    Attributes:
        base: Array `(nodes,)`.
        factors: Array `(seasons, BINS, nodes)`.
    """

    base: np.ndarray
    factors: np.ndarray

    @classmethod
    def fit(cls, training: Cases, validation: Cases) -> "Rates":
        """Counts in the training rows; validation chooses the smoothing."""
        seen = np.isfinite(training.labels)
        events = np.nan_to_num(training.labels)
        pooled = (events.sum() + 1) / (seen.sum() + 1)
        base = (events.sum(0) + 0.5) / (seen.sum(0) + 0.5 / pooled)
        rates = cls(base.astype("f4"), np.ones((0, BINS, len(base)), "f4"))
        for season in range(training.phases.shape[1]):
            factors = _factors(*rates._counts(training, season))
            loss = partial(_loss, *rates._counts(validation, season))
            factor = min(factors, key=loss)
            rates = cls(rates.base, np.vstack([rates.factors, factor[None]]))
        return rates

    def at(self, phases: np.ndarray) -> np.ndarray:
        """Returns the rates `(rows, nodes)` at phases `(rows, seasons)`."""
        rates = np.tile(self.base, (len(phases), 1))
        for factor, bins in zip(self.factors, _bins(phases).T, strict=False):
            rates *= factor[bins]
        return rates

    def _counts(self, cases: Cases, season: int) -> list[np.ndarray]:
        """Returns the events that came and that were expected, by bin."""
        count = len(cases.origins)
        places = (_bins(cases.phases[:, season]), np.arange(count))
        by_bin = scipy.sparse.csr_array(
            (np.ones(count, "f4"), places), (BINS, count)
        )
        expected = self.at(cases.phases) * np.isfinite(cases.labels)
        return [by_bin @ np.nan_to_num(cases.labels), by_bin @ expected]


def _bins(phases: np.ndarray) -> np.ndarray:
    return np.rint(phases * BINS).astype(int) % BINS


def _factors(events: np.ndarray, expected: np.ndarray) -> Iterator[np.ndarray]:
    """Yields each node's ratio, drawn towards that of the whole network."""
    gaps = np.minimum(np.arange(BINS), BINS - np.arange(BINS))
    for width in WIDTHS:
        bell = np.exp(-((gaps / width) ** 2) / 2) * (gaps < 4 * width)
        kernel = scipy.linalg.circulant(bell.astype("float32"))
        came, due = kernel @ events, kernel @ expected
        for prior in PRIORS:
            shared = ((came.sum(1) + prior) / (due.sum(1) + prior))[:, None]
            yield shared * (came + prior) / (shared * due + prior)


def _loss(
    events: np.ndarray, expected: np.ndarray, factor: np.ndarray
) -> float:
    """Returns the Poisson loss, whatever the overall rate has become."""
    total = np.sum(factor * expected)
    return events.sum() * np.log(total + 1e-9) - np.sum(events * np.log(factor))
