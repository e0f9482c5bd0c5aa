"""The functions behind an export's signatures: raw tensors in and out."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from keras_gnl.data.offsets import add_offsets
from keras_gnl.data.seasons import phases
from keras_gnl.data.tables import LARGEST_VALUE
from keras_gnl.inference.predictor import FORECASTS
from keras_gnl.likelihoods import law
from keras_gnl.serving.description import Description, Specs
from keras_gnl.uncertainty.error_model import NUM_FACTORS, SIDES, ErrorModel

tnp = tf.experimental.numpy

MAX_EDGES, MAX_EDGES_A_NODE = 100_000, 32
"""The `graph` signature lists the strongest edges, up to the larger bound."""

Tensors = dict[str, tf.Tensor]
Function = Callable[[Tensors], Tensors]


def forecast(
    function: Function, description: Description, request: Tensors
) -> Tensors:
    """Returns `forecast`, `lower`, `upper`, and any `parameters` or `state`."""
    outputs = function(_model_inputs(description, request))
    del outputs["lost"]
    if not description.likelihood:
        del outputs["parameters"]
    return add_offsets(
        _typed(description, **outputs), description.schema.offset()
    )


def graph(
    function: Callable[[Tensors], tf.Tensor],
    sources: np.ndarray,
    description: Description,
    request: Tensors,
) -> Tensors:
    """Returns `source`, `target`, `weight` and the `count` of all edges.

    The list has a fixed length, since a request's answer must not depend on
    its neighbours. Places without an edge have the nodes -1 and the weight 0.
    `sources` is the node in each `[slot, target]` of the model's graph.
    """
    slots, nodes = sources.shape
    weights = function(_model_inputs(description, request))
    weights = tf.reshape(weights, (-1, sources.size))
    sizes = tf.abs(weights)
    sizes = tf.where(sizes > 0, sizes, 0.0)  # A sort must not meet NaN.
    most = max(MAX_EDGES, MAX_EDGES_A_NODE * nodes)
    length = int(np.clip(nodes * (slots - 1), 1, most))
    largest, places = tf.math.top_k(sizes, length)
    source = places // nodes
    if slots < nodes:
        source = tf.gather(sources.ravel().astype("int32"), places)
    return {
        "weight": tf.gather(weights, places, batch_dims=1),
        "source": tf.where(largest > 0, source, -1),
        "target": tf.where(largest > 0, places % nodes, -1),
        "count": tf.math.count_nonzero(sizes, axis=1, dtype="int32"),
    }


def metadata(description: Description, request: Tensors) -> Tensors:
    """Returns the facts, repeated for each entry of `batch`."""
    facts = {**description.metadata(), "num_factors": NUM_FACTORS}
    return _repeated(facts, request)


def error_model(errors: ErrorModel, request: Tensors) -> Tensors:
    """Returns the arrays of `errors`, repeated for each entry of `batch`."""
    arrays = {name: np.float32(a) for name, a in errors._asdict().items()}
    return _repeated(arrays, request)


def _repeated(facts: dict[str, Any], request: Tensors) -> Tensors:
    return {
        name: tf.repeat(tf.constant(fact)[None], tf.size(request["batch"]), 0)
        for name, fact in facts.items()
    }


def quantile(
    description: Description, errors: ErrorModel, request: Tensors
) -> Tensors:
    """Returns the `quantile` at each row's `level`."""
    level = tf.cast(request["level"], "float64")[:, None, None]
    found = _quantiles(description, errors, request, level)
    return _typed(description, quantile=found)


def probability(
    description: Description, errors: ErrorModel, request: Tensors
) -> Tensors:
    """Returns the chances `above` and `below` each node's `threshold`."""
    threshold, chances = tf.cast(request["threshold"], "float64")[:, None], {}
    for name, side in SIDES.items():
        if description.likelihood:
            laws = law(description.likelihood)(request["parameters"])
            chances[name] = getattr(laws, name)(threshold)
        else:
            z = errors.scores(_bounds(request), threshold, side, tnp)
            chances[name] = _normal_cdf(-side * z)
    return _typed(description, **chances)


def sample(
    description: Description, errors: ErrorModel, request: Tensors
) -> Tensors:
    """Returns one `sample` path for each row, set by its `seed` alone.

    It inverts the CDF, since a rejection sampler may never end on bad input.
    """
    shape = (len(errors.gains), NUM_FACTORS + len(errors.persistence))
    noise = tf.map_fn(
        lambda seed: tf.random.stateless_normal(
            shape, [seed, 0], dtype="float64", alg="philox"
        ),
        request["seed"],
        fn_output_signature=tf.TensorSpec(shape, "float64"),
    )
    levels = _normal_cdf(errors.correlate(noise))
    found = _quantiles(description, errors, request, levels)
    return _typed(description, sample=found)


OF_PARAMETERS = (quantile, probability, sample)
"""These hold no model, so they serve the outputs of a window and of a step."""


def _quantiles(
    description: Description,
    errors: ErrorModel,
    request: Tensors,
    levels: tf.Tensor,
) -> tf.Tensor:
    """Returns NaN for a level that is not between 0 and 1."""
    if description.likelihood:
        return law(description.likelihood)(request["parameters"]).quantile(
            levels
        )
    z = tf.math.ndtri(levels)
    return errors.values(_bounds(request), z, tnp) + 0 * z


def _bounds(request: Tensors) -> list[tf.Tensor]:
    return [tf.cast(request[name], "float64") for name in FORECASTS]


def _normal_cdf(z: tf.Tensor) -> tf.Tensor:
    return tf.math.erfc(-z / 2**0.5) / 2


def _typed(description: Description, **outputs: tf.Tensor) -> Tensors:
    return {n: tf.cast(v, description.dtype(n)) for n, v in outputs.items()}


def guarded(function: Function, specs: Specs, request: Tensors) -> Tensors:
    """Runs `function` on a request that has passed the checks.

    A server merges requests, and an error fails them all. So rows with an
    infinity are an error only if no other row is there to suffer. Otherwise
    their outputs are NaN, or -1 for integers.
    """
    # The server's runtime does not check shapes itself.
    request = {
        name: tf.ensure_shape(request[name], spec.shape, f"shape_of_{name}")
        for name, spec in specs.items()
    }
    sizes = tf.stack([tf.shape(tensor)[0] for tensor in request.values()])
    matched = tf.debugging.Assert(
        tf.reduce_all(sizes == sizes[0]),
        [f"The inputs {', '.join(specs)} differ in their batch size:", sizes],
        summarize=len(specs),
        name="batch_size",
    )
    with tf.control_dependencies([matched]):
        request = {name: tf.identity(value) for name, value in request.items()}
    sound = functools.reduce(
        tf.logical_and,
        [_sound(k, v) for k, v in request.items() if v.dtype.is_floating],
    )
    usable = tf.debugging.Assert(
        tf.reduce_any(sound),
        [
            "The batch is empty, or holds an infinity. Values must be finite "
            f"and within {LARGEST_VALUE:g}; use NaN for a missing one. A "
            "`state` must be zeros, or come from a step that succeeded."
        ],
        name="finite_values",
    )
    outputs = function(request)
    with tf.control_dependencies([usable]):
        return {name: _blank(value, sound) for name, value in outputs.items()}


def _sound(name: str, values: tf.Tensor) -> tf.Tensor:
    """Tells which rows of the batch hold only values that are allowed."""
    sizes, axes = tf.abs(values), list(range(1, values.shape.rank))
    if name == "state":
        return tf.math.is_finite(tf.reduce_sum(sizes, axes))
    return ~tf.reduce_any(sizes > LARGEST_VALUE, axes)


def _blank(values: tf.Tensor, sound: tf.Tensor) -> tf.Tensor:
    sound = tf.reshape(sound, [-1] + [1] * (values.shape.rank - 1))
    if values.dtype.is_floating:
        # Adding is several times faster than selecting with a broadcast.
        return values + tf.cast(tf.where(sound, 0.0, np.nan), values.dtype)
    return tf.where(sound, values, -1)


def _model_inputs(description: Description, request: Tensors) -> Tensors:
    """Does for a request what `Schema.encode` and `Windows` do for a table."""
    schema, inputs = description.schema, dict(request)
    values, times = inputs["values"], inputs.pop("times")
    if schema.missing_value is not None:
        absent = tf.constant(np.nan, values.dtype)
        inputs["values"] = tf.where(
            values == schema.missing_value, absent, values
        )
    for kind in schema.offsets:
        inputs[kind] = tf.cast(inputs[kind] - schema.offset(kind), "float32")
    inputs["values"] = inputs["values"][..., None]
    if "past" in inputs:
        inputs["values"] = tf.concat([inputs["values"], inputs.pop("past")], -1)
    if schema.seasons:
        clock = tf.cast(times, "float64") / description.time_unit()[1]
        inputs["phases"] = tf.cast(phases(clock, schema.seasons), "float32")
    return inputs
