"""The default model: its arguments, its initial estimate and its training."""

import dataclasses
import math
import time
from typing import Any

import numpy as np

from keras_gnl import switching_var
from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.data.limits import MAX_SERIES
from keras_gnl.data.windows import Windows
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.layers.combination import Combination, Reach
from keras_gnl.losses import MaskedMAE
from keras_gnl.migrations import gnl_config
from keras_gnl.models.base import standard_panel
from keras_gnl.models.gnl.architecture import (
    DEEP_NODES,
    MAX_COMBINED_NODES,
    Architecture,
    affordable_heads,
    training_steps,
)
from keras_gnl.models.gnl.inspector import GraphInspector
from keras_gnl.models.gnl.network import GNLNetwork
from keras_gnl.models.recipe import Recipe, granted
from keras_gnl.optimizers.methods import METHODS, set_up
from keras_gnl.switching_var.config import DEFAULT_LAGS, MAX_HISTORY, Config
from keras_gnl.switching_var.decomposition import MIN_SCALE
from keras_gnl.tensors import Shape, built, register

MIN_ATTENTION = 0.003
"""A drifting edge fades out slowly, so only very little attention is none."""

ESTIMATE_SHARE = 0.3
"""The estimate is refined for this share of the time that it is granted."""

ADAM_RATE = 8e-3
GRADIENT_RATES = {"pg": 0.05, "apg": 1e-4}


@register
class GNL(GNLNetwork):
    """Forecasts along a sparse graph that changes with the evidence.

    Each series is split into a baseline, a level and deviations. A `GDUCell`
    with `LassoAttention` reads the deviations. The forecast is a linear
    readout of its state plus the output of a network of hops. Every weight
    that belongs to a pair of nodes is an edge of `graph`; only a context of
    low rank stands beside it.

    `prepare` estimates a Markov-switching sparse VAR, from which training
    starts. Sizes left at `None` follow from the data.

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
        beta: Weight of the group lasso on the edges, in the initial estimate
            and in the recipe. Higher values give fewer edges.
        learning_rate: The recipe's peak learning rate. `None` takes the
            one that suits `method`.
        method: How the recipe trains the penalty: `"proximal_adam"`, or the
            paper's `"f"`, `"pw"`, `"pg"` or `"apg"`.
        num_heads: Networks of hops whose forecasts are averaged. `None` is 1,
            or up to 4 where `max_minutes` leaves time for them.
        num_candidates: The most sources that a target can have; `prepare`
            screens for them. `None` is all nodes up to 500, and 23 above.
            With fewer than all, `graph` has slots for sources; see
            `candidates`.
        **kwargs: As for `NetworkModel`.

    Attributes:
        architecture: The sizes that it was built with.
        estimate: What the initial estimate found, such as `num_regimes`.
        hinted: Whether it was prepared with an `adjacency`.
        ranges: How far each node's errors have ranged, for `changes`.

    Example:

    >>> import keras_gnl as gnl
    >>> windows = gnl.Windows(gnl.simulate.network(5, 400).table, 16, horizon=2)
    >>> model = GNL(horizon=2)
    >>> model.compile()
    >>> history = model.fit(windows, verbose=0)
    >>> tuple(model.graph(windows[0][0]).shape)
    (32, 5, 5)
    """

    longest_window = MAX_HISTORY
    most_nodes = MAX_SERIES
    learned_names = ("prepared", "estimate", "hinted")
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
        *,
        num_heads: int | None = None,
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
        self.num_candidates = optional(
            check_count, "num_candidates", num_candidates
        )
        self.estimate: dict[str, int | str] = {}
        self.hinted = False
        self.ranges: np.ndarray | None = None
        self._learned: dict[str, Any] = {}
        self._deadline = math.inf
        self._saved_reach: Reach | None = None

    def _sizes(self, nodes: int) -> Architecture:
        """Returns the sizes: as given, as learned so far, or else the usual."""
        fields = {field.name for field in dataclasses.fields(Architecture)}
        given = {n: getattr(self, n) for n in fields & set(self.option_names)}
        return Architecture.choose(
            nodes, self.horizon, **{**given, **self._learned}
        )

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        self.architecture = self._sizes(values_shape[2])
        self._learned = dataclasses.asdict(self.architecture)
        super().build_network(values_shape, num_future)
        if self.architecture.combines:
            layer = Combination(
                self.horizon, self._saved_reach, name="combination"
            )
            self.combination = built(layer, values_shape[:3])

    def plan(self, windows: Windows, seconds: float) -> None:
        self._deadline = time.monotonic() + ESTIMATE_SHARE * granted(seconds)
        if not self.built:
            # A likelihood's forecast is trained together with its spread.
            few = windows.panel.values.shape[1] <= MAX_COMBINED_NODES
            self._learned["combines"] = few and not self.likelihood
        if not (self.num_heads or self.built):
            self._learned["num_heads"] = affordable_heads(windows, seconds)

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: Any,
        static: np.ndarray | None,
    ) -> None:
        """Builds the model to the sizes of its estimate, unless it is built."""
        config = self.estimator_config(windows, adjacency)
        config = dataclasses.replace(config, deadline=self._deadline)
        self._deadline = math.inf
        self.hinted = self.hinted or adjacency is not None
        result = switching_var.fit(standard_panel(self, windows.panel), config)
        if not self.built:
            num_lags, _, num_graphs, _ = result.lagged.linear.shape
            self._learned = dict(
                self._learned,
                num_lags=num_lags,
                num_graphs=num_graphs,
                even=bool(len(result.lagged.even)),
                num_products=len(result.lagged.axes),
                least_share=MIN_ATTENTION,
                num_same_step=len(result.same_step.constant),
                num_static=0 if static is None else static.shape[1],
            )
            self.build(shapes)
        if static is not None:
            self.static.assign(static)
        self.initialize(result)

    def estimator_config(self, windows: Windows, adjacency: Any) -> Config:
        """Returns what to ask of the estimator; once built, the same sizes."""
        nodes = windows.panel.values.shape[1]
        sizes = self._sizes(nodes)
        config = Config(
            windows.window,
            self.horizon,
            sizes.num_slots(nodes),
            self.num_lags,
            self.num_graphs,
            penalty_scale=self.penalty_scale(len(windows.origins)),
            hint=adjacency,
            means=self.likelihood in ("normal", "negative_binomial"),
        )
        if not self.built:
            return config
        return dataclasses.replace(
            config,
            num_lags=sizes.num_lags,
            num_graphs=sizes.num_graphs,
            num_same_step=sizes.num_same_step or None,
            even=sizes.even,
            max_products=sizes.num_products,
        )

    def initialize(self, result: switching_var.Result) -> None:
        """Sets the weights to those of an estimate of the same sizes."""
        self.estimate = result.summary
        self.baseline.kernel.assign(result.baseline)
        for name, values in result.levels.items():
            getattr(self.levels.cell, name).assign(values[:, None])
        self.rnn.cell.attention.initialize(result.lagged)
        if self.architecture.num_same_step:
            self.same_step.initialize(result.same_step)
        self.readout.assign(result.readout)

    def candidates(self, kind: str = "lagged") -> Candidates:
        if kind == "same_step" and self.architecture.num_same_step:
            return self.same_step.candidates()
        return self.rnn.cell.attention.candidates()

    def study(self, kind: str = "lagged") -> GraphInspector:
        return GraphInspector(self, kind, self.penalty_scale)

    def penalty_scale(self, num_rows: int) -> float:
        """Returns the factor by which `beta` scales the evidence for an edge.

        It is the inverse of the rule by which `recipe` chooses `beta`.
        """
        if self.beta is None:
            return 1.0
        threshold = num_rows * (self.beta / self._beta_per_effect()) ** 2
        nodes = self.scaling.center.shape[0]
        usual = Config().edge_threshold(nodes, DEFAULT_LAGS)
        return max(1.0, threshold) / usual

    def _beta_per_effect(self) -> float:
        """Returns the penalty that suits a weakest wanted effect of size 1.

        It keeps its ratio to the loss, which is a mean over the nodes and
        counts the graphs' own error as one more step.
        """
        return (1 + 1 / self.horizon) / (6 * self.scaling.center.shape[0])

    def recipe(self, windows: Windows) -> Recipe:
        scale = self.levels.cell.scale.numpy()[:, 0]
        nodes, channels = len(scale), self.rnn.cell.attention.units
        threshold = Config().edge_threshold(nodes, channels)
        # The size of the weakest edge that this many rows can tell from none.
        faintest = float(np.sqrt(threshold / len(windows.origins)))
        usual_beta = faintest * self._beta_per_effect()
        usual_rate = GRADIENT_RATES.get(self.method, ADAM_RATE)
        deep = nodes >= DEEP_NODES
        optimizer = set_up(
            self,
            self.method,
            usual_rate if self.learning_rate is None else self.learning_rate,
            beta=usual_beta if self.beta is None else self.beta,
            penalize="bank",
            taper=3 * faintest,
            # An edge that the estimator's tests ruled out stays out.
            patience=math.inf,
            rates={"bank|own|readout": 0.05, "embedding": 4 if deep else 1},
            beta_2=0.99 if deep else 0.999,
            weight_decay=0.1,
            undecayed="bank|own|readout|tempo|bias",
            # In a batch of few nodes, the weak directions are mere noise.
            orthogonal="hop.*kernel" if deep else "",
            global_clipnorm=2.0,
        )
        # A node that its baseline explains in full has nothing to teach.
        weights = (scale > MIN_SCALE) / (
            scale * self.scaling.spread.numpy()[:, 0]
        )
        return Recipe(
            optimizer,
            MaskedMAE(node_weights=weights),
            num_steps=training_steps(windows),
            batches_a_step=len(self.networks),
            anneal=True,
            hold=0.5 if deep else 0.0,
            average=self.method == "proximal_adam",
            # A method of the paper always keeps the weights that it trained.
            fitted_start=self.method == "proximal_adam",
            prune=self.method != "proximal_adam",
            # The initial estimate's penalties go with `beta` squared.
            beta_range=(usual_beta / 4, usual_beta * 4),
        )

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "architecture": dict(self._learned),
            "reach": self.reach and dataclasses.asdict(self.reach),
            "ranges": None if self.ranges is None else self.ranges.tolist(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "GNL":
        config = dict(gnl_config(config))
        learned, ranges = config.pop("architecture"), config.pop("ranges", None)
        reach = config.pop("reach", None)
        model = super().from_config(config)
        model._saved_reach = reach and Reach.from_config(reach)
        model._learned = dict(learned)
        model.ranges = None if ranges is None else np.array(ranges)
        return model
