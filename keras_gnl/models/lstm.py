"""An LSTM over each node alone."""

from typing import Any

from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.layers import NodeLSTMCell, NodeRNN
from keras_gnl.layers.row_features import row_features, row_width
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.tensors import (
    Shape,
    Tensor,
    dense,
    derive_seed,
    glorot,
    register,
)


@register
class LSTM(ReferenceModel):
    """One LSTM, shared by all nodes, and a dense layer on its last state.

    The output is the change from the last value. It has no graph.

    Args:
        horizon: Steps to forecast.
        units: Width of each node's state.
        learning_rate: Adam's peak rate in the recipe.
        **kwargs: As for `NetworkModel`.
    """

    batch_size = 32
    recurrent = True
    option_names = ("units", "learning_rate")

    def __init__(
        self,
        horizon: int = 1,
        units: int = 32,
        learning_rate: float = 5e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.learning_rate = check_number("learning_rate", learning_rate)

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        cell = NodeLSTMCell(self.units, derive_seed(self.seed, 0))
        self.rnn = NodeRNN(cell, name="rnn")
        width = row_width(values_shape, num_future, self.horizon)
        self.rnn.build((*values_shape[:3], width))
        self.readout = dense(self.units, self.horizon, glorot(self.seed, 1))

    def _head(self, hidden: Tensor, levels: Tensor) -> Tensor:
        return ops.swapaxes(levels[:, -1, :, :1] + self.readout(hidden), 1, 2)

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        levels = self.levels(inputs["values"][..., :1])
        rows = row_features(levels, inputs, self.horizon)
        return self._head(self.rnn(rows), levels)

    def initial_state(self, batch_size: Any) -> list[Tensor]:
        return [
            *self.rnn.get_initial_state(batch_size),
            *self.levels.get_initial_state(batch_size),
        ]

    def advance(
        self, inputs: Inputs, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        levels, kept = self.levels.step(inputs["values"][..., :1], state[2:])
        row = row_features(levels, inputs, self.horizon)
        _, states = self.rnn.step(row, state[:2])
        return self._head(states[0], levels), [*states, *kept]
