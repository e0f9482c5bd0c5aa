"""LSTM-AE, the baseline of GTrans that is a recurrent encoder and decoder."""

from keras import ops

from keras_gnl.layers import NodeLSTMCell, NodeRNN
from keras_gnl.layers.torch_defaults import Seeds
from keras_gnl.models.flat_autoencoder import FlatAutoencoder
from keras_gnl.tensors import Tensor, register


@register
class LSTMAE(FlatAutoencoder):
    """Two LSTMs encode the window, and two decode their repeated last state.

    Every position sees the whole window, so only the last is a forecast. The
    arguments are those of `Autoencoder`.
    """

    def build_middle(self, window: int, width: int, seeds: Seeds) -> None:
        def stack(inputs: int, sequences: bool) -> NodeRNN:
            cells = [NodeLSTMCell(self.units, next(seeds)) for _ in range(2)]
            rnn = NodeRNN(cells, return_sequences=sequences)
            rnn.build((None, window, 1, inputs))
            return rnn

        self.encoder = stack(width, sequences=False)
        self.decoder = stack(self.units, sequences=True)

    def encode_flat(self, rows: Tensor) -> Tensor:
        state = self.encoder(rows[:, :, None])
        return ops.tile(state, (1, rows.shape[1], 1))

    def decode_flat(self, embeddings: Tensor) -> Tensor:
        return self.decoder(embeddings[:, :, None])[:, :, 0]
