"""The paper's ablation GNL-NG: no graph."""

import keras
from keras import ops

from keras_gnl.tensors import Shape, Tensor, register


@register
class NoAttention(keras.layers.Layer):
    """Each node's message is its own hidden state, so it hears no other.

    A kind of attention for `GDUCell`, without weights or edges.

    Example:

    >>> from keras_gnl.layers import GDUCell, NodeRNN
    >>> layer = NodeRNN(GDUCell(8, NoAttention()))
    >>> tuple(layer(ops.zeros((2, 3, 5, 1))).shape)
    (2, 5, 8)
    """

    state_size: tuple[int, ...] = ()

    def build(self, inputs_shape: Shape, hidden_shape: Shape) -> None:
        self.units = hidden_shape[-1]

    def call(
        self, inputs: Tensor, hidden: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        return hidden, []

    def graph(self, hidden: Tensor, states: list[Tensor]) -> Tensor:
        """Returns zeros `(batch, source, target)`."""
        return ops.tile(
            ops.zeros_like(hidden[..., :1]), (1, 1, hidden.shape[1])
        )
