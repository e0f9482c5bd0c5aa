"""Splits each series into a baseline, a level and deviations.

    value[t] = baseline[t] + level[t - 1] + scale * deviation[t]

The baseline is a regression on seasonal terms and future covariates. The level
is the mean or, for a non-stationary series, simple exponential smoothing; see
Hyndman and Athanasopoulos, *Forecasting: Principles and Practice* (2021).
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.linalg import guarded_least_squares, winsorized
from keras_gnl.switching_var.config import DEFAULT_LAGS, MAX_DEVIATION, Config

SMOOTHING_LEVELS = (1.0, 0.7, 0.45, 0.25, 0.1)
MIN_SCALE = 1e-3
MIN_VARIANCE = 1e-4
"""The least local variance of a deviation, so that a lull is not blown up."""

ROWS_PER_DEGREE = 40


@dataclasses.dataclass(frozen=True)
class StandardPanel(Panel):
    """A panel whose values and future covariates are standardised.

    Attributes:
        terms: The seasonal regressors `(rows, count)`.
    """

    terms: np.ndarray


@dataclasses.dataclass(frozen=True)
class Decomposition:
    """The parts of standardised series.

    Attributes:
        baseline: Weights `(nodes, regressors)` on seasons and future
            covariates.
        settings: The weights of `LevelCell` by name, each `(nodes,)`.
        rest: The series less its baseline, `(rows, nodes)`, NaN where missing.
        level: The level after each row, `(rows, nodes)`.
        deviations: What the level cell puts out, `(rows, nodes)`.
    """

    baseline: np.ndarray
    settings: dict[str, np.ndarray]
    rest: np.ndarray
    level: np.ndarray
    deviations: np.ndarray

    def stationary(self, config: Config) -> np.ndarray:
        """Returns the deviations with a steady noise and drift, for selection.

        As series grow, so do their noise and their drift, and each would seem
        to foretell the others. So those that wander count against their size at
        the time, and a polynomial in time is partialled out of them.
        """
        nodes = self.settings["smoothing"] > 0
        rows = np.isfinite(self.rest).any(axis=1)
        degree = min(config.drift_degree, int(rows.sum()) // ROWS_PER_DEGREE)
        if not (degree and nodes.any()):
            return self.deviations
        cells = np.ix_(rows, nodes)
        values, seen = self.deviations[cells], np.isfinite(self.rest[cells])
        squares = pd.DataFrame(np.minimum(values**2, MAX_DEVIATION**2))
        width = len(values) // degree
        local = squares.where(seen).rolling(width, 1, center=True).mean()
        values /= np.sqrt(local.fillna(1).clip(MIN_VARIANCE)).to_numpy("f4")
        time = np.linspace(-1, 1, len(values))
        powers = np.polynomial.legendre.legvander(time, degree)
        basis = np.linalg.qr(powers)[0][:, 1:].astype("float32")
        deviations = self.deviations.copy()
        deviations[cells] = seen * (values - basis @ (basis.T @ values))
        return deviations


def decompose(
    panel: StandardPanel,
    config: Config,
    deviance: Callable[[Decomposition], float] | None = None,
) -> Decomposition:
    """Fits the baseline and the level of each node.

    With plenty of data, a network learns seasons better than a fixed profile
    does: a rush hour is a chance of a jam, not a dip to subtract. So then the
    seasons stay out of the baseline, unless a node's own last values can't
    stand in for them, in which case other nodes would, as false edges.

    Args:
        panel: The rows to fit.
        config: The policy.
        deviance: Returns the log of the one-step error that a graph leaves. The
            seasons stay out if that is then clearly lower, as it is where the
            network itself makes the cycle.
    """
    terms, small = panel.terms, config.season_tolerance

    def without_seasons() -> Decomposition:
        plain = _decompose(panel, config, terms[:, :0])
        weights = np.pad(plain.baseline, [(0, 0), (terms.shape[1], 0)])
        return dataclasses.replace(plain, baseline=weights)

    if not (config.seasonal and terms.shape[1]):
        return without_seasons()
    full = _decompose(panel, config, terms)
    if np.isfinite(panel.values).sum() < config.values_to_learn_seasons:
        if not deviance:
            return full
        plain = without_seasons()
        return plain if deviance(plain) < deviance(full) - small else full
    plain, error = without_seasons(), _one_step_error(full)
    lost = _one_step_error(plain) - error
    season = pd.DataFrame(plain.rest - full.rest).var().sum()
    if np.mean(lost / error) > small or lost.sum() > small * season:
        return full
    return plain


def _one_step_error(parts: Decomposition) -> np.ndarray:
    """Returns each node's mean squared error by its own last deviations."""
    errors = []
    for deviations, rest in zip(parts.deviations.T, parts.rest.T, strict=True):
        rows = np.lib.stride_tricks.sliding_window_view(
            deviations, DEFAULT_LAGS + 1
        )
        lags, target = np.hsplit(
            rows[np.isfinite(rest[DEFAULT_LAGS:])], [DEFAULT_LAGS]
        )
        left = target - lags @ guarded_least_squares(lags, target)
        errors.append((np.square(left).sum() + 1) / (len(left) + 1))
    return errors * parts.settings["scale"] ** 2


def _decompose(
    panel: Panel, config: Config, terms: np.ndarray
) -> Decomposition:
    values = panel.values
    runs = panel.run_numbers(np.arange(len(values)))
    stretches = np.full(len(values), -1)
    count = max(1, 8 // len(panel.runs))
    for number, run in enumerate(panel.runs.values()):
        stretches[run] = number * count + np.arange(len(run)) * count // len(
            run
        )
    fits = []
    for node, series in enumerate(values.T):
        known = np.nan_to_num(panel.future.of_node(slice(None), node))
        regressors = np.hstack([terms, known])
        fits.append(_fit_baseline(series, regressors, stretches, config))
    baseline, rest, nonstationary = (
        np.stack(p) for p in zip(*fits, strict=True)
    )
    frame = pd.DataFrame(rest.T)
    initial_level = (
        frame.ffill()
        .iloc[-1]
        .where(nonstationary, winsorized(frame).mean())
        .fillna(0)
    )
    smoothing = np.zeros(len(nonstationary))
    level = np.tile(initial_level.to_numpy("float32"), (len(frame), 1))
    before = level.copy()
    if nonstationary.any():
        smoothing[nonstationary], moving = _fit_levels(
            frame.loc[:, nonstationary], runs
        )
        level[:, nonstationary] = moving
        before[:, nonstationary] = moving.groupby(runs).shift()
    change = frame - before
    scale = (
        np.sqrt((winsorized(change) ** 2).mean())
        .fillna(0)
        .clip(lower=MIN_SCALE)
    )
    change = (change / scale).fillna(0).where(frame.notna())
    calm = winsorized(change)
    persistence = (calm * calm.shift()).mean().fillna(0).clip(0, 1)
    # A moving level stands still in a gap, and the next deviation makes up.
    persistence *= ~nonstationary
    row = np.arange(len(frame))[:, None]
    age = row - np.maximum.accumulate(np.where(frame.notna(), row, 0))
    carried = change.groupby(runs).ffill().fillna(0).to_numpy()
    settings = {
        "smoothing": smoothing,
        "initial_level": initial_level,
        "scale": scale,
        "persistence": persistence,
    }
    return Decomposition(
        baseline,
        {
            name: np.asarray(value, "float32")
            for name, value in settings.items()
        },
        frame.to_numpy(),
        level,
        (carried * persistence.to_numpy() ** age).astype("float32"),
    )


def _fit_baseline(
    series: np.ndarray,
    regressors: np.ndarray,
    stretches: np.ndarray,
    config: Config,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Returns the weights, the residuals, and if those are non-stationary."""
    seen = np.isfinite(series)
    weights = np.zeros(regressors.shape[1], "float32")
    if seen.sum() < 3 or np.ptp(series[seen]) == 0:
        return weights, series, True
    if len(weights):
        centered = regressors - regressors[seen].mean(axis=0)
        weights[:] = guarded_least_squares(centered, series[:, None])[:, 0]
    rest = (series - regressors @ weights)[seen]
    rest = rest - rest.mean()
    sums = np.bincount(stretches[seen], rest)
    counts = np.bincount(stretches[seen])
    between = (sums**2 / counts.clip(1)).sum()
    nonstationary = bool(between > config.nonstationary_share * (rest**2).sum())
    if nonstationary and len(weights):
        # A moving level would leak into the weights; changes are free of it.
        weights[:] = guarded_least_squares(
            np.diff(regressors, axis=0), np.diff(series)[:, None]
        )[:, 0]
    return weights, series - regressors @ weights, nonstationary


def _fit_levels(
    frame: pd.DataFrame, runs: np.ndarray
) -> tuple[np.ndarray, pd.DataFrame]:
    """Chooses each node's smoothing. The last value wins unless well beaten."""
    best, level = pd.Series(np.inf, frame.columns), frame
    chosen = np.ones(frame.shape[1])
    for smoothing in SMOOTHING_LEVELS:
        means = frame.groupby(runs).ewm(alpha=smoothing, ignore_na=True).mean()
        means = means.droplevel(0)
        error = (frame - means.groupby(runs).shift()).abs().mean().fillna(0)
        error *= 1 if smoothing == 1 else 1.01 + 5 / frame.count().clip(lower=1)
        better = error < best
        best, chosen[better] = best.mask(better, error), smoothing
        level = level.mask(np.broadcast_to(better, frame.shape), means)
    return chosen, level
