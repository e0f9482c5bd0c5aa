"""What an export tells of itself, and the tensors that follow from that."""

import dataclasses
import json
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_gnl.data.calendar import Dated, Numbered, Offset, Stepped
from keras_gnl.data.covariates import CovariateNames
from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema
from keras_gnl.inference.predictor import FORECASTS
from keras_gnl.likelihoods import parameter_columns

FORMAT_VERSION = 3
"""An export has the lowest version that holds it, for older clients' sake.

Version 2 adds the likelihood, and 3 the schema's `offsets` and `zone_span`.
"""

MILLION = 1_000_000
INTEGERS = ("times", "seed")
LIKE_VALUES = (*FORECASTS, "parameters", "threshold", "quantile", "sample")

Specs = dict[str, tf.TensorSpec]


@dataclasses.dataclass(frozen=True)
class Description:
    """All that a client needs to turn tables into requests and back.

    Attributes:
        schema: How tables are read.
        window: Rows that a forecast reads.
        horizon: Steps that it forecasts.
        has_graph: Whether there is a `graph` signature.
        state_size: Numbers in the state of `step`; 0 if there is no `step`.
        likelihood: Its name, if the model has one.
        least_rows: The last rows of a window that a table must have. Others
            may be missing. `None` is all of them.
    """

    schema: Schema
    window: int
    horizon: int
    has_graph: bool
    state_size: int
    likelihood: str | None = None
    least_rows: int | None = None

    def time_unit(self) -> tuple[str, int]:
        """Returns the unit of `times`, and how many make one on the clock."""
        calendar = self.schema.calendar
        if isinstance(calendar, Numbered):
            if isinstance(calendar.step, int):
                return "rows", calendar.step
            return "microsteps", MILLION
        if not isinstance(calendar, Dated):
            return "rows", 1
        step = calendar.step if isinstance(calendar, Stepped) else 0
        if isinstance(calendar, Offset):
            offset = pd.tseries.frequencies.to_offset(calendar.freq)
            if isinstance(offset, pd.offsets.Tick):
                step = offset.nanos // 1000
        return ("microseconds", MILLION) if step % MILLION else ("seconds", 1)

    def specs(self, signature: str) -> Specs:
        """Returns the inputs of a signature."""
        if signature in ("metadata", "error_model"):
            # A server that batches refuses a request without a tensor.
            return {"batch": tf.TensorSpec([None], "int64", "batch")}
        rows = 1 if signature == "step" else self.window
        nodes, reach = len(self.schema.nodes), rows + self.horizon
        shapes: dict[str, tuple[int, ...]] = {
            "values": (rows, nodes),
            "times": (reach,),
            "past": (rows, nodes, len(_listed(self.schema.past))),
            "future": (reach, nodes, len(_listed(self.schema.future))),
            "state": (self.state_size if signature == "step" else 0,),
        }
        questions: dict[str, dict] = {
            "quantile": {"level": ()},
            "probability": {"threshold": (nodes,)},
            "sample": {"seed": ()},
        }
        if signature in questions:
            size = (self.horizon, nodes)
            count = len(parameter_columns(self.likelihood))
            shapes = (
                {"parameters": (*size, count)}
                if count
                else dict.fromkeys(FORECASTS, size)
            )
            shapes |= questions[signature]
        return {
            name: tf.TensorSpec((None, *shape), self.dtype(name), name)
            for name, shape in shapes.items()
            if all(shape)
        }

    def dtype(self, name: str) -> str:
        """Returns a tensor's type: double where the table needs offsets."""
        if name in INTEGERS:
            return "int64"
        kind = "values" if name in LIKE_VALUES else name
        return "float64" if kind in self.schema.offsets else "float32"

    def request(
        self, panel: Panel, origins: np.ndarray, rows: int
    ) -> dict[str, np.ndarray]:
        """Returns the inputs for the `rows` rows that end at each origin."""
        ahead = origins[:, None] + np.arange(1, self.horizon + 1)
        reach = np.hstack([panel.rows_up_to(origins, rows), ahead])
        times = panel.clock[reach] * self.time_unit()[1]
        inputs = {
            "values": panel.values[reach[:, :rows]],
            "times": times.round().astype("int64"),
            "past": panel.past.take(reach[:, :rows]),
            "future": panel.future.take(reach),
        }
        for kind in self.schema.offsets:
            inputs[kind] = inputs[kind] + self.schema.offset(kind)
        return {name: array for name, array in inputs.items() if array.size}

    def metadata(self) -> dict[str, Any]:
        """Returns the outputs of the `metadata` signature, for one row."""
        schema = self.schema.get_config()
        # No client scores or traces.
        del schema["medians"], schema["naive_errors"], schema["sources"]
        config = {"format_version": FORMAT_VERSION, **vars(self)}
        config["schema"] = schema
        del config["least_rows"]  # An older client sends whole windows.
        if not (schema["offsets"] or schema["zone_span"]):
            config["format_version"] = 2
            del schema["offsets"], schema["zone_span"]
            if not self.likelihood:
                config["format_version"] = 1
                del config["likelihood"]
        facts = {
            "nodes": [str(node) for node in self.schema.nodes],
            "window": self.window,
            "least_rows": self.least_rows or self.window,
            "horizon": self.horizon,
            "time_unit": self.time_unit()[0],
            "past": _listed(self.schema.past),
            "future": _listed(self.schema.future),
            "state_size": self.state_size,
            "likelihood": self.likelihood or [],
            "parameters": parameter_columns(self.likelihood),
            "config": json.dumps(config),
        }
        return {name: fact for name, fact in facts.items() if fact != []}

    @classmethod
    def from_json(cls, text: str | bytes) -> "Description":
        """Reads the output `config` of the `metadata` signature."""
        config = json.loads(text)
        if (version := config.pop("format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"The export has format version {version}, but this keras-gnl "
                f"reads up to {FORMAT_VERSION}. Upgrade it."
            )
        return cls(**{**config, "schema": Schema.from_config(config["schema"])})


def _listed(names: CovariateNames) -> list[str]:
    """Returns covariates in the order of a request's last axis."""
    return names.per_node + names.shared
