"""MLP-AE and LSTM-AE, which read all nodes as one vector."""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.layers.torch_defaults import Seeds, seed_stream
from keras_gnl.models.base import Inputs
from keras_gnl.models.gtrans.autoencoder import Autoencoder
from keras_gnl.models.gtrans.layers import LSTMStack
from keras_gnl.models.reference import as_graphs
from keras_gnl.tensors import Tensor, dense, glorot, register


class FlatAutoencoder(Autoencoder):
    """One embedding for a whole row, and a dense layer back to the nodes.

    It is given no graph. The one that it reports is how far the target's next
    value moves when the source's last one rises by 1, in standard units.

    A subclass implements `build_middle`, `first_kernel`, `encode_flat` and
    `decode_flat`. The arguments are those of `Autoencoder`.
    """

    def build_layers(self, window: int, nodes: int, width: int) -> None:
        seeds = seed_stream(self.seed)
        self.num_nodes = nodes
        self.build_middle(window, nodes * width, seeds)
        self.readout = dense(
            self.units, self.horizon * nodes, glorot(next(seeds), 0)
        )

    def build_middle(self, window: int, width: int, seeds: Seeds) -> None:
        """Creates the layers before the readout, for rows of `width`."""
        raise NotImplementedError

    def encode_flat(self, rows: Tensor) -> Tensor:
        """Maps `(batch, window, width)` to `(batch, window, units)`."""
        raise NotImplementedError

    def decode_flat(self, embeddings: Tensor) -> Tensor:
        """Returns what the readout reads, shaped like `embeddings`."""
        raise NotImplementedError

    def encode(self, rows: Tensor, training: bool = False) -> Tensor:
        _, window, nodes, width = rows.shape
        return self.encode_flat(ops.reshape(rows, (-1, window, nodes * width)))

    def decode(self, embeddings: Tensor) -> Tensor:
        shape = (-1, embeddings.shape[1], self.horizon, self.num_nodes)
        return ops.reshape(self.readout(self.decode_flat(embeddings)), shape)

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        inputs = self.standardize(inputs)
        rows = self.rows(inputs)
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

    def build_middle(self, window: int, width: int, seeds: Seeds) -> None:
        self.first, self.second, self.third = (
            dense(inputs, self.units, glorot(next(seeds), 0))
            for inputs in (width, self.units, self.units)
        )
        self.projection = keras.layers.Conv1D(
            self.units,
            window,
            padding="causal",
            kernel_initializer=glorot(next(seeds), 0),
        )
        self.projection.build((None, window, self.units))

    def first_kernel(self) -> keras.Variable:
        return self.first.kernel

    def encode_flat(self, rows: Tensor) -> Tensor:
        return self.projection(self.second(ops.elu(self.first(rows))))

    def decode_flat(self, embeddings: Tensor) -> Tensor:
        return ops.elu(self.third(embeddings))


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

    def build_middle(self, window: int, width: int, seeds: Seeds) -> None:
        self.encoder, self.decoder = (
            LSTMStack(self.units, self.num_layers, next(seeds))
            for _ in range(2)
        )
        # To these layers, the whole row is one node.
        self.encoder.build((None, window, 1, width))
        self.decoder.build((None, window, 1, self.units))

    def first_kernel(self) -> keras.Variable:
        return self.encoder.rnns[0].cell.lstm.kernel

    def encode_flat(self, rows: Tensor) -> Tensor:
        state = self.encoder(rows[:, :, None])[:, -1]
        return ops.tile(state, (1, rows.shape[1], 1))

    def decode_flat(self, embeddings: Tensor) -> Tensor:
        return embeddings + self.decoder(embeddings[:, :, None])[:, :, 0]
