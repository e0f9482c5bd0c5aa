"""Applies a likelihood's methods to NumPy arrays of any size."""

import functools
from typing import Any

import numpy as np

from keras_gnl.likelihoods import law

CHUNK_VALUES = 200_000


def compute(
    likelihood: str, method: str, parameters: np.ndarray, *arguments: Any
) -> np.ndarray:
    """Returns `Law(parameters).method(*arguments)`, in bounded memory."""
    arrays = np.broadcast_arrays(*np.moveaxis(parameters, -1, 0), *arguments)
    traced = _trace(likelihood, method, parameters.shape[-1], len(arrays))
    found = np.empty(arrays[0].shape)
    for first in range(0, found.size, CHUNK_VALUES):
        part = slice(first, first + CHUNK_VALUES)
        columns = np.array([array.flat[part] for array in arrays], float)
        found.reshape(-1)[part] = traced(columns)
    return found


@functools.cache
def _trace(likelihood: str, method: str, count: int, total: int) -> Any:
    """Traces once. TensorFlow Probability itself would do so for each shape."""
    kind = law(likelihood)
    import tensorflow as tf

    def apply(columns: tf.Tensor) -> tf.Tensor:
        laws = kind(tf.transpose(columns[:count]))
        return getattr(laws, method)(*tf.unstack(columns[count:]))

    spec = tf.TensorSpec((total, None), "float64")
    return tf.function(apply, autograph=False).get_concrete_function(spec)
