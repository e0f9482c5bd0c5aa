"""Turns errors into attention over a bank of graphs."""

import functools
import operator

import keras
from keras import ops

from keras_gnl.switching_var.config import MAX_SQUARED_ERROR
from keras_gnl.tensors import Tensor


def add_loss(losses: Tensor, errors: Tensor, gating: Tensor) -> Tensor:
    """Returns the discounted sum of squared errors, one row later.

    Args:
        losses: The sum so far, `(batch, nodes, graphs)`.
        errors: Each graph's new errors in units of the noise; 0 if missing.
        gating: As in `switching_var.Bank`.
    """
    squares = ops.minimum(ops.square(errors), MAX_SQUARED_ERROR)
    # Graphs learn to predict better, not to draw or shun attention.
    return ops.sigmoid(gating[0]) * losses + ops.stop_gradient(squares)


def attention_of(
    losses: Tensor, gating: Tensor, least: float, bias: Tensor = 0.0
) -> Tensor:
    """Returns each node's attention to each graph, shaped like `losses`.

    Attention below the share `least` is none, so that absent edges are 0.
    """
    if losses.shape[-1] == 1:
        return ops.ones_like(losses)
    logits = (
        bias
        - ops.exp(gating[1]) * losses
        - ops.exp(gating[2]) * ops.sum(losses, 1, keepdims=True)
    )
    attention = keras.activations.softmax(logits, axis=-1)
    attention = ops.relu(attention - min(least, 0.5 / losses.shape[-1]))
    return attention / add_up(attention, -1)[..., None]


def add_up(values: Tensor, axis: int) -> Tensor:
    """Sums over a short axis. XLA fuses additions, but not a reduction."""
    return functools.reduce(operator.add, ops.unstack(values, axis=axis))
