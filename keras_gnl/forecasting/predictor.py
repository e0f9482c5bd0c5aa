"""A fitted model together with all that is needed to use it on a table."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.windows import Windows
from keras_gnl.forecasting.reader import Reader
from keras_gnl.layers.intervals import IntervalWidth
from keras_gnl.models import NetworkModel
from keras_gnl.tensors import Shape, Tensor, register

FORMAT_VERSION = 1
BATCH_VALUES = 80_000
"""Values in a batch of windows that is only read: it stays in the cache."""

BATCH_PAIRS = 2_000_000

Batch = tuple[np.ndarray, dict[str, np.ndarray]]


@register
class Predictor(keras.Model):
    """Turns a model's inputs into a forecast and its interval's half-width.

    This is the model in a `Forecaster`'s file.

    Args:
        model: The built forecasting model.
        schema: How tables are read.
        window: Rows that a forecast reads.
        settings: The arguments that the `Forecaster` was made with.
    """

    def __init__(
        self,
        model: NetworkModel,
        schema: Schema,
        window: int,
        settings: dict[str, Any],
    ) -> None:
        super().__init__(name="predictor")
        self.model = model
        self.schema = schema
        self.window = window
        self.settings = settings
        self.width = IntervalWidth(model.horizon, name="width")
        self.width.build((None, window, len(schema.nodes)))
        self._forecast_reader = Reader(self, self.call)
        self._graph_reader = Reader(self, self._graph)
        self.built = True

    def build(self, input_shape: Shape) -> None:
        """Nothing is left to build."""

    def call(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {
            "forecast": self.model(inputs)[..., 0],
            "width": self.width(inputs["values"][..., 0]),
        }

    def forecasts(self, panel: Panel, origins: np.ndarray) -> Iterator[Batch]:
        """Yields origins with their `forecast`, `width` and `actual`."""
        size = BATCH_VALUES // (self.window * len(self.schema.nodes))
        return self._batches(self._forecast_reader, panel, origins, size)

    def graphs(self, panel: Panel, origins: np.ndarray) -> Iterator[Batch]:
        """Yields origins with their `graph`, `signals` and `actual`."""
        nodes = len(self.schema.nodes)
        size = min(
            BATCH_VALUES // (self.window * nodes), BATCH_PAIRS // nodes**2
        )
        return self._batches(self._graph_reader, panel, origins, size)

    def scores(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """Returns absolute errors over half-widths, NaN where missing."""
        return np.concatenate(
            [
                np.abs(batch["actual"] - batch["forecast"]) / batch["width"]
                for _, batch in self.forecasts(panel, origins)
            ]
        )

    def _graph(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {
            "graph": self.model.graph(inputs),
            "signals": self.model.signals(inputs),
        }

    def _batches(
        self, reader: Reader, panel: Panel, origins: np.ndarray, size: int
    ) -> Iterator[Batch]:
        size = min(max(size, 1), 256)
        windows = Windows(
            panel, self.window, self.model.horizon, origins=origins
        )
        for start in range(0, len(origins), size):
            batch = origins[start : start + size]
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
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Predictor":
        return cls(
            keras.saving.deserialize_keras_object(config["model"]),
            Schema.from_config(config["schema"]),
            config["window"],
            config["settings"],
        )
