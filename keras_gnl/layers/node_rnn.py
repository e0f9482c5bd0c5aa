"""Recurrent layers whose state has a node axis."""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.tensors import (
    SavesArguments,
    Shape,
    Tensor,
    derive_seed,
    glorot,
    register,
)


class NodeCell(SavesArguments, keras.layers.Layer):
    """A cell that puts out `(batch, nodes, units)`."""

    units: int

    @property
    def output_size(self) -> int:
        """Refuses Keras's own layers, which ask for it to declare a shape."""
        raise ValueError(
            f"`{type(self).__name__}` puts out (batch, nodes, units), but "
            "`keras.layers.RNN` can only declare (batch, units). Use its "
            "subclass `keras_gnl.layers.NodeRNN`, which takes the same "
            "arguments."
        )


def _width(cell: keras.Layer) -> int:
    return cell.units if isinstance(cell, NodeCell) else cell.output_size


@register
class NodeRNN(keras.layers.RNN):
    """`keras.layers.RNN` for series `(batch, time, nodes, features)`.

    The stock layer computes the same values, but can't declare a node axis. So
    a cell refuses it in a Functional or Sequential model, and in a stack.

    Example:

    >>> from keras_gnl.layers import GDUCell
    >>> series = keras.Input((None, 5, 2))
    >>> NodeRNN([GDUCell(8), GDUCell(4)])(series).shape
    (None, 5, 4)
    """

    def build(
        self, sequences_shape: Shape, initial_state_shape: Any = None
    ) -> None:
        batch, _, nodes, width = sequences_shape
        for cell in getattr(self.cell, "cells", []):
            if not cell.built:
                cell.build((batch, nodes, width))
            width, self.cell.built = _width(cell), True
        super().build(sequences_shape, initial_state_shape)

    def step(
        self, row: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Runs the cell on one row, with no loop around it.

        Args:
            row: Tensor `(batch, 1, nodes, features)`.
            states: From `get_initial_state`, or from the step before.

        Returns:
            The output `(batch, 1, nodes, units)`, and the new states.
        """
        output, states = self.cell(row[:, 0], states)
        return output[:, None], list(states)

    def compute_output_shape(
        self, sequences_shape: Shape, initial_state_shape: Any = None
    ) -> Any:
        batch, time, nodes = sequences_shape[:3]
        leading = (batch, time) if self.return_sequences else (batch,)
        last = getattr(self.cell, "cells", [self.cell])[-1]
        output = (*leading, nodes, _width(last))
        if not self.return_state:
            return output
        states = keras.tree.map_structure(
            lambda size: (batch, nodes, size), self.state_size
        )
        return output, *states


@register
class NodeLSTMCell(NodeCell):
    """Runs one `keras.layers.LSTMCell` over each node alone, under `NodeRNN`.

    The input is `(batch, nodes, features)`. The output and the two states are
    `(batch, nodes, units)`.

    Args:
        units: Width of each node's state.
        seed: Seed of the weights.

    Example:

    >>> tuple(NodeRNN(NodeLSTMCell(8))(ops.zeros((2, 3, 5, 1))).shape)
    (2, 5, 8)
    """

    def __init__(
        self, units: int, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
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
