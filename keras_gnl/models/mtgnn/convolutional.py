"""The base and the layers that Graph WaveNet and MTGNN share.

Between a model's ends, series are `(nodes * batch, time, channels)`.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.layers.torch_defaults import seed_stream, uniform_dense
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import DeepModel
from keras_gnl.optimizers.coupled_adam import CoupledAdam
from keras_gnl.tensors import Shape, Tensor

MILES_PER_HOUR = 12.0
"""About one standard unit of METR-LA, in whose units the recipe was tuned."""


class ConvolutionalModel(DeepModel):
    """Convolutions in time and hops along graphs, with skip connections."""

    usual_batch = 64
    head: "SkipHead"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.anneal = not self.as_published

    def output_weights(self) -> list[keras.Variable]:
        return self.head.readout.weights

    def build_series(
        self, values_shape: Shape, num_future: int, min_length: int
    ) -> None:
        """Sets the sizes of `series`, for convolutions of that reach."""
        _, self.window, self.num_nodes, _ = values_shape
        if self.window is None:
            raise ValueError(
                "This model needs a window of fixed length. "
                f"Received: shape={values_shape}"
            )
        self.seasonal = bool(self.season_terms.harmonics)
        self.length = max(self.window, min_length)
        self.width = self.row_width(values_shape, num_future)
        self.width += self.seasonal

    def series(self, inputs: Inputs) -> Tensor:
        """Lays standardised inputs out as `(nodes, batch, length, width)`.

        The channels are those of `row_features`, and the share of the shortest
        season that has gone by. Zeros go before a window that is too short.
        """
        series = self.row_features(inputs)
        if series.shape[1] != self.window:
            raise ValueError(
                f"The model was built for windows of {self.window} rows. "
                f"Received: {series.shape[1]} rows"
            )
        if self.seasonal:
            phase = inputs["phases"][:, : self.window, None, :1]
            phase = ops.zeros_like(series[..., :1]) + phase
            series = ops.concatenate([series, phase], axis=-1)
        front = (self.length - self.window, 0)
        series = ops.transpose(series, (2, 0, 1, 3))
        return ops.pad(series, ((0, 0), (0, 0), front, (0, 0)))

    def make_optimizer(self) -> keras.Optimizer:
        # The loss is in standard units, so that no series counts for more by
        # its unit. The decay and the clipping shrink with it.
        return CoupledAdam(
            self.learning_rate,
            l2=self.weight_decay / MILES_PER_HOUR,
            global_clipnorm=5 / MILES_PER_HOUR,
        )


class GatedConvolution(keras.layers.Layer):
    """Computes `tanh(filter) * sigmoid(gate)` of two unpadded convolutions.

    With several kernel sizes, each is an inception: the sizes share the
    output channels equally, and end at the same step. They run as one matrix
    product, with zeros in front of the shorter kernels.

    The input is `(rows, time, units)`, and the output is `reach` steps shorter.

    Args:
        units: Channels; a multiple of the number of sizes.
        kernel_sizes: Steps that each kernel reads.
        dilation: Distance between those steps.
        seed: Seed of the starting weights.
    """

    def __init__(
        self,
        units: int,
        kernel_sizes: Sequence[int],
        dilation: int,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.units = units
        self.dilation = dilation
        self.reach = dilation * (max(kernel_sizes) - 1)
        share, seeds = units // len(kernel_sizes), seed_stream(seed)
        self.filters, self.gates = (
            [uniform_dense(size * units, share, seeds) for size in kernel_sizes]
            for _ in range(2)
        )

    def call(self, inputs: Tensor, projection: Tensor = None) -> Tensor:
        """Convolves `inputs`, or else `inputs @ projection`.

        The projection is applied to the kernels, which is far less work if
        the inputs have few channels.
        """
        length = inputs.shape[1] - self.reach
        starts = range(0, self.reach + 1, self.dilation)
        patches = ops.concatenate(
            [inputs[:, start : start + length] for start in starts], axis=-1
        )
        patches = ops.reshape(patches, (-1, patches.shape[-1]))
        filtered, gate = (
            self._convolve(patches, branches, projection)
            for branches in (self.filters, self.gates)
        )
        outputs = ops.tanh(filtered) * ops.sigmoid(gate)
        return ops.reshape(outputs, (-1, length, self.units))

    def _convolve(
        self,
        patches: Tensor,
        branches: list[keras.layers.Dense],
        projection: Tensor,
    ) -> Tensor:
        depth = max(branch.kernel.shape[0] for branch in branches)
        kernel = ops.hstack(
            [
                ops.pad(b.kernel, ((depth - b.kernel.shape[0], 0), (0, 0)))
                for b in branches
            ]
        )
        if projection is not None:
            taps = ops.reshape(kernel, (-1, projection.shape[1], self.units))
            kernel = ops.reshape(ops.matmul(projection, taps), (-1, self.units))
        bias = ops.concatenate([branch.bias for branch in branches])
        return ops.matmul(patches, kernel) + bias


class Diffusion(keras.layers.Layer):
    """A dense layer over the features and their hops along each graph.

    A hop is `retention * features + (1 - retention) * graph.T @ last_hop`.
    With no retention this is Graph WaveNet's diffusion, with some it is
    MTGNN's mix-hop, and with no graph it is a plain dense layer.

    Features are `(nodes * batch, time, channels)`, node after node, so that a
    hop is one matrix product. The output has the same shape. A graph is
    `(source, target)`, or `(batch, time, source, target)`.

    Args:
        units: Channels of the features.
        num_graphs: How many graphs `call` is given.
        num_hops: Hops along each of them.
        retention: The share of a node's own features in each hop.
        seed: Seed of the starting weights.
    """

    def __init__(
        self,
        units: int,
        num_graphs: int,
        num_hops: int,
        retention: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.num_graphs = num_graphs
        self.num_hops = num_hops
        self.retention = retention
        inputs = units * (1 + num_graphs * num_hops)
        self.select = uniform_dense(inputs, units, seed_stream(seed))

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


class SkipHead(keras.layers.Layer):
    """The output module: two dense layers, each after a ReLU.

    It turns the summed skip connections `(nodes, batch, channels)` into the
    forecast `(batch, horizon, nodes)`.

    Args:
        channels: Width of the skip connections.
        units: Width between the two.
        horizon: Steps to forecast.
        seed: Seed of the starting weights.
    """

    def __init__(
        self, channels: int, units: int, horizon: int, seed: int | None
    ) -> None:
        super().__init__()
        seeds = seed_stream(seed)
        self.hidden = uniform_dense(channels, units, seeds, "relu")
        self.readout = uniform_dense(units, horizon, seeds)

    def call(self, skip: Tensor) -> Tensor:
        rows = ops.reshape(ops.relu(skip), (-1, skip.shape[-1]))
        by_node = (skip.shape[0], -1, self.readout.units)
        forecast = ops.reshape(self.readout(self.hidden(rows)), by_node)
        return ops.transpose(forecast, (1, 2, 0))


def each_step(layer: keras.Layer, series: Tensor, **arguments: Any) -> Tensor:
    """Applies a layer to all steps as the rows of one matrix."""
    rows = layer(ops.reshape(series, (-1, series.shape[-1])), **arguments)
    return ops.reshape(rows, (-1, series.shape[-2], rows.shape[-1]))


def collapse(layer: keras.Layer, series: Tensor) -> Tensor:
    """Applies a layer to all steps and channels of each series together."""
    return layer(ops.reshape(series, (-1, series.shape[-2] * series.shape[-1])))
