"""Splits each series into a baseline, a level and deviations."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd
from keras import ops

from keras_gnl.data.panel import Panel
from keras_gnl.linalg import guarded_least_squares
from keras_gnl.models.base import NetworkModel
from keras_gnl.switching_var.design import DEFAULT_LAGS

PACES = (1.0, 0.7, 0.45, 0.25, 0.1)
MIN_UNIT = 1e-3
PLENTY = 1_000_000
"""Observed values from which a network can learn the seasons itself."""

SMALL_LOSS = 0.1
"""A rise in one-step error is small below this share of it and the season."""

WANDERING_SHARE = 0.4
"""A series wanders if the means of long stretches hold this much variance."""


@dataclasses.dataclass(frozen=True)
class Decomposition:
    """The parts of standardised series; see `LevelCell` for the settings.

    Attributes:
        baseline: Weights `(nodes, regressors)` on seasons and future
            covariates.
        settings: The level cell's weights by name, each `(nodes,)`.
        rest: The series less its baseline, `(rows, nodes)`, NaN where missing.
        level: The level after each row, `(rows, nodes)`.
        deviations: What the level cell puts out, `(rows, nodes)`.
    """

    baseline: np.ndarray
    settings: dict[str, np.ndarray]
    rest: np.ndarray
    level: np.ndarray
    deviations: np.ndarray


def decompose(
    model: NetworkModel,
    panel: Panel,
    misfit: Callable[[Decomposition], float] | None = None,
    seasonal: bool = True,
) -> Decomposition:
    """Fits the baseline and the level of each node, in the model's units.

    With plenty of data, a network learns seasons better than a fixed profile
    does: a rush hour is a chance of a jam, not a dip to subtract. So then the
    seasons stay out of the baseline, unless a node's own last values can't
    stand in for them, in which case other nodes would, as false edges.

    Args:
        model: Has the fitted scalings and the seasonal terms.
        panel: The rows to fit.
        misfit: Returns the log of the one-step error that a graph leaves. The
            seasons stay out if that is then clearly lower, as it is where the
            network itself makes the cycle.
        seasonal: Whether the baseline may hold the seasons at all.
    """
    values, terms = model.scaling.of_series(panel.values), panel.phases
    if model.season_terms.width:
        terms = ops.convert_to_numpy(model.season_terms(terms))

    def future(node: int) -> np.ndarray:
        known = panel.future.of_node(slice(None), node)
        return np.nan_to_num(model.future_scaling.of_node(known, node))

    def without_seasons() -> Decomposition:
        plain = _decompose(panel, values, future)
        weights = np.pad(plain.baseline, [(0, 0), (terms.shape[1], 0)])
        return dataclasses.replace(plain, baseline=weights)

    if not (seasonal and terms.shape[1]):
        return without_seasons()
    full = _decompose(panel, values, lambda n: np.hstack([terms, future(n)]))
    if np.isfinite(values).sum() < PLENTY:
        if (
            misfit
            and misfit(plain := without_seasons()) < misfit(full) - SMALL_LOSS
        ):
            return plain
        return full
    plain, error = without_seasons(), _one_step_error(full)
    lost = _one_step_error(plain) - error
    season = pd.DataFrame(plain.rest - full.rest).var().sum()
    if np.mean(lost / error) > SMALL_LOSS or lost.sum() > SMALL_LOSS * season:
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
    return errors * parts.settings["unit"] ** 2


def _decompose(
    panel: Panel, values: np.ndarray, regressors: Callable[[int], np.ndarray]
) -> Decomposition:
    runs = panel.run_numbers(np.arange(len(values)))
    stretches = np.full(len(values), -1)
    count = max(1, 8 // len(panel.runs))
    for number, run in enumerate(panel.runs.values()):
        stretches[run] = number * count + np.arange(len(run)) * count // len(
            run
        )
    fits = [
        _fit_baseline(values[:, node], regressors(node), stretches)
        for node in range(values.shape[1])
    ]
    baseline, rest, wanders = (np.stack(p) for p in zip(*fits, strict=True))
    frame = pd.DataFrame(rest.T)
    anchor = frame.ffill().iloc[-1].where(wanders, frame.mean()).fillna(0)
    pace = np.zeros(len(wanders))
    level = np.tile(anchor.to_numpy("float32"), (len(frame), 1))
    before = level.copy()
    if wanders.any():
        pace[wanders], moving = _fit_levels(frame.loc[:, wanders], runs)
        level[:, wanders] = moving
        before[:, wanders] = moving.groupby(runs).shift()
    change = frame - before
    unit = np.sqrt((change**2).mean()).fillna(0).clip(lower=MIN_UNIT)
    change = (change / unit).fillna(0).where(frame.notna())
    persistence = (change * change.shift()).mean().fillna(0).clip(0, 1)
    # A moving level stands still in a gap, and the next deviation makes up.
    persistence *= ~wanders
    row = np.arange(len(frame))[:, None]
    age = row - np.maximum.accumulate(np.where(frame.notna(), row, 0))
    carried = change.groupby(runs).ffill().fillna(0).to_numpy()
    settings = {
        "pace": pace,
        "anchor": anchor,
        "unit": unit,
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
    series: np.ndarray, regressors: np.ndarray, stretches: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Returns the weights, what they leave, and whether that wanders."""
    seen = np.isfinite(series)
    weights = np.zeros(regressors.shape[1], "float32")
    if seen.sum() < 3 or np.ptp(series[seen]) == 0:
        return weights, series, True
    if len(weights):
        centered = regressors - regressors[seen].mean(axis=0)
        weights[:] = guarded_least_squares(centered, series[:, None])[:, 0]
    rest = (series - regressors @ weights)[seen]
    rest = rest - rest.mean()
    sums, counts = (
        np.bincount(stretches[seen], rest),
        np.bincount(stretches[seen]),
    )
    between = (sums**2 / counts.clip(1)).sum()
    wanders = bool(between > WANDERING_SHARE * (rest**2).sum())
    if wanders and len(weights):
        # A moving level would leak into the weights; changes are free of it.
        weights[:] = guarded_least_squares(
            np.diff(regressors, axis=0), np.diff(series)[:, None]
        )[:, 0]
    return weights, series - regressors @ weights, wanders


def _fit_levels(
    frame: pd.DataFrame, runs: np.ndarray
) -> tuple[np.ndarray, pd.DataFrame]:
    """Chooses each node's pace. The last value wins unless clearly beaten."""
    best, level = pd.Series(np.inf, frame.columns), frame
    paces = np.ones(frame.shape[1])
    for pace in PACES:
        means = frame.groupby(runs).ewm(alpha=pace, ignore_na=True).mean()
        means = means.droplevel(0)
        error = (frame - means.groupby(runs).shift()).abs().mean().fillna(0)
        error *= 1 if pace == 1 else 1.01 + 5 / frame.count().clip(lower=1)
        better = error < best
        best, paces[better] = best.mask(better, error), pace
        level = level.mask(np.broadcast_to(better, frame.shape), means)
    return paces, level
