"""The default model and simple forecasts, from the same origins of a table."""

import functools
from collections.abc import Iterable

import numpy as np
import pandas as pd

import keras_gnl as gnl
from benchmarks.peer_job import Job
from keras_gnl.linalg import fit_ridge

VAR_LAGS = (1, 2, 4, 8, 24)
MAX_VAR_FEATURES = 300


class Trial:
    """Fits the default model on all but the last fifth of a wide table.

    Forecasts are arrays `(origins, horizon, nodes)`.
    """

    def __init__(
        self, table: pd.DataFrame, horizon: int, max_minutes: float | None
    ) -> None:
        self.table, self.known = table, round(0.8 * len(table))
        self.forecaster = gnl.Forecaster(horizon).fit(
            table.iloc[: self.known], max_minutes=max_minutes, verbose=0
        )

    def job(self, seconds: float = 0.0) -> Job:
        """Returns the task, split as the forecaster split it."""
        predictor, horizon = self.forecaster.predictor, self.forecaster.horizon
        panel = predictor.schema.encode(self.table, horizon)
        rows, cut = len(panel.rows()), self.known - self.known // 8
        assert rows == len(self.table), (
            "The table must have a row for each step."
        )
        return Job(
            panel.values[:rows],
            panel.phases[:rows],
            training=np.arange(predictor.window - 1, cut - horizon),
            validation=np.arange(cut - 1, self.known - horizon),
            test=np.arange(self.known - 1, rows - horizon),
            window=predictor.window,
            horizon=horizon,
            seconds=seconds,
        )

    @functools.cached_property
    def outputs(self) -> dict[str, np.ndarray]:
        """The default model's `forecast`, `lower` and `upper`, and `actual`."""
        predictor, job = self.forecaster.predictor, self.job()
        panel = predictor.schema.encode(self.table, job.horizon)
        batches = [found for _, found in predictor.forecasts(panel, job.test)]
        return {n: np.concatenate([b[n] for b in batches]) for n in batches[0]}

    def forecasts(self) -> np.ndarray:
        """Returns the default model's."""
        return self.outputs["forecast"]

    def coverage(self) -> float:
        """Returns the share of the values that its intervals enclose."""
        actual, lower, upper = (
            self.outputs[name] for name in ("actual", "lower", "upper")
        )
        inside = (lower <= actual) & (actual <= upper)
        return float(inside[np.isfinite(actual + lower)].mean())

    def simple_forecasts(
        self, periods: Iterable[int] = ()
    ) -> dict[str, np.ndarray]:
        """Returns the naive forecasts and a ridge VAR's.

        There is a seasonal one for each of `periods`, and of those found.
        """
        job = self.job()
        steps = np.arange(1, job.horizon + 1)
        last = job.latest()[job.test, None].repeat(job.horizon, axis=1)
        found = {"last_value": last}
        for period in sorted({*periods, *self.forecaster.periods}):
            earlier = job.values[job.test[:, None] - (-steps % period)]
            found[f"seasonal_{period}"] = np.where(
                np.isnan(earlier), last, earlier
            )
        return {**found, "ridge_var": ridge_var(job)}

    def errors(self, forecasts: dict[str, np.ndarray]) -> pd.DataFrame:
        """Returns the MAE by method and step, on targets that all forecast."""
        job = self.job()
        errors = np.abs(
            np.stack(list(forecasts.values())) - job.targets(job.test)
        )
        errors[:, np.isnan(errors).any(axis=0)] = np.nan
        return pd.DataFrame(
            np.nanmean(errors, axis=(1, 3)),
            index=list(forecasts),
            columns=range(1, job.horizon + 1),
        )


def ridge_var(job: Job) -> np.ndarray:
    """Regresses each step on all nodes' last rows and on the seasons.

    The validation rows choose the number of lags, and whether to regress the
    values or their changes.
    """
    known = job.values[: job.training.max() + 1]
    center, spread = np.nanmean(known, 0), np.nanstd(known, 0)
    spread[spread == 0] = 1
    filled = np.nan_to_num((job.latest() - center) / spread)
    angles = 2 * np.pi * job.clock[..., None] * np.arange(1, 4)
    waves = np.hstack([np.sin(angles), np.cos(angles)]).reshape(len(filled), -1)
    origins = np.concatenate([job.training, job.validation, job.test])
    cuts = np.cumsum([len(job.training), len(job.validation)])

    def forecasts(num_lags: int, differenced: bool) -> list[np.ndarray]:
        series = filled - differenced * np.vstack([filled[:1], filled[:-1]])
        lags = series[origins[:, None] - np.arange(num_lags)]
        features = np.column_stack(
            [np.ones(len(lags)), waves[origins], lags.reshape(len(lags), -1)]
        )
        base = center + differenced * spread * filled[origins, None]
        targets = ((job.targets(origins) - base) / spread)[: cuts[0]]
        weights = fit_ridge(
            features[: cuts[0]], targets.reshape(cuts[0], -1), free=[0]
        )
        fits = (features @ weights).reshape(-1, *targets.shape[1:])
        return np.split(base + spread * fits, cuts)[1:]

    most = min(job.window, max(1, MAX_VAR_FEATURES // len(center)))
    candidates = (
        forecasts(num_lags, differenced)
        for num_lags in VAR_LAGS
        if num_lags <= most
        for differenced in (False, True)
    )
    return min(candidates, key=lambda pair: job.mae(job.validation, pair[0]))[1]
