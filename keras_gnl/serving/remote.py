"""Stands in for a `Predictor`, and has a server do its arithmetic."""

import functools
import warnings
from collections.abc import Iterator

import numpy as np

from keras_gnl.checks import check_choice
from keras_gnl.compiled import Arrays, split_origins
from keras_gnl.data.panel import Panel
from keras_gnl.inference.predictor import Batch
from keras_gnl.serving.connection import Connection
from keras_gnl.serving.description import Description

MAX_BATCH = 32
"""Windows in one request: the `max_batch_size` in `serving/batching.config`."""

_describe = functools.lru_cache(maxsize=8)(Description.from_json)


class RemotePredictor:
    """One version on a server. Every request names it, so none meets another.

    Args:
        connection: Reaches the model.
        version: The version; `None` takes the one that is newest now.
    """

    def __init__(self, connection: Connection, version: int | None) -> None:
        self._connection = connection
        self.version, facts = connection.call(
            "metadata", {"batch": np.zeros(1, "int64")}, version
        )
        self.description = about = _describe(facts["config"][0])
        self.schema, self.state_size = about.schema, about.state_size
        self.window, self.horizon = about.window, about.horizon
        self.likelihood = about.likelihood

    def forecasts(self, panel: Panel, origins: np.ndarray) -> Iterator[Batch]:
        """As `Predictor.forecasts`."""
        ahead = np.arange(1, self.horizon + 1)
        for batch, outputs in self._batches("serving_default", panel, origins):
            actual = panel.values[batch[:, None] + ahead]
            yield batch, {**outputs, "actual": actual}

    def graphs(
        self, panel: Panel, origins: np.ndarray, kind: str
    ) -> Iterator[Batch]:
        """As `Predictor.graphs`."""
        if not self.description.has_graph:
            raise ValueError("The served model has no graph.")
        check_choice("kind", kind, ["lagged"])
        for batch, lists in self._batches("graph", panel, origins):
            source, target = lists["source"], lists["target"]
            if (count := lists["count"].max()) > source.shape[1]:
                warnings.warn(
                    f"A graph has {count:,} edges, and the server lists only "
                    f"the strongest {source.shape[1]:,}.",
                    stacklevel=2,
                )
            order = np.lexsort((target, source))
            names = ("source", "target", "weight")
            yield (
                batch,
                {n: np.take_along_axis(lists[n], order, 1) for n in names},
            )

    def advance(self, panel: Panel, row: int, state: np.ndarray) -> Arrays:
        """As `Predictor.advance`."""
        inputs = self.description.request(panel, np.array([row]), 1)
        return self._call("step", {**inputs, "state": state})

    def _batches(
        self, signature: str, panel: Panel, origins: np.ndarray
    ) -> Iterator[Batch]:
        sizes = (self.window, len(self.schema.nodes), signature == "graph")
        for batch in split_origins(origins, *sizes, MAX_BATCH):
            inputs = self.description.request(panel, batch, self.window)
            yield batch, self._call(signature, inputs)

    def _call(self, signature: str, inputs: Arrays) -> Arrays:
        return self._connection.call(signature, inputs, self.version)[1]
