"""An LSTM over each node alone."""

from typing import Any

from keras_gnl.checks import check_count, check_number
from keras_gnl.layers import NodeLSTMCell
from keras_gnl.models.reference import RowRNN
from keras_gnl.tensors import (
    Shape,
    Tensor,
    dense,
    derive_seed,
    glorot,
    register,
)


@register
class LSTM(RowRNN):
    """One LSTM, shared by all nodes, and a dense layer on its last state.

    The output is the change from the last value. It has no graph.

    Args:
        horizon: Steps to forecast.
        units: Width of each node's state.
        learning_rate: Adam's peak rate in the recipe.
        **kwargs: As for `ReferenceModel`.

    Example:

    >>> from keras import ops
    >>> model = LSTM(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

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
        self.build_rnn(cell, values_shape, num_future)
        self.readout = dense(self.units, self.horizon, glorot(self.seed, 1))

    def head(self, hidden: Tensor, last: Tensor) -> Tensor:
        change = self.readout(hidden)
        return last + change if self.as_published else change
