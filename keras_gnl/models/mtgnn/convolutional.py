"""What Graph WaveNet and MTGNN share: their two ends, and their recipe.

Between the ends, series are `(nodes * batch, time, channels)`.
"""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.layers.row_features import row_features, row_width
from keras_gnl.layers.torch_defaults import seed_stream, uniform_dense
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.optimizers.coupled_adam import CoupledAdam
from keras_gnl.tensors import Shape, Tensor

MILES_PER_HOUR = 12.0
"""About one standard unit of METR-LA, in whose units the recipe was tuned."""


class SkipHead(keras.layers.Layer):
    """The output module: two dense layers, each after a ReLU.

    It turns the summed skip connections `(nodes, batch, channels)` into the
    forecast `(batch, horizon, nodes)`.

    Args:
        units: Width between the two.
        horizon: Steps to forecast.
        seed: Seed of the starting weights.
    """

    def __init__(
        self, units: int, horizon: int, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.horizon = horizon
        self.seed = seed

    def build(self, skip_shape: Shape) -> None:
        seeds = seed_stream(self.seed)
        self.hidden = uniform_dense(skip_shape[-1], self.units, seeds, "relu")
        self.readout = uniform_dense(self.units, self.horizon, seeds)

    def call(self, skip: Tensor) -> Tensor:
        rows = ops.reshape(ops.relu(skip), (-1, skip.shape[-1]))
        forecast = self.readout(self.hidden(rows))
        forecast = ops.reshape(forecast, (skip.shape[0], -1, self.horizon))
        return ops.transpose(forecast, (1, 2, 0))


def each_step(layer: keras.Layer, series: Tensor, **arguments: Any) -> Tensor:
    """Applies a layer to all steps as the rows of one matrix."""
    rows = layer(ops.reshape(series, (-1, series.shape[-1])), **arguments)
    return ops.reshape(rows, (-1, series.shape[-2], rows.shape[-1]))


def collapse(layer: keras.Layer, series: Tensor) -> Tensor:
    """Applies a layer to all steps and channels of each series together."""
    return layer(ops.reshape(series, (-1, series.shape[-2] * series.shape[-1])))


class ConvolutionalModel(ReferenceModel):
    """Convolutions in time and hops along graphs, with skip connections.

    The subclasses describe the arguments, and give their defaults.
    """

    batch_size = 64
    anneal = False

    def __init__(
        self,
        horizon: int,
        units: int,
        skip_units: int,
        head_units: int,
        num_hops: int,
        embedding_units: int,
        dropout: float,
        learning_rate: float,
        weight_decay: float,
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
        self.width = row_width(values_shape, num_future, self.horizon)
        self.width += self.seasonal

    def series(self, inputs: Inputs, filled: Tensor) -> Tensor:
        """Lays standardised inputs out as `(nodes, batch, length, width)`.

        The channels are those of `row_features`, and the share of the shortest
        season that has gone by. Zeros go before a window that is too short.
        """
        if filled.shape[1] != self.window:
            raise ValueError(
                f"The model was built for windows of {self.window} rows. "
                f"Received: {filled.shape[1]} rows"
            )
        series = row_features(filled, inputs, self.horizon)
        if self.seasonal:
            phase = inputs["phases"][:, : self.window, None, :1]
            phase = ops.zeros_like(filled[..., :1]) + phase
            series = ops.concatenate([series, phase], axis=-1)
        front = (self.length - self.window, 0)
        series = ops.transpose(series, (2, 0, 1, 3))
        return ops.pad(series, ((0, 0), (0, 0), front, (0, 0)))

    def node_series(self, inputs: Inputs) -> Tensor:
        """Returns `series`, without gaps."""
        return self.series(inputs, self.filled(inputs["values"]))

    def make_optimizer(self) -> keras.Optimizer:
        # The loss is in standard units, so that no series counts for more by
        # its unit. The decay and the clipping shrink with it.
        return CoupledAdam(
            self.learning_rate,
            l2=self.weight_decay / MILES_PER_HOUR,
            global_clipnorm=5 / MILES_PER_HOUR,
        )
