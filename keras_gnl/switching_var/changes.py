"""Finds where rows depart from every regime of a fitted bank.

    error[t, i] = c + sum_j,l delta[l, j] * y[t - l, j]    for start <= t < stop

A scan over windows of all lengths finds each target's likeliest stretch (Chan
and Walther, 2013), whose ends are then set by maximum likelihood. An effect
must pass a least size by a robust t test, since no fitted weight is exact.
The test allows for cycles and bursts as those of `edge_tests` do.
P-values have Bonferroni's bound over pairs, lags and windows.
"""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.stats

from keras_gnl.switching_var.config import MAX_DEVIATION, Config
from keras_gnl.switching_var.design import lagged_design
from keras_gnl.switching_var.edge_tests import inflation
from keras_gnl.switching_var.hindsight import Hindsight
from keras_gnl.switching_var.screening import BLOCK

ALARM_RATE = 0.05
"""The most that chance should raise any alarm in one table."""

FAMILIES = 4
"""New edges, known edges, levels and spreads share that rate equally."""

MIN_WINDOW, MAX_WINDOWS = 30, 256
MAX_TESTS = 500_000_000
"""With more pairs times windows, only windows up to the last row are tried."""

MAX_TERMS = 8
LEAST_EDGE = 0.25
"""The least effect of an edge, as a share of how far its target's mean error
has ranged. That is a tenth of the noise, where the model fits well."""

RANGE_ROWS, LEAST_RANGE = 60, (0.4, 0.75, 1.3)
"""The stretches of `error_ranges`, and about what chance gives it."""


class Change(NamedTuple):
    """One departure, which holds in `Hindsight.rows[start:stop]`.

    Its `kind` is "appeared", "vanished", "altered", "level" or "spread"; or
    "offset", where a series stays in its range but its predictions don't.
    `share` is about how much of the target's squared error there it explains.
    """

    start: int
    stop: int
    source: int
    target: int
    kind: str
    p_value: float
    share: float = 1.0


def find_changes(
    known: Hindsight,
    first: int,
    ranges: np.ndarray | None,
    deadline: float = math.inf,
) -> list[Change]:
    """Returns the significant departures in `known.rows[first:]`.

    `ranges` are the `error_ranges` of the rows that the model has seen. No
    edge is tested after the `time.monotonic()` of `deadline`.
    """
    if len(known.rows) - first < MIN_WINDOW:
        return []
    scan = _Scan(known, first, error_ranges(known, 0, ranges))
    timely = itertools.takewhile(
        lambda _: time.monotonic() < deadline, scan.suspects()
    )
    found = [change for suspect in timely for change in scan.edges(*suspect)]
    found += [*scan.levels(), *scan.spreads()]
    return [
        change._replace(start=first + change.start, stop=first + change.stop)
        for change in found
    ]


def error_ranges(
    known: Hindsight, num_rows: int, ranges: np.ndarray | None
) -> np.ndarray:
    """Returns `ranges`, widened to hold the errors of the first `num_rows`.

    They are `(3, nodes)`: over short stretches, the largest size of each
    node's mean error, and its least and largest root mean square.
    """
    if ranges is None:
        ranges = np.repeat(np.c_[list(LEAST_RANGE)], len(known.noise), axis=1)
    level, low, high = ranges
    errors = known.errors.clip(-MAX_DEVIATION, MAX_DEVIATION)
    for stop in range(num_rows, RANGE_ROWS - 1, -RANGE_ROWS // 2):
        rows = slice(stop - RANGE_ROWS, stop)
        count = known.observed[:, rows].sum(axis=1)
        count = np.where(count < RANGE_ROWS / 2, np.nan, count)
        size = np.linalg.norm(errors[:, rows], axis=1) / np.sqrt(count)
        level = np.fmax(level, np.abs(errors[:, rows].sum(axis=1)) / count)
        low, high = np.fmin(low, size), np.fmax(high, size)
    return np.stack([level, low, high])


class _Scan:
    """Each test takes what it has explained out of `errors`."""

    def __init__(
        self, known: Hindsight, first: int, ranges: np.ndarray
    ) -> None:
        parts, rows = known.parts, known.rows[first:]
        design = lagged_design(
            parts.deviations,
            np.isfinite(parts.rest),
            rows,
            known.num_lags,
            known.even,
            Config(),
        ).clipped()
        self.known, self.probs = known, known.probs[..., first:]
        self.observed, self.values = design.observed, design.targets
        self.errors = known.errors[:, first:].clip(
            -MAX_DEVIATION, MAX_DEVIATION
        )
        places, columns, _ = design.offered
        self.columns = columns.reshape(places.size, -1)
        self.nodes = len(self.errors)
        self.level, self.low, self.high = ranges
        self.windows = _windows(len(rows), MAX_TESTS // self.nodes**2)
        self.linked = known.edges.any(axis=(0, 2)) | known.candidates.own
        # A column's tests count for more, the less likely its lag and kind are.
        priors = scipy.stats.chi2.sf(design.penalties[places.ravel()], 1)
        self.tests = priors.sum() / self.nodes / priors
        self.tests *= FAMILIES * len(self.windows)

    def suspects(self) -> Iterator[tuple[int, slice]]:
        """Yields the targets whose errors match a column, with the window."""
        best, where = np.zeros(self.nodes), np.zeros(self.nodes, int)
        scales = [_over_energy(self.columns[:, rows]) for rows in self.windows]
        for start in range(0, self.nodes, BLOCK):
            block = np.arange(self.nodes)[start : start + BLOCK]
            needed = _needed(self._num_tests(block))
            for number, rows in enumerate(self.windows):
                observed = self.observed[block, rows]
                errors = _centered(self.errors[block, rows], observed)
                # Each squared correlation times the rows, with few passes.
                scores = errors @ self.columns[:, rows].T
                scores *= scores
                scores *= scales[number]
                scores /= needed
                scores = scores.max(axis=1) * _over_energy(errors)
                scores *= observed.sum(axis=1)
                where[block[scores > best[block]]] = number
                best[block] = np.maximum(best[block], scores)
        # A term's score rises once the others are in the regression.
        for target in np.flatnonzero(best > 0.6):
            yield int(target), self.windows[where[target]]

    def edges(self, target: int, rows: slice) -> Iterator[Change]:
        """Yields the changes in the edges that reach one target."""
        errors, observed = self.errors[target], self.observed[target]
        tests = self._num_tests(np.array([target]))[0]
        for last in (False, False, True):
            used = np.arange(len(errors))[rows][observed[rows]]
            if len(used) < MIN_WINDOW // 2:
                return
            columns = self.columns.take(used, axis=1)
            fit = _Regression.select(columns, errors[used], tests)
            effects = fit.weights @ self.columns[fit.terms] * observed
            if not last:
                rest = errors - (errors - effects)[used].mean() * observed
                rows = _best_stretch(rest**2 - (rest - effects) ** 2)
        t = self._excess(target, used, fit)
        p = 2 * scipy.stats.t.sf(t, len(used) - len(t) - 1) * tests[fit.terms]
        sources = fit.terms % self.nodes
        share = effects[used].var() / (errors[used].var() + 1e-6)
        span = rows.start, rows.stop
        for source in np.setdiff1d(sources[p < ALARM_RATE], target).tolist():
            kind = self._kind(source, target, used, fit)
            least = p[sources == source].min()
            yield Change(*span, source, target, kind, least, share)
        if (p < ALARM_RATE).any():
            errors[rows] -= effects[rows]

    def levels(self) -> Iterator[Change]:
        """Yields the series whose errors have a mean."""

        def test(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
            return (np.abs(mean) - self.level) / spread.clip(0.5)

        for node, rows, p in self._shifts(self.errors, 0, test):
            observed = self.observed[node, rows]
            mean = self.errors[node, rows][observed].mean()
            self.errors[node, rows] -= mean * observed
            own = self.values[node, rows][observed].mean() * np.sign(mean)
            moved = own > LEAST_RANGE[0] * self.known.noise[node]
            kind = "level" if moved else "offset"
            yield Change(rows.start, rows.stop, node, node, kind, p)

    def spreads(self) -> Iterator[Change]:
        """Yields the series whose errors have another size than usual."""

        def test(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
            mean = mean + 1e-3
            excess = np.maximum(mean / self.high**2, self.low**2 / mean)
            return np.log(excess) / (spread / mean).clip(2**0.5)

        for node, rows, p in self._shifts(self.errors**2, 1, test):
            yield Change(rows.start, rows.stop, node, node, "spread", p)

    def _excess(
        self, target: int, rows: np.ndarray, fit: "_Regression"
    ) -> np.ndarray:
        """Returns the t statistics by which terms pass the least effect."""
        columns = self.columns[fit.terms]
        inside = columns[:, rows]
        least = LEAST_EDGE * self.level[target] / inside.std(axis=1)
        t = (np.abs(fit.weights) - least) / fit.standard_errors
        effects, errors = fit.weights[:, None] * inside, 0 * self.errors[target]
        left = self.errors[target, rows] - effects.sum(axis=0)
        columns -= columns.mean(axis=1, keepdims=True)
        for term, effect in enumerate(effects):
            errors[rows] = left + effect - (left + effect).mean()
            t[term] /= inflation(errors[None], columns[None, term]) ** 0.5
        return t

    def _shifts(
        self, series: np.ndarray, usual: float, test: Callable[..., np.ndarray]
    ) -> Iterator[tuple[int, slice, float]]:
        """Yields each series whose mean departs from `usual`, with when."""
        scores, means = np.zeros((2, len(self.windows), self.nodes))
        for score, mean, rows in zip(scores, means, self.windows, strict=True):
            count = self.observed[:, rows].sum(axis=1).clip(1)
            mean[:] = series[:, rows].sum(axis=1) / count
            left = _centered(series[:, rows], self.observed[:, rows])
            spread = np.sqrt(np.vecdot(left, left) / count)
            score[:] = test(mean, spread) * np.sqrt(count)
            score *= count >= MIN_WINDOW // 2
        p = 2 * scipy.stats.norm.sf(scores.max(axis=0)) * FAMILIES * scores.size
        for node in np.flatnonzero(p < ALARM_RATE).tolist():
            shift = means[scores[:, node].argmax(), node] - usual
            gains = shift * (series[node] - usual - shift / 2)
            yield node, _best_stretch(gains * self.observed[node]), p[node]

    def _num_tests(self, targets: np.ndarray) -> np.ndarray:
        """Returns Bonferroni's factor for each `(target, column)`."""
        pairs = np.full((len(targets), self.nodes), self.nodes**2, "float32")
        slot, place = np.nonzero(self.linked[:, targets])
        sources = self.known.candidates.sources[slot, targets[place]]
        pairs[place, sources] = self.linked.sum()
        tests = self.tests.astype("float32").reshape(-1, self.nodes)
        return (pairs[:, None] * tests).reshape(len(targets), -1)

    def _kind(
        self, source: int, target: int, rows: np.ndarray, fit: "_Regression"
    ) -> str:
        known, mine = self.known, fit.terms % self.nodes == source
        listed = known.candidates.sources[:, target] == source
        weights = known.edges[: len(self.columns) // self.nodes, ..., target]
        weights = weights[:, listed].sum(axis=1) / known.noise[target]
        weights = weights @ self.probs[target][:, rows].mean(axis=1)
        before = np.linalg.norm(weights)
        weights[fit.terms[mine] // self.nodes] += fit.weights[mine]
        after = np.linalg.norm(weights)
        if before < after / 4:
            return "appeared"
        none = max(before / 4, 3 * np.linalg.norm(fit.standard_errors[mine]))
        return "vanished" if after < min(none, before) else "altered"


@dataclasses.dataclass(frozen=True)
class _Regression:
    """Some columns' weights beside a constant, with HC3 standard errors."""

    terms: np.ndarray
    weights: np.ndarray
    standard_errors: np.ndarray

    @classmethod
    def select(
        cls, columns: np.ndarray, errors: np.ndarray, tests: np.ndarray
    ) -> "_Regression":
        """Adds the best column, for as long as it is near significance."""
        columns = columns - columns.mean(axis=1, keepdims=True)
        errors, needed = errors - errors.mean(), _needed(tests)
        # What the chosen columns leave of the errors, and of each column.
        left, energy = errors, np.vecdot(columns, columns)
        units = columns[:0]
        terms: list[np.intp] = []
        while len(terms) < min(MAX_TERMS, len(errors) // 10):
            scores = (columns @ left) ** 2 / (energy.clip(0) + 1e-2)
            scores *= len(errors) / (left @ left + 1e-2) / needed
            if scores.max() < 0.5:
                break
            terms.append(scores.argmax())
            unit = columns[terms[-1]] - units @ columns[terms[-1]] @ units
            unit /= np.linalg.norm(unit)
            units, left = np.vstack([units, unit]), left - unit * (unit @ left)
            energy -= (columns @ unit) ** 2
        chosen = columns[terms]
        influence = np.linalg.pinv(chosen.T)
        leverage = (influence * chosen).sum(axis=0) + 1 / len(errors)
        left = left / np.maximum(1 - leverage, 0.05)
        spread = np.linalg.norm(influence * left, axis=1) + 1e-6
        return cls(np.array(terms, int), influence @ errors, spread)


def _windows(num_rows: int, most: int) -> list[slice]:
    """Returns windows of halving lengths, which overlap by half."""
    lengths = num_rows >> np.arange((num_rows // MIN_WINDOW).bit_length())
    windows = [slice(num_rows - length, num_rows) for length in lengths]
    for length in lengths:
        stops = range(num_rows - length // 2, length - 1, -(length // 2))
        if len(windows) + len(stops) <= min(most, MAX_WINDOWS):
            windows += [slice(stop - length, stop) for stop in stops]
    return windows


def _needed(tests: np.ndarray) -> np.ndarray:
    """Returns about the chi-squared statistic that so many tests call for."""
    return 2 * np.log(tests / ALARM_RATE) - 3


def _centered(series: np.ndarray, observed: np.ndarray) -> np.ndarray:
    count = observed.sum(axis=1, keepdims=True, dtype="float32").clip(1)
    return (series - series.sum(axis=1, keepdims=True) / count) * observed


def _over_energy(series: np.ndarray) -> np.ndarray:
    return 1 / (np.vecdot(series, series) + 1e-2)


def _best_stretch(gains: np.ndarray) -> slice:
    """Returns the rows whose `gains` have the largest sum.

    They reach the last row unless clearly more is gained by stopping early.
    """
    totals = np.append(0, np.cumsum(gains, dtype="float64"))
    sums = totals - np.minimum.accumulate(totals)
    stop = int(sums.argmax()) if sums[-1] < 0.8 * sums.max() else len(gains)
    return slice(int(totals[:stop].argmin()), stop)
