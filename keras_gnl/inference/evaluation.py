"""Scores forecasts beside naive ones, one batch at a time."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd

from keras_gnl.compiled import Arrays
from keras_gnl.data.offsets import add_offsets
from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.tables import name_text
from keras_gnl.inference.predictor import FORECASTS, Predictor
from keras_gnl.likelihoods.arrays import compute

NAIVE = ("last_value", "seasonal", "median")
_POOLED_AXES = {"step": (0, 2), "node": (0, 1)}


def with_baselines(
    schema: Schema, panel: Panel, stop: int | None = None
) -> Schema:
    """Adds the `medians` and `naive_errors` that the schema lacks.

    They are those of the panel's rows before `stop`.
    """
    names, lag = list(map(name_text, schema.nodes)), _period(schema)
    if schema.medians.keys() >= set(names):
        return schema
    values = panel.values[:stop]
    changes = pd.concat(
        pd.DataFrame(values[run.start : run.stop]).diff(lag).abs()
        for run in panel.runs.values()
    )
    medians, errors = (
        found.set_axis(names).dropna().to_dict()
        for found in (
            pd.DataFrame(values).median() + schema.offset(),
            changes.mean(),
        )
    )
    return dataclasses.replace(
        schema,
        medians=medians | schema.medians,
        naive_errors=errors | schema.naive_errors,
    )


def _period(schema: Schema) -> int:
    return schema.seasons[0].rows if schema.seasons else 1


class Naive:
    """The forecasts that need no model, which a model has to beat.

    Where the predictor does not know a series' median, as in a file of format
    4 or older, that of the rows up to the origin `first` stands in.

    Attributes:
        median: Each node's median, less its offset like the panel's values.
        error: Each node's naive error in the same rows: the scale of MASE.
    """

    def __init__(self, predictor: Predictor, panel: Panel, first: int) -> None:
        schema = with_baselines(predictor.schema, panel, first + 1)
        self.median = schema.by_node(schema.medians, np.nan) - schema.offset()
        self.error = schema.by_node(schema.naive_errors, np.nan)
        steps, period = np.arange(1, predictor.horizon + 1), _period(schema)
        self._back = steps - period * np.ceil(steps / period).astype(int)
        self._panel = panel
        self._runs = panel.run_numbers(np.arange(len(panel.values)))
        values = pd.DataFrame(panel.values)
        self._latest = values.groupby(self._runs).ffill().to_numpy()

    def __call__(self, origins: np.ndarray) -> dict[str, np.ndarray]:
        """Returns each of `NAIVE`, as `(origins, 1 or steps, nodes)`.

        The last value stands in for what the others lack, such as the value
        whole periods earlier, and the median for a last value.
        """
        last = self._latest[origins, None]
        last = np.where(np.isnan(last), self.median, last)
        earlier = origins[:, None] + self._back
        in_run = self._panel.run_numbers(earlier) == self._runs[origins, None]
        seasonal = self._panel.values[earlier.clip(0)]
        known = in_run[..., None] & np.isfinite(seasonal)
        return {
            "last_value": last,
            "seasonal": np.where(known, seasonal, last),
            "median": np.where(np.isnan(self.median), last, self.median),
        }


class PooledScores:
    """Running sums over the observed targets of each step, or of each node.

    Args:
        size: How many steps or nodes there are.
        reference: A value near the targets' mean, which keeps R² exact.
        scale: What each node's errors are divided by for MASE. A node whose
            scale is not positive is left out of that score.
        by: `"step"` or `"node"`.
    """

    def __init__(
        self,
        size: int,
        reference: float | np.ndarray = 0.0,
        scale: float | np.ndarray = 0.0,
        by: str = "step",
    ) -> None:
        self.sums = np.zeros((10, size))
        self.reference, self.by = reference, by
        self._weight = 1 / np.where(np.greater(scale, 0), scale, np.inf)

    def add(
        self,
        actual: np.ndarray,
        forecast: np.ndarray,
        lower: np.ndarray | None = None,
        upper: np.ndarray | None = None,
    ) -> None:
        """Takes arrays `(batch, horizon, nodes)`; NaN targets are skipped."""
        seen = np.isfinite(actual) & np.isfinite(forecast)
        covered: np.ndarray = seen * np.nan
        if lower is not None and upper is not None:
            covered = seen & (lower <= actual) & (actual <= upper)
        actual = np.where(seen, actual, 0).astype("float64")
        error = np.abs(np.where(seen, forecast, 0) - actual)
        centered = (actual - self.reference) * seen
        terms = [
            seen,
            error,
            error**2,
            actual != 0,
            np.divide(
                error, np.abs(actual), np.zeros_like(error), where=actual != 0
            ),
            seen & (self._weight > 0),
            error * self._weight,
            centered,
            centered**2,
            covered,
        ]
        self.sums += [term.sum(axis=_POOLED_AXES[self.by]) for term in terms]

    def frame(self) -> pd.DataFrame:
        """Returns the scores, numbered from 1; NaN where one is undefined."""
        count, error, square, nonzero, relative, *rest = map(
            pd.Series, self.sums
        )
        scalable, scaled, first, second, covered = rest
        spread = second - first**2 / count
        return pd.DataFrame(
            {
                self.by: np.arange(1, len(count) + 1),
                "mae": error / count,
                "rmse": (square / count) ** 0.5,
                "mape": 100 * relative / nonzero,
                "mase": scaled / scalable,
                "r2": 1 - square / spread.where(spread > 1e-12 * second),
                "coverage": covered / count,
                "count": count.astype("int64"),
            }
        )


def score_frame(
    predictor: Predictor,
    panel: Panel,
    origins: np.ndarray,
    by: str = "step",
    observe: Callable[[Arrays, Arrays], None] | None = None,
) -> pd.DataFrame:
    """Returns the scores of the model and the naive forecasts.

    A target that one method has no forecast for is left out for all. With a
    likelihood there is also `crps`, which for a point forecast is its MAE.
    `observe` is shown each batch's outputs and naive forecasts.
    """
    naive = Naive(predictor, panel, origins[0])
    offset = predictor.schema.offset()
    reference = np.nan_to_num(naive(origins[:1])["last_value"][0, 0]) + offset
    size = len(offset)
    if by == "step":
        size, reference = predictor.horizon, reference.mean()
    scores = {
        method: PooledScores(size, reference, naive.error, by)
        for method in ("model", *NAIVE)
    }
    likelihood, crps = predictor.likelihood, np.zeros(size)
    for batch, outputs in predictor.forecasts(panel, origins):
        rivals = naive(batch)
        if observe:
            observe(outputs, rivals)
        outputs = add_offsets(outputs, offset)
        unknown = np.isnan(outputs["forecast"]) | np.isnan(rivals["last_value"])
        actual = np.where(unknown, np.nan, outputs["actual"])
        scores["model"].add(actual, *(outputs[name] for name in FORECASTS))
        if likelihood:
            found = compute(likelihood, "crps", outputs["parameters"], actual)
            crps += np.nansum(found, axis=_POOLED_AXES[by])
        for method, forecast in rivals.items():
            scores[method].add(actual, forecast + offset)
    frames = {method: pooled.frame() for method, pooled in scores.items()}
    if by == "node":
        nodes = pd.Index(predictor.schema.nodes)
        frames = {name: f.assign(node=nodes) for name, f in frames.items()}
    if likelihood:
        frames = {name: f.assign(crps=f["mae"]) for name, f in frames.items()}
        frames["model"]["crps"] = crps / frames["model"]["count"]
    return (
        pd.concat(frames, names=["method"])
        .reset_index(0)
        .reset_index(drop=True)
    )


def pool_steps(steps: pd.DataFrame) -> pd.Series:
    """Averages one method's scores over steps, weighted by their counts."""
    values = steps.assign(rmse=steps["rmse"] ** 2)
    counts = values.notna().mul(steps["count"], axis="index")
    pooled = (values * counts).sum() / counts.sum()
    pooled["rmse"] = np.sqrt(pooled["rmse"])
    return pooled
