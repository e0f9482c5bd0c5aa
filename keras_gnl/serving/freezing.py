"""Freezes a function's weights, and computes ahead what they alone decide.

Shapes and fusion are left to Grappler, as the server loads the graph. But with
weights that are merely made constants, and without `Products`, a step at 207
series takes 1.6 times as long, and a window 1.2 times.
"""

import hashlib

import numpy as np
import tensorflow as tf

from keras_gnl.serving.products import Products
from keras_gnl.serving.signatures import Function, Tensors

Plan = dict[tf.Operation, list[tf.Tensor]]
"""Operations in an order in which they can run, each with its inputs."""


LARGEST_CONSTANT = 1_000_000
"""Larger arrays become variables, because a graph's file ends at 2 GiB."""


class Constants:
    """Puts arrays into graphs. All signatures share one copy of a large one."""

    def __init__(self) -> None:
        self.variables: dict[tuple, tf.Variable] = {}

    def tensor(self, array: np.ndarray) -> tf.Tensor:
        """Returns `array` as a tensor of the graph that is being traced."""
        if np.size(array) <= LARGEST_CONSTANT:
            return tf.constant(array)
        digest = hashlib.sha256(np.ascontiguousarray(array).data).digest()
        key = (array.shape, array.dtype, digest)
        if key not in self.variables:
            with tf.init_scope():
                self.variables[key] = tf.Variable(array, trainable=False)
        return self.variables[key].read_value()


def frozen(
    function: Function, constants: Constants, inputs: Tensors
) -> Tensors:
    """Adds `function(inputs)` to the graph that is being traced.

    All that depends on the weights alone is computed now.
    """
    specs = {k: tf.TensorSpec.from_tensor(v) for k, v in inputs.items()}
    traced = tf.function(function, autograph=False).get_concrete_function(specs)
    graph = traced.graph
    given = zip(graph.inputs, tf.nest.flatten(inputs), strict=False)
    values = {inner.name: outer for inner, outer in given}
    plan, outputs = _plan(graph)
    varying = set(values)
    for op, needs in plan.items():
        # A loop's list of results can't be held as an array.
        opaque = any(tensor.dtype == tf.variant for tensor in op.outputs)
        if opaque or any(tensor.name in varying for tensor in needs):
            varying.update(tensor.name for tensor in op.outputs)
    moving = {op: plan[op] for op in plan if op.outputs[0].name in varying}
    wanted = {
        tensor.name
        for needs in [*moving.values(), outputs.values()]
        for tensor in needs
        if tensor.name not in varying and tensor.dtype != tf.resource
    }
    captured = {inner.name: outer for outer, inner in graph.captures}

    def fixed_part() -> Tensors:
        known = dict(captured)
        _add_functions(graph)
        for op, needs in plan.items():
            if op not in moving:
                _name(known, op, _copy(op, [known[t.name] for t in needs]))
        return {name: known[name] for name in wanted}

    with tf.init_scope():
        compute = tf.function(fixed_part, autograph=False)
        results = compute.get_concrete_function()()
        arrays = {name: value.numpy() for name, value in results.items()}

    def value(tensor: tf.Tensor) -> tf.Tensor:
        if tensor.name not in values:
            # A loop reads its weights itself, through a captured handle.
            values[tensor.name] = (
                constants.tensor(arrays[tensor.name])
                if tensor.name in arrays
                else captured[tensor.name]
            )
        return values[tensor.name]

    _add_functions(graph)
    products = Products(arrays, constants.tensor)
    for op, needs in moving.items():
        made = products.rewrite(op, needs, value)
        _name(values, op, made or _copy(op, list(map(value, needs))))
    return {name: value(tensor) for name, tensor in outputs.items()}


def _plan(graph: tf.Graph) -> tuple[Plan, Tensors]:
    """Returns the operations that the outputs need, each only once."""
    plan: Plan = {}
    same: Tensors = {tensor.name: tensor for tensor in graph.inputs}
    seen: dict[tuple, tf.Operation] = {}
    for op in graph.get_operations():
        if op.type == "Placeholder":
            continue
        node, needs = op.node_def, [same[t.name] for t in op.inputs]
        node.ClearField("name")
        node.ClearField("input")
        settings = node.SerializeToString(deterministic=True)
        first = seen.setdefault((settings, *(t.name for t in needs)), op)
        plan[first] = needs
        _name(same, op, needs if op.type == "Identity" else first.outputs)
    outputs = {k: same[v.name] for k, v in graph.structured_outputs.items()}
    needed = {tensor.op for tensor in outputs.values()}
    for op in reversed(plan):
        if op in needed:
            needed.update(tensor.op for tensor in plan[op])
    return {op: plan[op] for op in plan if op in needed}, outputs


def _copy(op: tf.Operation, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
    copy = tf.compat.v1.get_default_graph().create_op(
        op.type,
        inputs,
        [tensor.dtype for tensor in op.outputs],
        attrs=dict(op.node_def.attr),
    )
    for new, old in zip(copy.outputs, op.outputs, strict=True):
        new.set_shape(old.shape)
    return copy.outputs


def _add_functions(graph: tf.Graph) -> None:
    """Makes the bodies of loops and branches known to the present graph."""
    library = graph.as_graph_def().library
    tf.graph_util.import_graph_def(tf.compat.v1.GraphDef(library=library))


def _name(values: Tensors, op: tf.Operation, results: list[tf.Tensor]) -> None:
    values.update(zip((t.name for t in op.outputs), results, strict=True))
