"""The network that corrects the default model's linear forecast."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_gnl.models.gnl.architecture import Architecture
from keras_gnl.tensors import Shape, Tensor, dense, derive_seed, glorot

PLACE_GAIN = 8.0
"""A node's own logits are stored this much smaller, so that they learn fast."""


class Hop(keras.layers.Layer):
    """Mixes each node's features with its parents' and a shared context.

    No weight here belongs to a pair of nodes: the caller carries what `send`
    returns along the edges of its graph. Beside that stands a context of low
    rank, for what moves many nodes at once.

    Args:
        message_units: Width of what a node sends.
        context_rank: Summaries of the whole network; 0 turns them off.
        dropout: Share of the nodes that send nothing, in training.
        attentive: Whether the features decide which nodes each summary
            attends to, and which summaries each node attends to. Otherwise
            the context is a fixed linear map.
        seed: Seed of the starting weights and of the dropout.
    """

    takes_bfloat16 = True
    """It holds most of the arithmetic, and sees no raw value."""

    def __init__(
        self,
        message_units: int,
        context_rank: int,
        dropout: float,
        attentive: bool,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.message_units = message_units
        self.context_rank = context_rank
        self.attentive = attentive
        self.dropout = keras.layers.Dropout(
            dropout, noise_shape=(None, None, 1), seed=derive_seed(seed, 0)
        )
        self.seed = seed

    def build(
        self, features_shape: Shape, sent_shape: Shape, received_shape: Shape
    ) -> None:
        _, nodes, width = features_shape
        rank = self.context_rank
        context = self.message_units if rank else 0
        self.message = dense(width, self.message_units, glorot(self.seed, 1))
        self.mix = dense(
            width + received_shape[-1] + context, width, glorot(self.seed, 2)
        )
        self.update = dense(width, width, glorot(self.seed, 3))
        if rank:
            self.pool = self.add_weight(
                (rank, nodes), glorot(self.seed, 4), name="pool"
            )
            self.load = self.add_weight(
                (nodes, rank), glorot(self.seed, 5), name="load"
            )
        if rank and self.attentive:
            self.keys, self.queries = (
                self.add_weight((width, rank), "zeros", name=name)
                for name in ("keys", "queries")
            )

    def send(self, features: Tensor, training: bool = False) -> Tensor:
        """Returns messages of a fixed scale, which can't dodge the penalty."""
        sent = self.message(features)
        sent *= ops.rsqrt(ops.mean(ops.square(sent), -1, keepdims=True) + 1e-4)
        return self.dropout(sent, training=training)

    def call(self, features: Tensor, sent: Tensor, received: Tensor) -> Tensor:
        parts = [features, received]
        if self.context_rank:
            parts.append(self._context(features, sent))
        mixed = ops.relu(self.mix(ops.concatenate(parts, axis=-1)))
        return features + self.update(mixed)

    def _context(self, features: Tensor, sent: Tensor) -> Tensor:
        pool, load = self.pool, self.load
        if self.attentive:
            keys = ops.swapaxes(ops.matmul(features, self.keys), 1, 2)
            queries = ops.matmul(features, self.queries)
            pool = keras.activations.softmax(keys + PLACE_GAIN * pool)
            load = keras.activations.softmax(queries + PLACE_GAIN * load)
        return ops.matmul(load, ops.matmul(pool, sent))


class HopNetwork(keras.layers.Layer):
    """Turns what each node knows into features, through several `Hop`s.

    Args:
        horizon: Steps to forecast.
        sizes: Those of the features, the hops and the context. If they are
            `attentive`, each node also has a seasonal shape of its own, and
            the features can overrule the linear forecast.
        dropout: As for `Hop`.
        seed: Seed of the starting weights and of the dropout.
    """

    def __init__(
        self,
        horizon: int,
        sizes: Architecture,
        dropout: float,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.horizon, self.units = horizon, sizes.head_units
        self.attentive, self.seed = sizes.attentive, seed
        self.message_units = 12 if sizes.attentive else 16
        self.hops = [
            Hop(
                self.message_units,
                sizes.context_rank,
                dropout,
                sizes.attentive,
                derive_seed(seed, 10 + number),
            )
            for number in range(sizes.num_hops)
        ]

    def build(
        self, nodes: int, own: int, identity: int, terms: int, relays: int
    ) -> None:
        """Takes the widths of `call`'s inputs, and the relays of an edge."""
        start, units = functools.partial(glorot, self.seed), self.units
        self.enter = dense(own, units, start(2))
        self.enter_node = dense(identity, units, start(3))
        if terms:
            self.enter_time = dense(terms, units, start(4))
        if terms and self.attentive:
            self.by_node = dense(identity, units, start(5))
            self.by_time = dense(terms, units, start(6))
        sent = self.message_units
        for hop in self.hops:
            hop.build((None, nodes, units), (sent,), (relays * sent,))
        self.leave = dense(units, self.horizon, "zeros")
        if self.attentive:
            self.doubt = dense(units, self.horizon, "zeros")

    def call(
        self,
        own: Tensor,
        identity: Tensor,
        terms: Tensor,
        relay: Callable[[Tensor], Tensor],
        training: bool = False,
    ) -> Tensor:
        """Returns features `(batch, nodes, units)`.

        Args:
            own: What each node has read, `(batch, nodes, count)`.
            identity: What never changes, `(nodes, count)`.
            terms: The seasonal terms, `(batch, 1, count)`.
            relay: Carries messages along the edges.
            training: Whether to drop messages.
        """
        features = self.enter(own) + self.enter_node(identity)
        if terms.shape[-1]:
            features += self.enter_time(terms)
        if terms.shape[-1] and self.attentive:
            features += self.by_node(identity) * self.by_time(terms)
        features = ops.relu(features)
        for hop in self.hops:
            sent = hop.send(features, training)
            received = relay(ops.cast(sent, self.compute_dtype))
            features = hop(features, sent, received)
        return ops.cast(features, self.compute_dtype)

    def correct(self, features: Tensor, linear: Tensor, last: Tensor) -> Tensor:
        """Returns the forecast `(batch, nodes, horizon)`; at first, `linear`.

        The features may put the `last` value in its place, since they could
        not learn to undo each node's own linear weights.
        """
        if self.attentive:
            linear += self.doubt(features) * (last - linear)
        return linear + self.leave(features)
