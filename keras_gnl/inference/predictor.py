"""A fitted model together with all that is needed to use it on a table."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.compiled import Arrays, CompiledFunction, split_origins
from keras_gnl.data.panel import Panel
from keras_gnl.data.sampling import spaced
from keras_gnl.data.schema import Schema
from keras_gnl.data.seen import Seen
from keras_gnl.data.windows import Windows
from keras_gnl.graphs.candidates import Pairs
from keras_gnl.models import NetworkModel
from keras_gnl.models.gnl.inspector import GraphInspector
from keras_gnl.tensors import Shape, Tensor, register, split_missing
from keras_gnl.uncertainty.intervals import IntervalWidth

FORMAT_VERSION = 5
FORECASTS = ("forecast", "lower", "upper")

SAMPLED_VALUES = 3_000_000
"""Bound on the values in the windows that one check or calibration reads."""

Batch = tuple[np.ndarray, Arrays]


@register
class Predictor(keras.Model):
    """Turns a model's inputs into a forecast and its interval.

    This is the model in a `Forecaster`'s file.

    Args:
        model: The built forecasting model.
        schema: How tables are read.
        window: Rows that a forecast reads.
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
        self.schema = schema
        self.window = window
        self.settings = settings
        self.seen = seen or Seen()
        self.width = IntervalWidth(model.horizon, model.season_terms.width)
        self.width.build((None, window, len(schema.nodes)))
        self._forecast_reader = CompiledFunction(self, self.call)
        self._reader = functools.cache(self._make_reader)
        self.pairs = functools.cache(self._make_pairs)
        self._step_reader = CompiledFunction(self, self.step)
        self.built = True

    def build(self, input_shape: Shape) -> None:
        """Nothing is left to build."""

    def call(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Returns `forecast`, `lower`, `upper` and the model's `parameters`.

        Those of a likelihood end with the flag that `Law` takes.
        """
        return self._bounded(self.model(inputs), inputs)

    def _bounded(
        self, parameters: Tensor, inputs: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        forecast, values = parameters[..., 0], inputs["values"][..., 0]
        outputs = self.width(values, forecast, self.model.origin_terms(inputs))
        nonnegative = outputs.pop("nonnegative")
        if self.likelihood:
            flags = (ops.zeros_like(forecast) + nonnegative)[..., None]
            parameters = ops.concatenate([parameters, flags], axis=-1)
        return {**outputs, "parameters": parameters}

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
        model = self.model
        forecast, state = model.advance(model.standardize(inputs), state)
        recent = ops.where(observed > 0, recent, np.nan)
        recent = ops.concatenate([recent[:, 1:], inputs["values"][..., 0]], 1)
        parts = [
            ops.reshape(part, (-1, math.prod(start.shape)))
            for part, start in zip(
                [*split_missing(recent), *state], starts, strict=True
            )
        ]
        inputs["values"] = recent[..., None]
        parameters = model.parameters(model.scaling.restore(forecast), inputs)
        return {
            **self._bounded(parameters, inputs),
            "state": ops.concatenate(parts, 1) - flat,
        }

    @property
    def horizon(self) -> int:
        return self.model.horizon

    @property
    def likelihood(self) -> str | None:
        return self.model.likelihood

    @property
    def state_size(self) -> int:
        """Numbers in the state of `step`; 0 if the model is not recurrent."""
        if not self.model.recurrent:
            return 0
        return sum(math.prod(start.shape) for start in self._starts())

    def sample_origins(self, origins: np.ndarray) -> np.ndarray:
        """Returns as many evenly spaced origins as one check can afford."""
        sizes = self.window, self.horizon, len(self.schema.nodes)
        return spaced(origins, *sizes, SAMPLED_VALUES)

    def advance(self, panel: Panel, row: int, state: np.ndarray) -> Arrays:
        """Returns the outputs of `step` for one row of `panel`."""
        origins = np.array([row])
        inputs, _ = Windows(panel, 1, self.horizon, origins=origins)[0]
        return self._step_reader({**inputs, "state": state})

    def forecasts(self, panel: Panel, origins: np.ndarray) -> Iterator[Batch]:
        """Yields origins with the outputs of `call`, and `actual`."""
        return self._batches(self._forecast_reader, panel, origins, False)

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
                self, lambda rows: {"graph": self.model.graph(rows)}
            )
        inspector = GraphInspector(self.model, kind)
        if graph:
            return CompiledFunction(self, inspector.read)
        return CompiledFunction(
            self, lambda rows: {"attention": inspector.read(rows)["attention"]}
        )

    def _starts(self) -> list[Tensor]:
        """Returns the interval's rows and their flags, then the model's."""
        rows = ops.zeros((1, self.window, len(self.schema.nodes)))
        return [rows, rows, *self.model.initial_state(1)]

    def _batches(
        self,
        reader: CompiledFunction,
        panel: Panel,
        origins: np.ndarray,
        pairs: bool,
    ) -> Iterator[Batch]:
        windows = Windows(panel, self.window, self.horizon, origins=origins)
        nodes = len(self.schema.nodes)
        for batch in split_origins(origins, self.window, nodes, pairs):
            inputs, targets = windows.cut(batch)
            outputs = reader(inputs)
            yield batch, {**outputs, "actual": targets[..., 0]}

    def get_config(self) -> dict[str, Any]:
        model = keras.saving.serialize_keras_object(self.model)
        model.pop("compile_config", None)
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
