"""The graph convolution of Kipf and Welling (2017)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.tensors import SavesArguments, Shape, Tensor, glorot, register


def normalize_adjacency(adjacency: np.ndarray) -> np.ndarray:
    """Adds self-links, and divides each weight by the root of two degrees.

    They are the source's outgoing sum and the target's incoming sum, so that
    a symmetric graph gives `D^(-1/2) (W + I) D^(-1/2)`. Signs are dropped.
    """
    links = np.abs(adjacency) + np.eye(len(adjacency))
    return links / np.sqrt(np.outer(links.sum(axis=1), links.sum(axis=0)))


def propagate(graph: Tensor, features: Tensor) -> Tensor:
    """Sends `(batch, nodes, ...)` along weights `[source, target]`."""
    return ops.swapaxes(ops.tensordot(graph, features, axes=[[0], [1]]), 0, 1)


@register
class GCNLayer(SavesArguments, keras.layers.Layer):
    """Each node sums its sources' features, weighted and projected.

    Args:
        units: Channels of the output.
        seed: Seed of the kernel.

    Call arguments:
        inputs: Tensor `(batch, nodes, ..., channels)`.
        graph: Weights `[source, target]`, as from `normalize_adjacency`.

    Example:

    >>> graph = normalize_adjacency(np.ones((3, 3)) - np.eye(3))
    >>> tuple(GCNLayer(4)(ops.zeros((2, 3, 5)), graph).shape)
    (2, 3, 4)
    """

    def __init__(
        self, units: int, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
        self.seed = seed

    def build(self, inputs_shape: Shape) -> None:
        self.kernel = self.add_weight(
            (inputs_shape[-1], self.units), glorot(self.seed, 0), name="kernel"
        )
        self.bias = self.add_weight((self.units,), "zeros", name="bias")

    def call(self, inputs: Tensor, graph: Tensor) -> Tensor:
        return propagate(graph, ops.matmul(inputs, self.kernel)) + self.bias
