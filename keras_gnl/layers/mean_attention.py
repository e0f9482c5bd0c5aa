"""The paper's ablation GNL-Fix: a graph that never changes."""

from keras import ops

from keras_gnl.layers.linked_attention import LinkedAttention
from keras_gnl.tensors import Tensor, register


@register
class MeanAttention(LinkedAttention):
    """Each node takes the plain mean of what its sources send.

    A kind of attention for `GDUCell`, with the arguments of
    `LinkedAttention`. The projection and the sigmoid of equation 7 stay.

    Example:

    >>> from keras_gnl.layers import GDUCell, NodeRNN
    >>> layer = NodeRNN(GDUCell(8, MeanAttention(units=4)))
    >>> tuple(layer(ops.zeros((2, 3, 5, 1))).shape)
    (2, 5, 8)
    """

    def influence(self, sent: Tensor) -> Tensor:
        shares = self.links / ops.maximum(ops.sum(self.links, axis=0), 1.0)
        return ops.ones_like(sent[:, :1, :1]) * shares
