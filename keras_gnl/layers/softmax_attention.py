"""The attention of the GNL paper, equations 5 to 7."""

from typing import Any

import keras
from keras import ops

from keras_gnl.layers.linked_attention import LinkedAttention
from keras_gnl.tensors import Tensor, glorot, register


@register
class SoftmaxAttention(LinkedAttention):
    """Each node shares one unit of influence among its receivers.

    A kind of attention for `GDUCell`. It keeps no state of its own.

    Args:
        units: Width of the messages: the paper's aggregation size.
        negative_slope: Slope of the LeakyReLU on the scores.
        adjacency: Optional matrix `[source, target]`; only its non-zero
            entries are links. By default, each node links to all others. A
            node without receivers sends nothing.
        seed: Seed of the starting weights.

    Example:

    >>> from keras_gnl.layers import GDUCell, NodeRNN
    >>> layer = NodeRNN(GDUCell(8, SoftmaxAttention(units=4)))
    >>> tuple(layer(ops.zeros((2, 3, 5, 1))).shape)
    (2, 5, 8)
    """

    def __init__(
        self,
        units: int = 16,
        negative_slope: float = 0.5,
        adjacency: Any = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, adjacency, seed, **kwargs)
        self.negative_slope = negative_slope

    def build_scores(self) -> None:
        self.score_kernel = self.add_weight(
            (self.units, 2), glorot(self.seed, 1), name="score_kernel"
        )

    def influence(self, sent: Tensor) -> Tensor:
        terms = ops.matmul(sent, self.score_kernel)
        scores = terms[:, :, None, 0] + terms[:, None, :, 1]
        scores = ops.leaky_relu(scores, self.negative_slope)
        scores = ops.where(self.links > 0, scores, -1e4)
        return keras.activations.softmax(scores, axis=-1) * self.links

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "negative_slope": self.negative_slope}
