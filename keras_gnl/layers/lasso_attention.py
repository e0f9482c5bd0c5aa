"""Attention over a bank of sparse graphs."""

import functools
import operator
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.tensors import Shape, Tensor, fixed, glorot, register

LEAST_SHARE = 0.03
"""Attention below this share is none, so that absent edges are exactly 0."""

LARGEST_SURPRISE = 16.0
"""Cap on one squared error, in noise units, so that no outlier decides."""


class LassoState(NamedTuple):
    """What each node remembers, each `(batch, nodes, size)`.

    Attributes:
        lags: Its last values, newest first.
        seen: 1 for those of them that were observed.
        predictions: Its next value, by each graph.
        evidence: The decaying sum of each graph's squared one-step errors.
        shares: Its attention to each graph.
        misfit: The sum of its one-step losses, and their count.
    """

    lags: Tensor
    seen: Tensor
    predictions: Tensor
    evidence: Tensor
    shares: Tensor
    misfit: Tensor

    def prediction(self) -> Tensor:
        """Returns each node's next value, by the graphs that it attends to."""
        return _add_up(self.shares * self.predictions, -1)[..., None]

    def present(self) -> Tensor:
        """Returns 1 for the nodes of which a lag was observed."""
        return _present(self.seen)


@register
class LassoAttention(keras.layers.Layer):
    """Each node attends to the graphs that have lately predicted it best.

    A kind of attention for `GDUCell`. Feature 0 of the cell's input is the
    node's value, which should have about unit variance. Each source offers
    channels from its own past alone: its last values, and learned functions
    of them whose scale is fixed, so that they can't dodge the penalty. The
    `bank` weighs them, as `[channel, source, graph, target]`, and
    `ProximalAdam` switches off all channels of an edge together.

    A node none of whose last `num_lags` values was observed is absent: it
    neither sends nor receives.

    Args:
        num_graphs: Graphs in the bank. With 1, the graph is steady.
        num_lags: Past values that a source offers.
        num_learned: Learned channels that a source offers.
        masked: Whether feature 1 of the input is 1 where the value was
            observed and 0 where it was filled in.
        seed: Seed of the starting weights.
    """

    def __init__(
        self,
        num_graphs: int = 4,
        num_lags: int = 4,
        num_learned: int = 2,
        masked: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_graphs = check_count("num_graphs", num_graphs)
        self.num_lags = check_count("num_lags", num_lags)
        self.num_learned = check_count("num_learned", num_learned)
        self.masked = masked
        self.seed = seed
        self.units = num_lags + num_learned
        self.state_size = (*[num_lags] * 2, *[num_graphs] * 3, 2)

    def build(self, inputs_shape: Shape, hidden_shape: Shape) -> None:
        _, nodes, features = inputs_shape
        graphs, lags, learned = self.num_graphs, self.num_lags, self.num_learned
        apart = 1 - np.eye(nodes, dtype="float32")[:, None]
        # Graphs that all started at zero would stay alike for ever.
        start = keras.initializers.RandomNormal(0, 0.01, self.seed)
        self.bank = self.add_weight(
            (self.units, nodes, graphs, nodes),
            lambda shape, dtype: start(shape, dtype) * apart,
            constraint=NoSelfLinks(),
            name="bank",
        )
        self.bank.group_axis = 0
        self.own = self.add_weight(
            (nodes, graphs, lags + 1), "zeros", name="own"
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
        if graphs > 1:
            self.share_kernel = self.add_weight(
                (features, graphs), "zeros", name="share_kernel"
            )
            # The odds of the evidence's decay, and the weights of a node's own
            # evidence and of everyone's.
            tempo = np.log([4.0, 0.05, min(0.4, 2.5 / nodes)])
            self.tempo = self.add_weight((3,), fixed(tempo), name="tempo")

    def start_from(
        self, bank: np.ndarray, own: np.ndarray, noise: np.ndarray
    ) -> None:
        """Sets the weights to those of a linear model.

        Args:
            bank: Weights `(lags, source, graph, target)`.
            own: Array `(nodes, graph, 1 + lags)`: a constant, then the lags.
            noise: Each node's one-step error.
        """
        learned = np.zeros((self.num_learned, *bank.shape[1:]))
        # A relay with no weight would give its sender nothing to learn from.
        learned[0] = np.linalg.norm(bank, axis=0) / 2
        self.bank.assign(np.concatenate([bank, learned]))
        self.own.assign(own)
        self.noise.assign(noise[:, None])

    def call(
        self, inputs: Tensor, hidden: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        old = LassoState(*states)
        value = inputs[..., :1]
        observed = inputs[..., 1:2] if self.masked else ops.ones_like(value)
        lags = ops.concatenate([value, old.lags[..., :-1]], axis=-1)
        seen = ops.concatenate([observed, old.seen[..., :-1]], axis=-1)
        evidence, shares = self._attend(inputs, observed, old)
        present = _present(seen)
        messages, predictions = self._send(lags, shares, present)
        misfit = old.misfit + self._misfit(value, observed, old)
        return messages, [lags, seen, predictions, evidence, shares, misfit]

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
        edges = self.bank[self.num_lags :]
        received = ops.einsum("cjki,bjd->ckibd", edges, sent * present)
        mix = ops.transpose(state.shares * present, (2, 1, 0))[..., None]
        received = ops.transpose(_add_up(received * mix, 1), (2, 1, 0, 3))
        width = self.num_learned * sent.shape[-1]
        return ops.reshape(received, (-1, sent.shape[1], width))

    def graph(self, hidden: Tensor, states: list[Tensor]) -> Tensor:
        """Returns the edges `(batch, source, target)`.

        An edge's size is the norm of its weights over all channels, and its
        sign that of their sum over the lags.
        """
        state = LassoState(*states)
        present = state.present()
        edges = ops.einsum("cjki,bik->cbji", self.bank, state.shares * present)
        size = ops.sqrt(ops.sum(ops.square(edges), axis=0)) * present
        return ops.where(ops.sum(edges[: self.num_lags], 0) < 0, -size, size)

    def _send(
        self, lags: Tensor, shares: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Applies every graph and then mixes, so that no pair is formed.

        Returns:
            The messages `(batch, nodes, channels)`, and each graph's
            predictions `(batch, nodes, graphs)`.
        """
        _, nodes, graphs, _ = self.bank.shape
        # With the nodes last, the small sums below run on whole vectors.
        channels = ops.transpose(self._channels(lags) * present, (2, 0, 1))
        bank = ops.reshape(self.bank, (self.units, nodes, -1))
        sent = ops.reshape(
            ops.matmul(channels, bank), (self.units, -1, graphs, nodes)
        )
        sent *= ops.transpose(present, (0, 2, 1))
        messages = _add_up(sent * ops.transpose(shares, (0, 2, 1)), axis=2)
        effects = _add_up(sent * self._gains()[:, None, None, None], axis=0)
        own = ops.transpose(self.own)
        effects += own[0] + _add_up(
            channels[: self.num_lags, :, None] * own[1:, None], 0
        )
        return ops.transpose(messages, (1, 2, 0)), ops.transpose(
            effects, (0, 2, 1)
        )

    def _channels(self, lags: Tensor) -> Tensor:
        """Returns the lags, and a blend of an odd and an even function."""
        filtered = ops.tanh(ops.matmul(lags, _unit(self.channel_kernel)))
        bend = _unit(self.channel_bend)
        # The constants standardise both functions of a standard normal value.
        odd, even = filtered / 0.628, (ops.square(filtered) - 0.394) / 0.312
        return ops.concatenate([lags, bend[0] * odd + bend[1] * even], axis=-1)

    def _gains(self) -> Tensor:
        ones = ops.ones((self.num_lags,), self.compute_dtype)
        return ops.concatenate([ones, ops.tanh(self.channel_gain)])

    def _attend(
        self, inputs: Tensor, observed: Tensor, old: LassoState
    ) -> tuple[Tensor, Tensor]:
        if self.num_graphs == 1:
            return old.evidence, ops.ones_like(old.shares)
        errors = (inputs[..., :1] - old.predictions) / self.noise
        surprise = ops.minimum(ops.square(errors), LARGEST_SURPRISE)
        # Graphs learn to predict better, not to draw or shun attention.
        surprise = ops.stop_gradient(surprise * observed)
        evidence = ops.sigmoid(self.tempo[0]) * old.evidence + surprise
        logits = (
            ops.matmul(inputs, self.share_kernel)
            - ops.exp(self.tempo[1]) * evidence
            - ops.exp(self.tempo[2]) * ops.sum(evidence, 1, keepdims=True)
        )
        shares = keras.activations.softmax(logits, axis=-1)
        shares = ops.relu(shares - min(LEAST_SHARE, 0.5 / self.num_graphs))
        return evidence, shares / _add_up(shares, -1)[..., None]

    def _misfit(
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
        }


class NoSelfLinks(keras.constraints.Constraint):
    """Keeps the diagonal of each graph in a bank at zero."""

    def __call__(self, bank: Tensor) -> Tensor:
        return bank * (1 - ops.eye(bank.shape[1], dtype=bank.dtype))[:, None]


def _add_up(values: Tensor, axis: int) -> Tensor:
    """Sums over a short axis. XLA fuses additions, but not a reduction."""
    return functools.reduce(operator.add, ops.unstack(values, axis=axis))


def _present(seen: Tensor) -> Tensor:
    return ops.minimum(_add_up(seen, -1), 1.0)[..., None]


def _unit(columns: Tensor) -> Tensor:
    return columns * ops.rsqrt(ops.sum(ops.square(columns), axis=0) + 1e-12)
