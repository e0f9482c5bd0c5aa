"""The calls of TensorFlow Serving's gRPC protocol that clients need."""

from typing import Any

import grpc
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from keras_gnl.data.tables import list_names
from keras_gnl.serving.runtime import Runtime
from keras_gnl.serving.version_manager import VersionManager

INVALID = grpc.StatusCode.INVALID_ARGUMENT


class Services(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    """Answers for one model. Other calls get UNIMPLEMENTED."""

    def __init__(self, name: str, shelf: VersionManager) -> None:
        self._name, self._shelf = name, shelf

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
        loaded = self._shelf.loaded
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
