"""An LSTM over each node alone."""

from typing import Any

from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.layers import NodeLSTMCell, NodeRNN
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.tensors import (
    Shape,
    Tensor,
    dense,
    derive_seed,
    glorot,
    register,
    split_missing,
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
        width = values_shape[-1] + num_future * (1 + self.horizon)
        self.rnn.build((*values_shape[:3], width))
        self.readout = dense(self.units, self.horizon, glorot(self.seed, 1))

    def _features(self, inputs: Inputs, levels: Tensor) -> Tensor:
        """Gives each row its own future covariates and those of its horizon."""
        features = [levels[..., :1], inputs["values"][..., 1:]]
        if "future" in inputs:
            features += [
                inputs["future"][:, step : step - self.horizon or None]
                for step in range(self.horizon + 1)
            ]
        return split_missing(ops.concatenate(features, axis=-1))[0]

    def _head(self, hidden: Tensor, levels: Tensor) -> Tensor:
        return ops.swapaxes(levels[:, -1, :, :1] + self.readout(hidden), 1, 2)

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        levels = self.levels(inputs["values"][..., :1])
        return self._head(self.rnn(self._features(inputs, levels)), levels)

    def initial_state(self, batch_size: Any) -> list[Tensor]:
        return [
            *self.rnn.get_initial_state(batch_size),
            *self.levels.get_initial_state(batch_size),
        ]

    def advance(
        self, inputs: Inputs, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        levels, kept = self.levels.step(inputs["values"][..., :1], state[2:])
        _, states = self.rnn.step(self._features(inputs, levels), state[:2])
        return self._head(states[0], levels), [*states, *kept]
