"""What the published models that `gnl` is compared with share."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_choice
from keras_gnl.data.panel import Features, Panel
from keras_gnl.data.windows import Windows
from keras_gnl.graphs.glasso import GraphicalLasso
from keras_gnl.layers import NodeRNN
from keras_gnl.layers.graph_layers import normalize_adjacency
from keras_gnl.losses import MaskedLoss, MaskedMAE
from keras_gnl.migrations import reference_config
from keras_gnl.models.base import Inputs, NetworkModel, standard_panel
from keras_gnl.models.recipe import Recipe
from keras_gnl.switching_var.config import Config
from keras_gnl.switching_var.decomposition import decompose
from keras_gnl.tensors import Shape, Tensor, argument_names, split_missing

MAX_SLOTS = 288
"""Five minutes of a day. In a longer season, neighbouring rows share a slot."""

PUBLISHED_WINDOW = 12

CPU_SERIES, MIN_BATCH = 200, 4
"""Windows times nodes in a step on a CPU, where a step's time follows its size
and many small steps teach more than few large ones."""


class ReferenceModel(NetworkModel):
    """A model that reads filled series and is trained by Adam on the MAE.

    It reads the deviations of `LevelCell`, so a series that wanders never
    leaves the range of its training. What `forecast` returns is a correction:

        level + scale * (persistence * last deviation + correction)

    Unless a subclass sets `option_names`, they are its constructor's arguments.

    Args:
        horizon: Steps to forecast.
        as_published: Whether it reads and forecasts plain z-scores instead, and
            trains with its paper's loss, schedule and batches.
        **kwargs: As for `NetworkModel`.
    """

    hints: tuple[str, ...] = ()
    option_names: tuple[str, ...] = ("as_published",)
    learning_rate: Any
    loss_class: type[MaskedLoss] = MaskedMAE
    num_epochs = 100
    anneal = True

    def __init__(
        self,
        horizon: int = 1,
        *args: Any,
        as_published: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, *args, **kwargs)
        self.as_published = check_choice(
            "as_published", as_published, [True, False]
        )

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "option_names" not in vars(cls):
            names = dict.fromkeys([*cls.option_names, *argument_names(cls)])
            others = argument_names(NetworkModel)
            cls.option_names = tuple(n for n in names if n not in others)

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: np.ndarray | None,
        static: np.ndarray | None,
    ) -> None:
        super().fit_start(windows, shapes, adjacency, static)
        if not self.as_published:
            self._fit_levels(windows)
            for weight in self.output_weights():
                weight.assign(ops.zeros(weight.shape))
        self.fit_weights(windows, adjacency)

    def _fit_levels(self, windows: Windows) -> None:
        """Sets `levels` as for `gnl`, but with no baseline to take out."""
        panel = standard_panel(self, windows.panel)
        known = panel.future
        none = Features(
            known.shared[:, :0], known.per_node[..., :0], known.given
        )
        parts = decompose(
            dataclasses.replace(panel, future=none),
            Config(windows.window, self.horizon, seasonal=False),
        )
        # These networks bound no input, so rare jumps must count in the scale.
        changes = parts.deviations * parts.settings["scale"]
        scale = np.sqrt(np.mean(np.square(changes[panel.rows()]), axis=0))
        settings = {**parts.settings, "scale": np.where(scale > 0, scale, 1)}
        for name, values in settings.items():
            getattr(self.levels.cell, name).assign(values[:, None])

    def output_weights(self) -> list[keras.Variable]:
        """Returns the last layer's weights, which start at 0."""
        return []

    def point(self, inputs: Inputs | Tensor, training: bool) -> Tensor:
        inputs = self.standardize(inputs)
        outputs = self.forecast(inputs, training)
        levels = self.levels(inputs["values"][..., :1])[:, -1]
        return self.scaling.restore(self.with_levels(outputs, levels))

    def with_levels(self, outputs: Tensor, levels: Tensor) -> Tensor:
        """Returns z-scores, from the network's `(..., horizon, nodes)`.

        Args:
            outputs: As `forecast` returns them.
            levels: What `levels` puts out at the origin, `(..., nodes, 3)`.
        """
        if self.as_published:
            return outputs
        cell, levels = self.levels.cell, levels[..., None, :, :]
        carried = cell.persistence[:, 0] * levels[..., 0]
        return levels[..., 2] + cell.scale[:, 0] * (carried + outputs)

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        """Sets those weights of the built model that come from the data."""

    def training_values(self, windows: Windows) -> np.ndarray:
        """Returns the standardised rows `(rows, nodes)`, with NaN."""
        panel = windows.panel
        return self.scaling.of_series(panel.values[panel.rows()])

    def hint_or_estimate(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> np.ndarray:
        """Returns the hint, or without one the graphical lasso's graph."""
        if adjacency is not None:
            return adjacency
        values, most = self.training_values(windows), GraphicalLasso.most_nodes
        if values.shape[1] > most:
            raise ValueError(
                f"{type(self).__name__} estimates its graph for at most "
                f"{most:,} series. Pass an `adjacency`. "
                f"Received: {values.shape[1]:,} series"
            )
        return GraphicalLasso().last_adjacency(values)

    def fit_links(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> np.ndarray:
        """Returns `hint_or_estimate`, normalised and with self-links."""
        return normalize_adjacency(self.hint_or_estimate(windows, adjacency))

    def filled(self, values: Tensor) -> Tensor:
        """Returns the series' deviations, and 0 in the covariates' gaps."""
        series = self.levels(values[..., :1])[..., :1]
        return ops.concatenate([series, split_missing(values)[0][..., 1:]], -1)

    def window_features(self, inputs: Inputs) -> Tensor:
        """Returns all that each node knows, `(batch, nodes, width)`.

        Its window comes first, oldest row first, and then each covariate's.
        """
        parts = [self.filled(inputs["values"])]
        if "future" in inputs:
            parts.append(split_missing(inputs["future"])[0])
        flat = [
            ops.reshape(
                ops.transpose(part, (0, 2, 3, 1)),
                (-1, part.shape[2], part.shape[1] * part.shape[3]),
            )
            for part in parts
        ]
        return ops.concatenate(flat, axis=-1)

    def window_width(self, values_shape: Shape, num_future: int) -> int:
        """Returns the width of `window_features`."""
        _, window, _, features = values_shape
        return window * features + (window + self.horizon) * num_future

    def row_features(self, inputs: Inputs, series: Tensor = None) -> Tensor:
        """Returns what each row tells, `(batch, window, nodes, width)`.

        The channels are the series, its past covariates, and the future ones
        at the row and at each of the `horizon` after it. A missing covariate
        is 0, its mean.

        Args:
            inputs: In standard units.
            series: The output of `levels`, if it is at hand.
        """
        if series is None:
            series = self.levels(inputs["values"][..., :1])
        channels = [series[..., :1], inputs["values"][..., 1:]]
        if "future" in inputs:
            channels += [
                inputs["future"][:, step : step - self.horizon or None]
                for step in range(self.horizon + 1)
            ]
        return split_missing(ops.concatenate(channels, axis=-1))[0]

    def row_width(self, values_shape: Shape, num_future: int) -> int:
        """Returns the width of `row_features`."""
        return values_shape[-1] + num_future * (1 + self.horizon)

    def make_optimizer(self) -> keras.Optimizer:
        """Returns the optimizer of the recipe."""
        return keras.optimizers.Adam(self.learning_rate, epsilon=1e-8)

    def recipe(self, windows: Windows) -> Recipe:
        spread = self.scaling.spread.numpy()[:, 0]
        scale = self.levels.cell.scale.numpy()[:, 0]
        return Recipe(
            optimizer=self.make_optimizer(),
            loss=self.loss_class(node_weights=1 / (spread * scale)),
            num_steps=self.num_epochs * len(windows),
            anneal=self.anneal,
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "as_published": self.as_published}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config(reference_config(config))


def as_graphs(graph: Tensor, inputs: Inputs) -> Tensor:
    """Returns `(batch, source, target)` without self-links.

    Args:
        graph: One graph for each window, or one for all.
        inputs: The batch.
    """
    batch, nodes = ops.shape(inputs["values"])[0], graph.shape[-1]
    return ops.broadcast_to(graph * (1 - ops.eye(nodes)), (batch, nodes, nodes))


def count_slots(panel: Panel) -> tuple[int, ...]:
    """Returns the slots in each season, such as `(288, 7)`.

    The shortest season has one for each row, and a longer one has one for each
    round of the season before it.
    """
    rows = panel.origins(1, 1)
    steps = (panel.phases[rows + 1] - panel.phases[rows]) % 1
    lengths = np.append(1, 1 / np.median(steps, axis=0))
    counts = np.rint(lengths[1:] / lengths[:-1]).clip(2, MAX_SLOTS)
    return tuple(map(int, counts))


class DeepModel(ReferenceModel):
    """A model whose published sizes are meant for hours on a GPU."""

    xla_seconds = 150.0

    def suited_window(self, wanted: int) -> int:
        return min(wanted, max(PUBLISHED_WINDOW, self.horizon))

    def suited_batch(self, window: int, nodes: int) -> int:
        size = super().suited_batch(window, nodes)
        on_cpu = keras.distribution.list_devices()[0].startswith("cpu")
        if on_cpu and not (self.as_published or self.batch_size):
            return min(size, max(MIN_BATCH, CPU_SERIES // nodes))
        return size


class ClockedModel(DeepModel):
    """A model with an embedding for each slot of each season.

    Attributes:
        slots: The slots in each season of `"phases"`. `prepare` counts them.
    """

    learned_names = (*ReferenceModel.learned_names, "slots")
    slots: Sequence[int] = ()

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: np.ndarray | None,
        static: np.ndarray | None,
    ) -> None:
        if not self.built:
            self.slots = count_slots(windows.panel)
        super().fit_start(windows, shapes, adjacency, static)

    def slot_numbers(self, inputs: Inputs, season: int) -> Tensor:
        """Returns the integers `(batch, window + horizon)` of one season."""
        # Rows on a slot's edge must not fall back into the slot before. The
        # months of a year are uneven, so the shortest season needs more room.
        room = 1e-3 if season else 0.25
        count = self.slots[season]
        place = ops.floor(inputs["phases"][..., season] * count + room)
        return ops.cast(place, "int32") % count


class RowRNN(ReferenceModel):
    """Runs a cell over `row_features`, and forecasts from its last output.

    A subclass calls `build_rnn` and sets `readout` in `build_network`, and
    implements `head`.
    """

    usual_batch = 32
    recurrent = True
    readout: keras.layers.Dense

    def build_rnn(
        self, cell: keras.Layer, values_shape: Shape, num_future: int
    ) -> None:
        """Sets `rnn`, which runs `cell`."""
        self.rnn = NodeRNN(cell, name="rnn")
        width = self.row_width(values_shape, num_future)
        self.rnn.build((*values_shape[:3], width))

    def head(self, hidden: Tensor, last: Tensor) -> Tensor:
        """Returns the forecast `(batch, nodes, horizon)`.

        Args:
            hidden: The cell's last output, `(batch, nodes, units)`.
            last: The last deviations, `(batch, nodes, 1)`.
        """
        raise NotImplementedError

    def output_weights(self) -> list[keras.Variable]:
        return self.readout.weights

    def read(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Returns the arguments of `head`, after a whole window."""
        levels = self.levels(inputs["values"][..., :1])
        return self.rnn(self.row_features(inputs, levels)), levels[:, -1, :, :1]

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        return ops.swapaxes(self.head(*self.read(inputs)), 1, 2)

    def initial_state(self, batch_size: Any) -> list[Tensor]:
        return [
            *self.rnn.get_initial_state(batch_size),
            *self.levels.get_initial_state(batch_size),
        ]

    def advance(
        self, inputs: Inputs, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        own = len(self.rnn.cell.state_size)
        levels, kept = self.levels.step(inputs["values"][..., :1], state[own:])
        _, states = self.rnn.step(
            self.row_features(inputs, levels), state[:own]
        )
        outputs = ops.swapaxes(self.head(states[0], levels[:, 0, :, :1]), 1, 2)
        return self.with_levels(outputs, levels[:, 0]), [*states, *kept]
