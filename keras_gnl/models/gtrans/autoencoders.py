"""The base of GTrans, and MLP-AE and LSTM-AE, which have no graph layer."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.windows import Windows
from keras_gnl.layers.torch_defaults import seed_stream
from keras_gnl.losses import MaskedMSE, masked_errors
from keras_gnl.models.base import Inputs
from keras_gnl.models.gtrans.layers import LSTMStack
from keras_gnl.models.reference import ReferenceModel, as_graphs
from keras_gnl.tensors import Shape, Tensor, dense, glorot, register


class Autoencoder(ReferenceModel):
    """Maps a window to the same window moved ahead.

    Every position gives the `horizon` rows after it, and the last position's
    are the forecast. The compiled loss scores those. In training, a prepared
    model adds the other positions and the complexity term by `add_loss`.

    A subclass implements `build_layers`, `first_kernel`, `encode` and `decode`.

    Args:
        horizon: Steps to forecast.
        units: Width of the embeddings and of the layers around them.
        window_weight: What the earlier positions together count in the loss,
            beside the last one's 1. At `window - 1` all count alike.
        complexity: The share of the loss that is the output's mean square.
        batch_size: Windows in one of `Forecaster`'s training steps.
        learning_rate: Adam's peak rate in the recipe.
        **kwargs: As for `ReferenceModel`.
    """

    num_epochs = 20
    """In each, a row is a target at every position of the window."""

    def __init__(
        self,
        horizon: int = 1,
        units: int = 32,
        window_weight: float = 1.0,
        complexity: float = 0.01,
        batch_size: int = 32,
        learning_rate: float = 5e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        if self.as_published:
            self.loss_class = MaskedMSE
        self.units = check_count("units", units)
        self.window_weight = check_number("window_weight", window_weight)
        self.complexity = check_number("complexity", complexity, below=1)
        self.batch_size = check_count("batch_size", batch_size)
        self.learning_rate = check_number("learning_rate", learning_rate)

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, window, nodes, _ = values_shape
        self.width = self.row_width(values_shape, num_future)
        self.build_layers(window, nodes, self.width)

    def build_layers(self, window: int, nodes: int, width: int) -> None:
        """Creates the layers, for rows with `width` channels at each node."""
        raise NotImplementedError

    def first_kernel(self) -> keras.Variable:
        """Returns the weights that read the rows, node after node."""
        raise NotImplementedError

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        # Covariates start without effect. With random weights they would
        # drown the series, which is one channel among many.
        kernel = self.first_kernel()
        is_series = np.arange(kernel.shape[0]) % self.width == 0
        kernel.assign(kernel.numpy() * is_series[:, None])

    def encode(self, rows: Tensor, training: bool = False) -> Tensor:
        """Returns the embeddings, whose last axes are `(window, units)`.

        Args:
            rows: From `row_features`, `(batch, window, nodes, width)`.
            training: Whether dropout is on.
        """
        raise NotImplementedError

    def decode(self, embeddings: Tensor) -> Tensor:
        """Returns `(batch, window, horizon, nodes)`, in standard units."""
        raise NotImplementedError

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        series = inputs["values"][..., :1]
        levels = self.levels(series)
        rows = self.row_features(inputs, levels)
        outputs = self.decode(self.encode(rows, training))
        # The targets of bare arrays need not be the series' next values.
        if training and self.prepared and self.schema:
            self.add_loss(self._window_loss(series[..., 0], levels, outputs))
        return outputs[:, -1]

    def _window_loss(
        self, series: Tensor, levels: Tensor, outputs: Tensor
    ) -> Tensor:
        """Returns what the objective has beyond the last position's error.

        The objective is divided by `1 - complexity`, so that this counts 1.
        """
        window, steps = series.shape[1], range(1, self.horizon + 1)
        beyond = ((0, 0), (0, self.horizon), (0, 0))
        series = ops.pad(series, beyond, constant_values=np.nan)
        targets = ops.stack([series[:, k : k + window] for k in steps], axis=2)
        forecasts = self.with_levels(outputs, levels)
        errors, _, scored = masked_errors(targets, forecasts, None)
        errors /= self.levels.cell.scale[:, 0]
        last = np.eye(window, dtype="float32")[-1, :, None, None]
        weights = last + scored * self.window_weight / max(1, window - 1)
        odds = self.complexity / (1 - self.complexity)
        costs = self.loss_class().cost(errors) + odds * ops.square(outputs)
        return window * ops.mean(weights * costs)

    def positions(self, inputs: Inputs | Tensor) -> Tensor:
        """Returns the output at every row, `(batch, window, horizon, nodes)`.

        Args:
            inputs: As for `call`. The result is in their units.
        """
        inputs = self.standardize(inputs)
        levels = self.levels(inputs["values"][..., :1])
        outputs = self.decode(self.encode(self.row_features(inputs, levels)))
        return self.scaling.restore(self.with_levels(outputs, levels))

    def latent(self, inputs: Inputs | Tensor) -> Tensor:
        """Returns the embedding that the forecast is decoded from.

        It is `(batch, nodes, units)`, or `(batch, units)` where the nodes
        share one.

        Args:
            inputs: As for `call`.
        """
        rows = self.row_features(self.standardize(inputs))
        return self.encode(rows)[..., -1, :]


class FlatAutoencoder(Autoencoder):
    """One embedding for a whole row, and a dense layer back to the nodes.

    It is given no graph. The one that it reports is how far the target's next
    value moves when the source's last one rises by 1, in standard units.

    The arguments are those of `Autoencoder`.
    """

    def build_readout(self, nodes: int, seed: int | None) -> None:
        """Sets `readout`, from `units` to each step ahead of each node."""
        self.readout = dense(self.units, self.horizon * nodes, glorot(seed, 0))

    def output_weights(self) -> list[keras.Variable]:
        return self.readout.weights

    def decode(self, embeddings: Tensor) -> Tensor:
        outputs = self.readout(embeddings)
        _, window, width = outputs.shape
        return ops.reshape(
            outputs, (-1, window, self.horizon, width // self.horizon)
        )

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        inputs = self.standardize(inputs)
        rows = self.row_features(inputs)
        _, window, nodes, width = rows.shape
        place = ops.eye(window)[-1, :, None, None] * ops.eye(width)[0]

        def next_values(push: Tensor) -> Tensor:
            embeddings = self.encode(rows + place * push[:, None])
            return self.decode(embeddings)[:, -1, 0]

        # One source at a time bounds the memory. The last push is none at all.
        found = ops.map(next_values, ops.eye(nodes + 1, nodes))
        return as_graphs(ops.swapaxes(found[:-1] - found[-1], 0, 1), inputs)


@register
class MLPAE(FlatAutoencoder):
    """Dense layers on each row, around a linear map of the rows up to it.

    The arguments are those of `Autoencoder`.

    Example:

    >>> model = MLPAE(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    def build_layers(self, window: int, nodes: int, width: int) -> None:
        seeds = seed_stream(self.seed)
        self.first, self.second, self.third = (
            dense(inputs, self.units, glorot(next(seeds), 0))
            for inputs in (nodes * width, self.units, self.units)
        )
        self.projection = keras.layers.Conv1D(
            self.units,
            window,
            padding="causal",
            kernel_initializer=glorot(next(seeds), 0),
        )
        self.projection.build((None, window, self.units))
        self.build_readout(nodes, next(seeds))

    def first_kernel(self) -> keras.Variable:
        return self.first.kernel

    def encode(self, rows: Tensor, training: bool = False) -> Tensor:
        return self.projection(self.second(ops.elu(self.first(_flat(rows)))))

    def decode(self, embeddings: Tensor) -> Tensor:
        return super().decode(ops.elu(self.third(embeddings)))


@register
class LSTMAE(FlatAutoencoder):
    """Stacked LSTMs encode the window, and others decode their last state.

    The decoder reads that state at every position, and is added to it. So
    every position sees the whole window, and only the last is a forecast.

    Args:
        horizon: Steps to forecast.
        num_layers: LSTMs in the encoder, and again in the decoder.
        **kwargs: As for `Autoencoder`.

    Example:

    >>> model = LSTMAE(horizon=2, num_layers=1)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    def __init__(
        self, horizon: int = 1, num_layers: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.num_layers = check_count("num_layers", num_layers)

    def build_layers(self, window: int, nodes: int, width: int) -> None:
        seeds = seed_stream(self.seed)
        self.encoder, self.decoder = (
            LSTMStack(self.units, self.num_layers, next(seeds))
            for _ in range(2)
        )
        # To these layers, the whole row is one node.
        self.encoder.build((None, window, 1, nodes * width))
        self.decoder.build((None, window, 1, self.units))
        self.build_readout(nodes, next(seeds))

    def first_kernel(self) -> keras.Variable:
        return self.encoder.rnns[0].cell.lstm.kernel

    def encode(self, rows: Tensor, training: bool = False) -> Tensor:
        state = self.encoder(_flat(rows)[:, :, None])[:, -1]
        return ops.tile(state, (1, rows.shape[1], 1))

    def decode(self, embeddings: Tensor) -> Tensor:
        change = self.decoder(embeddings[:, :, None])[:, :, 0]
        return super().decode(embeddings + change)


def _flat(rows: Tensor) -> Tensor:
    _, window, nodes, width = rows.shape
    return ops.reshape(rows, (-1, window, nodes * width))
