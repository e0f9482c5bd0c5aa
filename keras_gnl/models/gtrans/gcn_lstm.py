"""GCN-LSTM, which is GTrans with an LSTM in place of the Transformer."""

from keras import ops

from keras_gnl.models.gtrans.graph_autoencoder import GraphAutoencoder
from keras_gnl.models.gtrans.lstm_stack import LSTMStack
from keras_gnl.tensors import Shape, Tensor, register


@register
class GCNLSTM(GraphAutoencoder):
    """`num_layers` LSTMs along each node's smoothed embeddings.

    The arguments are those of `GraphAutoencoder`.

    Example:

    >>> model = GCNLSTM(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    def build_time(self, shape: Shape, seed: int | None) -> None:
        batch, nodes, window, units = shape
        self.lstms = LSTMStack(units, self.num_layers, seed)
        self.lstms.build((batch, window, nodes, units))

    def run_time(self, embeddings: Tensor, training: bool) -> Tensor:
        hidden = self.lstms(ops.swapaxes(embeddings, 1, 2))
        return ops.swapaxes(hidden, 1, 2)
