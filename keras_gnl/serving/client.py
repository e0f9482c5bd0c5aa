"""A client for TensorFlow Serving that takes and returns tables."""

from collections.abc import Callable
from typing import Any, Self

import grpc
import pandas as pd

from keras_gnl.checks import check_count, check_number, optional
from keras_gnl.data.tables import Tables
from keras_gnl.forecaster import Forecaster
from keras_gnl.inference.distribution import Distribution
from keras_gnl.inference.stream import Stream
from keras_gnl.serving.connection import Connection, NotServedError
from keras_gnl.serving.remote import RemotePredictor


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

    def predict(self, table: Tables, *args: Any, **kwargs: Any) -> pd.DataFrame:
        """As `Forecaster.predict`."""
        return self._ask(lambda served: served.predict(table, *args, **kwargs))

    def backtest(
        self, table: Tables, *args: Any, **kwargs: Any
    ) -> pd.DataFrame:
        """As `Forecaster.backtest`."""
        return self._ask(lambda served: served.backtest(table, *args, **kwargs))

    def distribution(
        self, table: Tables, *args: Any, **kwargs: Any
    ) -> Distribution:
        """As `Forecaster.distribution`. The server gives the parameters."""
        return self._ask(
            lambda served: served.distribution(table, *args, **kwargs)
        )

    def graph(self, table: Tables, *args: Any, **kwargs: Any) -> pd.DataFrame:
        """As `Forecaster.graph`. It warns if the server cut a list short."""
        return self._ask(lambda served: served.graph(table, *args, **kwargs))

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

    def _remote(self) -> RemotePredictor:
        return RemotePredictor(self._connection, self._version)

    def _ask[Answer](self, ask: Callable[[Forecaster], Answer]) -> Answer:
        remote = self._remote()
        try:
            return ask(_forecaster(remote))
        except NotServedError:
            # The version was retired in the middle of the call.
            return ask(_forecaster(self._remote()))


def _forecaster(remote: Any) -> Forecaster:
    """Returns a forecaster whose tables are the usual ones by construction."""
    forecaster = Forecaster(remote.horizon)
    forecaster._fitted = remote
    return forecaster
