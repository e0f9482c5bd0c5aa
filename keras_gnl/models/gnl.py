"""The default model: Graph Neural Lasso with attention over sparse graphs."""

import functools
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.data.windows import Windows
from keras_gnl.graphs.design import USUAL_LAGS
from keras_gnl.layers import GDUCell, LassoAttention, NodeRNN
from keras_gnl.layers.baseline import Baseline
from keras_gnl.layers.hop import Hop
from keras_gnl.layers.lasso_attention import LassoState
from keras_gnl.layers.same_step import SameStepCell
from keras_gnl.models.base import Inputs, NetworkModel
from keras_gnl.models.gnl_recipe import gnl_recipe
from keras_gnl.models.gnl_start import start_gnl
from keras_gnl.models.gnl_study import Study
from keras_gnl.models.linear_start import LONGEST_HISTORY
from keras_gnl.models.recipe import Recipe
from keras_gnl.optimizers.methods import METHODS
from keras_gnl.tensors import (
    Shape,
    Tensor,
    dense,
    derive_seed,
    glorot,
    register,
    split_missing,
)

EMBEDDING_UNITS = 16
CELL_EMBEDDING_UNITS = 4
MESSAGE_UNITS = 16
LARGEST_INPUT = 8.0
"""The network sees standard values clipped here; the linear path does not."""

USUAL_NUM_GRAPHS = 4
"""The size of the bank in a model that is built before it sees its data."""


class Reading(NamedTuple):
    """What the model makes of a window, before it forecasts.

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


@register
class GNL(NetworkModel):
    """Forecasts along a sparse graph that changes with the evidence.

    Each series is split into a baseline, a level and deviations. A `GDUCell`
    with `LassoAttention` reads the deviations. The forecast is a linear
    readout of its state plus the output of a network of hops. Every weight
    that belongs to a pair of nodes is an edge of `graph`; only a context of
    low rank stands beside it.

    `prepare` fits a sparse linear model, from which training starts. Sizes
    left at `None` follow from the data.

    Args:
        horizon: Steps to forecast.
        units: Width of the cell's hidden state.
        head_units: Width of the hops.
        num_graphs: Graphs in the bank. With 1, the graph is steady.
        num_lags: The longest lag of an edge.
        num_hops: Times that features travel along the edges.
        context_rank: Summaries of the whole network; 0 turns them off.
        dropout: Share of the hops' hidden units dropped in training.
        beta: Weight of the group lasso on the edges, in the start and in the
            recipe. Higher values give fewer edges.
        learning_rate: The recipe's peak learning rate. `None` takes the
            one that suits `method`.
        method: How the recipe trains the penalty: `"proximal_adam"`, or the
            paper's `"f"`, `"pw"`, `"pg"` or `"apg"`.
        num_static: Static features of each node; `prepare` sets it.
        num_same_step: Graphs of same-step edges; `prepare` sets it.
        found: Further arguments of `LassoAttention`; `prepare` sets them.
        **kwargs: As for `NetworkModel`.

    Example:

    >>> import keras_gnl as gnl
    >>> windows = gnl.Windows(gnl.simulate.network(5, 400).table, 16, horizon=2)
    >>> model = GNL(horizon=2)
    >>> optimizer = gnl.optimizers.ProximalAdam(beta=0.02, penalize="bank")
    >>> model.compile(optimizer, gnl.losses.MaskedMAE())
    >>> history = model.fit(windows, verbose=0)
    >>> tuple(model.graph(windows[0][0]).shape)
    (32, 5, 5)
    """

    recurrent = True
    has_bank = True
    option_names = (
        "units",
        "head_units",
        "num_graphs",
        "num_lags",
        "num_hops",
        "context_rank",
        "dropout",
        "beta",
        "learning_rate",
        "method",
    )

    def __init__(
        self,
        horizon: int = 1,
        units: int = 16,
        head_units: int | None = None,
        num_graphs: int | None = None,
        num_lags: int | None = None,
        num_hops: int | None = None,
        context_rank: int | None = None,
        dropout: float = 0.2,
        beta: float | None = None,
        learning_rate: float | None = None,
        method: str = "proximal_adam",
        num_static: int = 0,
        num_same_step: int = 0,
        found: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.head_units = optional(check_count, "head_units", head_units)
        self.num_graphs = optional(check_count, "num_graphs", num_graphs)
        self.num_lags = optional(check_count, "num_lags", num_lags)
        self.num_hops = optional(check_count, "num_hops", num_hops, 0)
        self.context_rank = optional(
            check_count, "context_rank", context_rank, 0
        )
        self.dropout = check_number("dropout", dropout, below=1)
        self.beta = optional(check_number, "beta", beta)
        self.learning_rate = optional(
            check_number, "learning_rate", learning_rate
        )
        self.method = check_choice("method", method, METHODS)
        self.num_static = num_static
        self.found = found
        self.num_same_step = num_same_step

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, window, nodes, features = values_shape
        seed = functools.partial(derive_seed, self.seed)
        self.num_graphs = self.num_graphs or USUAL_NUM_GRAPHS
        self.num_lags = self.num_lags or USUAL_LAGS
        self.head_units = width = self.head_units or (32 if nodes < 50 else 96)
        if self.num_hops is None:
            # Influence crosses one more edge with each step ahead.
            self.num_hops = min(3, self.horizon)
        if self.context_rank is None:
            # Near full rank, the context could stand in for the graph.
            self.context_rank = min(16, nodes // 12) if nodes >= 24 else 0

        self.baseline = Baseline(nodes, name="baseline")
        self.baseline.build((self.season_terms.width,), (num_future,))
        attention = LassoAttention(
            self.num_graphs,
            self.num_lags,
            masked=True,
            seed=seed(0),
            name="attention",
            **(self.found or {}),
        )
        cell = GDUCell(self.units, attention, use_bias=True, seed=seed(1))
        self.rnn = NodeRNN(cell, return_state=True, name="rnn")
        cell_inputs = 2 + features + num_future + CELL_EMBEDDING_UNITS
        self.rnn.build((None, window, nodes, cell_inputs))

        if self.num_same_step:
            self.same_step = SameStepCell(self.num_same_step, name="same_step")
            self.same_step.build((None, nodes, 2))

        self.embedding = self.add_weight(
            (nodes, EMBEDDING_UNITS), "zeros", name="embedding"
        )
        self.static = self.add_weight(
            (nodes, self.num_static), "zeros", trainable=False, name="static"
        )
        self.readout = self.add_weight(
            (
                nodes,
                2 + min(window or self.num_lags, LONGEST_HISTORY),
                self.horizon,
            ),
            "zeros",
            name="readout",
        )
        inputs = self.units + 2 * self.num_lags + features + 1
        inputs += (1 + self.horizon) * (1 + num_future)
        self.enter = dense(inputs, width, glorot(self.seed, 2))
        self.enter_node = dense(
            EMBEDDING_UNITS + self.num_static, width, glorot(self.seed, 3)
        )
        if self.season_terms.width:
            self.enter_time = dense(
                self.season_terms.width, width, glorot(self.seed, 4)
            )
        self.hops = [
            Hop(
                MESSAGE_UNITS,
                self.context_rank,
                self.dropout,
                seed(10 + number),
            )
            for number in range(self.num_hops)
        ]
        for hop in self.hops:
            received = attention.num_learned * MESSAGE_UNITS
            hop.build((None, nodes, width), (MESSAGE_UNITS,), (received,))
        self.leave = dense(width, self.horizon, "zeros")

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: np.ndarray | None,
        static: np.ndarray | None,
    ) -> None:
        start_gnl(self, windows, shapes, adjacency, static)

    def read(
        self, inputs: Inputs, state: list[Tensor] | None = None
    ) -> Reading:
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
        rows = ops.concatenate([levels[..., :2], _clip(others), identity], -1)
        states = (
            self.rnn.step(rows, state[1:-3])[1] if state else self.rnn(rows)[1:]
        )
        ahead = [future[:, -step] for step in range(horizon + 1, 0, -1)]
        length = self.readout.shape[1] - 2
        history = ops.transpose(ops.flip(levels[..., 0], 1), (0, 2, 1))
        history = (
            ops.concatenate([history, state[0]], axis=-1)
            if state
            else ops.pad(history, [(0, 0), (0, 0), (0, length)])
        )
        return Reading(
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

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        return self._head(self.read(inputs), training)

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
        reading = self.read(inputs, state)
        state = [reading.history, *reading.states, *reading.level_states]
        return self._head(reading, training=False), state

    def _head(self, reading: Reading, training: bool) -> Tensor:
        hidden, *states = reading.states
        state, unit = LassoState(*states), self.levels.cell.unit
        if training:
            # Each graph must predict the next value as it stands, at every
            # step. That ties its weights to the units of the data.
            total, count = ops.unstack(ops.sum(state.misfit, axis=(0, 1)))
            self.add_loss(ops.divide_no_nan(total, count))
        prediction = state.prediction()
        now = reading.baseline[..., :1] + state.lags[..., :1] * unit
        own = [hidden, prediction, state.lags, state.seen, now]
        features = self.enter(_clip([*own, reading.baseline, reading.known]))
        features += self.enter_node(
            ops.concatenate([self.embedding, self.static], -1)
        )
        if self.season_terms.width:
            features += self.enter_time(reading.terms)
        features = ops.relu(features)
        for hop in self.hops:
            sent = hop.send(features)
            received = self.rnn.cell.attention.relay(sent, states)
            features = hop(features, sent, received, training=training)
        linear = ops.concatenate(
            [ops.ones_like(prediction), prediction, reading.history], axis=-1
        )
        change = ops.einsum("bnr,nrh->bnh", linear, self.readout)
        change += self.leave(features)
        forecast = reading.baseline[..., 1:] + reading.level + unit * change
        return ops.transpose(forecast, (0, 2, 1))

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        return self.rnn.cell.graph(self.read(self.standardize(inputs)).states)

    def study(self, kind: str) -> Study:
        return Study(self, kind == "same_step")

    def recipe(self, windows: Windows) -> Recipe:
        return gnl_recipe(self, windows)

    def get_config(self) -> dict[str, Any]:
        names = ("num_static", "num_same_step", "found")
        return {**super().get_config(), **{n: getattr(self, n) for n in names}}


def _clip(parts: list[Tensor]) -> Tensor:
    return ops.clip(
        ops.concatenate(parts, axis=-1), -LARGEST_INPUT, LARGEST_INPUT
    )
