"""The default model's computation: from a window to a forecast and a graph."""

import functools
import itertools
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_gnl.layers import GDUCell, LassoAttention, NodeRNN
from keras_gnl.layers.lasso_attention import LassoState
from keras_gnl.migrations import expose_head
from keras_gnl.models.base import Inputs, NetworkModel
from keras_gnl.models.gnl.architecture import Architecture
from keras_gnl.models.gnl.baseline import Baseline
from keras_gnl.models.gnl.hops import HopNetwork
from keras_gnl.models.gnl.same_step import SameStepCell
from keras_gnl.switching_var.config import MAX_HISTORY
from keras_gnl.tensors import Shape, Tensor, derive_seed, split_missing

EMBEDDING_UNITS, CELL_EMBEDDING_UNITS = 16, 4
"""Width of a node's embedding for each head, and of the cell's part of it."""

HEAD_ROWS = 24
"""A head sees this many of a node's last deviations."""

MAX_INPUT = 8.0
"""The network sees standard values clipped here; the linear path does not."""


class Encoding(NamedTuple):
    """What the model makes of a window.

    Attributes:
        rows: The GDU cell's inputs.
        states: The GDU cell's last states.
        level_states: The level cell's, after a step.
        history: Each node's deviations, newest first, `(batch, nodes, rows)`.
        level: Each node's last level, `(batch, nodes, 1)`.
        baseline: Its baseline at the origin and each step ahead, `(batch,
            nodes, 1 + horizon)`.
        known: Its covariates at the origin and ahead, `(batch, nodes, count)`.
        terms: The seasonal terms at the origin, `(batch, 1, terms)`.
    """

    rows: Tensor
    states: list[Tensor]
    level_states: list[Tensor]
    history: Tensor
    level: Tensor
    baseline: Tensor
    known: Tensor
    terms: Tensor


class GNLNetwork(NetworkModel):
    """The layers of `GNL`, which chooses their sizes and initial weights."""

    trained_rows = 48
    recurrent = True
    has_bank = True
    units: int
    dropout: float
    architecture: Architecture
    """The sizes that it is built with."""

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, window, nodes, features = values_shape
        seed = functools.partial(derive_seed, self.seed)
        sizes = self.architecture
        slots = sizes.num_slots(nodes)
        self.baseline = Baseline(nodes, name="baseline")
        self.baseline.build((self.season_terms.width,), (num_future,))
        attention = LassoAttention(
            sizes.num_graphs,
            sizes.num_lags,
            sizes.num_learned,
            masked=True,
            seed=seed(0),
            even=sizes.even,
            num_products=sizes.num_products,
            least_share=sizes.least_share,
            num_slots=slots,
            name="attention",
        )
        cell = GDUCell(self.units, attention, use_bias=True, seed=seed(1))
        self.rnn = NodeRNN(cell, return_state=True, name="rnn")
        cell_inputs = 2 + features + num_future + CELL_EMBEDDING_UNITS
        self.rnn.build((None, window, nodes, cell_inputs))

        if sizes.num_same_step:
            self.same_step = SameStepCell(
                sizes.num_same_step, slots, name="same_step"
            )
            self.same_step.build((None, nodes, 2))

        width = sizes.num_heads * EMBEDDING_UNITS
        self.embedding = self.add_weight(
            (nodes, width), "zeros", name="embedding"
        )
        self.static = self.add_weight(
            (nodes, sizes.num_static), "zeros", trainable=False, name="static"
        )
        history = min(window or sizes.num_lags, MAX_HISTORY)
        self.readout = self.add_weight(
            (nodes, 2 + history, self.horizon), "zeros", name="readout"
        )

        own = self.units + 2 * sizes.num_lags + features + 1
        own += (1 + self.horizon) * (1 + num_future)
        if sizes.attentive:
            own += max(0, min(history, HEAD_ROWS) - sizes.num_lags)
        identity = EMBEDDING_UNITS + sizes.num_static
        terms = self.season_terms.width
        self.networks = [
            HopNetwork(self.horizon, sizes, self.dropout, seed(10 + number))
            for number in range(sizes.num_heads)
        ]
        for head in self.networks:
            head.build(nodes, own, identity, terms, attention.num_learned)
        if not sizes.attentive:
            expose_head(self)
        self.hiding = keras.layers.Dropout(
            self.dropout, (None, 1, None, 1), seed(2)
        )

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        # A likelihood would take the errors of hidden nodes for noise.
        if training and not self.likelihood:
            inputs = {**inputs, "values": self._hide(inputs["values"])}
        encoding = self.encode(inputs, training=training)
        if training:
            # Each graph must predict the next value as it stands. That ties
            # its weights to the units of the data, and counts as one step.
            loss = LassoState(*encoding.states[1:]).one_step_loss
            total, count = ops.unstack(ops.sum(loss, axis=(0, 1)))
            if "portions" in inputs:  # Other replicas have more windows.
                lags = self.architecture.num_lags
                total *= inputs["portions"][: lags + 1][-1]
            self.add_loss(ops.divide_no_nan(total, count * self.horizon))
        return self.decode(encoding, training)

    def initial_state(self, batch_size: Any) -> list[Tensor]:
        nodes, width, _ = self.readout.shape
        return [
            ops.zeros((batch_size, nodes, width - 2), self.compute_dtype),
            *self.rnn.get_initial_state(batch_size),
            *self.levels.get_initial_state(batch_size),
        ]

    def advance(
        self, inputs: Inputs, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        encoding = self.encode(inputs, state)
        state = [encoding.history, *encoding.states, *encoding.level_states]
        return self.decode(encoding, training=False), state

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        return self.rnn.cell.graph(self.encode(self.standardize(inputs)).states)

    def latent(self, inputs: Inputs | Tensor) -> Tensor:
        """Returns the first head's features `(batch, nodes, head_units)`."""
        return self._features(0, self.encode(self.standardize(inputs)))

    def encode(
        self,
        inputs: Inputs,
        state: list[Tensor] | None = None,
        training: bool = False,
    ) -> Encoding:
        """Reads a window from the start, or one row on from `state`."""
        values, horizon = inputs["values"], self.horizon
        empty = ops.pad(
            ops.zeros_like(values[..., :1]),
            [(0, 0), (0, horizon), (0, 0), (0, 0)],
        )
        future = (
            split_missing(inputs["future"])[0]
            if "future" in inputs
            else empty[..., :0]
        )
        terms = empty[:, :, 0, :0]
        if self.season_terms.width:
            terms = self.season_terms(inputs["phases"])
        baseline = self.baseline(terms, future)[..., None]
        rest = values[..., :1] - baseline[:, :-horizon]
        levels, level_states = (
            self.levels.step(rest, state[-3:])
            if state
            else (self.levels(rest), [])
        )
        past = split_missing(values[..., 1:])[0]
        others = [baseline[:, :-horizon], past, future[:, :-horizon]]
        identity = (
            empty[:, :-horizon] + self.embedding[:, :CELL_EMBEDDING_UNITS]
        )
        rows = ops.concatenate(
            [levels[..., :2], _clipped(others), identity], -1
        )
        if state:
            states = self.rnn.step(rows, state[1:-3])[1]
        elif training and (rows.shape[1] or 0) > 2:
            states = _truncated(self.rnn, rows[:, -self.trained_rows :])
        else:
            states = self.rnn(rows)[1:]
        ahead = [future[:, -step] for step in range(horizon + 1, 0, -1)]
        length = self.readout.shape[1] - 2
        history = ops.transpose(ops.flip(levels[..., 0], 1), (0, 2, 1))
        history = (
            ops.concatenate([history, state[0]], axis=-1)
            if state
            else ops.pad(history, [(0, 0), (0, 0), (0, length)])
        )
        return Encoding(
            rows,
            list(states),
            level_states,
            history=history[..., :length],
            level=levels[:, -1, :, 2:],
            baseline=ops.transpose(
                baseline[:, -horizon - 1 :, :, 0], (0, 2, 1)
            ),
            known=ops.concatenate([past[:, -1], *ahead], axis=-1),
            terms=terms[:, -horizon - 1, None],
        )

    def _features(
        self, number: int, encoding: Encoding, training: bool = False
    ) -> Tensor:
        """Returns what one head makes of a window, `(batch, nodes, width)`."""
        hidden, *states = encoding.states
        state, scale = LassoState(*states), self.levels.cell.scale
        now = encoding.baseline[..., :1] + state.lags[..., :1] * scale
        own = [hidden, state.prediction(), state.lags, state.seen, now]
        own += [encoding.baseline, encoding.known]
        if self.architecture.attentive:
            own.append(encoding.history[..., state.lags.shape[-1] : HEAD_ROWS])
        first = number * EMBEDDING_UNITS
        embedding = self.embedding[:, first : first + EMBEDDING_UNITS]
        return self.networks[number](
            _clipped(own),
            ops.concatenate([embedding, self.static], -1),
            encoding.terms,
            relay=functools.partial(
                self.rnn.cell.attention.relay, states=states
            ),
            training=training,
        )

    def decode(self, encoding: Encoding, training: bool) -> Tensor:
        """Returns the heads' mean forecast, `(batch, horizon, nodes)`.

        In training, each head forecasts its own share of the batch instead. So
        they learn apart, and their errors partly cancel.
        """
        level = self.levels.cell
        prediction = LassoState(*encoding.states[1:]).prediction()
        inputs = [ops.ones_like(prediction), prediction, encoding.history]
        linear = ops.einsum(
            "bnr,nrh->bnh", ops.concatenate(inputs, axis=-1), self.readout
        )
        whole = (
            encoding,
            linear,
            encoding.history[..., :1] * (1 - level.smoothing),
        )

        def change(number: int, encoding: Encoding, *plain: Tensor) -> Tensor:
            features = self._features(number, encoding, training)
            return self.networks[number].correct(features, *plain)

        count = len(self.networks)
        if count == 1:
            changes = change(0, *whole)
        elif training:
            ends = [ops.shape(linear)[0] * n // count for n in range(count + 1)]
            parts = [_share(whole, *pair) for pair in itertools.pairwise(ends)]
            changes = ops.concatenate(
                [change(n, *s) for n, s in enumerate(parts)]
            )
        else:
            changes = sum(change(n, *whole) for n in range(count)) / count
        forecast = (
            encoding.baseline[..., 1:] + encoding.level + level.scale * changes
        )
        return ops.transpose(forecast, (0, 2, 1))

    def _hide(self, values: Tensor) -> Tensor:
        """Blanks some nodes' windows, which teaches what else foretells them.

        A non-stationary node would be lost without its level. Covariates stay.
        """
        kept = self.hiding(ops.ones_like(values[:, :1]), training=True) > 0
        kept |= (self.levels.cell.smoothing > 0) | (
            ops.arange(values.shape[-1]) > 0
        )
        return ops.where(kept, values, np.nan)


def _clipped(parts: list[Tensor]) -> Tensor:
    """Joins features in standard units, and bounds them."""
    return ops.clip(ops.concatenate(parts, axis=-1), -MAX_INPUT, MAX_INPUT)


def _truncated(rnn: NodeRNN, rows: Tensor) -> list[Tensor]:
    """Returns the last states, with gradients through two rows only.

    Going back through a loop costs five times as much as running it. Two rows
    hold one prediction and its error, and every row ends some window. Only
    that error stays in the `one_step_loss`.
    """
    states = [ops.stop_gradient(state) for state in rnn(rows[:, :-2])[1:]]
    hidden, *others = rnn.step(rows[:, -2:-1], states)[1]
    lasso = LassoState(*others)
    lasso = lasso._replace(one_step_loss=ops.zeros_like(lasso.one_step_loss))
    return rnn.step(rows[:, -1:], [hidden, *lasso])[1]


def _share(batch: tuple, start: Tensor, stop: Tensor) -> tuple:
    return keras.tree.map_structure(lambda part: part[start:stop], batch)
