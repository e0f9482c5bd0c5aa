"""MTGNN's curriculum: the steps ahead join the training one by one."""

from keras import ops

from keras_gnl.tensors import Tensor

STAGES, STAGES_WAITED = 15, 11
"""The published run lasts 15 stages, and its last horizon joins after 11."""


def steps_by(done: float, horizon: int) -> int:
    """Returns the steps that are taught once this share of training is done."""
    pace = max(1, (horizon - 1) / STAGES_WAITED)
    return min(1 + int(done * STAGES * pace), horizon)


def taught(forecast: Tensor, steps: Tensor, share_of_nodes: float) -> Tensor:
    """Returns `forecast`, with gradients for its first `steps` alone.

    They are those of a loss that is a mean over just those steps and the nodes
    that were drawn. So the curriculum works with any such loss.

    Args:
        forecast: Tensor `(batch, horizon, nodes)`.
        steps: How many are taught so far.
        share_of_nodes: The share of the nodes that were drawn.
    """
    joined = ops.arange(forecast.shape[1], dtype="float32") < steps
    weights = ops.cast(joined, forecast.dtype)[:, None]
    weights /= ops.mean(weights) * share_of_nodes
    constant = ops.stop_gradient(forecast)
    return constant + weights * (forecast - constant)
