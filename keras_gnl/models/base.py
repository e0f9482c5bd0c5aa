"""What all models share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from keras_gnl.callbacks import with_sparse_iterate
from keras_gnl.checks import check_count
from keras_gnl.data.windows import Windows
from keras_gnl.layers import LevelCell, NodeRNN, Scaling, SeasonTerms
from keras_gnl.models.recipe import Recipe
from keras_gnl.optimizers.proximal_optimizer import proximal_optimizer
from keras_gnl.regularizers import NormPenalty
from keras_gnl.tensors import Shape, Tensor

if TYPE_CHECKING:
    from keras_gnl.models.gnl_study import Study

Inputs = dict[str, Tensor]


class NetworkModel(keras.Model):
    """The base class of every model: raw windows in, forecasts out.

    The input is a dict as `Windows` makes it, or just its `"values"`: raw
    series `(batch, window, nodes, features)` with NaN where missing. Feature 0
    is forecast. The output is `(batch, horizon, nodes, parameters)` in the
    same units; a point forecast has one parameter.

    A subclass implements `build_network`, `forecast` and `recipe`. It may
    implement `graph`, and extend `prepare` by `fit_start`. A recurrent one
    implements `initial_state` and `advance`.

    Args:
        horizon: Steps to forecast.
        harmonics: Sine and cosine pairs for each season in `"phases"`.
        weekend: Whether the first two seasons are the day and the week.
        seed: Seed of the starting weights and of any dropout.
        prepared: Whether `prepare` has run; a saved model remembers it.
    """

    batch_size = 16
    recurrent = False
    has_bank = False
    hints: tuple[str, ...] = ("adjacency", "static")
    """Which of `adjacency` and `static` it uses. It refuses the others."""

    option_names: tuple[str, ...] = ()
    """The subclass's own constructor arguments, kept as attributes."""

    def __init__(
        self,
        horizon: int = 1,
        harmonics: Sequence[int] = (),
        weekend: bool = False,
        seed: int | None = None,
        prepared: bool = False,
        likelihood: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.horizon = check_count("horizon", horizon)
        self.seed = seed
        self.prepared = prepared
        self.likelihood = likelihood
        self.season_terms = SeasonTerms(harmonics, weekend, name="season_terms")
        self.scaling = Scaling(name="scaling")
        self.future_scaling = Scaling(name="future_scaling")
        self.levels = NodeRNN(
            LevelCell(name="level"), return_sequences=True, name="levels"
        )

    @property
    def has_graph(self) -> bool:
        """Whether `graph` returns one."""
        return type(self).graph is not NetworkModel.graph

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

    def _build_scalings(self, shapes: dict[str, Shape]) -> None:
        if not self.scaling.built:
            self.scaling.build(shapes["values"])
            self.future_scaling.build(
                shapes.get("future", (shapes["values"][-2], 0))
            )

    def call(self, inputs: Inputs | Tensor, training: bool = False) -> Tensor:
        forecast = self.forecast(self.standardize(inputs), training)
        return self.scaling.restore(forecast)[..., None]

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
        forecast, state = self.advance(self.standardize(inputs), state)
        return self.scaling.restore(forecast)[..., None], state

    def standardize(self, inputs: Inputs | Tensor) -> Inputs:
        """Returns the inputs in standard units; NaN stays NaN."""
        inputs = _named(inputs)
        scaled = {**inputs, "values": self.scaling(inputs["values"])}
        if "future" in inputs:
            scaled["future"] = self.future_scaling(inputs["future"])
        return scaled

    def prepare(
        self,
        windows: Windows,
        adjacency: np.ndarray | None = None,
        static: np.ndarray | None = None,
    ) -> None:
        """Builds the model and fits all that needs no gradient.

        `fit` calls this once if it is given `Windows`. Without it, values are
        used unscaled.

        Args:
            windows: The training windows. Nothing else is read.
            adjacency: Optional weights `[source, target]`.
            static: Optional standardised features `(nodes, count)`.
        """
        if windows.horizon != self.horizon:
            raise ValueError(
                f"The model has horizon={self.horizon}, but the windows have "
                f"horizon={windows.horizon}."
            )
        for name, given in {"adjacency": adjacency, "static": static}.items():
            if given is not None and name not in self.hints:
                raise ValueError(
                    f"The model {type(self).__name__} takes no `{name}`. "
                    "Leave it out, or choose another model."
                )
        panel, rows = windows.panel, windows.panel.rows()
        nodes = range(panel.values.shape[1])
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
        self.fit_start(windows, shapes, adjacency, static)
        self.prepared = True

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: str | int = "auto",
        callbacks: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """As `keras.Model.fit`, with the callback `SparseIterate` in front.

        The first time, `Windows` also `prepare` the model.
        """
        if isinstance(x, Windows) and not self.prepared:
            self.prepare(x)
        callbacks = with_sparse_iterate(callbacks)
        try:
            return super().fit(
                x, y, batch_size, epochs, verbose, callbacks, *args, **kwargs
            )
        finally:
            # Keras does this too, but not after Ctrl-C.
            if optimizer := proximal_optimizer(self):
                optimizer.finalize_variable_values(self.trainable_weights)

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
        return self.recipe(windows)

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        """Returns the edges `(batch, source, target)` after each window."""
        raise ValueError(f"The model {type(self).__name__} has no graph.")

    def study(self, kind: str) -> "Study":
        """Returns a view into the bank of graphs of one kind of edge."""
        raise ValueError(
            f"The model {type(self).__name__} has no bank of graphs, which "
            "same-step edges, regimes, stability and importance need. Use "
            "model='gnl'."
        )

    def get_compile_config(self) -> dict[str, Any] | None:
        """Adds what else an exact resumption needs, which Keras leaves out."""
        if not self.compiled:
            return None
        return {
            **super().get_compile_config(),
            "random_states": [
                v.numpy().tolist() for v in self._random_states()
            ],
            "penalties": {
                str(number): keras.regularizers.serialize(weight.regularizer)
                for number, weight in enumerate(self.weights)
                if isinstance(weight.regularizer, NormPenalty)
            },
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        config = dict(config)
        states = config.pop("random_states", [])
        for variable, state in zip(self._random_states(), states, strict=False):
            variable.assign(np.array(state, variable.dtype))
        for number, found in config.pop("penalties", {}).items():
            self.weights[int(number)].regularizer = keras.regularizers.get(
                found
            )
        super().compile_from_config(config)

    def _random_states(self) -> list[keras.Variable]:
        weights = set(map(id, self.weights))
        return [v for v in self.variables if id(v) not in weights]

    def get_config(self) -> dict[str, Any]:
        names = ("horizon", "seed", "prepared", *self.option_names)
        return {
            "name": self.name,
            "harmonics": list(self.season_terms.harmonics),
            "weekend": self.season_terms.weekend,
            **{name: getattr(self, name) for name in names},
        }


def _named(inputs: Any) -> dict[str, Any]:
    return inputs if isinstance(inputs, dict) else {"values": inputs}
