"""Turns errors into attention over a bank of graphs."""

import functools
import operator

import keras
from keras import ops

from keras_gnl.switching_var.model import LARGEST_SURPRISE
from keras_gnl.tensors import Tensor


def add_evidence(evidence: Tensor, errors: Tensor, tempo: Tensor) -> Tensor:
    """Returns the decaying sum of squared errors, one row later.

    Args:
        evidence: The sum so far, `(batch, nodes, graphs)`.
        errors: Each graph's new errors in units of the noise; 0 if missing.
        tempo: The odds of the decay, and the weights of a node's own evidence
            and of everyone's, as logarithms.
    """
    surprise = ops.minimum(ops.square(errors), LARGEST_SURPRISE)
    # Graphs learn to predict better, not to draw or shun attention.
    return ops.sigmoid(tempo[0]) * evidence + ops.stop_gradient(surprise)


def shares_of(
    evidence: Tensor, tempo: Tensor, least: float, bias: Tensor = 0.0
) -> Tensor:
    """Returns each node's attention to each graph, shaped like `evidence`.

    Attention below the share `least` is none, so that absent edges are 0.
    """
    if evidence.shape[-1] == 1:
        return ops.ones_like(evidence)
    logits = (
        bias
        - ops.exp(tempo[1]) * evidence
        - ops.exp(tempo[2]) * ops.sum(evidence, 1, keepdims=True)
    )
    shares = keras.activations.softmax(logits, axis=-1)
    shares = ops.relu(shares - min(least, 0.5 / evidence.shape[-1]))
    return shares / add_up(shares, -1)[..., None]


def add_up(values: Tensor, axis: int) -> Tensor:
    """Sums over a short axis. XLA fuses additions, but not a reduction."""
    return functools.reduce(operator.add, ops.unstack(values, axis=axis))
