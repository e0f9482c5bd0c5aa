"""GCN-LSTM, which is GTrans with an LSTM in place of the Transformer."""

from keras import ops

from keras_gnl.layers import NodeLSTMCell, NodeRNN
from keras_gnl.models.graph_autoencoder import GraphAutoencoder
from keras_gnl.tensors import Shape, Tensor, derive_seed, register


@register
class GCNLSTM(GraphAutoencoder):
    """`num_layers` LSTMs along each node's smoothed embeddings.

    The arguments are those of `GraphAutoencoder`.
    """

    def build_time(self, shape: Shape, seed: int | None) -> None:
        batch, nodes, window, units = shape
        self.rnns = [
            NodeRNN(
                NodeLSTMCell(units, derive_seed(seed, number)),
                return_sequences=True,
            )
            for number in range(self.num_layers)
        ]
        for rnn in self.rnns:
            rnn.build((batch, window, nodes, units))

    def run_time(self, embeddings: Tensor, training: bool) -> Tensor:
        hidden = ops.swapaxes(embeddings, 1, 2)
        for rnn in self.rnns:
            hidden = rnn(hidden)
        return ops.swapaxes(hidden, 1, 2)
