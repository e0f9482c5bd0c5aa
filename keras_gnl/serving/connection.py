"""Calls to one model on a server, with deadlines, retries and plain errors."""

import json
from collections.abc import Mapping

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

RETRIES = {
    "maxAttempts": 5,
    "initialBackoff": "0.2s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
LARGEST_MESSAGE = 2**31 - 1
CHANNEL_OPTIONS = {
    "grpc.service_config": json.dumps(
        {"methodConfig": [{"name": [{}], "retryPolicy": RETRIES}]}
    ),
    "grpc.max_receive_message_length": LARGEST_MESSAGE,
    # A request above these sizes is not sent again.
    "grpc.per_rpc_retry_buffer_size": LARGEST_MESSAGE,
    # By default, a lost server is sought again only after up to two minutes.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
}


class NotServedError(ValueError):
    """The server does not have the model, or not that version of it."""


class Connection:
    """A gRPC channel for one model. The arguments are those of `Client`."""

    def __init__(
        self,
        address: str,
        name: str,
        timeout: float,
        credentials: grpc.ChannelCredentials | None,
    ) -> None:
        self.address, self.name, self.timeout = address, name, timeout
        options = list(CHANNEL_OPTIONS.items())
        self.channel = (
            grpc.insecure_channel(address, options)
            if credentials is None
            else grpc.secure_channel(address, credentials, options)
        )
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(
            self.channel
        )

    def call(
        self,
        signature: str,
        inputs: Mapping[str, np.ndarray],
        version: int | None,
    ) -> tuple[int, dict[str, np.ndarray]]:
        """Returns the version that answered, and the signature's outputs."""
        request = predict_pb2.PredictRequest()
        request.model_spec.name = self.name
        request.model_spec.signature_name = signature
        if version is not None:
            request.model_spec.version.value = version
        for name, array in inputs.items():
            request.inputs[name].CopyFrom(tf.make_tensor_proto(array))
        try:
            reply = self._stub.Predict(request, timeout=self.timeout)
        except grpc.RpcError as error:
            raise self._explain(error, version) from error
        outputs = {k: tf.make_ndarray(v) for k, v in reply.outputs.items()}
        return reply.model_spec.version.value, outputs

    def _explain(self, error: grpc.RpcError, version: int | None) -> Exception:
        server, code = f"The server at {self.address}", error.code()
        model = f"the model {self.name!r}"
        if version is not None:
            model = f"version {version} of {model}"
        kind, text = {
            "NOT_FOUND": (NotServedError, f"does not serve {model}"),
            "INVALID_ARGUMENT": (ValueError, "refused the request"),
            "FAILED_PRECONDITION": (ValueError, "refused the request"),
            "DEADLINE_EXCEEDED": (
                TimeoutError,
                f"did not answer within timeout={self.timeout:g} seconds",
            ),
            "UNAVAILABLE": (
                ConnectionError,
                f"was unavailable in {RETRIES['maxAttempts']} attempts. Check "
                "that it runs, and that both sides or neither use TLS",
            ),
        }.get(code.name, (OSError, "failed"))
        return kind(f"{server} {text}. {code.name}: {error.details()}")
