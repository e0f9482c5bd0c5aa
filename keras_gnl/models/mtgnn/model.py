"""MTGNN (Wu et al., KDD 2020)."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_choice, check_count, check_number
from keras_gnl.data.windows import Windows
from keras_gnl.layers.product_dropout import ProductDropout
from keras_gnl.layers.torch_defaults import seed_stream, uniform_dense
from keras_gnl.models.base import Inputs
from keras_gnl.models.mtgnn.block import MTGNNBlock
from keras_gnl.models.mtgnn.convolutional import (
    ConvolutionalModel,
    SkipHead,
    collapse,
)
from keras_gnl.models.mtgnn.graph_learners import MatrixGraph, TopKGraph
from keras_gnl.models.reference import as_graphs
from keras_gnl.tensors import Shape, Tensor, register

LEARNERS = (*TopKGraph.kinds, "dynamic", "global", "predefined", "none")

STAGES, STAGES_WAITED = 15, 11
"""The published curriculum has 15 stages, and its last step joins after 11."""


@register
class MTGNN(ConvolutionalModel):
    """Dilated inception in time and mix-hop propagation on a learned graph.

    The defaults are the authors' for METR-LA. Features pass along the graph
    and against it, so an edge of `graph` may point either way.

    Args:
        horizon: Steps to forecast.
        units: Hidden channels; a multiple of the number of kernel sizes.
        skip_units: Width of the skip connections.
        head_units: Width of the output module.
        num_layers: Pairs of an inception and a graph convolution.
        kernel_sizes: Steps that the inception's kernels read.
        dilation_growth: Factor on the dilation from one layer to the next.
        graph_learner: `"uni_directed"`, `"directed"` or `"undirected"` for a
            top-k graph, from embeddings or from `static` features;
            `"dynamic"` for one from each step's features; `"global"` for a
            free matrix; `"predefined"` for the `adjacency`, or an estimate by
            graphical lasso; `"none"`. Only `"predefined"` reads `adjacency`.
        embedding_units: Width of a top-k graph's embeddings.
        num_neighbors: Its most sources for one target.
        saturation: Higher values push its weights towards 0 and 1.
        num_hops: Hops of each mix-hop.
        retention: The share of a node's own features in each hop.
        dropout: Share of the inceptions' outputs dropped in training.
        norm_affine: Whether the norms learn a scale and a shift.
        num_subgraphs: Each training step takes one in so many of the nodes,
            at random. The others count at their last value in the logs.
        curriculum: Whether `Forecaster` trains the first step ahead first,
            and adds the others one by one. `None` follows `as_published`.
        learning_rate: Adam's rate in the recipe.
        weight_decay: The recipe's weight decay.
        **kwargs: As for `ReferenceModel`.

    Example:

    >>> model = MTGNN(horizon=2, num_layers=1)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    hints = ("adjacency", "static")
    learned_names = (*ConvolutionalModel.learned_names, "num_static")
    num_static = 0

    def __init__(
        self,
        horizon: int = 1,
        units: int = 32,
        skip_units: int = 64,
        head_units: int = 128,
        num_layers: int = 3,
        kernel_sizes: Sequence[int] = (2, 3, 6, 7),
        dilation_growth: int = 1,
        graph_learner: str = "uni_directed",
        embedding_units: int = 40,
        num_neighbors: int = 20,
        saturation: float = 3.0,
        num_hops: int = 2,
        retention: float = 0.05,
        dropout: float = 0.3,
        norm_affine: bool = True,
        num_subgraphs: int = 1,
        curriculum: bool | None = None,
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
        self.num_layers = check_count("num_layers", num_layers)
        self.kernel_sizes = tuple(
            check_count("kernel_sizes", size) for size in np.ravel(kernel_sizes)
        )
        if not self.kernel_sizes or units % len(self.kernel_sizes):
            raise ValueError(
                "`units` must be a multiple of the number of `kernel_sizes`. "
                f"Received: units={units}, kernel_sizes={kernel_sizes}"
            )
        self.dilation_growth = check_count("dilation_growth", dilation_growth)
        self.graph_learner = check_choice(
            "graph_learner", graph_learner, LEARNERS
        )
        self.num_neighbors = check_count("num_neighbors", num_neighbors)
        self.saturation = check_number("saturation", saturation)
        self.retention = check_number("retention", retention, below=1)
        self.norm_affine = check_choice(
            "norm_affine", norm_affine, [True, False]
        )
        self.num_subgraphs = check_count("num_subgraphs", num_subgraphs)
        self.num_epochs *= self.num_subgraphs
        self.curriculum = check_choice(
            "curriculum", curriculum, [True, False, None]
        )
        self.steps_taught = self.add_weight(
            initializer=keras.initializers.Constant(horizon),
            trainable=False,
            name="steps_taught",
        )

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        nodes, seeds = values_shape[2], seed_stream(self.seed)
        if self.num_subgraphs > nodes:
            raise ValueError(
                f"`num_subgraphs` can be at most the {nodes} series. "
                f"Received: num_subgraphs={self.num_subgraphs}"
            )
        dilations = [self.dilation_growth**n for n in range(self.num_layers)]
        reach = (max(self.kernel_sizes) - 1) * sum(dilations)
        self.build_series(values_shape, num_future, 1 + reach)
        length, width = self.length, self.width
        self.learner = self._make_learner(nodes, next(seeds))
        self.random = keras.random.SeedGenerator(next(seeds))
        self.drop = ProductDropout(self.dropout, seed=next(seeds))
        self.enter = uniform_dense(width, self.units, seeds)
        self.first_skip = uniform_dense(length * width, self.skip_units, seeds)
        self.blocks = []
        for dilation in dilations:
            block = MTGNNBlock(
                (nodes, length, self.units),
                self.skip_units,
                self.kernel_sizes,
                dilation,
                self.graph_learner,
                self.num_hops,
                self.retention,
                self.dropout,
                self.norm_affine,
                next(seeds),
            )
            self.blocks.append(block)
            length = block.shape[1]
        self.last_skip = uniform_dense(
            length * self.units, self.skip_units, seeds
        )
        self.head = SkipHead(
            self.skip_units, self.head_units, self.horizon, next(seeds)
        )

    def _make_learner(self, nodes: int, seed: int | None) -> Any:
        if self.graph_learner in TopKGraph.kinds:
            return TopKGraph(
                self.graph_learner,
                nodes,
                self.embedding_units,
                self.num_neighbors,
                self.saturation,
                self.num_static,
                seed,
            )
        if self.graph_learner in ("global", "predefined"):
            learned = self.graph_learner == "global"
            return MatrixGraph(nodes, seed, trainable=learned)
        return None

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: np.ndarray | None,
        static: np.ndarray | None,
    ) -> None:
        if static is not None:
            if self.graph_learner not in TopKGraph.kinds:
                raise ValueError(
                    "`static` features need a `graph_learner` among "
                    f"{TopKGraph.kinds}. Received: {self.graph_learner!r}"
                )
            if self.built and self.num_static != static.shape[1]:
                raise ValueError(
                    f"The model was built for {self.num_static} `static` "
                    f"features. Received: {static.shape[1]}"
                )
            self.num_static = static.shape[1]
        super().fit_start(windows, shapes, adjacency, static)
        if static is not None:
            embeddings = self.learner.embeddings
            embeddings.assign(np.broadcast_to(static, embeddings.shape))

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        if self.graph_learner == "predefined":
            self.learner.adapt(self.hint_or_estimate(windows, adjacency))
        elif adjacency is not None:
            warnings.warn(
                "MTGNN reads `adjacency` only with graph_learner='predefined'. "
                f"Received: graph_learner={self.graph_learner!r}",
                stacklevel=2,
            )

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        series, count = self.series(inputs), self.num_nodes
        nodes = ops.arange(count)
        if not training:
            return self._run(series, nodes, training)[0]
        if self.num_subgraphs == 1:
            forecast, _ = self._run(series, nodes, training)
            return mask_gradients(forecast, self.steps_taught, 1.0)
        group = keras.random.shuffle(nodes, seed=self.random)
        group = group[: count // self.num_subgraphs]
        part, _ = self._run(ops.take(series, group, axis=0), group, training)
        last = ops.transpose(series[:, :, -1:, 0], (1, 2, 0))
        last *= float(self.as_published)  # Or else `with_levels` adds it.
        changes = part - ops.take(last, group, axis=2)
        forecast = last + ops.matmul(changes, ops.one_hot(group, count))
        return mask_gradients(
            forecast, self.steps_taught, group.shape[0] / count
        )

    def _run(
        self, series: Tensor, nodes: Tensor, training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        """Returns the forecast for `nodes`, and the graph of each layer."""
        graph = self.learner and self.learner(nodes, training=training)
        series = ops.reshape(series, (-1, *series.shape[2:]))
        skip = collapse(self.first_skip, self.drop(series, training=training))
        # The first block applies `enter` itself, with a channel for the bias.
        features = ops.concatenate([series, ops.ones_like(series[..., :1])], -1)
        projection = ops.concatenate([self.enter.kernel, self.enter.bias[None]])
        graphs = []
        for block in self.blocks:
            features, summary, used = block(
                features, nodes, graph, projection, training=training
            )
            skip, projection = skip + summary, None
            graphs.append(used)
        skip += collapse(self.last_skip, features)
        by_node = (nodes.shape[0], -1, self.skip_units)
        return self.head(ops.reshape(skip, by_node)), graphs

    def on_progress(self, done: float) -> None:
        if self.as_published if self.curriculum is None else self.curriculum:
            self.steps_taught.assign(curriculum_steps(done, self.horizon))

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """As `NetworkModel.fit`; it first ends an unfinished curriculum."""
        self.on_progress(1.0)
        return super().fit(*args, **kwargs)

    @property
    def has_graph(self) -> bool:
        return self.graph_learner != "none"

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        if not self.has_graph:
            raise ValueError("With graph_learner='none', MTGNN has no graph.")
        inputs = self.standardize(inputs)
        nodes = ops.arange(self.num_nodes)
        if self.learner:
            graph = self.learner(nodes)
        else:
            _, graphs = self._run(self.series(inputs), nodes, training=False)
            graph = sum(steps[:, -1] for steps in graphs) / len(graphs)
        return as_graphs(graph, inputs)


def curriculum_steps(done: float, horizon: int) -> int:
    """Returns the steps ahead that train after this share of training."""
    rate = max(1, (horizon - 1) / STAGES_WAITED)
    return min(1 + int(done * STAGES * rate), horizon)


def mask_gradients(
    forecast: Tensor, steps: Tensor, share_of_nodes: float
) -> Tensor:
    """Returns `forecast`, with gradients for its first `steps` alone.

    They are those of a loss that is a mean over just those steps and the nodes
    that were drawn. So the curriculum works with any such loss.

    Args:
        forecast: Tensor `(batch, horizon, nodes)`.
        steps: How many the curriculum has reached.
        share_of_nodes: The share of the nodes that were drawn.
    """
    joined = ops.arange(forecast.shape[1], dtype="float32") < steps
    weights = ops.cast(joined, forecast.dtype)[:, None]
    weights /= ops.mean(weights) * share_of_nodes
    constant = ops.stop_gradient(forecast)
    return constant + weights * (forecast - constant)
