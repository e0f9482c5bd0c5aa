"""Has an export multiply by the edges that exist, and not by whole lists.

Most slots of a list hold no edge. A layer still gathers a value for each, since
training may fill it, and at 2,000 series that is half of a request's time.
"""

import contextlib
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from keras_gnl.layers import LassoAttention
from keras_gnl.serving.freezing import Constants


@contextlib.contextmanager
def sparse_edges(model: keras.Model, constants: Constants) -> Iterator[None]:
    """Has the model's edge lists trace as sparse matrices of their weights."""
    layers = [
        layer
        for layer in model._flatten_layers()
        if isinstance(layer, LassoAttention) and layer.num_slots
    ]
    for layer in layers:
        edges = _SparseEdges(layer, constants)
        layer.__dict__.update(carry=edges.carry, carry_each=edges.carry_each)
    try:
        yield
    finally:
        for layer in layers:
            del layer.__dict__["carry"], layer.__dict__["carry_each"]


class _SparseEdges:
    """The two products of `EdgeLists`, for a bank that no longer changes."""

    def __init__(self, layer: LassoAttention, constants: Constants) -> None:
        # With the slots last, the weights of a matrix's row are neighbours.
        self.bank = layer.bank.numpy().transpose(0, 2, 3, 1)
        self.sources, self.constants = layer.candidates().sources, constants

    def carry(self, channels: slice, sent: tf.Tensor) -> tf.Tensor:
        bank, (_, nodes, width) = self.bank[channels], sent.shape
        by_node = tf.reshape(tf.transpose(sent, (1, 0, 2)), (nodes, -1))
        sums = self._product(bank, 0, by_node)
        return tf.reshape(sums, (*bank.shape[:3], -1, width))

    def carry_each(self, sent: tf.Tensor) -> tf.Tensor:
        channels, graphs, nodes, _ = self.bank.shape
        sent = tf.reshape(tf.transpose(sent, (0, 2, 1)), (channels * nodes, -1))
        sums = self._product(self.bank, nodes, sent)
        sums = tf.reshape(sums, (channels, graphs, nodes, -1))
        return tf.transpose(sums, (0, 3, 1, 2))

    def _product(
        self, bank: np.ndarray, stride: int, sent: tf.Tensor
    ) -> tf.Tensor:
        """Each channel reads the rows of `sent` that lie a `stride` further."""
        channel, graph, target, slot = filled = np.nonzero(bank)
        rows = np.ravel_multi_index((channel, graph, target), bank.shape[:3])
        columns = channel * stride + self.sources[slot, target]
        matrix = tf.SparseTensor(
            self.constants.tensor(np.column_stack([rows, columns])),
            self.constants.tensor(bank[filled]),
            (bank[..., 0].size, sent.shape[0]),
        )
        return tf.sparse.sparse_dense_matmul(matrix, sent)
