"""The network that corrects the default model's linear forecast."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_gnl.models.gnl.hop import Hop
from keras_gnl.tensors import Tensor, dense, derive_seed, glorot


class HopNetwork(keras.layers.Layer):
    """Turns what each node knows into features, through several `Hop`s.

    Args:
        horizon: Steps to forecast.
        units: Width of the features.
        num_hops: Times that they travel along the edges.
        context_rank: As for `Hop`, like `dropout`.
        attentive: As for `Hop`. It also gives each node a seasonal shape of
            its own, and lets the features overrule the linear forecast.
        seed: Seed of the starting weights and of the dropout.
    """

    def __init__(
        self,
        horizon: int,
        units: int,
        num_hops: int,
        context_rank: int,
        dropout: float,
        attentive: bool,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.horizon, self.units = horizon, units
        self.attentive, self.seed = attentive, seed
        self.message_units = 12 if attentive else 16
        self.hops = [
            Hop(
                self.message_units,
                context_rank,
                dropout,
                attentive,
                derive_seed(seed, 10 + number),
            )
            for number in range(num_hops)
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
