"""MLP-AE, the baseline of GTrans that is made of dense layers."""

import keras
from keras import ops

from keras_gnl.layers.torch_defaults import Seeds
from keras_gnl.models.gtrans.flat_autoencoder import FlatAutoencoder
from keras_gnl.tensors import Tensor, dense, glorot, register


@register
class MLPAE(FlatAutoencoder):
    """Dense layers on each row, around a linear map of the rows up to it.

    The arguments are those of `Autoencoder`.

    Example:

    >>> model = MLPAE(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    def build_middle(self, window: int, width: int, seeds: Seeds) -> None:
        self.first, self.second, self.third = (
            dense(inputs, self.units, glorot(next(seeds), 0))
            for inputs in (width, self.units, self.units)
        )
        self.projection = keras.layers.Conv1D(
            self.units,
            window,
            padding="causal",
            kernel_initializer=glorot(next(seeds), 0),
        )
        self.projection.build((None, window, self.units))

    def first_kernel(self) -> keras.Variable:
        return self.first.kernel

    def encode_flat(self, rows: Tensor) -> Tensor:
        return self.projection(self.second(ops.elu(self.first(rows))))

    def decode_flat(self, embeddings: Tensor) -> Tensor:
        return ops.elu(self.third(embeddings))
