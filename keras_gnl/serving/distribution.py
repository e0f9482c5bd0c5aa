"""The signatures that compute with a likelihood's `parameters`.

They hold no model, so they serve the outputs of a window and of a step alike.
"""

import tensorflow as tf

from keras_gnl.likelihoods import law
from keras_gnl.serving.signatures import Tensors


def quantile(likelihood: str, request: Tensors) -> Tensors:
    """Returns the `quantile` at each row's `level`."""
    level = request["level"][:, None, None]
    laws = law(likelihood)(request["parameters"])
    return _single(quantile=laws.quantile(level))


def probability(likelihood: str, request: Tensors) -> Tensors:
    """Returns the chances `above` and `below` each node's `threshold`."""
    threshold = request["threshold"][:, None]
    laws = law(likelihood)(request["parameters"])
    return _single(above=laws.above(threshold), below=laws.below(threshold))


def sample(likelihood: str, request: Tensors) -> Tensors:
    """Returns one `sample` for each row, which depends on its `seed` alone.

    It inverts the CDF, since a rejection sampler may never end on bad input.
    """
    shape = request["parameters"].shape[1:3]
    levels = tf.map_fn(
        lambda seed: tf.random.stateless_uniform(
            shape, [seed, 0], 1e-15, 1, "float64", alg="philox"
        ),
        request["seed"],
        fn_output_signature=tf.TensorSpec(shape, "float64"),
    )
    laws = law(likelihood)(request["parameters"])
    return _single(sample=laws.quantile(levels))


SIGNATURES = {each.__name__: each for each in (quantile, probability, sample)}


def _single(**outputs: tf.Tensor) -> Tensors:
    return {name: tf.cast(value, "float32") for name, value in outputs.items()}
