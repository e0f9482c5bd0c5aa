"""Minimizes a cost by automatic differentiation, in one compiled loop.

The update is written out, because a Keras optimizer keeps variables: a loop
round it must be traced for each fit, which then takes 2 to 6 times as long on a
small table, and `Model.fit` 5 to 17 times. A `tf.distribute` scope would also
mirror those variables, though each worker fits on its own.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.tensors import Tensor

Objective = Callable[..., Tensor]
"""Maps a list of weights, a batch of indices and the data to costs."""

WARM_UP_STEPS = 20


def minimize(
    objective: Objective,
    weights: list[np.ndarray],
    batches: np.ndarray,
    data: Sequence[np.ndarray],
    rate: float,
    decay: float = 0.0,
) -> list[list[np.ndarray]]:
    """Takes a step of AdamW on each of `batches`, at a falling rate.

    Returns:
        The weights after 1/32, 1/16 and so on up to all of the steps.
    """
    steps = np.arange(1, len(batches) + 1, dtype="f4")
    rates = rate * np.minimum(steps / WARM_UP_STEPS, 1 - steps / len(steps))
    state = [(weight, 0 * weight, 0 * weight) for weight in weights]
    first, snapshots = 0, []
    for last in len(batches) >> np.arange(5, -1, -1):
        span = np.array([first, last], "int32")
        arguments = state, span, rates, np.float32(decay), batches, data
        state, first = compiled(_adamw, objective)(*arguments), last
        snapshots.append([weight for weight, _, _ in state])
    return snapshots


@functools.cache
def compiled(function: Callable, *fixed: Any) -> Callable:
    """Returns `function(*fixed, ...)` for nested arrays, compiled for the CPU.

    TensorFlow traces it once for all sizes, and so for all fits.
    """
    function, run = functools.partial(function, *fixed), None

    def call(*arrays: Any) -> Any:
        nonlocal run
        with keras.device("cpu:0"):
            run = run or _compile(function, arrays)
            return keras.tree.map_structure(np.asarray, run(*arrays))

    return call


def gradient(function: Callable, weights: list[Tensor]) -> list[Tensor]:
    """Returns the gradient of the sum of `function(weights)`."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.grad(lambda weights: function(weights).sum())(weights)
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(weights)
        values = function(weights)
    return tape.gradient(values, weights)


def _compile(function: Callable, arrays: tuple) -> Callable:
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(function)
    import tensorflow as tf

    specs = tf.nest.map_structure(
        lambda array: tf.TensorSpec([None] * array.ndim, array.dtype), arrays
    )
    # Scheduling such small operations would add a quarter or more to the time.
    # But unscheduled, a nested function, as in Student's t, can wait forever
    # for the thread that called it.
    in_turn = tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")
    traced = tf.function(function, autograph=False)
    traced = in_turn(traced.get_concrete_function)(*specs)
    graph = traced.graph.as_graph_def()
    bodies = [graph.node, *(each.node_def for each in graph.library.function)]
    nested = any("Call" in node.op for body in bodies for node in body)
    scheduled = tf.experimental.function_executor_type("DEFAULT")
    return (scheduled if nested else in_turn)(traced)


def _adamw(
    objective: Objective,
    state: list,
    span: Tensor,
    rates: Tensor,
    decay: Tensor,
    batches: Tensor,
    data: Sequence[Tensor],
) -> list:
    """Takes the steps in `span`, from each weight and its two moments."""

    def step(at: Tensor, state: list) -> list:
        gradients = gradient(
            lambda weights: objective(weights, batches[at], *data),
            [weight for weight, _, _ in state],
        )
        rate, unbias = rates[at], 1 - 0.99 ** ops.cast(at + 1, "float32")
        after = []
        for (weight, mean, square), slope in zip(state, gradients, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            move = mean / (ops.sqrt(square / unbias) + 1e-8) + decay * weight
            after.append((weight - rate * move, mean, square))
        return after

    return ops.fori_loop(span[0], span[1], step, state)
