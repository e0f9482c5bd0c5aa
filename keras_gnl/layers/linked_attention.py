"""The attention of the GNL paper, equations 5 to 7, and its two ablations."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.tensors import (
    SavesArguments,
    Shape,
    Tensor,
    fixed,
    glorot,
    register,
)


class LinkedAttention(SavesArguments, keras.layers.Layer):
    """Sends hidden states along given links, by equation 7.

    A subclass says how much each link weighs. It keeps no state of its own.

    Args:
        units: Width of the messages: the paper's aggregation size.
        adjacency: Optional matrix `[source, target]`; only its non-zero
            entries are links. By default, each node links to all others.
        seed: Seed of the starting weights.
    """

    state_size: tuple[int, ...] = ()

    def __init__(
        self,
        units: int = 16,
        adjacency: Any = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
        self.adjacency = (
            None if adjacency is None else np.asarray(adjacency) != 0
        )
        self.seed = seed

    def build(self, inputs_shape: Shape, hidden_shape: Shape) -> None:
        nodes = inputs_shape[1]
        links = ~np.eye(nodes, dtype=bool)
        if self.adjacency is not None:
            if self.adjacency.shape != links.shape:
                raise ValueError(
                    f"`adjacency` must have the shape {links.shape}. "
                    f"Received: shape={self.adjacency.shape}"
                )
            links = self.adjacency
        self.links = self.add_weight(
            links.shape, fixed(links), trainable=False, name="links"
        )
        self.kernel = self.add_weight(
            (hidden_shape[-1], self.units), glorot(self.seed, 0), name="kernel"
        )

    def call(
        self, inputs: Tensor, hidden: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        sent = ops.matmul(hidden, self.kernel)
        received = ops.einsum("bji,bjc->bic", self.influence(sent), sent)
        return ops.sigmoid(received), []

    def graph(self, hidden: Tensor, states: list[Tensor]) -> Tensor:
        """Returns the coefficients α as `(batch, source, target)`."""
        return self.influence(ops.matmul(hidden, self.kernel))

    def influence(self, sent: Tensor) -> Tensor:
        """Returns α, given what the nodes send, `(batch, nodes, units)`."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        links = None if self.adjacency is None else self.adjacency.tolist()
        return super().get_config() | {"adjacency": links}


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

    def build(self, inputs_shape: Shape, hidden_shape: Shape) -> None:
        super().build(inputs_shape, hidden_shape)
        self.score_kernel = self.add_weight(
            (self.units, 2), glorot(self.seed, 1), name="score_kernel"
        )

    def influence(self, sent: Tensor) -> Tensor:
        terms = ops.matmul(sent, self.score_kernel)
        scores = terms[:, :, None, 0] + terms[:, None, :, 1]
        scores = ops.leaky_relu(scores, self.negative_slope)
        scores = ops.where(self.links > 0, scores, -1e4)
        return keras.activations.softmax(scores, axis=-1) * self.links


@register
class MeanAttention(LinkedAttention):
    """Each node takes the plain mean of what its sources send.

    The ablation GNL-Fix: an attention for `GDUCell`, with the arguments of
    `LinkedAttention`. The projection and the sigmoid of equation 7 stay.

    Example:

    >>> from keras_gnl.layers import GDUCell, NodeRNN
    >>> layer = NodeRNN(GDUCell(8, MeanAttention(units=4)))
    >>> tuple(layer(ops.zeros((2, 3, 5, 1))).shape)
    (2, 5, 8)
    """

    def influence(self, sent: Tensor) -> Tensor:
        weights = self.links / ops.maximum(ops.sum(self.links, axis=0), 1.0)
        return ops.ones_like(sent[:, :1, :1]) * weights


@register
class NoAttention(keras.layers.Layer):
    """Each node's message is its own hidden state, so it hears no other.

    The ablation GNL-NG: an attention for `GDUCell` without weights or edges.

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
