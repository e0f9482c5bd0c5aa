"""The default model: Graph Neural Lasso with attention over sparse graphs."""

import functools
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.data.limits import MAX_SERIES
from keras_gnl.data.windows import Windows
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.layers import GDUCell, LassoAttention, NodeRNN
from keras_gnl.layers.lasso_attention import LassoState
from keras_gnl.models.base import MAX_DENSE_NODES, Inputs, NetworkModel
from keras_gnl.models.gnl.baseline import Baseline
from keras_gnl.models.gnl.encoder import (
    CELL_EMBEDDING_UNITS,
    Reading,
    read_window,
)
from keras_gnl.models.gnl.heads import (
    EMBEDDING_UNITS,
    build_heads,
    forecast_from,
    head_features,
)
from keras_gnl.models.gnl.initial import start_gnl
from keras_gnl.models.gnl.inspector import Study
from keras_gnl.models.gnl.recipe import MANY_NODES, affordable_heads, gnl_recipe
from keras_gnl.models.gnl.same_step import SameStepCell
from keras_gnl.models.recipe import Recipe
from keras_gnl.optimizers.methods import METHODS
from keras_gnl.switching_var.design import DEFAULT_LAGS
from keras_gnl.switching_var.estimator import LONGEST_HISTORY
from keras_gnl.tensors import (
    Shape,
    Tensor,
    derive_seed,
    register,
)

DEFAULT_NUM_GRAPHS = 4
"""The size of the bank in a model that is built before it sees its data."""

FEW_NODES, DEFAULT_CANDIDATES = 500, 23
"""A network of more nodes keeps lists of so many sources for each target."""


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
        dropout: Share of the windows of nodes, and of their messages, that
            training hides.
        beta: Weight of the group lasso on the edges, in the start and in the
            recipe. Higher values give fewer edges.
        learning_rate: The recipe's peak learning rate. `None` takes the
            one that suits `method`.
        method: How the recipe trains the penalty: `"proximal_adam"`, or the
            paper's `"f"`, `"pw"`, `"pg"` or `"apg"`.
        num_static: Static features of each node; `prepare` sets it.
        num_same_step: Graphs of same-step edges; `prepare` sets it.
        found: Further arguments of `LassoAttention`; `prepare` sets them.
        num_heads: Networks of hops whose forecasts are averaged. `None` is 1,
            or up to 4 where `max_minutes` leaves time for them.
        attentive: Whether the hops see the window and attend to the context.
            Files before format 3 hold plainer ones.
        num_candidates: The most sources that a target can have; `prepare`
            screens for them. `None` is all nodes up to 500, and 23 above.
            With fewer than all, `graph` has slots for sources; see
            `candidates`.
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

    longest_window = LONGEST_HISTORY
    trained_rows = 48
    recurrent = True
    has_bank = True
    most_nodes = MAX_SERIES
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
        "num_heads",
        "num_candidates",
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
        dropout: float = 0.1,
        beta: float | None = None,
        learning_rate: float | None = None,
        method: str = "proximal_adam",
        num_static: int = 0,
        num_same_step: int = 0,
        found: dict[str, Any] | None = None,
        num_heads: int | None = None,
        attentive: bool = True,
        num_candidates: int | None = None,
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
        self.num_heads = optional(check_count, "num_heads", num_heads)
        self.num_static = num_static
        self.found = found
        self.num_same_step = num_same_step
        self.attentive = attentive
        self.num_candidates = optional(
            check_count, "num_candidates", num_candidates
        )

    def num_slots(self, nodes: int) -> int | None:
        """Returns the length of a target's list, or `None` for all nodes."""
        usual = nodes if nodes <= FEW_NODES else DEFAULT_CANDIDATES
        slots = min(nodes, 1 + (self.num_candidates or usual))
        if slots * nodes > MAX_DENSE_NODES**2:
            raise ValueError(
                f"With {nodes:,} series, `num_candidates` can be at most "
                f"{MAX_DENSE_NODES**2 // nodes - 1:,}. "
                f"Received: num_candidates={self.num_candidates}"
            )
        return slots if slots < nodes else None

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, window, nodes, features = values_shape
        seed = functools.partial(derive_seed, self.seed)
        self.num_graphs = self.num_graphs or DEFAULT_NUM_GRAPHS
        self.num_lags = self.num_lags or DEFAULT_LAGS
        self.num_heads = self.num_heads or 1
        slots = self.num_slots(nodes)
        self.num_candidates = slots - 1 if slots else nodes
        units, hops = (32, 3) if nodes < MANY_NODES else (48, 5)
        self.head_units = self.head_units or units
        if self.num_hops is None:
            # Influence crosses one more edge with each step ahead.
            self.num_hops = min(hops, self.horizon)
        if self.context_rank is None:
            # Near full rank, the context could stand in for the graph.
            self.context_rank = min(12, nodes // 12) if nodes >= 24 else 0

        self.baseline = Baseline(nodes, name="baseline")
        self.baseline.build((self.season_terms.width,), (num_future,))
        attention = LassoAttention(
            self.num_graphs,
            self.num_lags,
            masked=True,
            seed=seed(0),
            num_slots=slots,
            name="attention",
            **(self.found or {}),
        )
        cell = GDUCell(self.units, attention, use_bias=True, seed=seed(1))
        self.rnn = NodeRNN(cell, return_state=True, name="rnn")
        cell_inputs = 2 + features + num_future + CELL_EMBEDDING_UNITS
        self.rnn.build((None, window, nodes, cell_inputs))

        if self.num_same_step:
            self.same_step = SameStepCell(
                self.num_same_step, slots, name="same_step"
            )
            self.same_step.build((None, nodes, 2))

        self.embedding = self.add_weight(
            (nodes, self.num_heads * EMBEDDING_UNITS), "zeros", name="embedding"
        )
        self.static = self.add_weight(
            (nodes, self.num_static), "zeros", trainable=False, name="static"
        )
        history = min(window or self.num_lags, LONGEST_HISTORY)
        self.readout = self.add_weight(
            (nodes, 2 + history, self.horizon), "zeros", name="readout"
        )
        build_heads(self, features, num_future)
        self.hiding = keras.layers.Dropout(
            self.dropout, (None, 1, None, 1), seed(2)
        )

    def plan(self, windows: Windows, seconds: float) -> None:
        self.num_heads = self.num_heads or affordable_heads(windows, seconds)

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: Any,
        static: np.ndarray | None,
    ) -> None:
        start_gnl(self, windows, shapes, adjacency, static)

    def read(
        self,
        inputs: Inputs,
        state: list[Tensor] | None = None,
        training: bool = False,
    ) -> Reading:
        """Reads a window from the start, or one row on from `state`."""
        return read_window(self, inputs, state, training)

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        # A likelihood would take the errors of hidden nodes for noise.
        if training and not self.likelihood:
            inputs = {**inputs, "values": self._hide(inputs["values"])}
        reading = self.read(inputs, training=training)
        if training:
            # Each graph must predict the next value as it stands. That ties
            # its weights to the units of the data, and counts as one step.
            misfit = LassoState(*reading.states[1:]).misfit
            total, count = ops.unstack(ops.sum(misfit, axis=(0, 1)))
            if "portions" in inputs:  # Other replicas have more windows.
                lags = self.rnn.cell.attention.num_lags
                total *= inputs["portions"][: lags + 1][-1]
            self.add_loss(ops.divide_no_nan(total, count * self.horizon))
        return forecast_from(self, reading, training)

    def _hide(self, values: Tensor) -> Tensor:
        """Blanks some nodes' windows, which teaches what else foretells them.

        A wandering node would be lost without its level. Covariates stay.
        """
        kept = self.hiding(ops.ones_like(values[:, :1]), training=True) > 0
        kept |= (self.levels.cell.pace > 0) | (ops.arange(values.shape[-1]) > 0)
        return ops.where(kept, values, np.nan)

    def latent(self, inputs: Inputs | Tensor) -> Tensor:
        """Returns the first head's features `(batch, nodes, head_units)`."""
        return head_features(self, 0, self.read(self.standardize(inputs)))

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
        return forecast_from(self, reading, training=False), state

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        return self.rnn.cell.graph(self.read(self.standardize(inputs)).states)

    def candidates(self, kind: str = "lagged") -> Candidates:
        return self.study(kind).layer.candidates()

    def study(self, kind: str) -> Study:
        return Study(self, kind == "same_step")

    def recipe(self, windows: Windows) -> Recipe:
        return gnl_recipe(self, windows)

    def get_config(self) -> dict[str, Any]:
        names = ("num_static", "num_same_step", "found", "attentive")
        return {**super().get_config(), **{n: getattr(self, n) for n in names}}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "GNL":
        return cls(
            **{"attentive": False, "num_candidates": MAX_DENSE_NODES, **config}
        )
