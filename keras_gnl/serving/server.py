"""A small local server that speaks TensorFlow Serving's gRPC protocol."""

import gc
import logging
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import grpc
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.tables import list_names
from keras_gnl.serving.connection import LARGEST_MESSAGE
from keras_gnl.serving.runtime import Runtime
from keras_gnl.serving.versions import find_versions

KEPT_VERSIONS = 2
"""As in `serving/models.config`: streams and pins outlive one change."""

POLL_SECONDS = 1.0
GRACE_SECONDS = 5.0
INVALID = grpc.StatusCode.INVALID_ARGUMENT

logger = logging.getLogger(__name__)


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
        self._versions = VersionManager(Path(base_path).absolute())
        self._server = grpc.server(
            ThreadPoolExecutor(min(8, os.cpu_count() or 1)),
            options=[
                ("grpc.max_receive_message_length", LARGEST_MESSAGE),
                # Two servers on one port would silently share its requests.
                ("grpc.so_reuseport", 0),
            ],
        )
        Services(name, self._versions).add_to(self._server)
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
            self._versions.refresh()


class VersionManager:
    """The loaded versions of one model.

    Attributes:
        loaded: Each version by its number. `refresh` replaces the whole dict,
            so other threads may read it at any time.
    """

    def __init__(self, base_path: Path) -> None:
        self._base_path = base_path
        versions = self._newest()
        if not versions:
            raise ValueError(
                f"{base_path} holds no numbered version. Name the folder that "
                "was given to `export`."
            )
        self.loaded = {n: Runtime(path) for n, path in versions.items()}
        self._broken: dict[int, int] = {}

    def refresh(self) -> None:
        """Loads new versions, and only then lets go of old ones."""
        try:
            versions = self._newest()
        except OSError:
            return  # The folder is being moved; what is loaded still serves.
        loaded = dict(self.loaded)
        for number in versions.keys() - loaded.keys():
            if runtime := self._load(number, versions[number]):
                loaded[number] = runtime
        if versions and versions.keys() <= loaded.keys():
            loaded = {number: loaded[number] for number in versions}
        if loaded.keys() != self.loaded.keys():
            self.loaded = loaded
            gc.collect()  # A TensorFlow graph is full of cycles.

    def _newest(self) -> dict[int, Path]:
        versions = find_versions(self._base_path)
        return dict(list(versions.items())[-KEPT_VERSIONS:])

    def _load(self, number: int, folder: Path) -> Runtime | None:
        """Tries a broken version again only when its files have changed."""
        try:
            size = sum(path.stat().st_size for path in folder.rglob("*"))
            if self._broken.get(number) == size:
                return None
            self._broken[number] = size
            runtime = Runtime(folder)
        except (OSError, ValueError) as error:
            logger.warning("Version %d is not served: %s", number, error)
            return None
        del self._broken[number]
        return runtime


class Services(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    """Answers for one model. Other calls get UNIMPLEMENTED."""

    def __init__(self, name: str, versions: VersionManager) -> None:
        self._name, self._versions = name, versions

    def add_to(self, server: grpc.Server) -> None:
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(
            self, server
        )
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(self, server)

    def Predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        reply = predict_pb2.PredictResponse(model_spec=request.model_spec)
        runtime = self._choose(reply.model_spec, context)
        try:
            outputs = runtime.answer(request)
        except ValueError as error:
            context.abort(INVALID, str(error))
        for name in request.output_filter or outputs:
            if name not in outputs:
                context.abort(
                    INVALID, f"The outputs are {list_names(outputs)}."
                )
            reply.outputs[name].CopyFrom(tf.make_tensor_proto(outputs[name]))
        return reply

    def GetModelMetadata(
        self, request: Any, context: grpc.ServicerContext
    ) -> Any:
        if list(request.metadata_field) != ["signature_def"]:
            context.abort(INVALID, "The only metadata field is signature_def.")
        reply = get_model_metadata_pb2.GetModelMetadataResponse(
            model_spec=request.model_spec
        )
        signatures = self._choose(reply.model_spec, context).signatures
        reply.metadata["signature_def"].Pack(
            get_model_metadata_pb2.SignatureDefMap(signature_def=signatures)
        )
        return reply

    def GetModelStatus(
        self, request: Any, context: grpc.ServicerContext
    ) -> Any:
        return get_model_status_pb2.GetModelStatusResponse(
            model_version_status=[
                {"version": number, "state": "AVAILABLE", "status": {}}
                for number in self._matching(request.model_spec, context)
            ]
        )

    def _choose(self, spec: Any, context: grpc.ServicerContext) -> Runtime:
        """Returns the newest version that `spec` allows, and names it there."""
        found = self._matching(spec, context)
        spec.version.value = max(found)
        return found[spec.version.value]

    def _matching(
        self, spec: Any, context: grpc.ServicerContext
    ) -> dict[int, Runtime]:
        if spec.HasField("version_label"):
            context.abort(INVALID, "This server has no version labels.")
        loaded = self._versions.loaded
        found = {
            number: runtime
            for number, runtime in loaded.items()
            if not spec.HasField("version") or number == spec.version.value
        }
        if spec.name != self._name or not found:
            context.abort(
                grpc.StatusCode.NOT_FOUND,
                f"It has the versions {sorted(loaded)} of {self._name!r}.",
            )
        return found
