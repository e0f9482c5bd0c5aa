"""A fitted model together with all that is needed to use it on a table."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.compiled import Arrays, CompiledFunction, split_origins
from keras_gnl.data.panel import Panel
from keras_gnl.data.sampling import spaced
from keras_gnl.data.schema import Schema
from keras_gnl.data.seen import Seen
from keras_gnl.data.windows import Windows, last_rows
from keras_gnl.graphs.candidates import Pairs
from keras_gnl.layers import NodeRNN
from keras_gnl.layers.combination import Reach
from keras_gnl.layers.input_guard import Guarded, InputGuard
from keras_gnl.models import NetworkModel
from keras_gnl.tensors import Shape, Tensor, built, register, split_missing
from keras_gnl.uncertainty.error_model import ErrorModel
from keras_gnl.uncertainty.input_errors import InputErrors
from keras_gnl.uncertainty.intervals import IntervalWidth

FORMAT_VERSION = 5
FORECASTS = ("forecast", "lower", "upper")

SAMPLED_VALUES = 3_000_000
"""Bound on the values in the windows that one check or calibration reads."""

HELD_ROWS = 16
"""A loop over a window takes the memory of about so many rows."""

Batch = tuple[np.ndarray, Arrays]


@register
class Predictor(keras.Model):
    """Turns a model's inputs into a forecast and its interval.

    This is the model in a `Forecaster`'s file.

    Args:
        model: The built forecasting model.
        schema: How tables are read.
        window: Rows that the model reads, and that a forecast needs.
        settings: The arguments that the `Forecaster` was made with.
        seen: The rows that the model has learned from.
    """

    def __init__(
        self,
        model: NetworkModel,
        schema: Schema,
        window: int,
        settings: dict[str, Any],
        seen: Seen | None = None,
    ) -> None:
        super().__init__(name="predictor")
        self.model = model
        self.schema = model.schema = schema
        self.window = window
        self.settings = settings
        self.seen = seen or Seen()
        shape = (None, window, len(schema.nodes))
        self.guard = built(
            NodeRNN(InputGuard(), return_sequences=True), (*shape, 1)
        )
        self.input_errors = built(InputErrors(model.horizon), shape)
        self.width = built(
            IntervalWidth(model.horizon, model.season_terms.width), shape
        )
        self._reader = functools.cache(self._make_reader)
        self.pairs = functools.cache(self._make_pairs)
        self._point_reader = CompiledFunction(self, self._point)
        self._compile_readers()
        self.built = True

    def _compile_readers(self) -> None:
        self._final_reader = CompiledFunction(self, self._final)
        self._step_reader = CompiledFunction(self, self.step)

    def set_reach(self, reach: Reach | None) -> None:
        """Has the model's combination read `reach`; `None` switches it off."""
        if self.model.combination and reach != self.model.reach:
            self.model.combination.reach = reach
            self._compile_readers()

    def build(self, input_shape: Shape) -> None:
        """Nothing is left to build."""

    def call(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Returns `forecast`, `lower`, `upper` and the model's `parameters`.

        Those of a likelihood end with the flag that `Law` takes. All are NaN
        for the series that are `lost`, of which nothing is known.
        """
        inputs = last_rows(inputs, self.window)
        return self._final({**inputs, **self._point(inputs)})

    def _point(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """The first half of `call`. It is slow to compile, so it is kept."""
        inputs, guarded = self.guarded(inputs)
        return {"point": self.model.point(inputs, False), **guarded._asdict()}

    def _final(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        guarded = Guarded(*(inputs[name] for name in Guarded._fields))
        return self._bounded(inputs["point"], inputs, guarded)

    def graph(self, inputs: dict[str, Tensor]) -> Tensor:
        """Returns the model's `graph` after the windows that `call` reads."""
        return self.model.graph(self.guarded(inputs)[0])

    def guarded(
        self, inputs: dict[str, Tensor], rows: Tensor = None
    ) -> tuple[dict[str, Tensor], Guarded]:
        """Returns the model's inputs, from the guard's output for `rows`."""
        inputs = last_rows(inputs, self.window)
        series, past = ops.split(inputs["values"], [1], axis=-1)
        rows = self.guard(series) if rows is None else rows
        guarded = Guarded(*ops.unstack(rows, axis=-1))
        values = ops.concatenate([guarded.cleaned[..., None], past], axis=-1)
        return {**inputs, "values": values}, guarded

    def _bounded(
        self, forecast: Tensor, inputs: dict[str, Tensor], guarded: Guarded
    ) -> dict[str, Tensor]:
        """Returns the outputs, from the forecast for the guarded inputs."""
        model, values = self.model, guarded.trusted
        forecast = self.combined(forecast, inputs, guarded)
        forecast += guarded.offset[:, -1:]
        added = self.input_errors(values, guarded.excess[:, -1:])
        is_lost = self.guard.cell.is_lost(values)
        lost = ops.where(is_lost, np.nan, 0.0)
        # A stale series would pass for a calm one, so its moves are hidden.
        is_stale = self.input_errors.stale_rows(values) > 0
        earlier = np.arange(self.window)[:, None] < self.window - 1
        values = ops.where(is_stale & earlier, np.nan, values)
        parameters = model.parameters(
            forecast, {**inputs, "values": values[..., None]}
        )
        outputs = self.width(
            values, parameters[..., 0], model.origin_terms(inputs), added
        )
        nonnegative = outputs.pop("nonnegative")
        outputs = {name: output + lost for name, output in outputs.items()}
        if self.likelihood:
            flags = (ops.zeros_like(forecast) + nonnegative)[..., None]
            parameters = ops.concatenate([parameters, flags], axis=-1)
        return {
            **outputs,
            "parameters": parameters + lost[..., None],
            "lost": is_lost,
        }

    def combined(
        self, forecast: Tensor, inputs: dict[str, Tensor], guarded: Guarded
    ) -> Tensor:
        """Returns the model's forecast after its combination, if it has one."""
        if not self.model.reach:
            return forecast
        rows = guarded.trusted
        if "earlier" in inputs:
            earlier = self.guard.cell.plausible(inputs["earlier"])
            rows = ops.concatenate([earlier, rows], axis=1)
        # The earlier rows know nothing of a shift that the guard has found.
        is_level = guarded.offset[:, -1:] == 0
        return ops.where(
            is_level, self.model.combined(forecast, rows), forecast
        )

    def step(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Returns the outputs of `call`, and `state`, after one more row.

        Args:
            inputs: As for `call` with a window of one row, and the `state`
                `(batch, state_size)`. It is finite, and all zeros at first.
        """
        inputs, starts = dict(inputs), self._starts()
        flat = ops.concatenate([ops.reshape(s, (1, -1)) for s in starts], 1)
        ends = np.cumsum([math.prod(start.shape) for start in starts])
        parts = ops.split(inputs.pop("state") + flat, ends[:-1].tolist(), 1)
        recent, observed, *state = (
            ops.reshape(part, (-1, *start.shape[1:]))
            for part, start in zip(parts, starts, strict=True)
        )
        model, count = self.model, len(InputGuard.state_size)
        row, watch = self.guard.step(inputs["values"][..., :1], state[:count])
        inputs, guarded = self.guarded(inputs, row)
        forecast, own = model.advance(model.standardize(inputs), state[count:])
        recent = ops.where(observed > 0, recent, np.nan)
        recent = ops.concatenate([recent[:, 1:], guarded.trusted], 1)
        parts = [
            ops.reshape(part, (-1, math.prod(start.shape)))
            for part, start in zip(
                [*split_missing(recent), *watch, *own], starts, strict=True
            )
        ]
        forecast = model.scaling.restore(forecast)
        if extra := self.lookback - self.window:
            inputs["earlier"], recent = ops.split(recent, [extra], axis=1)
        return {
            **self._bounded(forecast, inputs, guarded._replace(trusted=recent)),
            "state": ops.concatenate(parts, 1) - flat,
        }

    @property
    def horizon(self) -> int:
        return self.model.horizon

    @property
    def lookback(self) -> int:
        """Rows that a forecast reads, where the table has so many."""
        reach = self.model.reach
        return max(self.window, reach.rows if reach else 0)

    @property
    def likelihood(self) -> str | None:
        return self.model.likelihood

    @property
    def state_size(self) -> int:
        """Numbers in the state of `step`; 0 if the model is not recurrent."""
        if not self.model.recurrent:
            return 0
        return sum(math.prod(start.shape) for start in self._starts())

    def error_model(self) -> ErrorModel:
        """Returns the joint distribution of errors, in the table's units."""
        model = self.width.error_model(self.settings["coverage"])
        # An offset would put the floor in the wrong place.
        floors = model.nonnegative * (self.schema.offset() == 0)
        return model._replace(nonnegative=floors)

    def sample_origins(self, origins: np.ndarray) -> np.ndarray:
        """Returns as many evenly spaced origins as one check can afford."""
        sizes = self.window, self.horizon, len(self.schema.nodes)
        return spaced(origins, *sizes, SAMPLED_VALUES)

    def earlier(self, panel: Panel, origins: np.ndarray) -> Arrays:
        """Returns the input of `call` with any rows before the windows."""
        rows = panel.rows_up_to(origins, self.lookback)[:, : -self.window]
        return {"earlier": panel.values[rows]} if rows.size else {}

    def advance(self, panel: Panel, row: int, state: np.ndarray) -> Arrays:
        """Returns the outputs of `step` for one row of `panel`."""
        origins = np.array([row])
        inputs, _ = Windows(panel, 1, self.horizon, origins=origins)[0]
        return self._step_reader({**inputs, "state": state})

    def forecasts(self, panel: Panel, origins: np.ndarray) -> Iterator[Batch]:
        """Yields origins with the outputs of `call`, and `actual`."""
        batches = self._batches(self._with_point, panel, origins, False)
        for batch, inputs in batches:
            actual = inputs.pop("actual")
            outputs = self._final_reader(inputs | self.earlier(panel, batch))
            yield batch, {**outputs, "actual": actual}

    def forecast_array(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """Returns all `forecasts` as one array `(origins, horizon, nodes)`."""
        batches = self.forecasts(panel, origins)
        return np.concatenate([batch["forecast"] for _, batch in batches])

    def points(self, panel: Panel, origins: np.ndarray) -> Iterator[np.ndarray]:
        """Yields batches of the model's forecasts, before any combination."""
        for _, out in self._batches(self._point_reader, panel, origins, False):
            yield out["point"] + out["offset"][:, -1:]

    def _with_point(self, inputs: Arrays) -> Arrays:
        return inputs | self._point_reader(inputs)

    def graphs(
        self, panel: Panel, origins: np.ndarray, kind: str
    ) -> Iterator[Batch]:
        """Yields origins with a `weight` for each `source` and `target`."""
        reader, pairs = self._reader(kind, True), self.pairs(kind)
        for batch, outputs in self._batches(reader, panel, origins, True):
            graph = outputs["graph"]
            weight = (
                pairs.take(graph)
                if kind == "lagged"
                else pairs.mutual(graph).clip(-1, 1)
            )
            yield (
                batch,
                {
                    "source": pairs.source,
                    "target": pairs.target,
                    "weight": weight,
                },
            )

    def attention(
        self, panel: Panel, origins: np.ndarray, kind: str
    ) -> Iterator[Batch]:
        """Yields origins with the `attention` alone, which form no pair."""
        return self._batches(self._reader(kind, False), panel, origins, False)

    def _make_pairs(self, kind: str) -> Pairs:
        return self.model.candidates(kind).pairs(both_ways=kind == "same_step")

    def _make_reader(self, kind: str, graph: bool) -> CompiledFunction:
        if kind == "lagged" and graph and not self.model.has_bank:
            return CompiledFunction(
                self, lambda rows: {"graph": self.graph(rows)}
            )
        inspector = self.model.study(kind)
        names = ["graph", "attention"] if graph else ["attention"]

        def read(rows: dict[str, Tensor]) -> dict[str, Tensor]:
            outputs = inspector.read(self.guarded(rows)[0])
            return {name: outputs[name] for name in names}

        return CompiledFunction(self, read)

    def _starts(self) -> list[Tensor]:
        """Returns the interval's rows and flags, then the cells' states."""
        rows = ops.zeros((1, self.lookback, len(self.schema.nodes)))
        return [
            rows,
            rows,
            *self.guard.get_initial_state(1),
            *self.model.initial_state(1),
        ]

    def _batches(
        self,
        reader: Callable[[Arrays], Arrays],
        panel: Panel,
        origins: np.ndarray,
        pairs: bool,
    ) -> Iterator[Batch]:
        windows = Windows(panel, self.window, self.horizon, origins=origins)
        nodes = len(self.schema.nodes)
        # Such a loop is slow on few windows.
        held = HELD_ROWS if self.model.recurrent else self.window
        rows = min(self.window, held)
        for batch in split_origins(origins, rows, nodes, pairs):
            inputs, targets = windows.cut(batch)
            outputs = reader(inputs)
            yield batch, {**outputs, "actual": targets[..., 0]}

    def get_config(self) -> dict[str, Any]:
        model = keras.saving.serialize_keras_object(self.model)
        model.pop("compile_config", None)
        model["config"].pop("schema", None)
        return {
            "format_version": FORMAT_VERSION,
            "model": model,
            "schema": self.schema.get_config(),
            "window": self.window,
            "settings": self.settings,
            "seen": vars(self.seen),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Predictor":
        return cls(
            keras.saving.deserialize_keras_object(config["model"]),
            Schema.from_config(config["schema"]),
            config["window"],
            config["settings"],
            Seen(**config.get("seen", {})),
        )
