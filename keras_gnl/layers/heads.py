"""Scaled dot-product attention, with the channels split into heads."""

import numpy as np
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.tensors import Tensor

MASKED_SCORE = -1e9


def check_heads(num_heads: int, units: int) -> int:
    """Returns `num_heads` if that many heads can share `units` channels."""
    if units % check_count("num_heads", num_heads):
        raise ValueError(
            "`units` must be a multiple of `num_heads`. "
            f"Received: units={units}, num_heads={num_heads}"
        )
    return int(num_heads)


def attention_weights(
    queries: Tensor, keys: Tensor, num_heads: int, causal: bool = False
) -> Tensor:
    """Returns the weights `(batch, groups, heads, queries, keys)`.

    Args:
        queries: Tensor `(batch, groups, queries, channels)`. Each group, such
            as a node, attends on its own.
        keys: Tensor `(batch, groups, keys, channels)`.
        num_heads: Must divide the channels.
        causal: Whether query `t` is limited to the keys up to `t`.
    """
    scale = (keys.shape[-1] // num_heads) ** -0.5
    scores = ops.matmul(
        _split(queries * scale, num_heads),
        ops.swapaxes(_split(keys, num_heads), -1, -2),
    )
    if causal:
        scores += np.triu(np.full(scores.shape[-2:], MASKED_SCORE, "f4"), 1)
    return softmax(scores)


def softmax(scores: Tensor) -> Tensor:
    """As Keras's on the last axis, which warns if that has one entry."""
    return ops.softmax(scores) if scores.shape[-1] > 1 else 1 + 0 * scores


def attend(weights: Tensor, values: Tensor) -> Tensor:
    """Mixes `values`, shaped like the keys, and joins the heads again."""
    _, groups, num_heads, length, _ = weights.shape
    mixed = ops.matmul(weights, _split(values, num_heads))
    return ops.reshape(
        ops.swapaxes(mixed, 2, 3), (-1, groups, length, values.shape[-1])
    )


def _split(values: Tensor, num_heads: int) -> Tensor:
    _, groups, length, channels = values.shape
    shape = (-1, groups, length, num_heads, channels // num_heads)
    return ops.swapaxes(ops.reshape(values, shape), 2, 3)
