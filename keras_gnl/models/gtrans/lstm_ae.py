"""LSTM-AE, the baseline of GTrans that is a recurrent encoder and decoder."""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.layers.torch_defaults import Seeds
from keras_gnl.models.gtrans.flat_autoencoder import FlatAutoencoder
from keras_gnl.models.gtrans.lstm_stack import LSTMStack
from keras_gnl.tensors import Tensor, register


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

    option_names = (*FlatAutoencoder.option_names, "num_layers")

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
