"""From a table to a forecast and a changing graph."""

import contextlib
import copy
import math
import os
import time
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.cleaning.panels import clean
from keras_gnl.data.tables import Tables
from keras_gnl.data.windows import Windows
from keras_gnl.diagnostics.questions import Questions
from keras_gnl.diagnostics.summary import summary_html
from keras_gnl.inference.distribution import Distribution, distribution_of
from keras_gnl.inference.evaluation import score_frame
from keras_gnl.inference.frames import backtest_frame, next_frame
from keras_gnl.inference.predictor import Predictor
from keras_gnl.inference.spans import scored_span
from keras_gnl.inference.storage import load_predictor, save_predictor
from keras_gnl.inference.stream import Stream
from keras_gnl.models import MODELS, NetworkModel
from keras_gnl.training.calibration import recalibrate
from keras_gnl.training.checkpoints import Checkpoint
from keras_gnl.training.data import TrainingData
from keras_gnl.training.fitting import fit_predictor
from keras_gnl.training.folds import rolling_folds
from keras_gnl.training.schedule import budget
from keras_gnl.training.updating import update_predictor


class Forecaster(Questions):
    """Forecasts every series of a table, and tells which drives which.

    A table is wide, with one row for each time and one column for each
    series, or long, with the columns `time, node, value[, run]`. A list of
    tables means separate runs of the same nodes. NaN is a missing value.
    Results are long DataFrames in the table's units; for runs, those with a
    time gain a `run` column. `start` and `end` are labels of the index.

    Every method that takes a table also takes `past` and `future`: tables of
    covariates known up to the origin, and known ahead. Their plain columns
    are shared by all nodes, and `(name, node)` columns belong to one.

    Args:
        horizon: Steps to forecast.
        window: Rows that a forecast reads. `None` chooses from the data.
        model: `"gnl"`, or another name in `models.MODELS`.
        missing_value: A value that stands for "not observed", like NaN.
        freq: A pandas offset, or `"rows"` to take rows as consecutive steps.
            By default the step is inferred, slots that are absent every day
            or week are closed, absent days in business-day data are
            holidays, and any other gap is missing values.
        coverage: The share of values that `lower` and `upper` should enclose.
        likelihood: `"normal"`, `"laplace"`, `"student_t"` or
            `"negative_binomial"`, to train on it and to shape `distribution`.
            `lower` and `upper` are conformal with or without one.
        seed: With one seed and no time limit, two fits are equal.
        **options: Arguments of the model, such as `units`.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.figure_one().table
    >>> forecaster = gnl.Forecaster(horizon=2).fit(table, verbose=0)
    >>> forecaster.predict(table).shape
    (8, 7)
    >>> list(forecaster.graph(table, start=1400))
    ['time', 'source', 'target', 'weight']
    """

    def __init__(
        self,
        horizon: int = 1,
        window: int | None = None,
        model: str = "gnl",
        missing_value: float | None = None,
        freq: str | None = None,
        coverage: float = 0.9,
        likelihood: str | None = None,
        seed: int = 0,
        **options: Any,
    ) -> None:
        kind = MODELS[check_choice("model", model, MODELS)]
        for name in options:
            check_choice("option", name, kind.option_names)
        checked = kind(likelihood=likelihood, **options)
        if missing_value is not None and not pd.isna(missing_value):
            missing_value = check_number(
                "missing_value", missing_value, -math.inf
            )
        self._settings: dict[str, Any] = {
            "horizon": check_count("horizon", horizon),
            "window": optional(check_count, "window", window),
            "model": model,
            "missing_value": None if pd.isna(missing_value) else missing_value,
            "freq": getattr(freq, "freqstr", freq),
            "coverage": check_number("coverage", coverage, 0.01, 1),
            "likelihood": likelihood,
            "seed": check_count("seed", seed, 0),
            "options": {name: getattr(checked, name) for name in options},
        }
        self._fitted, self._is_chief = None, True

    @classmethod
    def from_predictor(cls, predictor: Predictor) -> "Forecaster":
        """Returns the fitted forecaster that `predictor` does the work of."""
        settings = dict(predictor.settings)
        options = settings.pop("options")
        forecaster = cls(**settings, **options)
        forecaster._fitted = predictor
        return forecaster

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's checked arguments, with the model's `options`."""
        return dict(self._settings)

    @property
    def horizon(self) -> int:
        """Steps that are forecast."""
        return self._settings["horizon"]

    @property
    def window(self) -> int | None:
        """Rows that a forecast reads: as given, or as chosen from the data.

        A long one that was chosen is read as far as a table goes back.
        """
        fitted = self._fitted
        return fitted.lookback if fitted else self._settings["window"]

    @property
    def coverage(self) -> float:
        """The share of values that `lower` and `upper` should enclose."""
        return self._settings["coverage"]

    @property
    def nodes(self) -> list[Hashable]:
        """The names of the series, in the order of the model's node axis."""
        return list(self.predictor.schema.nodes)

    @property
    def periods(self) -> list[int]:
        """The seasonal periods that `fit` found, in rows."""
        return [season.rows for season in self.predictor.schema.seasons]

    @property
    def model(self) -> NetworkModel:
        """The underlying Keras model."""
        return self.predictor.model

    @property
    def is_chief(self) -> bool:
        """False after `fit` on the other workers of a cluster."""
        return self._is_chief

    def fit(
        self,
        table: Tables,
        adjacency: pd.DataFrame | None = None,
        static: pd.DataFrame | None = None,
        max_minutes: float | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        verbose: str | int = "auto",
        *,
        past: Tables | None = None,
        future: Tables | None = None,
        checkpoint: str | os.PathLike[str] | Checkpoint | None = None,
    ) -> "Forecaster":
        """Trains a new model, and returns this forecaster.

        The last eighth of each run validates; with eight runs or more, the
        last eighth of the runs. Those rows choose when to stop and how wide the
        intervals are, and then the model learns from them as `update` does.
        Ctrl-C during training ends it early, with the best weights so far.

        Training spreads over all GPUs, over the cluster of `TF_CONFIG`, or
        over the `tf.distribute` strategy in whose scope this is called.

        Args:
            table: The series.
            adjacency: A hint of which nodes are linked: a `source, target[,
                weight]` frame or a labelled matrix `[source, target]`.
            static: Features that never change, indexed by node.
            max_minutes: Time for the whole fit. Under a minute it shortens
                the training alone, and 0 gives the whole initial estimate.
            callbacks: Keras callbacks. They see `loss` and `val_loss`.
            verbose: 0 prints nothing; otherwise progress goes to stderr.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
            checkpoint: A folder in which the state is kept until the fit ends.
                If it is killed, the same call goes on from there.
        """
        deadline = time.monotonic() + budget(max_minutes)
        data = TrainingData(
            self._settings, table, past, future, adjacency, static
        )
        with contextlib.ExitStack() as stack:
            if isinstance(checkpoint, str | os.PathLike):
                checkpoint = stack.enter_context(Checkpoint(checkpoint))
            left = max(deadline - time.monotonic(), 1e-3)
            seconds = 0 if max_minutes == 0 else left
            self._fitted, self._is_chief = fit_predictor(
                data, seconds, callbacks or [], bool(verbose), checkpoint
            )
        return self

    def update(
        self,
        table: Tables,
        max_minutes: float | None = None,
        verbose: str | int = "auto",
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> "Forecaster":
        """Learns from the rows that it has not seen, and returns itself.

        Earlier regimes are kept, and one is added where `changes` calls for it.
        The intervals are renewed from the errors on the new rows. If this
        fails, the forecaster is as it was.

        Args:
            table: The whole history, or only recent rows. A new column becomes
                a node, and a node without a column is dropped.
            max_minutes: Time for the update; 0 takes no gradient step.
            verbose: 0 prints nothing; otherwise progress goes to stderr.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        deadline = time.monotonic() + budget(max_minutes)
        self._fitted = update_predictor(
            self.predictor, table, past, future, deadline, bool(verbose)
        )
        return self

    def predict(
        self,
        table: Tables,
        times: Iterable | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `origin, time, step, node, forecast, lower, upper`.

        Args:
            table: At least `window` rows. The forecast is for the steps after
                the last one.
            times: The labels of those steps, where the calendar can't know
                them, as before a holiday.
            past: Covariates known up to the origin.
            future: Covariates for the window and the steps ahead.
        """
        return next_frame(self.predictor, table, times, past, future)

    def backtest(
        self,
        table: Tables,
        start: Any,
        steps: int | Sequence[int] | None = None,
        stride: int = 1,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `predict`'s columns and `actual`, for many origins.

        An origin is the last row that a forecast reads. Steps that lie after
        the table's end are left out.

        Args:
            table: The series, with `window` rows up to `start`.
            start: The first origin.
            steps: The step or steps to keep, such as `[3, 6, 12]`.
            stride: Rows from one origin to the next.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        return backtest_frame(
            self.predictor, table, start, steps, stride, past, future
        )

    def distribution(
        self,
        table: Tables,
        start: Any = None,
        steps: int | Sequence[int] | None = None,
        stride: int = 1,
        *,
        times: Iterable | None = None,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> Distribution:
        """Returns quantiles, sample paths and probabilities.

        They are for the rows of `predict`, which takes `times`. With `start`,
        they are for those of `backtest`, which takes `steps` and `stride`.
        """
        asked = (table, start, steps, stride)
        return distribution_of(
            self.predictor, *asked, times=times, past=past, future=future
        )

    def evaluate(
        self,
        table: Tables,
        start: Any,
        by: str = "step",
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `method, step, mae, rmse, mape, mase, r2, coverage, count`.

        The methods are `model`, `last_value`, `seasonal` and `median`. Each
        score pools the observed targets of all nodes and all origins from
        `start` on. With `by="node"`, it pools a node's steps instead, and that
        column replaces `step`. MAPE is in percent, and leaves out targets of
        zero. A likelihood adds the column `crps`.
        """
        check_choice("by", by, ["step", "node"])
        scored = scored_span(self.predictor, table, past, future, start)
        return score_frame(self.predictor, *scored, by)

    def cross_validate(
        self,
        table: Tables,
        num_folds: int = 5,
        adjacency: pd.DataFrame | None = None,
        static: pd.DataFrame | None = None,
        max_minutes: float | None = None,
        verbose: str | int = "auto",
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `backtest`'s columns and `fold`, from rolling origins.

        The later half of the rows, or of the runs, is cut into `num_folds`
        spans. Each is forecast by a new model with these settings, fitted to
        all that came before it. This forecaster stays as it is, fitted or not.
        `max_minutes` is for each fit; all else is as for `fit`.
        """
        frames: list[pd.DataFrame] = []
        covariates = {"past": past, "future": future}
        for fold in rolling_folds(table, num_folds, self._settings, covariates):
            fitted = copy.copy(self).fit(
                adjacency=adjacency,
                static=static,
                max_minutes=max_minutes,
                verbose=verbose,
                **fold.fitting,
            )
            frame = fitted.backtest(**fold.scoring)
            if fold.stop is not None:
                frame = frame[frame["origin"] < fold.stop]
            frames.append(frame.assign(fold=len(frames) + 1))
        return pd.concat(frames, ignore_index=True)

    def set_aside(
        self,
        table: Tables,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `node, start, end, cells, reason`: what a fit doesn't trust.

        `stuck` and `wild` cells count as missing. `shifted` ones lie before a
        level shift, and are moved to the last level. The table stays as it is.
        """
        panel = self.predictor.schema.encode(table, self.horizon, past, future)
        return clean(panel).spans(self.nodes)

    def recalibrate(
        self,
        table: Tables,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> "Forecaster":
        """Renews the intervals' conformal factors, and returns this forecaster.

        All of `table` counts, so pass recent rows that were not trained on.
        The `distribution` is renewed too.
        """
        predictor = self.predictor
        panel, origins = scored_span(self.predictor, table, past, future)
        panel, origins = clean(panel).panel, predictor.sample_origins(origins)
        sizes = (predictor.window, self.horizon)
        recalibrate(predictor, Windows(panel, *sizes, origins=origins))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one `.keras` file; a failure leaves an old one whole.

        A worker that is not the chief writes nothing.
        """
        if self.is_chief:
            save_predictor(self.predictor, path)

    def export(self, base_path: str | os.PathLike[str]) -> Path:
        """Writes the next numbered SavedModel version, and returns its folder.

        TensorFlow Serving can load it without this package. A worker that is
        not the chief writes nothing, and returns `base_path`.
        """
        if not self.is_chief:
            return Path(base_path)
        from keras_gnl.serving.saved_model import (
            export_predictor,  # Needs TensorFlow.
        )

        return export_predictor(self.predictor, base_path)

    def stream(self) -> Stream:
        """Returns a stream, which takes rows one at a time, as they arrive."""
        return Stream(self.predictor)

    def _repr_html_(self) -> str | None:
        return summary_html(self._fitted) if self._fitted else None


def load(path: str | os.PathLike[str]) -> Forecaster:
    """Returns the forecaster that `Forecaster.save` wrote to `path`."""
    return Forecaster.from_predictor(load_predictor(path))
