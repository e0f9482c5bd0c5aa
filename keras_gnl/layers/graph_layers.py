"""Layers along a given graph: convolution, and attention.

They are those of Kipf and Welling (2017) and of Veličković et al. (2018).
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.layers.heads import MASKED_SCORE, attend, softmax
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


@register
class GraphAttention(SavesArguments, keras.layers.Layer):
    """Each node takes a learned average over its sources, in several heads.

    The output is `(batch, nodes, num_heads * units)`.

    Args:
        units: Size of a head.
        num_heads: Number of heads, which are concatenated.
        seed: Seed of the weights.

    Call arguments:
        inputs: Tensor `(batch, nodes, channels)`.
        graph: Non-zero at `[source, target]` where there is a link. Every
            node must be linked to itself.

    Example:

    >>> layer = GraphAttention(4, num_heads=2)
    >>> tuple(layer(ops.zeros((2, 3, 5)), ops.eye(3)).shape)
    (2, 3, 8)
    """

    def __init__(
        self,
        units: int,
        num_heads: int = 1,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
        self.num_heads = check_count("num_heads", num_heads)
        self.seed = seed

    def build(self, inputs_shape: Shape) -> None:
        width = self.num_heads * self.units
        self.kernel = self.add_weight(
            (inputs_shape[-1], width), glorot(self.seed, 0), name="kernel"
        )
        self.score_kernel = self.add_weight(
            (2, self.num_heads, self.units),
            glorot(self.seed, 1),
            name="score_kernel",
        )
        self.bias = self.add_weight((width,), "zeros", name="bias")

    def call(self, inputs: Tensor, graph: Tensor) -> Tensor:
        sent = ops.matmul(inputs, self.kernel)
        weights = self._weights_by_head(sent, graph)
        return attend(weights[:, None], sent[:, None])[:, 0] + self.bias

    def attention(self, inputs: Tensor, graph: Tensor) -> Tensor:
        """Returns the mean over heads, as `(batch, source, target)`."""
        weights = self._weights_by_head(ops.matmul(inputs, self.kernel), graph)
        return ops.swapaxes(ops.mean(weights, axis=1), 1, 2)

    def _weights_by_head(self, sent: Tensor, graph: Tensor) -> Tensor:
        """Returns `(batch, heads, target, source)`."""
        heads = ops.reshape(
            sent, (-1, sent.shape[1], self.num_heads, self.units)
        )
        terms = ops.einsum("bnhc,ehc->ebhn", heads, self.score_kernel)
        scores = terms[0][:, :, None] + terms[1][..., None]
        mask = ops.where(ops.transpose(graph) != 0, 0.0, MASKED_SCORE)
        return softmax(ops.leaky_relu(scores, 0.2) + mask)
