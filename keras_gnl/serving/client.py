"""A client for TensorFlow Serving that takes and returns tables."""

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import grpc
import numpy as np
import pandas as pd

from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.compiled import Arrays, split_origins
from keras_gnl.data.offsets import add_offsets
from keras_gnl.data.panel import Panel
from keras_gnl.data.tables import Tables
from keras_gnl.inference.distribution import Distribution, distribution_of
from keras_gnl.inference.frames import backtest_frame, graph_frame, next_frame
from keras_gnl.inference.predictor import Batch
from keras_gnl.inference.spans import span
from keras_gnl.inference.stream import Stream
from keras_gnl.serving.connection import Connection, NotServedError
from keras_gnl.serving.description import Description
from keras_gnl.uncertainty.error_model import ErrorModel

MAX_BATCH = 32
"""Windows in one request: the `max_batch_size` in `serving/batching.config`."""

_describe = functools.lru_cache(maxsize=8)(Description.from_json)


class Client:
    """Asks a server for what the exported `Forecaster` would return.

    Each call first reads the newest version's nodes and calendar, and then
    stays with that version. Threads may share a client.

    A request that meets UNAVAILABLE is tried up to five times. The errors are
    `ConnectionError`, `TimeoutError`, `NotServedError` and, for bad input,
    `ValueError`.

    Args:
        address: The server's gRPC `host:port`.
        name: The model's name there.
        version: The version to stay with. `None` follows the newest.
        timeout: Seconds for one request, with all its attempts.
        credentials: For TLS, the result of `grpc.ssl_channel_credentials`.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:8500",
        name: str = "gnl",
        version: int | None = None,
        timeout: float = 30.0,
        credentials: grpc.ChannelCredentials | None = None,
    ) -> None:
        self._version = optional(check_count, "version", version, 0)
        timeout = check_number("timeout", timeout, 1e-3, 1e6)
        self._connection = Connection(address, name, timeout, credentials)

    def predict(
        self,
        table: Tables,
        times: Iterable | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """As `Forecaster.predict`."""
        return self._ask(next_frame, table, times, past, future)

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
        """As `Forecaster.backtest`."""
        origins = (start, steps, stride)
        return self._ask(backtest_frame, table, *origins, past, future)

    def distribution(
        self, table: Tables, *args: Any, **kwargs: Any
    ) -> Distribution:
        """As `Forecaster.distribution`. The server gives what it rests on."""
        return self._ask(distribution_of, table, *args, **kwargs)

    def graph(
        self,
        table: Tables,
        start: Any = None,
        end: Any = None,
        stride: int = 1,
        kind: str = "lagged",
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """As `Forecaster.graph`. It warns if the server cut a list short."""
        asked = (table, past, future, start, end, stride)
        return self._ask(
            lambda remote: graph_frame(remote, *span(remote, *asked), kind)
        )

    def stream(self) -> Stream:
        """As `Forecaster.stream`.

        A state fits only the version that made it, so the stream stays with
        the present one, and raises `NotServedError` once that is gone.
        """
        return Stream(self._remote())

    def metadata(self) -> dict[str, Any]:
        """Returns the `version`, `nodes`, `window`, `horizon` and so on."""
        remote = self._remote()
        facts = remote.description.metadata()
        del facts["config"]
        return {"version": remote.version, **facts}

    def close(self) -> None:
        """Closes the connection."""
        self._connection.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _remote(self) -> "RemotePredictor":
        return RemotePredictor(self._connection, self._version)

    def _ask[Answer](
        self, function: Callable[..., Answer], *args: Any, **kwargs: Any
    ) -> Answer:
        """Calls a function of `inference`, with the server as its predictor."""
        remote = self._remote()
        try:
            return function(remote, *args, **kwargs)
        except NotServedError:
            # The version was retired in the middle of the call.
            return function(self._remote(), *args, **kwargs)


class RemotePredictor:
    """Stands in for a `Predictor`, and has a server do its arithmetic.

    Every request names one version, so that none meets another.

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
        self.window = int(facts.get("least_rows", [about.window])[0])
        self.horizon = about.horizon
        self.likelihood, self._back = about.likelihood, -about.schema.offset()
        self._has_error_model = "num_factors" in facts

    def error_model(self) -> ErrorModel:
        """As `Predictor.error_model`. Exports of 0.4.0 hold none."""
        if self._has_error_model:
            found = self._call("error_model", {"batch": np.zeros(1, "int64")})
            return ErrorModel(
                **{n: a[0].astype(float) for n, a in found.items()}
            )
        if self.likelihood:
            return ErrorModel.independent(self.horizon, len(self.schema.nodes))
        raise ValueError(
            "The served version has only intervals. Export the model again."
        )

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
        rows = self.description.window
        sizes = (rows, len(self.schema.nodes), signature == "graph")
        for batch in split_origins(origins, *sizes, MAX_BATCH):
            inputs = self.description.request(panel, batch, rows)
            yield batch, self._call(signature, inputs)

    def _call(self, signature: str, inputs: Arrays) -> Arrays:
        """Returns the outputs less the offsets, as a `Predictor` has them."""
        outputs = self._connection.call(signature, inputs, self.version)[1]
        return add_offsets(outputs, self._back)
