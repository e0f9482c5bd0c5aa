"""The frame of the models that are one recurrent layer and a head."""

from typing import Any

import keras
from keras import ops

from keras_gnl.layers import NodeRNN
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.tensors import Shape, Tensor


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
