"""How often events come at each node, and at each point of the seasons."""

import itertools
from typing import NamedTuple

import numpy as np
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

    def take(self, which: np.ndarray) -> "Cases":
        return Cases(*(part[which] for part in self))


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
            counts = rates._counts(training, season)
            checks = rates._counts(validation, season)
            factor = min(
                (
                    _factor(*counts, width, prior)
                    for width, prior in itertools.product(WIDTHS, PRIORS)
                ),
                key=lambda factor: _loss(factor, *checks),  # noqa: B023
            )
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


def _factor(
    events: np.ndarray, expected: np.ndarray, width: int, prior: int
) -> np.ndarray:
    """Returns each node's ratio, drawn towards that of the whole network."""
    gaps = np.abs(np.arange(BINS) - np.arange(BINS)[:, None])
    away = np.minimum(gaps, BINS - gaps) / np.float32(width)
    kernel = (np.exp(-(away**2) / 2) * (away < 4)).astype("f4")
    events, expected = kernel @ events, kernel @ expected
    shared = ((events.sum(1) + prior) / (expected.sum(1) + prior))[:, None]
    return shared * (events + prior) / (shared * expected + prior)


def _loss(
    factor: np.ndarray, events: np.ndarray, expected: np.ndarray
) -> float:
    """Returns the Poisson loss, whatever the overall rate has become."""
    total = np.sum(factor * expected)
    return events.sum() * np.log(total) - np.sum(events * np.log(factor))
