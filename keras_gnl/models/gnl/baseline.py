"""What the seasons and the known future say about each node."""

from typing import Any

import keras
from keras import ops

from keras_gnl.tensors import Shape, Tensor


class Baseline(keras.layers.Layer):
    """A linear model for each node, set from data and not trained.

    It takes seasonal terms `(batch, time, terms)` and covariates `(batch,
    time, nodes, covariates)` and returns `(batch, time, nodes)`. Taking it
    out first keeps a shared cycle from looking like edges.
    """

    def __init__(self, num_nodes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_nodes = num_nodes

    def build(self, terms_shape: Shape, future_shape: Shape) -> None:
        shape = (self.num_nodes, terms_shape[-1] + future_shape[-1])
        self.kernel = self.add_weight(
            shape, "zeros", trainable=False, name="kernel"
        )

    def call(self, terms: Tensor, future: Tensor) -> Tensor:
        seasonal, known = ops.split(self.kernel, [terms.shape[-1]], axis=1)
        return ops.matmul(terms, ops.transpose(seasonal)) + ops.sum(
            future * known, -1
        )
