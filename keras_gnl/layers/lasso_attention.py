"""Attention over a bank of sparse graphs."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count, check_number, optional
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.layers.attending import add_loss, add_up, attention_of
from keras_gnl.layers.edge_lists import EdgeLists, NoSelfLinks
from keras_gnl.switching_var.bank import Bank, soft_gating
from keras_gnl.switching_var.config import MAX_FACTOR
from keras_gnl.switching_var.design import even
from keras_gnl.tensors import Shape, Tensor, fixed, glorot, register


class LassoState(NamedTuple):
    """What each node remembers, each `(batch, nodes, size)`.

    Attributes:
        lags: Its last values, newest first.
        seen: 1 for those of them that were observed.
        predictions: Its next value, by each graph.
        losses: The discounted sum of each graph's squared one-step errors.
        attention: Its attention to each graph.
        one_step_loss: The sum of its one-step losses, and their count.
    """

    lags: Tensor
    seen: Tensor
    predictions: Tensor
    losses: Tensor
    attention: Tensor
    one_step_loss: Tensor

    def prediction(self) -> Tensor:
        """Returns each node's next value, by the graphs that it attends to."""
        return add_up(self.attention * self.predictions, -1)[..., None]

    def present(self) -> Tensor:
        """Returns 1 for the nodes of which a lag was observed."""
        return _present(self.seen)


@register
class LassoAttention(EdgeLists):
    """Each node attends to the graphs that have lately predicted it best.

    A kind of attention for `GDUCell`. Feature 0 of the cell's input is the
    node's value, which should have about unit variance. Each source offers
    channels from its own past alone: its last values, and learned functions
    of them whose scale is fixed, so that they can't dodge the penalty. The
    `bank` weighs them, as `[channel, source, graph, target]`, and
    `ProximalAdam` switches off all channels of an edge together. With
    `num_slots`, each axis of sources is one of slots; see `candidates`.

    A node none of whose last `num_lags` values was observed is absent: it
    neither sends nor receives.

    Args:
        num_graphs: Graphs in the bank. With 1, the graph is steady.
        num_lags: Past values that a source offers.
        num_learned: Learned channels that a source offers.
        even: Whether it offers an even function of each past value too.
        num_products: Channels of its last value whose sums over the sources
            are squared, which gives products of two sources.
        least_share: Attention below this share is none, so that absent edges
            are exactly 0.
        masked: Whether feature 1 of the input is 1 where the value was
            observed and 0 where it was filled in.
        seed: Seed of the starting weights.
        num_slots: If given, each target has only so many candidate sources,
            counting itself, and a step's cost grows with those alone.
    """

    def __init__(
        self,
        num_graphs: int = 4,
        num_lags: int = 4,
        num_learned: int = 2,
        masked: bool = False,
        seed: int | None = None,
        even: bool = False,
        num_products: int = 0,
        least_share: float = 0.03,
        num_slots: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            optional(check_count, "num_slots", num_slots), **kwargs
        )
        self.num_graphs = check_count("num_graphs", num_graphs)
        self.num_lags = check_count("num_lags", num_lags)
        self.num_learned = check_count("num_learned", num_learned)
        self.masked = masked
        self.seed = seed
        self.even = even
        self.least_share = check_number("least_share", least_share, below=1)
        self.num_products = check_count("num_products", num_products, 0)
        self.num_fixed = num_lags * (2 if even else 1)
        self.units = self.num_fixed + num_learned + num_products
        self.state_size = (*[num_lags] * 2, *[num_graphs] * 3, 2)

    def build(self, inputs_shape: Shape, hidden_shape: Shape) -> None:
        _, nodes, features = inputs_shape
        graphs, lags, learned = self.num_graphs, self.num_lags, self.num_learned
        slots = self.build_lists(nodes)
        apart = ~Candidates.first(slots, nodes).own[:, None]
        # Graphs that all started at zero would stay alike for ever.
        start = keras.initializers.RandomNormal(0, 0.01, self.seed)
        self.bank = self.add_weight(
            (self.units, slots, graphs, nodes),
            lambda shape, dtype: start(shape, dtype) * apart.astype(dtype),
            constraint=NoSelfLinks(self.apart),
            name="bank",
        )
        self.bank.group_axis = 0
        self.own = self.add_weight(
            (nodes, graphs, self.num_fixed + 1), "zeros", name="own"
        )
        self.noise = self.add_weight(
            (nodes, 1), "ones", trainable=False, name="noise"
        )
        self.channel_kernel = self.add_weight(
            (lags, learned), glorot(self.seed, 0), name="channel_kernel"
        )
        self.channel_bend = self.add_weight(
            (2, learned), glorot(self.seed, 1), name="channel_bend"
        )
        self.channel_gain = self.add_weight(
            (learned,), "zeros", name="channel_gain"
        )
        if self.num_products:
            # The weight on the target's own last value, and the square's gain.
            self.own_products = self.add_weight(
                (2, self.num_products, nodes), "zeros", name="own_products"
            )
        if graphs > 1:
            self.share_kernel = self.add_weight(
                (features, graphs), "zeros", name="share_kernel"
            )
            gating = soft_gating(nodes)
            # Saved optimizers match the weight by this name.
            self.gating = self.add_weight((3,), fixed(gating), name="tempo")

    def initialize(self, bank: Bank) -> None:
        """Sets the weights to those of a fitted bank of the same sizes."""
        given = np.concatenate([bank.linear, bank.even])
        products = np.repeat(bank.axes[:, :, None], self.num_graphs, axis=2)
        weights = np.zeros(self.bank.shape, "float32")
        weights[: len(given)] = given
        first = self.units - self.num_products
        weights[first : first + len(products)] = products
        self.set_candidates(bank.candidates)
        node, slot = np.nonzero(bank.candidates.own.T)
        own = weights[:, slot, :, node].swapaxes(1, 2)
        weights[:, slot, :, node] = 0
        # A relay with no weight would give its sender nothing to learn from.
        weights[self.num_fixed] = np.linalg.norm(weights, axis=0) / 2
        self.bank.assign(weights)
        self.own.assign(
            np.dstack([bank.constant.T, own[..., : self.num_fixed]])
        )
        self.noise.assign(bank.noise[:, None])
        if self.num_products:
            gains = np.zeros(self.own_products.shape[1:])
            gains[: len(products)] = bank.gains
            self.own_products.assign(np.stack([own[:, 0, first:].T, gains]))
        if self.num_graphs > 1:
            self.gating.assign(bank.gating)

    def call(
        self, inputs: Tensor, hidden: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        old = LassoState(*states)
        value = inputs[..., :1]
        observed = inputs[..., 1:2] if self.masked else ops.ones_like(value)
        lags = ops.concatenate([value, old.lags[..., :-1]], axis=-1)
        seen = ops.concatenate([observed, old.seen[..., :-1]], axis=-1)
        losses, attention = self._attend(inputs, observed, old)
        present = _present(seen)
        messages, predictions = self._send(lags, seen, attention, present)
        one_step_loss = old.one_step_loss + self._one_step_loss(
            value, observed, old
        )
        return messages, [
            lags,
            seen,
            predictions,
            losses,
            attention,
            one_step_loss,
        ]

    def predictions(self, lags: Tensor, seen: Tensor) -> Tensor:
        """Returns a state's `predictions`, from its `lags` and `seen`."""
        ones = ops.ones_like(lags[..., :1])
        return self._send(lags, seen, ones, _present(seen))[1]

    def offers(self, lags: Tensor, seen: Tensor) -> Tensor:
        """Returns the channels that the bank's first weights multiply.

        They are `(batch, nodes, channels)`, without the factors of products.
        """
        channels = self._channels(lags, seen) * _present(seen)
        return channels[..., : self.units - self.num_products] * self._gains()

    def relay(self, sent: Tensor, states: list[Tensor]) -> Tensor:
        """Sends features along the current edges of each learned channel.

        Args:
            sent: Tensor `(batch, nodes, width)`.
            states: The attention's state.

        Returns:
            A tensor `(batch, nodes, num_learned * width)`.
        """
        state = LassoState(*states)
        present = state.present()
        learned = slice(self.num_fixed, self.num_fixed + self.num_learned)
        received = self.carry(learned, sent * present)
        mix = ops.transpose(state.attention * present, (2, 1, 0))[..., None]
        received = ops.transpose(add_up(received * mix, 1), (2, 1, 0, 3))
        width = self.num_learned * sent.shape[-1]
        return ops.reshape(received, (-1, sent.shape[1], width))

    def graph(self, hidden: Tensor, states: list[Tensor]) -> Tensor:
        """Returns the edges `(batch, source, target)`.

        An edge's size is the norm of its weights over all channels, and its
        sign that of their sum over the lags, where that has one.
        """
        state = LassoState(*states)
        present = state.present()
        mix = ops.transpose(state.attention * present, (0, 2, 1))[:, None]
        edges = [
            add_up(channel * mix, 2) for channel in ops.unstack(self.bank.value)
        ]
        size = ops.sqrt(sum(map(ops.square, edges))) * self.by_slot(present)
        return ops.where(sum(edges[: self.num_lags]) < 0, -size, size)

    def _send(
        self, lags: Tensor, seen: Tensor, attention: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Applies every graph and then mixes, so that no pair is formed.

        Returns:
            The messages `(batch, nodes, channels)`, and each graph's
            predictions `(batch, nodes, graphs)`.
        """
        # With the nodes last, the small sums below run on whole vectors.
        channels = ops.transpose(
            self._channels(lags, seen) * present, (2, 0, 1)
        )
        sent = self.carry_each(channels)
        sent *= ops.transpose(present, (0, 2, 1))
        messages = add_up(sent * ops.transpose(attention, (0, 2, 1)), axis=2)
        first = self.units - self.num_products
        effects = add_up(sent[:first] * self._gains()[:, None, None, None], 0)
        if self.num_products:
            weight, gain = ops.unstack(self.own_products[:, :, None, None])
            sums = sent[first:] + weight * channels[first:, :, None]
            effects += add_up(gain * ops.square(sums), axis=0)
        constant, *own = ops.unstack(ops.transpose(self.own))
        # With a slice in its place, XLA's gradient takes ten times as long.
        pairs = zip(ops.unstack(channels[:, :, None]), own, strict=False)
        effects += sum((channel * w for channel, w in pairs), constant)
        return ops.transpose(messages, (1, 2, 0)), ops.transpose(
            effects, (0, 2, 1)
        )

    def _channels(self, lags: Tensor, seen: Tensor) -> Tensor:
        """Returns the fixed channels, the learned ones and the factors."""
        channels = [lags]
        if self.even:
            channels.append(even(ops.tanh(lags)) * seen)
        filtered = ops.tanh(ops.matmul(lags, _unit(self.channel_kernel)))
        bend = _unit(self.channel_bend)
        # The constant standardises this function of a standard normal value.
        channels.append(bend[0] * filtered / 0.628 + bend[1] * even(filtered))
        factor = ops.clip(lags[..., :1], -MAX_FACTOR, MAX_FACTOR)
        return ops.concatenate(channels + [factor] * self.num_products, -1)

    def _gains(self) -> Tensor:
        ones = ops.ones((self.num_fixed,), self.compute_dtype)
        return ops.concatenate([ones, ops.tanh(self.channel_gain)])

    def _attend(
        self, inputs: Tensor, observed: Tensor, old: LassoState
    ) -> tuple[Tensor, Tensor]:
        if self.num_graphs == 1:
            return old.losses, ops.ones_like(old.attention)
        errors = (inputs[..., :1] - old.predictions) / self.noise * observed
        losses = add_loss(old.losses, errors, self.gating)
        bias = ops.matmul(inputs, self.share_kernel)
        return losses, attention_of(losses, self.gating, self.least_share, bias)

    def _one_step_loss(
        self, value: Tensor, observed: Tensor, old: LassoState
    ) -> Tensor:
        """Returns a pseudo-Huber loss, once the lags are filled, and 1."""
        counted = observed * old.seen[..., -1:]
        loss = ops.sqrt(
            ops.square(value - old.prediction()) + ops.square(self.noise)
        )
        return ops.concatenate([(loss - self.noise) * counted, counted], -1)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_graphs": self.num_graphs,
            "num_lags": self.num_lags,
            "num_learned": self.num_learned,
            "masked": self.masked,
            "seed": self.seed,
            "even": self.even,
            "least_share": self.least_share,
            "num_products": self.num_products,
            "num_slots": self.num_slots,
        }


def _present(seen: Tensor) -> Tensor:
    return ops.minimum(add_up(seen, -1), 1.0)[..., None]


def _unit(columns: Tensor) -> Tensor:
    return columns * ops.rsqrt(ops.sum(ops.square(columns), axis=0) + 1e-12)
