"""Scores forecasts by step, beside naive ones, one batch at a time."""

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.inference.naive import Naive
from keras_gnl.inference.predictor import FORECASTS, Predictor
from keras_gnl.likelihoods.arrays import compute


class PooledScores:
    """Running sums over the observed targets of each step.

    Args:
        reference: A value near the targets' mean, which keeps R² exact.
    """

    def __init__(self, horizon: int, reference: float = 0.0) -> None:
        self.sums = np.zeros((8, horizon))
        self.reference = reference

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
            centered,
            centered**2,
            covered,
        ]
        self.sums += [term.sum(axis=(0, 2)) for term in terms]

    def frame(self) -> pd.DataFrame:
        """Returns the scores by step; NaN where one is undefined."""
        count, error, square, nonzero, relative, first, second, covered = (
            pd.Series(row) for row in self.sums
        )
        spread = second - first**2 / count
        return pd.DataFrame(
            {
                "step": np.arange(1, len(count) + 1),
                "mae": error / count,
                "rmse": (square / count) ** 0.5,
                "mape": 100 * relative / nonzero,
                "r2": 1 - square / spread.where(spread > 1e-12 * second),
                "coverage": covered / count,
                "count": count.astype("int64"),
            }
        )


def score_frame(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> pd.DataFrame:
    """Returns the scores of the model and the naive forecasts, by step.

    With a likelihood there is also `crps`, which for a point forecast is its
    MAE.
    """
    horizon, naive = predictor.horizon, Naive(predictor, panel)
    reference = float(np.nan_to_num(naive.latest[origins[0]]).mean())
    scores = {
        method: PooledScores(horizon, reference)
        for method in ("model", "last_value", "seasonal")
    }
    likelihood, crps = predictor.likelihood, np.zeros(horizon)
    for batch, outputs in predictor.forecasts(panel, origins):
        actual = outputs["actual"]
        scores["model"].add(actual, *(outputs[name] for name in FORECASTS))
        if likelihood:
            found = compute(likelihood, "crps", outputs["parameters"], actual)
            crps += np.nansum(found, axis=(0, 2))
        for method, forecast in naive(batch).items():
            scores[method].add(actual, forecast)
    frames = {method: pooled.frame() for method, pooled in scores.items()}
    if likelihood:
        frames = {name: f.assign(crps=f["mae"]) for name, f in frames.items()}
        frames["model"]["crps"] = crps / frames["model"]["count"]
    return (
        pd.concat(frames, names=["method"])
        .reset_index(0)
        .reset_index(drop=True)
    )
