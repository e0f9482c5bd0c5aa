"""The temporal polynomial graph of Liu et al. (2022)."""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.layers.graph_layers import propagate
from keras_gnl.layers.heads import softmax
from keras_gnl.layers.torch_defaults import (
    normal,
    seed_stream,
    uniform,
    uniform_dense,
)
from keras_gnl.layers.transformer import layer_norm
from keras_gnl.tensors import SavesArguments, Shape, Tensor, glorot, register

SLOT_UNITS = 16


@register
class PolynomialGraph(SavesArguments, keras.layers.Layer):
    """Mixes nodes by a polynomial of one matrix, set by the time of day.

    The matrix `A` is `softmax(ReLU(EEᵀ))` plus the weight `links`, which is
    not trained. The output is `Σ a_k Aᵏ X W_k / ‖W_k‖`, shaped like the input.

    Args:
        num_slots: Slots into which the period is cut.
        order: The highest power of the matrix.
        embedding_units: Width of `E`.
        seed: Seed of the weights.

    Call arguments:
        inputs: Tensor `(batch, nodes, time, channels)`.
        slots: Integers `(batch, time)`.

    Example:

    >>> layer, slots = PolynomialGraph(num_slots=24), ops.zeros((2, 6), "int32")
    >>> tuple(layer(ops.zeros((2, 3, 6, 4)), slots).shape)
    (2, 3, 6, 4)
    >>> tuple(layer.graph(slots).shape)
    (2, 3, 3)
    """

    def __init__(
        self,
        num_slots: int,
        order: int = 3,
        embedding_units: int = 10,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_slots = check_count("num_slots", num_slots)
        self.order = check_count("order", order)
        self.embedding_units = check_count("embedding_units", embedding_units)
        self.seed = seed

    def build(self, inputs_shape: Shape) -> None:
        _, nodes, time, width = inputs_shape
        seeds = seed_stream(self.seed)
        self.links = self.add_weight(
            (nodes, nodes), "identity", trainable=False, name="links"
        )
        shapes = {
            "embedding": (nodes, self.embedding_units),
            "slots": (self.num_slots, SLOT_UNITS),
            "positions": (time, SLOT_UNITS),
        }
        self.embedding, self.slots, self.positions = (
            self.add_weight(shape, normal(seeds), name=name)
            for name, shape in shapes.items()
        )
        self.norm = layer_norm(SLOT_UNITS, 3)
        self.pool = self.add_weight((time,), uniform(time, seeds), name="pool")
        self.coefficients = uniform_dense(SLOT_UNITS, self.order + 1, seeds)
        self.kernels = self.add_weight(
            (self.order + 1, width, width),
            glorot(next(seeds), 0),
            name="kernels",
        )

    def call(self, inputs: Tensor, slots: Tensor) -> Tensor:
        pooled = ops.einsum("btc,t->bc", self._times(slots), self.pool)
        sizes = ops.sqrt(ops.sum(ops.square(self.kernels), axis=(1, 2)))
        factors = self.coefficients(pooled) / sizes
        matrix, total = self._matrix(), None
        # Horner's rule: no power of the matrix is formed.
        for power in range(self.order, -1, -1):
            term = ops.matmul(inputs, self.kernels[power])
            term *= factors[:, power, None, None, None]
            total = term if total is None else term + propagate(matrix, total)
        return total

    def graph(self, slots: Tensor) -> Tensor:
        """Returns `Σ a_k Aᵏ` at the last step, as `(batch, source, target)`."""
        matrix = self._matrix()
        powers = [ops.eye(matrix.shape[0]), matrix]
        while len(powers) <= self.order:
            powers.append(ops.matmul(powers[-1], matrix))
        factors = self.coefficients(self._times(slots)[:, -1])
        return ops.tensordot(factors, ops.stack(powers), axes=1)

    def penalty(self) -> Tensor:
        """Returns `(‖EEᵀ‖ - √c)²`, for `c` embedding units."""
        # EᵀE has the same norm, and is small.
        gram = ops.matmul(ops.transpose(self.embedding), self.embedding)
        size = ops.sqrt(ops.sum(ops.square(gram)))
        return ops.square(size - self.embedding_units**0.5)

    def _matrix(self) -> Tensor:
        scores = ops.matmul(self.embedding, ops.transpose(self.embedding))
        return ops.transpose(softmax(ops.relu(scores))) + self.links

    def _times(self, slots: Tensor) -> Tensor:
        codes = ops.one_hot(slots, self.num_slots)
        return self.norm(ops.matmul(codes, self.slots) + self.positions)
