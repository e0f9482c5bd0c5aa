"""A residual block in which nodes pass features along the graph."""

from typing import Any

import keras
from keras import ops

from keras_gnl.tensors import Shape, Tensor, dense, derive_seed, glorot


class Hop(keras.layers.Layer):
    """Mixes each node's features with its parents' and a shared context.

    No weight here belongs to a pair of nodes: the caller carries what `send`
    returns along the edges of its graph. Beside that stands a context of low
    rank, for what moves many nodes at once.

    Args:
        message_units: Width of what a node sends.
        context_rank: Summaries of the whole network; 0 turns them off.
        dropout: Share of the block's hidden units dropped in training.
        seed: Seed of the starting weights and of the dropout.
    """

    def __init__(
        self,
        message_units: int,
        context_rank: int,
        dropout: float,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.message_units = message_units
        self.context_rank = context_rank
        self.dropout = keras.layers.Dropout(dropout, seed=derive_seed(seed, 0))
        self.seed = seed

    def build(
        self, features_shape: Shape, sent_shape: Shape, received_shape: Shape
    ) -> None:
        _, nodes, width = features_shape
        context = self.message_units if self.context_rank else 0
        self.message = dense(width, self.message_units, glorot(self.seed, 1))
        self.mix = dense(
            width + received_shape[-1] + context, width, glorot(self.seed, 2)
        )
        self.update = dense(width, width, glorot(self.seed, 3))
        if self.context_rank:
            self.pool = self.add_weight(
                (self.context_rank, nodes), glorot(self.seed, 4), name="pool"
            )
            self.load = self.add_weight(
                (nodes, self.context_rank), glorot(self.seed, 5), name="load"
            )

    def send(self, features: Tensor) -> Tensor:
        """Returns messages of a fixed scale, which can't dodge the penalty."""
        sent = self.message(features)
        return sent * ops.rsqrt(
            ops.mean(ops.square(sent), -1, keepdims=True) + 1e-4
        )

    def call(
        self,
        features: Tensor,
        sent: Tensor,
        received: Tensor,
        training: bool = False,
    ) -> Tensor:
        parts = [features, received]
        if self.context_rank:
            context = ops.einsum("rj,bjd->brd", self.pool, sent)
            parts.append(ops.einsum("ir,brd->bid", self.load, context))
        mixed = ops.relu(self.mix(ops.concatenate(parts, axis=-1)))
        return features + self.update(self.dropout(mixed, training=training))
