"""Flags a step once it is seen, if the forecast missed it by far."""

import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_gnl.checks import check_choice, check_number
from keras_gnl.data.offsets import add_offsets
from keras_gnl.data.panel import Panel
from keras_gnl.data.sampling import thin
from keras_gnl.data.tables import Tables, list_names
from keras_gnl.diagnostics.root_causes import blamed_nodes
from keras_gnl.events.base import BaseEventModel, split
from keras_gnl.events.scores import ByScope, score_frame
from keras_gnl.events.task import refuse_large
from keras_gnl.forecaster import Forecaster
from keras_gnl.inference.spans import scored_span

MAX_TRAINING_ROWS = 2048
SIDES = {"both": (-np.inf, np.inf), "high": (0, np.inf), "low": (-np.inf, 0)}
SHRINKAGE = 0.1


class Detections(NamedTuple):
    """The result of `Detector.detect`.

    Attributes:
        nodes: `time, node, actual, forecast, score, alarm`. The score is the
            residual in standard deviations, and NaN for a missing value.
        network: `time, score, alarm, nodes`. The score is the Mahalanobis
            distance of all residuals, over the root of their number. For an
            alarm, `nodes` lists those at which it began, as `root_causes`
            traces them, the worst first.
    """

    nodes: pd.DataFrame
    network: pd.DataFrame


class ResidualStats(NamedTuple):
    """The usual residuals of one-step forecasts.

    Attributes:
        center: Each node's mean.
        scale: Its standard deviation, so that units don't matter.
        limits: What standardised residuals are clipped to, for one side.
        precision: The inverse of their shrunk second moments.
    """

    center: np.ndarray
    scale: np.ndarray
    limits: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, residuals: np.ndarray, side: str) -> "ResidualStats":
        """Takes an array `(rows, nodes)`, with NaN for missing values."""
        table = pd.DataFrame(residuals, dtype="float64")
        center, scale = table.mean().fillna(0), table.std(ddof=0)
        # A node that never varied has no scale of its own.
        scale = scale.where(scale > 0)
        scale = scale.fillna(scale.median()).fillna(1)
        clipped = ((table - center) / scale).clip(*SIDES[side])
        columns = (clipped / clipped.count() ** 0.5).fillna(0).to_numpy()
        moments = columns.T @ columns
        floor = max(np.trace(moments) / len(moments), 0.1)
        shrunk = (1 - SHRINKAGE) * moments
        shrunk[np.diag_indices_from(shrunk)] += SHRINKAGE * floor
        parts = (center, scale, SIDES[side], np.linalg.inv(shrunk))
        return cls(*map(np.array, parts))

    def scores(self, residuals: np.ndarray) -> list[np.ndarray]:
        """Returns each node's score, each row's, and each node's part in that.

        A row is measured by its observed nodes alone.
        """
        clipped = np.clip((residuals - self.center) / self.scale, *self.limits)
        missing = np.isnan(clipped)
        filled, count = np.where(missing, 0, clipped), (~missing).sum(axis=1)
        pulls = filled @ self.precision
        # Missing nodes at their expected values add nothing to the distance.
        for row in np.flatnonzero(missing.any(axis=1) & (count > 0)):
            lost = self.precision[missing[row]]
            pulls[row] -= lost.T @ np.linalg.solve(
                lost[:, missing[row]], pulls[row, missing[row]]
            )
        blame = filled * pulls
        squares = blame.sum(axis=1).clip(0) / np.where(count, count, np.nan)
        return [np.abs(clipped), np.sqrt(squares), blame]


class DetectionModel(NamedTuple):
    """All that a `Detector` learns."""

    residuals: ResidualStats
    thresholds: ByScope


class Detector(BaseEventModel[DetectionModel]):
    """Detects a surprising step *after* it is seen, and names the nodes.

    Args:
        forecaster: A fitted forecaster of any model, for up to 3,000 series.
        rate: The share of validation steps that raise an alarm of the
            network, and also the share with an alarm at some node.
        side: `"high"` or `"low"` counts only values above or below their
            forecast.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.network(4, 600, "steady").table
    >>> known = table[:500]
    >>> forecaster = gnl.Forecaster(model="linear").fit(known, verbose=0)
    >>> detector = gnl.events.Detector(forecaster).fit(known)
    >>> table.iloc[-1, 2] += 50
    >>> last = detector.detect(table, start=599).network
    >>> last["nodes"].item() == [table.columns[2]]
    True
    """

    fitted_type = DetectionModel

    def __init__(
        self, forecaster: Forecaster, rate: float = 0.01, side: str = "both"
    ) -> None:
        super().__init__(
            forecaster,
            rate=check_number("rate", rate, 0, 1),
            side=check_choice("side", side, SIDES),
        )

    def fit(
        self,
        table: Tables,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> "Detector":
        """Learns the usual residuals, and returns this detector.

        Pass the table that the forecaster was fitted to. Its training rows
        give the residuals' covariance, and its validation rows the thresholds.
        """
        panel, _ = scored_span(self._predictor, table, past, future)
        training, validation = split(panel, self._predictor.window, 1)
        usual, checked = (
            panel.values[origins + 1] - self._forecast(panel, origins)
            for origins in (thin(training, MAX_TRAINING_ROWS), validation)
        )
        if np.isnan(usual).all() or np.isnan(checked).all():
            raise ValueError(
                "The training rows and the validation rows, the last eighth, "
                "must both hold values."
            )
        residuals = ResidualStats.fit(usual, self._settings["side"])
        nodes, network, _ = residuals.scores(checked)
        thresholds = (
            np.nanquantile(part, 1 - self._settings["rate"])
            for part in (np.fmax.reduce(nodes, axis=1), network)
        )
        self._result = DetectionModel(residuals, ByScope(*thresholds))
        return self

    def detect(
        self,
        table: Tables,
        start: Any = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> Detections:
        """Scores each row from `start` on that has a window before it."""
        panel, rows = self._span(table, start, past, future)
        forecast = self._forecast(panel, rows - 1)
        errors = panel.values[rows] - forecast
        nodes, network, blame = self._fitted.residuals.scores(errors)
        offset = self._predictor.schema.offset()
        shown = add_offsets({"forecast": forecast}, offset)
        thresholds = self._fitted.thresholds
        flagged, alarm = nodes > thresholds.node, network > thresholds.network
        names = self._predictor.schema.nodes
        named: list[list[Hashable]] = [[] for _ in rows]
        blame = blame[alarm]
        worst = blame == blame.max(axis=1, keepdims=True)
        asked = (flagged[alarm] | worst) * np.fmax(blame, 1.0)
        causes = blamed_nodes(self._predictor, panel, rows[alarm], asked)
        for row, found in zip(np.flatnonzero(alarm), causes, strict=True):
            named[row] = [names[node] for node in found]
        frame = functools.partial(self._frame, panel, "time", rows)
        return Detections(
            frame(
                actual=panel.actual(rows), **shown, score=nodes, alarm=flagged
            ),
            frame(score=network, alarm=alarm, nodes=pd.Series(named)),
        )

    def evaluate(
        self,
        table: Tables,
        events: pd.DataFrame,
        start: Any,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Scores the detections from `start` on, as `Warner.evaluate` does.

        The methods are `model` and `never`.

        Args:
            table: The series.
            events: The true events, as `time, node[, run]`, each at a row of
                the table. `Warner.events` gives such a list. A step with any
                of them is an event of the network.
            start: The first row to score.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        panel, rows = self._span(table, start, past, future)
        labels = self._labels(panel, events)[rows]
        *ranks, _ = self._fitted.residuals.scores(
            panel.values[rows] - self._forecast(panel, rows - 1)
        )
        truth = ByScope(labels, np.fmax.reduce(labels, axis=1))
        return score_frame(truth, model=(ranks, self._fitted.thresholds))

    def _span(
        self,
        table: Tables,
        start: Any,
        past: Tables | None,
        future: Tables | None,
    ) -> tuple[Panel, np.ndarray]:
        panel, _ = scored_span(self._predictor, table, past, future)
        window = self._predictor.window + 1
        rows = panel.origins_between(window, start, None, 1)
        refuse_large(len(rows) * panel.values.shape[1])
        return panel, rows

    def _forecast(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        batches = self._predictor.forecasts(panel, origins)
        return np.concatenate([each["forecast"][:, 0] for _, each in batches])

    def _labels(self, panel: Panel, events: pd.DataFrame) -> np.ndarray:
        """Returns 1 at the events, 0 elsewhere, and NaN for missing values."""
        schema, rows = self._predictor.schema, panel.rows()
        known = self._frame(panel, "time", rows, row=rows)
        keys = [key for key in known if key != "row"]
        if absent := [key for key in (*keys, "node") if key not in events]:
            raise ValueError(
                f"`events` lacks the columns {list_names(absent)}."
            )
        labels = 0 * panel.values
        if events.empty:
            return labels
        events = events.assign(time=schema.localize(events["time"], "`events`"))
        found = events[keys].merge(known, "left", keys)["row"].to_numpy()
        nodes = pd.Index(map(str, schema.nodes))
        columns = nodes.get_indexer(events["node"].map(str))
        if (stray := np.isnan(found) | (columns < 0)).any():
            first = events[[*keys, "node"]][stray].to_dict("records")[0]
            raise ValueError(
                f"{stray.sum():,} events are at no row or node of the table; "
                f"the first is {first}."
            )
        labels[found.astype(int), columns] = 1
        return labels + 0 * panel.values
