"""What the published models that `gnl` is compared with share."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.data.panel import Panel
from keras_gnl.data.windows import Windows
from keras_gnl.graphs.glasso import GraphicalLasso
from keras_gnl.layers import NodeRNN
from keras_gnl.layers.graph_layers import normalize_adjacency
from keras_gnl.losses import MaskedLoss, MaskedMAE
from keras_gnl.models.base import Inputs, NetworkModel
from keras_gnl.models.recipe import Recipe
from keras_gnl.tensors import Shape, Tensor, argument_names, split_missing

MAX_SLOTS = 288
"""Five minutes of a day. In a longer season, neighbouring rows share a slot."""


class ReferenceModel(NetworkModel):
    """A model that reads filled z-scores and is trained by Adam on the MAE.

    Unless a subclass sets `option_names`, they are its constructor's arguments.
    """

    hints: tuple[str, ...] = ()
    learning_rate: Any
    loss_class: type[MaskedLoss] = MaskedMAE
    num_epochs = 100
    anneal = True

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
        self.fit_weights(windows, adjacency)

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
        """Carries the series forward over gaps; covariates' gaps become 0."""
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
        return Recipe(
            optimizer=self.make_optimizer(),
            loss=self.loss_class(node_weights=1 / spread),
            num_steps=self.num_epochs * len(windows),
            anneal=self.anneal,
        )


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


class ClockedModel(ReferenceModel):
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

    A subclass calls `build_rnn` in `build_network`, and implements `head`.
    """

    batch_size = 32
    recurrent = True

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
            last: The last observed values, `(batch, nodes, 1)`.
        """
        raise NotImplementedError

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
        forecast = self.head(states[0], levels[:, -1, :, :1])
        return ops.swapaxes(forecast, 1, 2), [*states, *kept]
