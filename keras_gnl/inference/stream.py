"""Forecasts from rows that arrive one at a time."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.compiled import Arrays
from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import phases
from keras_gnl.data.tables import Runs, Table, match_columns
from keras_gnl.inference.distribution import Distribution
from keras_gnl.inference.frames import forecast_frame
from keras_gnl.inference.predictor import Batch


class Stream:
    """Carries a recurrent model's state from one row to the next.

    `Forecaster.stream` and `Client.stream` make one. A row costs one step of
    the model, however long the window is. After exactly `window` rows the
    forecast is that of `predict`. Later ones draw on all the rows so far, and
    their intervals on the last `window`.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.figure_one(300).table
    >>> forecaster = gnl.Forecaster().fit(table, max_minutes=0, verbose=0)
    >>> stream = forecaster.stream()
    >>> _ = stream.update(table[:-1])
    >>> stream.update(table.iloc[-1])["time"].tolist()
    [300, 300, 300, 300]
    """

    def __init__(self, predictor: Any) -> None:
        if not predictor.state_size:
            raise ValueError(
                "The model is not recurrent, so it can't stream. Call "
                "`predict` on the last window."
            )
        self._predictor = predictor
        self._state = np.zeros((1, predictor.state_size), "float32")
        self._last_steps = pd.Index([])
        self._last_clock = 0.0
        self._frame: Callable[..., pd.DataFrame] | None = None

    def update(
        self,
        rows: Table,
        times: Iterable | None = None,
        *,
        past: Table | None = None,
        future: Table | None = None,
    ) -> pd.DataFrame:
        """Reads new rows, and returns `predict`'s table for the steps ahead.

        Steps that were skipped since the last update count as missing values.
        After an error, the stream is as it was before.

        Args:
            rows: A wide or long table of rows after those already read, or
                one row as a Series named by its time.
            times: The labels of the steps ahead, as for `predict`.
            past: Covariates of the new rows.
            future: Covariates of the new rows and of the steps ahead.
        """
        predictor = self._predictor
        panel = self._encode(rows, times, past, future)
        new = panel.rows()[_num_read(panel, self._last_steps) :]
        panel.require_future(np.arange(new[0], len(panel.values)))
        state = self._state
        for row in new:
            outputs = predictor.advance(panel, row, state)
            state = outputs["state"]
        answer: Any = _Answer(predictor.schema, outputs)
        steps = range(1, predictor.horizon + 1)
        self._frame = functools.partial(
            forecast_frame, answer, panel, new[-1:], steps, True
        )
        self._state, self._last_clock = state, panel.clock[new[-1]]
        self._last_steps = panel.labels[panel.rows()[-2:]]
        return self._frame()

    def distribution(self) -> Distribution:
        """Returns the distribution after the last update."""
        likelihood = self._predictor.likelihood
        if self._frame is None:
            raise ValueError("The stream has read no row. Call `update` first.")
        errors = self._predictor.error_model()
        return Distribution(self._frame(likelihood), likelihood, errors)

    def _encode(
        self,
        rows: Table,
        times: Iterable | None,
        past: Table | None,
        future: Table | None,
    ) -> Panel:
        """Returns the last steps, the new rows and any gap between them."""
        schema, known = self._predictor.schema, self._last_steps
        table = _as_table(rows, schema)
        local = schema.following([table.index, known][: 1 + bool(len(known))])
        table = table.set_axis(local.localize(table.index))
        if len(known):
            known = local.localize(known)
            if table.index[0] <= known[-1]:
                raise ValueError(
                    f"The stream has read up to {known[-1]}, so new rows must "
                    f"come later. Received: a row for {table.index[0]}"
                )
            table = table.reindex(known.append(table.index))
        horizon = self._predictor.horizon
        panel = schema.encode(Runs({None: table}), horizon, past, future, times)
        if not len(known):
            return panel
        # Where labels don't tell the season, its clock runs on from before.
        last = panel.clock[_num_read(panel, known) - 1]
        clock = panel.clock + (self._last_clock - last)
        shares = phases(clock, schema.seasons).astype("float32")
        return dataclasses.replace(panel, clock=clock, phases=shares)


@dataclasses.dataclass(frozen=True)
class _Answer:
    """Gives `forecast_frame` the outputs of one step, as a predictor would."""

    schema: Schema
    outputs: Arrays

    def forecasts(self, panel: Panel, origins: np.ndarray) -> Iterator[Batch]:
        yield origins, self.outputs


def _as_table(rows: Table, schema: Schema) -> pd.DataFrame:
    if isinstance(rows, pd.Series):
        if rows.name is None:
            raise ValueError("A row given as a Series needs its time as name.")
        rows = rows.to_frame().T
    runs = schema.runs(rows)
    if None not in runs:
        raise ValueError("A stream follows one run. Make one for each run.")
    return match_columns(runs[None], schema.nodes, "The table")


def _num_read(panel: Panel, known: pd.Index) -> int:
    """Counts the rows up to the last of the `known` steps."""
    labels = panel.labels[panel.rows()]
    return labels.searchsorted(known[-1], "right") if len(known) else 0
