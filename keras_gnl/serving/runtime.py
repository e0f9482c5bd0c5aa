"""Runs an exported version in this process, as TensorFlow Serving does."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import config_pb2, saved_model_pb2
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from keras_gnl.compiled import Arrays
from keras_gnl.data.tables import LARGEST_VALUE, list_names
from keras_gnl.serving.saved_model import WARM_UP_FILE


class Runtime:
    """One loaded and warmed version. Several threads may call it at once.

    Args:
        folder: A version, as `Forecaster.export` returns it.

    Attributes:
        signatures: Each `SignatureDef`, by name.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        try:
            session, found = _open(Path(folder))
            self.signatures = {
                name: signature
                for name, signature in found.signature_def.items()
                if signature.method_name
            }
            self._calls = {
                name: _Call(session, name, signature)
                for name, signature in self.signatures.items()
            }
            self._warm_up(Path(folder, WARM_UP_FILE))
        except (OSError, ValueError, DecodeError, tf.errors.OpError) as error:
            raise ValueError(
                f"{folder} is not a whole export: {error}"
            ) from error

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> Arrays:
        """Returns a signature's outputs. Bad inputs raise a `ValueError`."""
        if signature not in self._calls:
            raise ValueError(
                f"The model has no signature {signature!r}, only "
                f"{list_names(sorted(self.signatures))}."
            )
        return self._calls[signature](inputs)

    def answer(self, request: predict_pb2.PredictRequest) -> Arrays:
        """Runs a request of the gRPC protocol."""
        try:
            inputs = {k: tf.make_ndarray(v) for k, v in request.inputs.items()}
        except (TypeError, ValueError) as error:
            raise ValueError(f"An input is not a tensor: {error}") from error
        name = request.model_spec.signature_name or "serving_default"
        return self.run(name, inputs)

    def _warm_up(self, path: Path) -> None:
        for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
            log = prediction_log_pb2.PredictionLog.FromString(record)
            self.answer(log.predict_log.request)


class _Call:
    """One signature, with all that is the same for each request looked up.

    `Session.run` would spend as long in Python as a small model does.
    """

    def __init__(
        self, session: tf.compat.v1.Session, name: str, signature: Any
    ) -> None:
        self._name, self._outputs = name, sorted(signature.outputs)
        self._inputs = {
            key: (
                np.dtype(tf.as_dtype(info.dtype).name),
                tuple(axis.size for axis in info.tensor_shape.dim[1:]),
            )
            for key, info in sorted(signature.inputs.items())
        }
        self._run = session._make_callable_from_options(
            config_pb2.CallableOptions(
                feed=[signature.inputs[key].name for key in self._inputs],
                fetch=[signature.outputs[key].name for key in self._outputs],
            )
        )

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Arrays:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(
                f"The signature {self._name!r} takes "
                f"{list_names(self._inputs)}. "
                f"Received: {list_names(sorted(inputs))}"
            )
        for name, form in self._inputs.items():
            _check(name, inputs[name], *form)
        try:
            outputs = self._run(*(inputs[name] for name in self._inputs))
        except tf.errors.InvalidArgumentError as error:
            raise ValueError(error.message.splitlines()[0]) from error
        return dict(zip(self._outputs, outputs, strict=True))


def _open(folder: Path) -> tuple[tf.compat.v1.Session, Any]:
    """Returns a session with its variables restored, and its `MetaGraphDef`."""
    content = (folder / "saved_model.pb").read_bytes()
    (found,) = saved_model_pb2.SavedModel.FromString(content).meta_graphs
    with tf.Graph().as_default():
        tf.graph_util.import_graph_def(found.graph_def, name="")
        # A request's operations are too small to gain from other threads, or
        # to pay for their scheduling.
        config = config_pb2.ConfigProto(inter_op_parallelism_threads=-1)
        config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"
        session = tf.compat.v1.Session(config=config)
    saver, prefix = found.saver_def, str(folder / "variables/variables")
    session.run(saver.restore_op_name, {saver.filename_tensor_name: prefix})
    return session, found


def _check(name: str, array: np.ndarray, kind: np.dtype, shape: tuple) -> None:
    if array.dtype != kind or not array.ndim or array.shape[1:] != shape:
        raise ValueError(
            f"`{name}` must be {kind} [{', '.join(map(str, ['batch', *shape]))}"
            f"]. Received: {array.dtype} {list(array.shape)}"
        )
    if kind.kind == "f" and np.count_nonzero(
        beyond := np.abs(array) > LARGEST_VALUE
    ):
        place = np.argwhere(beyond)[0]
        raise ValueError(
            f"`{name}` holds {array[*place]} at {place.tolist()}. Values must "
            f"be finite and within {LARGEST_VALUE:g}; NaN means missing."
        )
