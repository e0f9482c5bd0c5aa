"""Holds the numbers that an export computed ahead of time."""

import hashlib

import numpy as np
import tensorflow as tf

LARGEST_CONSTANT = 1_000_000
"""Larger arrays become variables, because a graph's file ends at 2 GiB."""


class Constants:
    """Puts arrays into graphs. All signatures share one copy of a large one."""

    def __init__(self) -> None:
        self.variables: dict[tuple, tf.Variable] = {}

    def tensor(self, array: np.ndarray) -> tf.Tensor:
        """Returns `array` as a tensor of the graph that is being traced."""
        if np.size(array) <= LARGEST_CONSTANT:
            return tf.constant(array)
        digest = hashlib.sha256(np.ascontiguousarray(array).data).digest()
        key = (array.shape, array.dtype, digest)
        if key not in self.variables:
            with tf.init_scope():
                self.variables[key] = tf.Variable(array, trainable=False)
        return self.variables[key].read_value()
