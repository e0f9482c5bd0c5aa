"""The gated, dilated convolution along time of Graph WaveNet and MTGNN."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_gnl.layers.torch_defaults import seed_stream, uniform_dense
from keras_gnl.tensors import Shape, Tensor


class GatedConvolution(keras.layers.Layer):
    """Computes `tanh(filter) * sigmoid(gate)` of two unpadded convolutions.

    With several kernel sizes, each is an inception: the sizes share the
    output channels equally, and end at the same step. They run as one matrix
    product, with zeros in front of the shorter kernels.

    The input is `(rows, time, channels)`. The output is `(rows, time -
    dilation * (max(kernel_sizes) - 1), units)`.

    Args:
        units: Output channels; a multiple of the number of sizes.
        kernel_sizes: Steps that each kernel reads.
        dilation: Distance between those steps.
        seed: Seed of the starting weights.
    """

    def __init__(
        self,
        units: int,
        kernel_sizes: Sequence[int],
        dilation: int,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.kernel_sizes = tuple(kernel_sizes)
        self.dilation = dilation
        self.seed = seed

    def build(self, inputs_shape: Shape) -> None:
        seeds = seed_stream(self.seed)
        share = self.units // len(self.kernel_sizes)
        self.filters, self.gates = (
            [
                uniform_dense(size * inputs_shape[-1], share, seeds)
                for size in self.kernel_sizes
            ]
            for _ in range(2)
        )

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        reach = self.dilation * (max(self.kernel_sizes) - 1)
        return (inputs_shape[0], inputs_shape[1] - reach, self.units)

    def call(self, inputs: Tensor, projection: Tensor = None) -> Tensor:
        """Convolves `inputs`, or else `inputs @ projection`.

        The projection is applied to the kernels, which is far less work if
        the inputs have few channels.
        """
        length = self.compute_output_shape(inputs.shape)[1]
        starts = range(0, inputs.shape[1] - length + 1, self.dilation)
        patches = ops.concatenate(
            [inputs[:, start : start + length] for start in starts], axis=-1
        )
        patches = ops.reshape(patches, (-1, patches.shape[-1]))
        filtered, gate = (
            self._convolve(patches, branches, projection)
            for branches in (self.filters, self.gates)
        )
        outputs = ops.tanh(filtered) * ops.sigmoid(gate)
        return ops.reshape(outputs, (-1, length, self.units))

    def _convolve(
        self,
        patches: Tensor,
        branches: list[keras.layers.Dense],
        projection: Tensor,
    ) -> Tensor:
        depth = max(branch.kernel.shape[0] for branch in branches)
        kernel = ops.hstack(
            [
                ops.pad(b.kernel, ((depth - b.kernel.shape[0], 0), (0, 0)))
                for b in branches
            ]
        )
        if projection is not None:
            taps = ops.reshape(kernel, (-1, projection.shape[1], self.units))
            kernel = ops.reshape(ops.matmul(projection, taps), (-1, self.units))
        bias = ops.concatenate([branch.bias for branch in branches])
        return ops.matmul(patches, kernel) + bias
