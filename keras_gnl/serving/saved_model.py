"""Traces a predictor's signatures and writes them as a version."""

import contextlib
import logging
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_gnl.checks import check_number
from keras_gnl.cleaning.panels import clean
from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models import NetworkModel
from keras_gnl.serving import signatures
from keras_gnl.serving.description import Description, Specs
from keras_gnl.serving.freezing import Constants, frozen
from keras_gnl.serving.signatures import Function
from keras_gnl.serving.sparse_edges import sparse_edges
from keras_gnl.serving.versions import draft_version, publish
from keras_gnl.training.calibration import fit_bounds

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
LONGEST_UNROLLED = 12
"""A longer window keeps its loop, so that it traces and loads quickly."""


def export(
    model: NetworkModel,
    base_path: str | os.PathLike[str],
    windows: Windows,
    coverage: float = 0.9,
) -> Path:
    """Does `Forecaster.export` for a bare model, and returns the new folder.

    Args:
        model: A trained model of `gnl.models`.
        base_path: The folder of the numbered versions.
        windows: Windows of a table like the one that trained the model. They
            give the nodes, calendar, covariates and window. They also size the
            intervals, so pass ones that were not trained on.
        coverage: The share of values that `lower` and `upper` should enclose.
    """
    check_number("coverage", coverage, 0.01, 1)
    if not isinstance(windows, Windows) or windows.schema is None:
        raise ValueError(
            "`windows` must be `Windows` that were made from a table. "
            f"Received: {type(windows).__name__}"
        )
    _refuse_mismatch(model, windows)
    schema, windows = windows.schema, model.timed(windows)
    predictor = Predictor(
        model, windows.schema or schema, windows.window, {"coverage": coverage}
    )
    panel = clean(windows.panel).panel
    predictor.guard.cell.adapt(panel.values)
    origins = predictor.sample_origins(windows.origins)
    sampled = Windows(panel, windows.window, windows.horizon, origins=origins)
    fit_bounds(predictor, None, sampled, coverage)
    return export_predictor(predictor, base_path)


def _refuse_mismatch(model: NetworkModel, windows: Windows) -> None:
    if not isinstance(model, NetworkModel) or not model.built:
        raise ValueError("`model` must be a trained model of `gnl.models`.")
    panel, (nodes, features) = windows.panel, model.scaling.center.shape
    counts = {
        "steps ahead": (model.horizon, windows.horizon),
        "nodes": (nodes, panel.values.shape[1]),
        "past covariates": (features - 1, panel.past.width),
        "future covariates": (
            model.future_scaling.center.shape[1],
            panel.future.width,
        ),
        "seasons": (len(model.season_terms.harmonics), panel.phases.shape[1]),
    }
    for what, (wanted, given) in counts.items():
        if wanted != given:
            raise ValueError(
                f"The model has {wanted} {what}, but the windows have {given}."
            )


def export_predictor(
    predictor: Predictor, base_path: str | os.PathLike[str]
) -> Path:
    """Writes the next version in `base_path`, and returns its folder."""
    if (backend := keras.backend.backend()) != "tensorflow":
        raise ValueError(
            f"Only the TensorFlow backend exports, and this is {backend}. Save "
            "the model, and export it under KERAS_BACKEND=tensorflow."
        )
    description = Description(
        predictor.schema,
        predictor.lookback,
        predictor.horizon,
        predictor.model.has_graph,
        predictor.state_size,
        predictor.likelihood,
        predictor.window,
    )
    with draft_version(base_path) as draft:
        root, traced = _trace(predictor, description)
        try:
            with _unannounced():
                tf.saved_model.save(root, str(draft), traced)
            _write_warm_up(draft, {k: description.specs(k) for k in traced})
        except tf.errors.OpError as error:
            # The system's words stand between a draft's path and an op's name.
            cause = error.message.rpartition("; ")[2].partition("[")[0].strip()
            raise OSError(f"{os.fspath(base_path)}: {cause}.") from error
        return publish(draft)


@contextlib.contextmanager
def _unannounced() -> Iterator[None]:
    """In a notebook, TensorFlow would name the draft as the export's place."""
    logger = tf.get_logger()
    usual = logger.level
    logger.setLevel(max(usual, logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(usual)


def _trace(
    predictor: Predictor, description: Description
) -> tuple[tf.Module, dict[str, Any]]:
    """Returns the holder of the variables, and each signature by name."""
    constants, model = Constants(), predictor.model
    of_model = {"serving_default": partial(signatures.forecast, predictor.call)}
    if description.has_graph:
        of_model["graph"] = partial(
            signatures.graph, predictor.graph, model.candidates().sources
        )
    if description.state_size:
        of_model["step"] = partial(signatures.forecast, predictor.step)
    functions = {
        name: partial(frozen, partial(function, description), constants)
        for name, function in of_model.items()
    }
    errors = predictor.error_model()
    for each in signatures.OF_PARAMETERS:
        functions[each.__name__] = partial(each, description, errors)
    traced = {
        name: _signature(function, description.specs(name))
        for name, function in [
            ("metadata", partial(signatures.metadata, description)),
            ("error_model", partial(signatures.error_model, errors)),
        ]
    }
    with _unrolled(predictor), sparse_edges(model, constants):
        for name, function in functions.items():
            specs = description.specs(name)
            guarded = partial(signatures.guarded, function, specs)
            traced[name] = _signature(guarded, specs)
    read = {id(x) for each in traced.values() for x in each.captured_inputs}
    variables = [variable.value for variable in predictor.variables]
    variables += constants.variables.values()
    root = tf.Module()
    root.weights = [v for v in variables if id(v.handle) in read]
    return root, traced


def _signature(function: Function, specs: Specs) -> Any:
    traced = tf.function(lambda **request: function(request), autograph=False)
    return traced.get_concrete_function(**specs)


@contextlib.contextmanager
def _unrolled(predictor: Predictor) -> Iterator[None]:
    """Makes recurrent layers trace a short window without a loop."""
    loops = [
        layer
        for layer in [predictor.guard, *predictor.model.layers]
        if isinstance(layer, keras.layers.RNN) and not layer.unroll
    ]
    try:
        for layer in loops:
            layer.unroll = predictor.window <= LONGEST_UNROLLED
        yield
    finally:
        for layer in loops:
            layer.unroll = False


def _write_warm_up(folder: Path, specs: dict[str, Specs]) -> None:
    """Writes a request for each signature. A server runs them as it loads."""
    path = folder / WARM_UP_FILE
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, inputs in specs.items():
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = signature
            for name, spec in inputs.items():
                zeros = np.zeros((1, *spec.shape[1:]), spec.dtype.name)
                request.inputs[name].CopyFrom(tf.make_tensor_proto(zeros))
            writer.write(log.SerializeToString())
