"""Fills gaps and follows the level of series that wander."""

from typing import Any

import keras
from keras import ops

from keras_gnl.tensors import Shape, Tensor, register, split_missing


@register
class LevelCell(keras.layers.Layer):
    """Turns a value into its deviation from the node's level, step by step.

    The input is `(batch, nodes, 1)`, with NaN for a missing value. The output
    is `(batch, nodes, 3)`: the deviation, a flag that is 1 where the value was
    observed, and the level after it. Nothing here reads later rows.

    The weights, one for each node, are set from data and not trained:

    - `smoothing`: 0 keeps the level at `initial_level`. Otherwise it is an
      exponentially weighted mean, and 1 makes the deviations differences.
    - `initial_level`: the level until a value has been seen.
    - `scale`: the size of a deviation of 1.
    - `persistence`: the share of the last deviation that fills a gap.

    As built, the cell carries the last observed value forward.
    """

    state_size = (1, 1, 1)
    output_size = 3

    def build(self, input_shape: Shape) -> None:
        (
            self.smoothing,
            self.initial_level,
            self.scale,
            self.persistence,
        ) = (
            self.add_weight(
                (input_shape[1], 1), start, trainable=False, name=name
            )
            for name, start in [
                ("smoothing", "zeros"),
                ("initial_level", "zeros"),
                ("scale", "ones"),
                ("persistence", "ones"),
            ]
        )

    def get_initial_state(self, batch_size: Any = None) -> list[Tensor]:
        zeros = ops.zeros(
            (batch_size, *self.smoothing.shape), self.compute_dtype
        )
        return [zeros + self.initial_level, zeros, zeros]

    def call(
        self, inputs: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        level, mass, deviation = states
        value, observed = split_missing(inputs)
        change = (value - level) * observed
        # A moving level is unknown before its first value: no deviation yet.
        known = (self.smoothing == 0) | (mass > 0)
        deviation = ops.where(
            observed > 0,
            ops.where(known, change / self.scale, 0.0),
            deviation * self.persistence,
        )
        moves = observed * ops.sign(self.smoothing)
        mass = mass * (1 - self.smoothing * moves) + moves
        level = level + moves * change / ops.maximum(mass, 1.0)
        outputs = ops.concatenate([deviation, observed, level], axis=-1)
        return outputs, [level, mass, deviation]
