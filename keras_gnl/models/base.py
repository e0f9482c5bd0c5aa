"""What all models share."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.compiled import CompiledFunction
from keras_gnl.data.limits import refuse_many_nodes
from keras_gnl.data.panel import Features, Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import season_settings
from keras_gnl.data.windows import Windows, last_rows
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.layers import LevelCell, NodeRNN, Scaling, SeasonTerms
from keras_gnl.layers.combination import Combination, Reach
from keras_gnl.likelihoods import law
from keras_gnl.losses import NegativeLogLikelihood
from keras_gnl.models.likelihood_fitting import initialize_head, make_head
from keras_gnl.models.plain_keras import PlainModel
from keras_gnl.models.recipe import Recipe
from keras_gnl.switching_var import StandardPanel
from keras_gnl.tensors import Shape, Tensor

Inputs = dict[str, Tensor]

MAX_DENSE_NODES = 3_000
"""The limit for a model that has a weight for every pair of nodes."""

BATCH_VALUES = 160_000
"""Bound on the values that one training step reads."""

DEFAULT_WINDOW = 24
"""Rows that a likelihood reads in a model built for windows of any length."""


class NetworkModel(PlainModel):
    """The base class of every model: raw windows in, forecasts out.

    The input is a dict as `Windows` makes it, or just its `"values"`: raw
    series `(batch, window, nodes, features)` with NaN where missing. Feature 0
    is forecast. The output is `(batch, horizon, nodes, parameters)` in the
    same units; a point forecast has one parameter, and with a likelihood
    the first is the mean.

    A subclass implements `build_network`, `forecast` and `recipe`. It may
    implement `graph`, and extend `prepare` by `fit_start`. A recurrent one
    implements `initial_state` and `advance`.

    Args:
        horizon: Steps to forecast.
        harmonics: Sine and cosine pairs for each season in `"phases"`.
        weekend: Whether the first two seasons are the day and the week.
        seed: Seed of the starting weights and of any dropout.
        likelihood: A name in `likelihoods.PARAMETERS`. A small head then adds
            the other parameters. Train it on `losses.NegativeLogLikelihood`.
    """

    usual_batch = 16
    batch_size: int | None = None
    """The most windows in a step, where the user has chosen that."""

    longest_window = 0
    """The most rows that it reads, at little cost, to cover a long season."""

    trained_rows = math.inf
    """The most rows of a window that add to the cost of a training step."""

    xla_seconds = 0.0
    """In no more time than this, XLA does not repay its compiling on a CPU."""

    most_nodes = MAX_DENSE_NODES
    """A model that takes more gets its `adjacency` as a sparse array."""

    combination: Combination | None = None
    """Mixes naive forecasts into its own, once a `Forecaster` has fitted it."""

    recurrent = False
    has_bank = False
    hints: tuple[str, ...] = ("adjacency", "static")
    """Which of `adjacency` and `static` it uses. It refuses the others."""

    option_names: tuple[str, ...] = ()
    """The subclass's own constructor arguments, kept as attributes."""

    learned_names: tuple[str, ...] = ("prepared",)
    """Attributes that `prepare` sets, and that a saved model remembers."""

    def __init__(
        self,
        horizon: int = 1,
        harmonics: Sequence[int] = (),
        weekend: bool = False,
        seed: int | None = None,
        *,
        likelihood: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.horizon = check_count("horizon", horizon)
        self.seed = seed
        self.schema: Schema | None = None
        self.likelihood = likelihood
        self.scaling = Scaling(name="scaling")
        self.future_scaling = Scaling(name="future_scaling")
        self.levels = NodeRNN(
            LevelCell(name="level"), return_sequences=True, name="levels"
        )
        self._set_seasons(harmonics, weekend)

    def _set_seasons(self, harmonics: Sequence[int], weekend: bool) -> None:
        for name in vars(self).keys() & {"season_terms", "likelihood_head"}:
            # Keras would go on saving a layer that was only replaced.
            self._tracker.untrack(getattr(self, name))
        self.season_terms = SeasonTerms(harmonics, weekend, name="season_terms")
        if self.likelihood is not None:
            self.likelihood_head = make_head(
                self.likelihood, self.horizon, self.season_terms.width
            )
            self.point_reader = CompiledFunction(
                self, lambda inputs: {"forecast": self.point(inputs, False)}
            )

    @property
    def has_graph(self) -> bool:
        """Whether `graph` returns one."""
        return type(self).graph is not NetworkModel.graph

    @property
    def reach(self) -> Reach | None:
        """What its combination reads, if it uses one."""
        return self.combination.reach if self.combination else None

    def build(self, input_shape: Any) -> None:
        if self.built:
            return
        shapes = _named(input_shape)
        values = tuple(shapes["values"])
        if len(values) != 4:
            raise ValueError(
                "Series must be (batch, time, nodes, features). "
                f"Received: shape={values}"
            )
        self._build_scalings(shapes)
        self.levels.build((*values[:3], 1))
        self.build_network(values, self.future_scaling.center.shape[-1])
        if self.likelihood:
            # Beside a closed-form fit, gradients have nothing to improve.
            self.likelihood_head.trainable = bool(self.trainable_weights)
            window = values[1] or DEFAULT_WINDOW
            self.likelihood_head.build((None, window, values[2]))

    def _build_scalings(self, shapes: dict[str, Shape]) -> None:
        if not self.scaling.built:
            self.scaling.build(shapes["values"])
            self.future_scaling.build(
                shapes.get("future", (shapes["values"][-2], 0))
            )

    def call(self, inputs: Inputs | Tensor, training: bool = False) -> Tensor:
        forecast, inputs = self.point(inputs, training), _named(inputs)
        if not training:
            forecast = self.combined(forecast, inputs["values"][..., 0])
        return self.parameters(forecast, inputs)

    def combined(self, forecast: Tensor, series: Tensor) -> Tensor:
        """Mixes in any naive forecasts from series `(batch, rows, nodes)`."""
        if self.combination and self.reach:
            return self.combination(forecast, series)
        return forecast

    def point(self, inputs: Inputs | Tensor, training: bool) -> Tensor:
        """Returns the point forecasts `(batch, horizon, nodes)`, raw."""
        forecast = self.forecast(self.standardize(inputs), training)
        return self.scaling.restore(forecast)

    def parameters(self, forecast: Tensor, inputs: Inputs) -> Tensor:
        """Returns the output, from raw point forecasts and their raw inputs."""
        if not self.likelihood:
            return forecast[..., None]
        return self.likelihood_head(
            inputs["values"][..., 0], forecast, self.origin_terms(inputs)
        )

    def origin_terms(self, inputs: Inputs) -> Tensor:
        """Returns the seasonal terms `(batch, width)` of the last row read."""
        if not self.season_terms.width:
            return inputs["values"][:, 0, :0, 0]
        return self.season_terms(inputs["phases"])[:, -self.horizon - 1]

    def step(
        self, inputs: Inputs | Tensor, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Reads one more row, and returns the forecast and the new state.

        After any number of steps, the forecast is that of `call` on all the
        rows so far.

        Args:
            inputs: As for `call`, with a window of one row.
            state: From `initial_state`, or from the step before.
        """
        inputs, own = _named(inputs), len(self.initial_state(1))
        forecast, after = self.advance(self.standardize(inputs), state[:own])
        forecast = self.scaling.restore(forecast)
        if self.likelihood or self.reach:
            # From the first step on, the state also holds the rows read again.
            rows = ops.concatenate([*state[own:], inputs["values"]], axis=1)
            inputs = {**inputs, "values": rows}
            kept = (
                self.reach.rows if self.reach else self.likelihood_head.window
            )
            after = [*after, rows[:, -kept:]]
            forecast = self.combined(forecast, rows[..., 0])
        return self.parameters(forecast, inputs), after

    def standardize(self, inputs: Inputs | Tensor) -> Inputs:
        """Returns the inputs in standard units; NaN stays NaN."""
        inputs, seasons = _named(inputs), len(self.season_terms.harmonics)
        given = inputs["phases"].shape[-1] if "phases" in inputs else 0
        if seasons and given != seasons:
            raise ValueError(
                f"The model follows {seasons} seasons, but the inputs have the "
                f'"phases" of {given}. Take them from `model.timed(windows)`, '
                "for `Windows` of a table with the model's kind of index."
            )
        if self.reach and self.reach.rows > self.reach.window:
            inputs = last_rows(inputs, self.reach.window)
        scaled = {**inputs, "values": self.scaling(inputs["values"])}
        if "future" in inputs:
            scaled["future"] = self.future_scaling(inputs["future"])
        return scaled

    def timed(self, windows: Windows) -> Windows:
        """Returns a table's windows with the seasons that the model follows.

        `fit`, `evaluate` and `predict` do this themselves.
        """
        if self.schema and (self.schema.seasons or self.schema.offsets):
            return windows.under(self.schema)
        if windows.schema and not self.season_terms.width:
            plain = dataclasses.replace(windows.schema, seasons=[])
            return windows.under(plain) if windows.schema.seasons else windows
        return windows

    def adopt(self, windows: Windows) -> Windows:
        """As `timed`; a new model first takes on the seasons of `windows`."""
        if windows.horizon != self.horizon:
            raise ValueError(
                f"The model has horizon={self.horizon}, but the windows have "
                f"horizon={windows.horizon}."
            )
        if windows.schema and not (self.built or self.season_terms.width):
            self.schema = windows.schema
            self._set_seasons(**season_settings(self.schema.seasons))
        return self.timed(windows)

    def suited_window(self, wanted: int) -> int:
        """Returns the default window, given the rows that the table asks."""
        return wanted

    def suited_batch(self, window: int, nodes: int) -> int:
        """Returns the windows in a training step."""
        affordable = BATCH_VALUES // (min(window, self.trained_rows) * nodes)
        return int(np.clip(affordable, 1, self.batch_size or self.usual_batch))

    def plan(self, windows: Windows, seconds: float) -> None:
        """Hears, before `prepare`, how long the fit may take; maybe `inf`."""

    def prepare(
        self,
        windows: Windows,
        adjacency: np.ndarray | scipy.sparse.sparray | None = None,
        static: np.ndarray | None = None,
    ) -> None:
        """Builds the model and fits all that needs no gradient.

        `fit` calls this once. Call it yourself to give hints.

        Args:
            windows: The training windows. Nothing else is read.
            adjacency: Optional weights `[source, target]`, dense or sparse.
            static: Optional standardised features `(nodes, count)`.
        """
        windows = self.adopt(windows)
        if windows.schema:  # A panel from `fit` or `Forecaster` is clean.
            windows = self._cleaned(windows)
        for name, given in {"adjacency": adjacency, "static": static}.items():
            if given is not None and name not in self.hints:
                raise ValueError(
                    f"The model {type(self).__name__} takes no `{name}`. "
                    "Leave it out, or choose another model."
                )
        panel, rows = windows.panel, windows.panel.rows()
        if self.likelihood:
            law(self.likelihood).check(panel.values)
        nodes = range(panel.values.shape[1])
        refuse_many_nodes(len(nodes), self.most_nodes, type(self).__name__)
        inputs, _ = windows.cut(windows.origins[:1])
        shapes = {
            key: (None, *value.shape[1:]) for key, value in inputs.items()
        }
        self._build_scalings(shapes)
        self.scaling.adapt(
            np.column_stack(
                [panel.values[rows, n], panel.past.of_node(rows, n)]
            )
            for n in nodes
        )
        if panel.future.width:
            self.future_scaling.adapt(
                panel.future.of_node(rows, n) for n in nodes
            )
        if adjacency is not None:
            links = scipy.sparse.csr_array(adjacency)
            dense = self.most_nodes <= MAX_DENSE_NODES
            adjacency = links.toarray() if dense else links
        self.fit_start(windows, shapes, adjacency, static)
        if self.likelihood:
            initialize_head(self, windows)
        self.prepared = self._holds_estimate = True

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        """Creates the subclass's layers and weights."""
        raise NotImplementedError

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: np.ndarray | None,
        static: np.ndarray | None,
    ) -> None:
        """Builds for `shapes` and sets starting weights; scaling is fitted."""
        if not self.built:
            self.build(shapes)

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        """Returns `(batch, horizon, nodes)`, from and in standard units."""
        raise NotImplementedError

    def initial_state(self, batch_size: Any) -> list[Tensor]:
        """Returns the state before any row: tensors `(batch, nodes, size)`."""
        raise ValueError(f"The model {type(self).__name__} is not recurrent.")

    def advance(
        self, inputs: Inputs, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Does the work of `step`, from and in standard units."""
        raise ValueError(f"The model {type(self).__name__} is not recurrent.")

    def on_progress(self, done: float) -> None:
        """Hears what share of `Forecaster`'s training is done."""

    def recipe(self, windows: Windows) -> Recipe:
        """Returns how to train the prepared model on `windows`.

        A penalty that is a regularizer goes on the model's weights here.
        """
        raise NotImplementedError

    def training_recipe(self, windows: Windows) -> Recipe:
        """Returns `recipe`, with the loss of the likelihood if there is one."""
        recipe = self.recipe(windows)
        if not self.likelihood:
            return recipe
        # No scale is small enough for a constant series.
        values = windows.panel.values
        varying = np.fmax.reduce(values) > np.fmin.reduce(values)
        loss = NegativeLogLikelihood(self.likelihood, node_weights=1 * varying)
        return dataclasses.replace(recipe, loss=loss)

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        """Returns the edges `(batch, source, target)` after each window."""
        raise ValueError(f"The model {type(self).__name__} has no graph.")

    def candidates(self, kind: str = "lagged") -> Candidates:
        """Returns the node at each place on the source axis of `graph`."""
        return Candidates.everyone(self.scaling.center.shape[0])

    def study(self, kind: str = "lagged") -> Any:
        """Returns a view into the bank of graphs of one kind of edge."""
        raise ValueError(
            f"The model {type(self).__name__} has no bank of graphs, which "
            "same-step edges, regimes, stability and importance need. Use "
            "model='gnl'."
        )

    def get_config(self) -> dict[str, Any]:
        own = self.option_names + self.learned_names
        names = ("horizon", "seed", "likelihood", *own)
        return {
            "name": self.name,
            "harmonics": list(self.season_terms.harmonics),
            "weekend": self.season_terms.weekend,
            "schema": self.schema and self.schema.get_config(),
            **{name: getattr(self, name) for name in names},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        schema = config.pop("schema", None)
        learned = config.keys() & cls.learned_names
        model = cls(**{k: v for k, v in config.items() if k not in learned})
        for name in learned:
            setattr(model, name, config[name])
        model.schema = schema and Schema.from_config(schema)
        return model


def seasonal_terms(model: NetworkModel, panel: Panel) -> np.ndarray:
    """Returns the model's seasonal regressors `(rows, count)`."""
    if not model.season_terms.width:
        return panel.phases[:, :0]
    return ops.convert_to_numpy(model.season_terms(panel.phases))


def standard_panel(model: NetworkModel, panel: Panel) -> StandardPanel:
    """Returns `panel` in the units of a model whose scalings are built."""
    terms = seasonal_terms(model, panel)
    future, own = panel.future, panel.future.per_node.shape[-1]
    center, spread = model.future_scaling.get_weights()
    future = Features(
        (future.shared - center[0, own:]) / spread[0, own:],
        (future.per_node - center[:, :own]) / spread[:, :own],
        future.given,
    )
    scaled = {"values": model.scaling.of_series(panel.values), "future": future}
    return StandardPanel(**{**vars(panel), **scaled}, terms=terms)


def _named(inputs: Any) -> dict[str, Any]:
    return inputs if isinstance(inputs, dict) else {"values": inputs}
