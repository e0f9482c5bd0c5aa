"""Traces disturbances back to the series at which they began, in NumPy.

    error[t, i] = value[t, i] - its prediction from earlier rows
    residual[t, i] = error[t, i] - sum over its same-step sources of b * error

A series that only passes a disturbance on has ordinary residuals. A node's
*evidence* is the largest, over stretches of 1, 2, 4, ... rows, of

    sum(errors) * sum(residuals) / usual variance of sum(residuals),

which is its term in the Mahalanobis distance. So a spike counts, and so does a
slight offset that lasts. This follows Li et al. (CIRCA, 2022).

Weights that were learned on calm rows are unsure far outside them. So where a
source is disturbed, as much of its target's residual as a wrong weight could
explain is passed back to it, and on from there: an absorbing Markov chain.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.ndimage
import scipy.sparse

from keras_gnl.diagnostics.dynamics import PRIOR_ROWS

ORDINARY = 2.0
"""Standard deviations within which a source's weight is trusted."""

FAULT = 5.0
"""Standard deviations at which a fault is as likely as chance."""

LEARNED_DOUBT = 0.5
"""The share by which a learned weight may be wrong, far outside that range."""

GIVEN_DOUBT = 1.0
"""Standard deviations that a given link may carry, for each of its source."""

MIN_VALUES = 5
"""With fewer usual values, where others have plenty, a series has no scale."""

MIN_STRETCHES = 4
"""Stretches of one length that the usual rows need, to tell their variance."""

MAX_HOPS = 200


class Evidence(NamedTuple):
    """Rows `(rows, nodes)`, with NaN where missing, and what links the nodes.

    Links are sparse arrays `[source, target]`.

    Attributes:
        values: The series less their baselines and their levels in training.
        deviations: Their distances from their moving levels. The model takes
            the standard deviation of these for 1, and all share that unit.
        errors: Those from their one-step predictions.
        noise: The model's usual error of each node.
        least: What each node's standard deviations are raised to.
        lagged: The size of each edge's weights.
        same_step: Marks each target's sources within a step.
        given: Marks the links that the user named.
        reach: The most rows that an effect takes.
    """

    values: np.ndarray
    deviations: np.ndarray
    errors: np.ndarray
    noise: np.ndarray
    least: np.ndarray
    lagged: scipy.sparse.csr_array
    same_step: scipy.sparse.csr_array
    given: scipy.sparse.csr_array
    reach: int


class Causes(NamedTuple):
    """Each node's `score` in standard deviations, and its row of `onset`."""

    score: np.ndarray
    onset: np.ndarray


@dataclasses.dataclass(frozen=True)
class _Series:
    """Rows with 0 where missing, and the usual variances of their sums.

    Attributes:
        rows: Array `(rows, nodes)`.
        variances: For sums of 1, 2, 4, ... rows, each over that number.
        weight: That of one usual row in the mean that was taken off.
    """

    rows: np.ndarray
    variances: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        usual: np.ndarray,
        prior: np.ndarray | float,
        least: np.ndarray,
    ) -> "_Series":
        """Centres by the `usual` rows, whose variances shrink to `prior`."""
        seen = np.isfinite(rows[usual])
        count = seen.sum(axis=0)
        weight = (count >= MIN_VALUES) / count.clip(1)
        mean = np.nansum(rows[usual], axis=0, dtype="float64") * weight
        rows = np.nan_to_num(rows - mean)
        squares = np.square(rows[usual]).sum(axis=0)
        first = (squares + PRIOR_ROWS * prior) / (count + PRIOR_ROWS)
        variances = [first := np.maximum(first, least**2)]
        for width, sums, counts in _stretches(rows[usual], seen):
            if 1 < width <= len(usual) // MIN_STRETCHES:
                found = np.square(sums).sum(0) / counts.sum(0).clip(1)
                variances.append(np.maximum(found, first))
        return cls(rows, np.array(variances), weight)

    def variance(self, width: int) -> np.ndarray:
        """Returns that for each row of a stretch of `width`."""
        return self.variances[: width.bit_length()][-1] * (
            1 + width * self.weight
        )


class Tracer:
    """Knows what is usual for some `Evidence`, and traces spans of it.

    Args:
        evidence: All rows.
        usual: Those that show what is usual; there may be none.
    """

    def __init__(self, evidence: Evidence, usual: np.ndarray) -> None:
        errors, self.reach = evidence.errors, evidence.reach
        series = functools.partial(
            _Series.of, usual=usual, least=evidence.least
        )
        counts = np.isfinite(errors[usual]).sum(axis=0)
        unknown = (counts < MIN_VALUES) & (counts.max() > 20 * MIN_VALUES)
        self.seen = np.isfinite(errors) & ~unknown
        deviations = np.where(self.seen, evidence.deviations, np.nan)
        self.deviations = series(deviations, prior=1.0)
        spread = np.sqrt(self.deviations.variances[0])
        # A far move that was predicted, and never came, is no disturbance.
        most = self._lately(np.abs(np.nan_to_num(deviations))) + FAULT * spread
        errors = np.where(self.seen, errors.clip(-most, most), np.nan)
        prior = evidence.noise**2
        self.errors = series(errors, prior=prior)
        self.weights = _regress(
            self.errors.rows[usual],
            self.errors.variances[0],
            evidence.same_step,
        )
        residuals = errors - self.errors.rows @ self.weights
        self.residuals = series(residuals.clip(-most, most), prior=prior)

        values = np.where(self.seen, evidence.values, np.nan)
        levels = series(values, prior=1.0)
        far = np.maximum(
            np.abs(levels.rows) / np.sqrt(levels.variances[0]),
            np.abs(self.deviations.rows) / spread,
        )
        #: How far beyond the ordinary each node has lately been.
        self.unrest = self._lately((far - ORDINARY).clip(0))
        self.lagged = evidence.lagged
        learned = self.lagged * spread[:, None]
        #: What a target may move by, unforeseen, for each unit of that.
        self.doubt = scipy.sparse.csr_array(
            LEARNED_DOUBT * learned + GIVEN_DOUBT * evidence.given * spread
        )

    def trace(self, span: slice, asked: np.ndarray | None = None) -> Causes:
        """Returns where the disturbance in the rows `span` began.

        Args:
            span: The rows.
            asked: The squared disturbance of each node that is to be traced.
                By default, the evidence against each is.
        """
        evidence, sure, onset = self._evidence(span)
        energy, moved, surprise = (
            self._scan(each, span)
            for each in (self.residuals, self.deviations, self.errors)
        )
        # The share of a node's residual that is its own, and who gets the rest.
        ratio = np.divide(
            sure, evidence, np.ones_like(sure), where=evidence > 0
        )
        kept = 1 - (1 - _fault(sure)) * (1 - ratio)
        passed = _normalized(self._misfit(span)) * (1 - kept)
        kept = 1 - passed.sum(axis=0)

        # The shares of all that moved a node. Ordinary noise hardly counts.
        disturbed = _fault(np.maximum(moved, surprise))[:, None]
        moved = moved * self.deviations.variances[0]
        surprise = surprise * self.errors.variances[0]
        energy = energy * self.residuals.variances[0]
        inflow = self.lagged.power(2) * moved[:, None]
        inflow = inflow + self.weights.power(2) * surprise[:, None]
        inflow = (inflow + passed * energy) * disturbed
        own = energy * kept * _fault(evidence) + 1e-30
        total = own + inflow.sum(axis=0)
        inflow, own = scipy.sparse.csr_array(inflow / total), own / total

        blame = np.zeros(len(own))
        if asked is None:
            blame, asked = kept * evidence, passed @ evidence
        for _ in range(MAX_HOPS):
            blame += own * asked
            asked = inflow @ asked
            if asked.sum() <= 1e-6 * blame.sum():
                break
        return Causes(np.sqrt(blame), onset + span.start)

    def disturbance(self, span: slice) -> np.ndarray:
        """Returns the square of how far each node moved, or was missed."""
        return np.maximum(
            self._scan(self.deviations, span), self._scan(self.errors, span)
        )

    def _lately(self, sizes: np.ndarray) -> np.ndarray:
        """Returns the largest of each row and those that can affect it."""
        return scipy.ndimage.maximum_filter1d(
            sizes, self.reach + 1, 0, mode="constant", origin=self.reach // 2
        )

    def _scan(self, series: _Series, span: slice) -> np.ndarray:
        """Returns each node's largest squared, standardised sum of rows."""
        return np.max(
            [
                (sums**2 / counts.clip(1)).max(axis=0) / series.variance(width)
                for width, sums, counts in _stretches(
                    series.rows[span], self.seen[span]
                )
            ],
            axis=0,
        )

    def _evidence(self, span: slice) -> list[np.ndarray]:
        """Returns it, the same with doubt allowed for, and the onsets."""
        residuals, seen = self.residuals.rows[span], self.seen[span]
        doubt = np.sqrt(self.unrest[span] ** 2 @ self.doubt.power(2))
        # Without a last value, the prediction is no better than the level.
        blind = ~np.roll(self.seen[max(span.start - 1, 0) : span.stop], 1, 0)
        unknown = self.deviations.variances[0] - self.errors.variances[0]
        unknown = blind[-len(seen) :] * unknown.clip(0)
        # A shock of a node's own is at most so many times its residual.
        most = np.fmax(
            self.errors.variances[0] / self.residuals.variances[0], 1
        )
        best, sure = np.zeros((2, seen.shape[1]))
        ends = np.zeros(seen.shape[1], int)
        for width, errors, left, slack, added, counts in _stretches(
            self.errors.rows[span],
            residuals,
            doubt * seen,
            unknown * seen,
            seen,
        ):
            variance = counts.clip(1) * self.residuals.variance(width) + added
            terms = np.minimum(errors * left, most * left**2) / variance
            best = np.maximum(best, terms.max(axis=0))
            terms *= variance / (variance + slack**2)
            ends = np.where(terms.max(0) > sure, terms.argmax(0) + width, ends)
            sure = np.maximum(sure, terms.max(axis=0))
        return [best, sure, _onsets(residuals, ends)]

    def _misfit(self, span: slice) -> scipy.sparse.csr_array:
        """Returns how well each link's doubt accounts for the residuals.

        It should be large enough, and at the same rows.
        """
        links = (self.doubt * self.unrest[span].any(axis=0)[:, None]).tocoo()
        unrest = np.ascontiguousarray(self.unrest[span].T)
        sizes = np.ascontiguousarray(np.abs(self.residuals.rows[span]).T)
        overlap = np.zeros(links.nnz)
        for first in range(0, links.nnz, len(sizes)):
            part = slice(first, first + len(sizes))
            carried = unrest[links.row[part]] * links.data[part, None]
            size = sizes[links.col[part]]
            larger = np.maximum(*(np.vecdot(a, a) for a in (carried, size)))
            overlap[part] = np.vecdot(carried, size) ** 2 / larger.clip(1e-30)
        return scipy.sparse.csr_array((overlap, links.coords), links.shape)


def _fault(squared: np.ndarray) -> np.ndarray:
    """Returns the chance that so large a squared score is a fault."""
    odds = (squared / FAULT**2) ** 3
    return odds / (1 + odds)


def _normalized(links: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    return links / links.sum(axis=0).clip(1e-300)


def _stretches(*series: np.ndarray) -> Iterator[tuple]:
    """Yields widths of 1, 2, 4, ... rows, with the series' moving sums."""
    sums, width = [each.astype("float64") for each in series], 1
    while len(sums[0]):
        yield width, *sums
        sums = [each[width:] + each[:-width] for each in sums]
        width *= 2


def _onsets(residuals: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns the likeliest first rows of shifts that last up to `ends`."""
    lengths = ends - np.arange(len(residuals))[:, None]
    sums = np.cumsum((residuals * (lengths > 0))[::-1], axis=0)[::-1]
    return (sums**2 / lengths.clip(1)).argmax(axis=0)


def _regress(
    errors: np.ndarray, variances: np.ndarray, links: scipy.sparse.csr_array
) -> scipy.sparse.csr_array:
    """Returns ridge weights of each target's errors on its sources'."""
    weights, scales = links.tocsc().astype("float64"), np.sqrt(variances)
    series = np.ascontiguousarray((errors / scales).T, "float32")
    counts = np.diff(weights.indptr)
    for count in np.unique(counts[counts > 0]):
        targets = np.flatnonzero(counts == count)
        places = weights.indptr[targets, None] + np.arange(count)
        sources = weights.indices[places]
        design = series[sources]
        moments = design @ design.mT + PRIOR_ROWS * np.eye(count)
        found = np.linalg.solve(moments, design @ series[targets, :, None])
        weights.data[places] = (
            found[..., 0] * scales[targets, None] / scales[sources]
        )
    return weights.tocsr()
