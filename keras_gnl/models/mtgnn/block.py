"""One layer of MTGNN."""

from collections.abc import Sequence

import keras
from keras import ops

from keras_gnl.layers.product_dropout import ProductDropout
from keras_gnl.layers.torch_defaults import seed_stream, uniform_dense
from keras_gnl.models.mtgnn.convolutional import (
    Diffusion,
    GatedConvolution,
    collapse,
    with_loops,
)
from keras_gnl.models.mtgnn.graph_learners import DynamicGraph
from keras_gnl.tensors import Tensor

EPSILON = 1e-5


class MTGNNBlock(keras.layers.Layer):
    """Dilated inception, mix-hop both ways, a residual and a norm.

    Args:
        shape: The input's `(nodes, time, channels)`.
        skip_units: Width of the skip connection.
        kernel_sizes: Of the inception.
        dilation: Of the inception.
        graph_learner: `"dynamic"` makes the block learn its own graphs, and
            `"none"` puts a dense layer in place of the mix-hops. Otherwise
            `call` is given a graph.
        num_hops: Of each mix-hop.
        retention: Of each mix-hop.
        dropout: Share of the inception's outputs dropped in training.
        norm_affine: Whether the norm learns a scale and a shift.
        seed: Seed of the starting weights and of the dropout.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        skip_units: int,
        kernel_sizes: Sequence[int],
        dilation: int,
        graph_learner: str,
        num_hops: int,
        retention: float,
        dropout: float,
        norm_affine: bool,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        (nodes, length, units), seeds = shape, seed_stream(seed)
        self.inception = GatedConvolution(
            units, kernel_sizes, dilation, next(seeds)
        )
        self.shape = shape = (nodes, length - self.inception.reach, units)
        self.dropout = ProductDropout(dropout, seed=next(seeds))
        self.skip = uniform_dense(shape[1] * units, skip_units, seeds)
        self.learner = None
        if graph_learner == "dynamic":
            self.learner = DynamicGraph(units, next(seeds))
        self.mix_hops = [
            Diffusion(units, num_graphs, num_hops, retention, next(seeds))
            for num_graphs in ([0] if graph_learner == "none" else [1, 1])
        ]
        self.norm_affine = norm_affine
        if norm_affine:
            self.scale = self.add_weight(shape, "ones", name="scale")
            self.shift = self.add_weight(shape, "zeros", name="shift")

    def call(
        self,
        inputs: Tensor,
        nodes: Tensor,
        graph: Tensor = None,
        projection: Tensor = None,
        training: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the new features, the skip connection and the graph used.

        Args:
            inputs: Series `(nodes * batch, time, channels)`.
            nodes: The numbers of those nodes.
            graph: Weights `(source, target)` among them.
            projection: If given, the features are `inputs @ projection`.
            training: Whether to drop out.
        """
        _, length, units = self.shape
        by_node = (nodes.shape[0], -1, length, units)
        gated = self.inception(inputs, projection=projection)
        gated = self.dropout(gated, training=training)
        if self.learner is not None:
            graph = self.learner(ops.reshape(gated, by_node))
        ways: list[list[Tensor]] = [[]]
        if graph is not None:
            reverse = ops.swapaxes(graph, -1, -2)
            ways = [[with_loops(way, axis=-2)] for way in (graph, reverse)]
        mixed = sum(
            mix_hop(gated, way)
            for mix_hop, way in zip(self.mix_hops, ways, strict=True)
        )
        residual = ops.reshape(inputs[:, -length:], (-1, inputs.shape[-1]))
        if projection is not None:
            residual = ops.matmul(residual, projection)
        total = ops.reshape(mixed, by_node) + ops.reshape(residual, by_node)
        features = ops.reshape(self._norm(total, nodes), (-1, length, units))
        return features, collapse(self.skip, gated), graph

    def _norm(self, features: Tensor, nodes: Tensor) -> Tensor:
        """Standardises each window over its nodes, steps and channels."""

        def mean(values: Tensor) -> Tensor:
            return ops.mean(values, axis=(0, 2, 3), keepdims=True)

        features -= mean(features)
        features *= ops.rsqrt(mean(ops.square(features)) + EPSILON)
        if not self.norm_affine:
            return features
        scale, shift = (
            ops.take(weight, nodes, axis=0)[:, None]
            for weight in (self.scale, self.shift)
        )
        return features * scale + shift
