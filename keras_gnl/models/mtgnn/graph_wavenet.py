"""Graph WaveNet (Wu et al., IJCAI 2019)."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_choice, check_count, check_number
from keras_gnl.data.windows import Windows
from keras_gnl.layers.product_dropout import ProductDropout
from keras_gnl.layers.torch_defaults import seed_stream, uniform_dense
from keras_gnl.models.base import Inputs
from keras_gnl.models.mtgnn.convolutional import (
    ConvolutionalModel,
    Diffusion,
    GatedConvolution,
    SkipHead,
    each_step,
    with_loops,
)
from keras_gnl.models.mtgnn.graph_learners import MatrixGraph, SoftmaxGraph
from keras_gnl.models.reference import as_graphs
from keras_gnl.tensors import Shape, Tensor, register


@register
class GraphWaveNet(ConvolutionalModel):
    """Gated dilated convolutions in time, each followed by graph diffusion.

    The defaults are the authors' for METR-LA. Diffusion runs along a fixed
    graph, along its reverse and along a learned graph. The fixed one is the
    `adjacency`, or else is estimated from the training rows by graphical
    lasso. `graph` is the mean of the three, and the same at all times.

    Args:
        horizon: Steps to forecast.
        units: Hidden channels.
        skip_units: Width of the skip connections.
        head_units: Width of the output module.
        num_blocks: Runs of layers with the dilations 1, 2, 4 and so on. Each
            has two layers, or as many more as it takes to cover the window.
        num_hops: Diffusion steps along each graph.
        embedding_units: Width of the learned graph's embeddings.
        fixed_graph: If false, only the learned graph is used.
        dropout: Share of each diffusion's outputs dropped in training.
        learning_rate: Adam's rate in the recipe.
        weight_decay: The recipe's weight decay.
        **kwargs: As for `ReferenceModel`.

    Example:

    >>> model = GraphWaveNet(horizon=2, num_blocks=1)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    hints: tuple[str, ...] = ("adjacency",)

    def __init__(
        self,
        horizon: int = 1,
        units: int = 32,
        skip_units: int = 256,
        head_units: int = 512,
        num_blocks: int = 4,
        num_hops: int = 2,
        embedding_units: int = 10,
        fixed_graph: bool = True,
        dropout: float = 0.3,
        learning_rate: float = 1e-3,
        weight_decay: float = 1e-4,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.skip_units = check_count("skip_units", skip_units)
        self.head_units = check_count("head_units", head_units)
        self.num_hops = check_count("num_hops", num_hops)
        self.embedding_units = check_count("embedding_units", embedding_units)
        self.dropout = check_number("dropout", dropout, below=1)
        self.learning_rate = check_number("learning_rate", learning_rate)
        self.weight_decay = check_number("weight_decay", weight_decay)
        self.num_blocks = check_count("num_blocks", num_blocks)
        self.fixed_graph = check_choice(
            "fixed_graph", fixed_graph, [True, False]
        )
        if not fixed_graph:
            self.hints = ()

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, window, nodes, _ = values_shape
        seeds = seed_stream(self.seed)
        reach = math.ceil(((window or 1) - 1) / self.num_blocks)
        depth = max(2, reach.bit_length())
        dilations = [2**level for level in range(depth)] * self.num_blocks
        self.build_series(values_shape, num_future, 1 + sum(dilations))
        self.learner = SoftmaxGraph(nodes, self.embedding_units, next(seeds))
        if self.fixed_graph:
            self.given = MatrixGraph(nodes, trainable=False)
        self.enter = uniform_dense(self.width, self.units, seeds)
        self.convolutions = [
            GatedConvolution(self.units, [2], dilation, next(seeds))
            for dilation in dilations
        ]
        self.skips = [
            uniform_dense(self.units, self.skip_units, seeds) for _ in dilations
        ]
        # The last layer reaches the output through its skip connection alone.
        num_graphs = 3 if self.fixed_graph else 1
        self.diffusions = [
            Diffusion(self.units, num_graphs, self.num_hops, seed=next(seeds))
            for _ in dilations[:-1]
        ]
        self.norms = [
            keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5)
            for _ in dilations[:-1]
        ]
        for norm in self.norms:
            norm.build((None, self.units))
        self.drop = ProductDropout(self.dropout, seed=next(seeds))
        self.head = SkipHead(
            self.skip_units, self.head_units, self.horizon, next(seeds)
        )

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        if self.fixed_graph:
            self.given.adapt(self.hint_or_estimate(windows, adjacency))

    def _transitions(self) -> list[Tensor]:
        """Returns graphs `(source, target)` in which each source sends 1."""
        nodes = ops.arange(self.num_nodes)
        ways = []
        if self.fixed_graph:
            links = self.given(nodes)
            ways = [links, ops.transpose(links)]
        return [*(with_loops(way, axis=1) for way in ways), self.learner(nodes)]

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        features = each_step(self.enter, self.series(inputs))
        graphs, skip = self._transitions(), 0.0
        for layer, convolution in enumerate(self.convolutions):
            gated = convolution(features)
            skip += self.skips[layer](gated[:, -1])
            if layer < len(self.diffusions):
                spread = self.diffusions[layer](gated, graphs)
                spread = self.drop(spread, training=training)
                total = spread + features[:, -gated.shape[1] :]
                features = each_step(
                    self.norms[layer], total, training=training
                )
        by_node = (self.num_nodes, -1, self.skip_units)
        return self.head(ops.reshape(skip, by_node))

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        mean = ops.mean(ops.stack(self._transitions()), axis=0)
        return as_graphs(mean, self.standardize(inputs))
