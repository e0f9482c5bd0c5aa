"""Tests the edges of one target's regression, without trust in its noise.

    statistic = (sum_t error[t] * effect[t])^2 / (variance * inflation)

This score test takes the errors that are left without the source, so that a few
shared events can't pass it. `inflation` is how much more the two series match
than white noise would when the source is shifted far in time (Bartlett, 1935),
which allows for cycles, drift and bursts. An edge also faces a Wald test with
the HC3 covariance of MacKinnon and White (1985).
"""

import numpy as np
import scipy.fft
import scipy.special

from keras_gnl.switching_var.design import Design
from keras_gnl.switching_var.stepwise import NodeRegression, weighted_values
from keras_gnl.switching_var.sweep import RIDGE

NEAR_SHIFTS = 12
"""A true effect still shows at such shifts, so they are left out."""

TAIL_SHARES, MIN_TAIL = np.array([0.03, 0.01, 0.003, 0.001]), 4
"""The tails of the shifts that are compared, if they hold so many."""


def inflation(fixed: np.ndarray, moved: np.ndarray) -> float:
    """Returns by what factor chance matches two series better than white noise.

    Their match is the sum of their product, and both are `(parts, rows)`.
    Chance is shown by the shifts of `moved` far in time.
    """
    size = scipy.fft.next_fast_len(fixed.shape[1], real=True)
    left, right = (scipy.fft.rfft(part, size) for part in (fixed, moved))
    matches = scipy.fft.irfft(np.sum(left * right.conj(), axis=0), size)
    near = min(NEAR_SHIFTS, size // 4)
    white = np.sum((fixed @ fixed.T) * (moved @ moved.T)) / size
    far = np.square(matches[1 + near : size - near]) / (white + 1e-12)
    # Sharp cycles and rare events match at few shifts, but closely.
    shares = TAIL_SHARES[len(far) * TAIL_SHARES >= MIN_TAIL]
    tails = np.quantile(far, 1 - shares) / scipy.special.chdtri(1, shares)
    return float(max(1, far.sum() / max(len(far), 1), *tails))


class EdgeTests:
    """The tests of the sources in one target's `fit`.

    Args:
        design: The columns and their penalties.
        target: The node that is explained.
        probs: The regimes' probabilities at each row, `(regimes, rows)`.
        fit: Its regression.

    Attributes:
        terms: The places in `fit.terms` of each other node's terms.
    """

    def __init__(
        self,
        design: Design,
        target: int,
        probs: np.ndarray,
        fit: NodeRegression,
    ) -> None:
        self.design, self.target, self.fit = design, target, fit
        self.probs, owners = probs, design.sources[fit.terms[:, :2]]
        self.terms = {
            source: np.flatnonzero((owners == source).any(axis=1))
            for source in np.setdiff1d(owners, [-1, target]).tolist()
        }
        if not self.terms:
            return
        self.values = values = weighted_values(design, target, fit.terms, probs)
        self.gram = (values @ values.T).astype("float64")
        self.inverse = self._inverse(self.gram)
        self.weights = (self.inverse @ self.gram[:-1, -1]).astype("float32")
        self.errors = values[-1] - self.weights @ values[:-1]
        self.influence = self.inverse @ values[:-1]
        self.leverage = np.einsum("tr,tr->r", self.influence, values[:-1])

    def rejected(self) -> list[int]:
        """Returns the sources whose edges fail either test."""
        return [source for source in self.terms if not self._holds(source)]

    def score(self, source: int) -> float:
        """Returns the score statistic of the source's terms as a whole."""
        terms = self.terms[source]
        block = self.inverse[np.ix_(terms, terms)]
        # What the other terms leave of the source's effect.
        effect = np.linalg.solve(block, self.weights[terms])
        effect = effect @ self.influence[terms]
        errors = self.errors + effect
        products = errors * effect
        # Rare events that never meet would have next to no robust variance.
        plain = (errors @ errors) * (effect @ effect) / self._num_rows
        variance = max(products @ products, plain, 1e-12)
        variance *= max(
            inflation(errors[None], effect[None]),
            self._source_inflation(source, errors),
        )
        return float(products.sum() ** 2 / variance)

    @property
    def _num_rows(self) -> int:
        return int(self.design.counts[self.target]) or 1

    def _holds(self, source: int) -> bool:
        """Wald's test reads only rows at which other strong terms were seen.

        Through their gaps, a grandparent would pass for a parent.
        """
        design, fit, mine = self.design, self.fit, self.terms[source]
        stronger = fit.reductions > fit.reductions[mine].max() / 4
        stronger[mine] = False
        observed = design.weights[self.target] > 0
        rows = observed & design.seen[fit.terms[stronger, :2]].all(axis=(0, 1))
        if np.count_nonzero(rows) < 5 * len(fit.terms):
            rows = observed
        share = np.count_nonzero(rows) / self._num_rows
        statistic, kept = self._wald(mine, observed & ~rows, share)
        config, penalties = design.config, design.penalties[fit.terms[mine, 0]]
        first = penalties.min() + design.penalties_of_edges(
            np.array(source), self.target
        )
        further = penalties.sum() - penalties.min()
        return bool(
            kept >= 0.1 * share
            and statistic >= config.robust_share * first * max(share, 0.5)
            and self.score(source)
            >= np.dot(config.score_shares, [first, further])
        )

    def _wald(
        self, terms: np.ndarray, left_out: np.ndarray, share: float
    ) -> tuple[float, float]:
        """Returns Wald's statistic, and the terms' share of energy in its rows.

        A row's leverage is taken to grow as the `share` of rows falls.
        """
        dropped = self.values.compress(left_out, axis=1)
        gram = self.gram - dropped @ dropped.T
        inverse = self._inverse(gram)
        weights = inverse @ gram[:-1, -1]
        errors = np.append(-weights, 1).astype("float32") @ self.values
        leverage = self.leverage / np.float32(share)
        errors *= ~left_out / np.maximum(1 - leverage, 0.05)
        influence = inverse[terms] @ self.values[:-1] * errors
        spread = influence @ influence.T + 1e-12 * np.eye(len(terms))
        return (
            weights[terms] @ np.linalg.solve(spread, weights[terms]),
            gram[terms, terms].sum() / self.gram[terms, terms].sum(),
        )

    def _source_inflation(self, source: int, errors: np.ndarray) -> float:
        """Shifts the source alone: regimes, weights and other factors stay."""
        design, terms = self.design, self.fit.terms[self.terms[source]]
        moves = design.sources[terms[:, :2]] == source
        moved, fixed = (
            design.columns[terms[:, :2] * mask].prod(axis=1)
            for mask in (moves, ~moves)
        )
        moved -= moved.mean(axis=1, keepdims=True)
        moved *= self.weights[self.terms[source], None]
        regimes = np.vstack([np.ones_like(errors), self.probs])[terms[:, 2]]
        fixed *= regimes * (errors * design.weights[self.target])
        return inflation(fixed, moved)

    def _inverse(self, gram: np.ndarray) -> np.ndarray:
        ridge = RIDGE * self._num_rows * np.eye(len(gram) - 1)
        return np.linalg.inv(gram[:-1, :-1] + ridge).astype("float32")
