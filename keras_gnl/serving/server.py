"""A small local server that speaks TensorFlow Serving's gRPC protocol."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import grpc

from keras_gnl.checks import check_count, check_number
from keras_gnl.serving.connection import LARGEST_MESSAGE
from keras_gnl.serving.services import Services
from keras_gnl.serving.version_manager import VersionManager

POLL_SECONDS = 1.0
GRACE_SECONDS = 5.0


class Server:
    """Serves exported versions on 127.0.0.1, from background threads.

    It is for notebooks and tests; production uses TensorFlow Serving. It looks
    for new versions each second, and keeps the newest two.

    Args:
        base_path: The folder of the numbered versions.
        name: The model's name.
        port: The gRPC port. 0 takes a free one.

    Attributes:
        address: What to pass to `Client`.
    """

    def __init__(
        self,
        base_path: str | os.PathLike[str],
        name: str = "gnl",
        port: int = 0,
    ) -> None:
        check_number("port", check_count("port", port, 0), below=2**16)
        self._shelf = VersionManager(Path(base_path).absolute())
        self._server = grpc.server(
            ThreadPoolExecutor(min(8, os.cpu_count() or 1)),
            options=[
                ("grpc.max_receive_message_length", LARGEST_MESSAGE),
                # Two servers on one port would silently share its requests.
                ("grpc.so_reuseport", 0),
            ],
        )
        Services(name, self._shelf).add_to(self._server)
        try:
            port = self._server.add_insecure_port(f"127.0.0.1:{port}")
        except RuntimeError as error:
            raise OSError(
                f"The port {port} is in use or not allowed. Choose another."
            ) from error
        self.address = f"127.0.0.1:{port}"
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._server.start()
        self._watcher.start()

    def close(self) -> None:
        """Stops, after letting the requests in progress finish."""
        self._closing.set()
        self._server.stop(GRACE_SECONDS).wait()
        self._watcher.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _watch(self) -> None:
        while not self._closing.wait(POLL_SECONDS):
            self._shelf.refresh()
