"""Passes features along graphs for a few hops: diffusion and mix-hop."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.layers.torch_defaults import seed_stream, uniform_dense
from keras_gnl.tensors import Shape, Tensor


class Diffusion(keras.layers.Layer):
    """A dense layer over the features and their hops along each graph.

    A hop is `retention * features + (1 - retention) * graph.T @ last_hop`.
    With no retention this is Graph WaveNet's diffusion, with some it is
    MTGNN's mix-hop, and with no graph it is a plain dense layer.

    Features are `(nodes * batch, time, channels)`, node after node, so that a
    hop is one matrix product. The output has the same shape. A graph is
    `(source, target)`, or `(batch, time, source, target)`.

    Args:
        num_graphs: How many graphs `call` is given.
        num_hops: Hops along each of them.
        retention: The share of a node's own features in each hop.
        seed: Seed of the starting weights.
    """

    def __init__(
        self,
        num_graphs: int,
        num_hops: int,
        retention: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_graphs = num_graphs
        self.num_hops = num_hops
        self.retention = retention
        self.seed = seed

    def build(self, features_shape: Shape) -> None:
        width = features_shape[-1]
        count = 1 + self.num_graphs * self.num_hops
        self.select = uniform_dense(
            count * width, width, seed_stream(self.seed)
        )

    def call(self, features: Tensor, graphs: list[Tensor]) -> Tensor:
        width = features.shape[-1]
        powers = [features]
        for graph in graphs:
            spread = features
            for _ in range(self.num_hops):
                spread = _send(spread, graph)
                powers.append(spread)
        # Each hop is a sum of powers, so the retention can act on the small
        # kernel in place of the large features.
        blocks = ops.reshape(self.select.kernel, (len(powers), width, width))
        kernels = ops.einsum("hp,hcu->pcu", self._hops_by_power(), blocks)
        outputs = self.select.bias + sum(
            ops.matmul(ops.reshape(power, (-1, width)), kernel)
            for power, kernel in zip(powers, ops.unstack(kernels), strict=True)
        )
        return ops.reshape(outputs, (-1, *features.shape[1:]))

    def _hops_by_power(self) -> np.ndarray:
        """Returns the factor on each power of a graph in each hop."""
        factors = np.eye(1 + self.num_graphs * self.num_hops, dtype="float32")
        for first in range(1, len(factors), self.num_hops):
            for depth, hop in enumerate(range(first, first + self.num_hops), 1):
                terms = (1 - self.retention) ** np.arange(depth + 1)
                terms[:-1] *= self.retention
                factors[hop, [0, *range(first, hop + 1)]] = terms
        return factors


def _send(features: Tensor, graph: Tensor) -> Tensor:
    nodes, each = graph.shape[-1], tuple(features.shape[1:])
    if len(graph.shape) == 2:
        sent = ops.reshape(features, (nodes, -1))
        received = ops.matmul(ops.transpose(graph), sent)
    else:
        sent = ops.reshape(features, (nodes, -1, *each))
        received = ops.einsum("btji,jbtc->ibtc", graph, sent)
    return ops.reshape(received, (-1, *each))


def with_loops(graph: Tensor, axis: int) -> Tensor:
    """Adds self-links, then makes the weights along `axis` sum to 1."""
    graph = graph + ops.eye(graph.shape[-1])
    return graph / ops.sum(graph, axis=axis, keepdims=True)
