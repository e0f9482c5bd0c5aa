"""An LSTM cell for series with a node axis."""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.tensors import Shape, Tensor, derive_seed, glorot, register


@register
class NodeLSTMCell(keras.layers.Layer):
    """Runs one `keras.layers.LSTMCell` over each node alone, under `NodeRNN`.

    The input is `(batch, nodes, features)`. The output and the two states are
    `(batch, nodes, units)`.

    Args:
        units: Width of each node's state.
        seed: Seed of the weights.

    Example:

    >>> from keras_gnl.layers import NodeRNN
    >>> tuple(NodeRNN(NodeLSTMCell(8))(ops.zeros((2, 3, 5, 1))).shape)
    (2, 5, 8)
    """

    def __init__(
        self, units: int, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = self.output_size = check_count("units", units)
        self.state_size = (units, units)
        self.seed = seed
        self.lstm = keras.layers.LSTMCell(
            units,
            kernel_initializer=glorot(seed, 0),
            recurrent_initializer=keras.initializers.Orthogonal(
                seed=derive_seed(seed, 1)
            ),
        )

    def build(self, input_shape: Shape) -> None:
        self.num_nodes = input_shape[1]
        self.lstm.build((None, input_shape[-1]))

    def get_initial_state(self, batch_size: Any = None) -> list[Tensor]:
        shape = (batch_size, self.num_nodes, self.units)
        return [ops.zeros(shape, self.compute_dtype) for _ in self.state_size]

    def call(
        self, inputs: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        rows, *flat = (
            ops.reshape(part, (-1, part.shape[-1]))
            for part in (inputs, *states)
        )
        states = [
            ops.reshape(state, ops.shape(states[0]))
            for state in self.lstm(rows, flat)[1]
        ]
        return states[0], states

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "seed": self.seed}
