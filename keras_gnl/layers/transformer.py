"""The two halves of a post-norm Transformer layer, for each node alone."""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.layers.heads import attend, attention_weights
from keras_gnl.layers.product_dropout import ProductDropout
from keras_gnl.layers.torch_defaults import seed_stream, uniform_dense
from keras_gnl.tensors import (
    SavesArguments,
    Shape,
    Tensor,
    built,
    derive_seed,
    glorot,
    register,
)


def layer_norm(width: int, rank: int) -> keras.layers.LayerNormalization:
    """Returns a built norm over the last of `rank` axes."""
    layer = keras.layers.LayerNormalization(epsilon=1e-6)
    return built(layer, (None,) * (rank - 1) + (width,))


def _rows(values: Tensor) -> Tensor:
    """Returns a matrix, on which a product and its gradients are plain ones."""
    return ops.reshape(values, (-1, values.shape[-1]))


class _Residual(SavesArguments, keras.layers.Layer):
    """Adds a change to its input, under dropout, and normalises the sum."""

    def __init__(
        self,
        units: int,
        dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
        self.dropout = check_number("dropout", dropout, 0, 1)
        self.seed = seed
        self.drop = ProductDropout(dropout, seed=derive_seed(seed, 9))

    def build(self, input_shape: Shape) -> None:
        self.norm = layer_norm(input_shape[-1], 2)

    def _close(self, inputs: Tensor, change: Tensor, training: bool) -> Tensor:
        change = self.drop(_rows(change), training=training)
        closed = self.norm(_rows(inputs) + change)
        return ops.reshape(closed, (-1, *inputs.shape[1:]))


@register
class FeedForward(_Residual):
    """`LayerNorm(x + Dropout(Dense(ReLU(Dense(x)))))` on the last axis.

    Args:
        units: Width between the two dense layers.
        dropout: Share that is dropped in training.
        seed: Seed of the weights and the dropout.

    Example:

    >>> tuple(FeedForward(16)(ops.zeros((2, 3, 6, 4))).shape)
    (2, 3, 6, 4)
    """

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        width, seeds = input_shape[-1], seed_stream(self.seed)
        self.widen = uniform_dense(width, self.units, seeds, "relu")
        self.narrow = uniform_dense(self.units, width, seeds)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        change = self.narrow(self.widen(_rows(inputs)))
        return self._close(inputs, change, training)


@register
class TimeAttention(_Residual):
    """Multi-head attention along time, with a residual and a layer norm.

    Input and output are `(batch, nodes, time, channels)`: nodes come first
    here, since each attends on its own. The projections have no biases.

    Args:
        units: Size of a head.
        num_heads: Number of heads.
        dropout: Share of the attention and the output dropped in training.
        causal: Whether step `t` sees only the steps up to `t`.
        seed: Seed of the weights and the dropout.

    Call arguments:
        inputs: The queries.
        memory: What `remember` made of the steps to attend to. By default
            they are the inputs themselves.

    Example:

    >>> layer = TimeAttention(2, num_heads=2, causal=True)
    >>> tuple(layer(ops.zeros((2, 3, 6, 4))).shape)
    (2, 3, 6, 4)
    """

    def __init__(
        self,
        units: int,
        num_heads: int = 1,
        dropout: float = 0.0,
        causal: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, dropout, seed, **kwargs)
        self.num_heads = check_count("num_heads", num_heads)
        self.causal = causal

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        outer, inner = input_shape[-1], self.num_heads * self.units
        shapes = {
            "query": (outer, inner),
            "key": (outer, inner),
            "value": (outer, inner),
            "output": (inner, outer),
        }
        self.query, self.key, self.value, self.join = (
            self.add_weight(shape, glorot(self.seed, number), name=name)
            for number, (name, shape) in enumerate(shapes.items())
        )

    def remember(self, steps: Tensor) -> list[Tensor]:
        """Returns keys and values, which a decoder reads at every step."""
        return [ops.matmul(steps, self.key), ops.matmul(steps, self.value)]

    def call(
        self,
        inputs: Tensor,
        memory: list[Tensor] | None = None,
        training: bool = False,
    ) -> Tensor:
        keys, values = memory or self.remember(inputs)
        weights = attention_weights(
            ops.matmul(inputs, self.query), keys, self.num_heads, self.causal
        )
        mixed = attend(self.drop(weights, training=training), values)
        return self._close(inputs, ops.matmul(mixed, self.join), training)
