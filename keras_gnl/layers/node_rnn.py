"""Runs a cell whose state has a node axis."""

from typing import Any

import keras

from keras_gnl.tensors import Shape, Tensor, register


@register
class NodeRNN(keras.layers.RNN):
    """`keras.layers.RNN` for series `(batch, time, nodes, features)`.

    The stock layer computes the same values, but leaves the node axis out of
    the shapes that it reports, so that later layers are built wrongly.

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
            width = cell.output_size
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
        output = (*leading, nodes, self.cell.output_size)
        if not self.return_state:
            return output
        states = keras.tree.map_structure(
            lambda size: (batch, nodes, size), self.state_size
        )
        return output, *states
