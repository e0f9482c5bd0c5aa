"""The GNL paper's two data sets, and one training of `gnl_paper` on one."""

import dataclasses
import functools
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn.covariance

import keras_gnl as gnl
from keras_gnl.graphs.correlations import partial_correlations
from keras_gnl.inference.evaluation import score_frame
from keras_gnl.training.data import TrainingData
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.schedule import TrainState
from keras_gnl.training.trainer import Trainer

NUM_CHECKS = 20
NASDAQ_EDGES = 182


@dataclasses.dataclass(frozen=True)
class DataSet:
    """A table with the paper's settings for it.

    Attributes:
        table: All rows. The last fifth is the test set.
        adjacency: The links of the attention.
        settings: Arguments of `Forecaster`.
        steps: The steps ahead that the paper reports.
        stride: Rows from one scored test window to the next.
        curve_windows: The size of the samples behind the loss curves.
    """

    table: pd.DataFrame
    adjacency: pd.DataFrame
    settings: dict[str, Any]
    steps: list[int]
    stride: int
    curve_windows: int

    @functools.cached_property
    def known(self) -> pd.DataFrame:
        """The rows that train and validate."""
        return self.table.iloc[: round(0.8 * len(self.table))]

    def training_data(self, **options: Any) -> TrainingData:
        settings = {**self.settings, **options, "as_published": True}
        forecaster = gnl.Forecaster(model="gnl_paper", **settings)
        return TrainingData(
            forecaster.settings, self.known, adjacency=self.adjacency
        )


def metr_la(folder: Path) -> DataSet:
    return DataSet(
        gnl.read_table(folder / "metr_la/speed.parquet"),
        gnl.read_adjacency(folder / "metr_la/edges.csv"),
        {"horizon": 12, "window": 12, "missing_value": 0, "beta": 2e-5},
        steps=[3, 6, 12],
        stride=7,
        curve_windows=256,
    )


def nasdaq100(folder: Path) -> DataSet:
    """Z-scores, with the strongest links of a graphical lasso on returns."""
    prices = gnl.read_table(folder / "nasdaq100/close.csv")
    training = prices.iloc[: round(0.7 * len(prices))]
    returns = training.pct_change().dropna()
    lasso = sklearn.covariance.GraphicalLasso(0.2, max_iter=500)
    precision = lasso.fit(returns / returns.std()).precision_
    partial = np.triu(np.abs(partial_correlations(precision)))
    links = partial >= np.sort(partial, axis=None)[-NASDAQ_EDGES // 2]
    return DataSet(
        (prices - training.mean()) / training.std(),
        pd.DataFrame(1.0 * (links | links.T), prices.columns, prices.columns),
        {
            "horizon": 5,
            "window": 5,
            "units": 64,
            "message_units": 32,
            "beta": 2e-3,
        },
        steps=[1, 3, 5],
        stride=1,
        curve_windows=128,
    )


def run(
    data: DataSet, epochs: int, minutes: float, **options: Any
) -> dict[str, Any]:
    """Trains, and returns the loss curves and the test scores.

    The curves are the mean squared error of z-scores on fixed samples of
    windows, with no penalty. The validation loss chooses the scored weights.
    """
    began = time.monotonic()
    known = data.training_data(**options)
    predictor = known.predictor(known.prepared_model())
    training = known.training
    panel = known.schema.encode(data.table, training.horizon)
    origins = panel.origins(training.window, training.horizon)
    test = origins[panel.labels[origins] >= data.known.index[-1]][
        :: data.stride
    ]
    samples = {
        "training": training.origins,
        "validation": known.validation.origins[: -training.horizon],
        "test": test,
    }
    curves: dict[str, list[float]] = {name: [] for name in ["step", *samples]}
    num_steps = epochs * len(training)
    state = TrainState(num_steps, NUM_CHECKS, predictor.model.get_weights())

    class CurveTrainer(Trainer):
        def window_losses(self) -> np.ndarray:
            curves["step"].append(state.step)
            for name, rows in samples.items():
                rows = rows[:: math.ceil(len(rows) / data.curve_windows)]
                batches = [b for _, b in predictor.forecasts(panel, rows)]
                actual, forecast = (
                    np.concatenate([b[key] for b in batches])[..., None]
                    for key in ("actual", "forecast")
                )
                curves[name].append(float(self.recipe.loss(actual, forecast)))
            return np.array(curves["validation"][-1:])

    trainer = CurveTrainer(known, predictor)
    trainer.optimize(state, began + 60 * minutes, [], ProgressBar(False))
    if state.interrupted:
        raise KeyboardInterrupt
    scores = score_frame(predictor, panel, test).set_index(["method", "step"])
    return {
        "curves": curves,
        **{
            method: scores.loc[method]
            .loc[data.steps, ["mae", "rmse", "r2"]]
            .to_numpy()
            .ravel()
            .tolist()
            for method in ("model", "last_value")
        },
        **gnl.callbacks.sparsity(trainer.model),
        "passes": state.step / len(training),
        "seconds": time.monotonic() - began,
    }
