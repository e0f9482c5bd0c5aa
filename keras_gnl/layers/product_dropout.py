"""Dropout that draws few random numbers."""

import keras
from keras import ops

from keras_gnl.tensors import Shape, Tensor

MIN_INT, MAX_INT = -(2**31), 2**31 - 1


class ProductDropout(keras.layers.Dropout):
    """Drops units by the product of one number a row and one a column.

    The integer product wraps around, and one factor is odd. So it is uniform,
    and any two units are as good as independent. Under XLA on a CPU, drawing
    a number for every unit takes longer than the convolution before it.

    A row is an index of the first axis. Arguments are `rate` and `seed`.
    """

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        ones = (1,) * (len(inputs.shape) - 1)
        rows = self._draw((ops.shape(inputs)[0], *ones))
        columns = 2 * self._draw(tuple(inputs.shape[1:])) + 1
        kept = rows * columns >= MIN_INT + int(self.rate * 2**32)
        return inputs * (ops.cast(kept, inputs.dtype) / (1 - self.rate))

    def _draw(self, shape: Shape) -> Tensor:
        return keras.random.randint(
            shape, MIN_INT, MAX_INT, "int32", self.seed_generator
        )
