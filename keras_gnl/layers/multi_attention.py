"""The blocks of GMAN (Zheng et al. 2020).

Tensors are `(batch, time, nodes, channels)`.
"""

from typing import Any

import keras
from keras import ops

from keras_gnl.layers.heads import attend, attention_weights
from keras_gnl.layers.torch_defaults import seed_stream
from keras_gnl.tensors import (
    SavesArguments,
    Shape,
    Tensor,
    dense,
    glorot,
    register,
)


class NormedDense(keras.layers.Layer):
    """`ReLU(BatchNorm(Dense(x)))`, and optionally a plain dense layer after.

    Args:
        inputs: Width of the input.
        units: Width after the first dense layer.
        outputs: Width after the second, if there is one.
        seed: Seed of the weights.
    """

    def __init__(
        self, inputs: int, units: int, outputs: int | None, seed: int | None
    ) -> None:
        super().__init__()
        self.first = dense(inputs, units, glorot(seed, 0))
        self.norm = keras.layers.BatchNormalization(momentum=0.9)
        self.norm.build((None, units))
        self.second = None
        if outputs:
            self.second = dense(units, outputs, glorot(seed, 1))

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        rows = self.first(ops.reshape(inputs, (-1, inputs.shape[-1])))
        rows = ops.relu(self.norm(rows, training=training))
        if self.second:
            rows = self.second(rows)
        return ops.reshape(rows, (-1, *inputs.shape[1:-1], rows.shape[-1]))


def attend_over_time(
    queries: Tensor, keys: Tensor, values: Tensor, num_heads: int, causal: bool
) -> Tensor:
    """Returns multi-head attention along time, at each node alone."""
    queries, keys, values = (
        ops.swapaxes(part, 1, 2) for part in (queries, keys, values)
    )
    weights = attention_weights(queries, keys, num_heads, causal)
    return ops.swapaxes(attend(weights, values), 1, 2)


@register
class MultiAttentionBlock(SavesArguments, keras.layers.Layer):
    """Attends over nodes and over earlier steps, and gates between the two.

    Args:
        num_heads: Number of heads. It must divide the channels.
        seed: Seed of the weights.

    Call arguments:
        hidden: The state, to which the result is added.
        embedding: Says which node and time it is; shaped like `hidden`.

    Example:

    >>> hidden = embedding = ops.zeros((2, 6, 3, 4))
    >>> tuple(MultiAttentionBlock(num_heads=2)(hidden, embedding).shape)
    (2, 6, 3, 4)
    """

    def __init__(
        self, num_heads: int, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.seed = num_heads, seed

    def build(self, hidden_shape: Shape) -> None:
        width, seeds = hidden_shape[-1], seed_stream(self.seed)
        # Queries, keys and values of both attentions, in one product.
        self.project = NormedDense(2 * width, 6 * width, None, next(seeds))
        self.spatial, self.temporal, self.fuse = (
            NormedDense(width, width, width, next(seeds)) for _ in range(3)
        )
        self.gate = dense(2 * width, width, glorot(self.seed, 4))

    def call(
        self, hidden: Tensor, embedding: Tensor, training: bool = False
    ) -> Tensor:
        queries, keys, values, *in_time = self._parts(
            hidden, embedding, training
        )
        weights = attention_weights(queries, keys, self.num_heads)
        spatial = self.spatial(attend(weights, values), training=training)
        queries, keys, values = in_time
        temporal = self.temporal(
            attend_over_time(queries, keys, values, self.num_heads, True),
            training=training,
        )
        gate = ops.sigmoid(self.gate(ops.concatenate([spatial, temporal], -1)))
        fused = temporal + gate * (spatial - temporal)
        return hidden + self.fuse(fused, training=training)

    def graph(self, hidden: Tensor, embedding: Tensor) -> Tensor:
        """Returns the last step's attention, `(batch, source, target)`."""
        parts = self._parts(hidden[:, -1:], embedding[:, -1:], False)
        weights = attention_weights(parts[0], parts[1], self.num_heads)
        return ops.swapaxes(ops.mean(weights[:, 0], axis=1), 1, 2)

    def _parts(
        self, hidden: Tensor, embedding: Tensor, training: bool
    ) -> list[Tensor]:
        joined = ops.concatenate([hidden, embedding], axis=-1)
        return ops.split(self.project(joined, training=training), 6, axis=-1)
