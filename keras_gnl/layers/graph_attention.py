"""The graph attention of Veličković et al. (2018)."""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.layers.heads import MASKED_SCORE, attend, softmax
from keras_gnl.tensors import SavesArguments, Shape, Tensor, glorot, register


@register
class GraphAttention(SavesArguments, keras.layers.Layer):
    """Each node takes a learned average over its sources, in several heads.

    The output is `(batch, nodes, num_heads * units)`.

    Args:
        units: Size of a head.
        num_heads: Number of heads, which are concatenated.
        seed: Seed of the weights.

    Call arguments:
        inputs: Tensor `(batch, nodes, channels)`.
        graph: Non-zero at `[source, target]` where there is a link. Every
            node must be linked to itself.

    Example:

    >>> layer = GraphAttention(4, num_heads=2)
    >>> tuple(layer(ops.zeros((2, 3, 5)), ops.eye(3)).shape)
    (2, 3, 8)
    """

    def __init__(
        self,
        units: int,
        num_heads: int = 1,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
        self.num_heads = check_count("num_heads", num_heads)
        self.seed = seed

    def build(self, inputs_shape: Shape) -> None:
        width = self.num_heads * self.units
        self.kernel = self.add_weight(
            (inputs_shape[-1], width), glorot(self.seed, 0), name="kernel"
        )
        self.score_kernel = self.add_weight(
            (2, self.num_heads, self.units),
            glorot(self.seed, 1),
            name="score_kernel",
        )
        self.bias = self.add_weight((width,), "zeros", name="bias")

    def call(self, inputs: Tensor, graph: Tensor) -> Tensor:
        sent = ops.matmul(inputs, self.kernel)
        weights = self._weights_by_head(sent, graph)
        return attend(weights[:, None], sent[:, None])[:, 0] + self.bias

    def attention(self, inputs: Tensor, graph: Tensor) -> Tensor:
        """Returns the mean over heads, as `(batch, source, target)`."""
        weights = self._weights_by_head(ops.matmul(inputs, self.kernel), graph)
        return ops.swapaxes(ops.mean(weights, axis=1), 1, 2)

    def _weights_by_head(self, sent: Tensor, graph: Tensor) -> Tensor:
        """Returns `(batch, heads, target, source)`."""
        heads = ops.reshape(
            sent, (-1, sent.shape[1], self.num_heads, self.units)
        )
        terms = ops.einsum("bnhc,ehc->ebhn", heads, self.score_kernel)
        scores = terms[0][:, :, None] + terms[1][..., None]
        mask = ops.where(ops.transpose(graph) != 0, 0.0, MASKED_SCORE)
        return softmax(ops.leaky_relu(scores, 0.2) + mask)
