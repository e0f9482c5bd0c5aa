"""Rewrites a function for speed, given that its weights no longer change.

At batch 1, a model's time goes to hundreds of small operations, and many of
them concern only weights or shapes. The server's own optimiser leaves most of
those, because the weights are variables and the batch size is unknown.
"""

import numpy as np
import tensorflow as tf

from keras_gnl.serving.constants import Constants
from keras_gnl.serving.products import Products
from keras_gnl.serving.signatures import Function, Tensors

Plan = dict[tf.Operation, list[tf.Tensor]]
"""Operations in an order in which they can run, each with its inputs."""


def folded(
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
    products = Products(arrays, constants)
    for op, needs in moving.items():
        made = products.rewrite(op, needs, value)
        _name(values, op, made or _on_rows(op, list(map(value, needs))))
    return {name: value(tensor) for name, tensor in outputs.items()}


def _plan(graph: tf.Graph) -> tuple[Plan, Tensors]:
    """Returns the operations that the outputs need, each only once."""
    plan: Plan = {}
    same: Tensors = {tensor.name: tensor for tensor in graph.inputs}
    seen: dict[tuple, tf.Operation] = {}
    for op in graph.get_operations():
        if op.type == "Placeholder":
            continue
        shape, node = _known_shape(op), op.node_def
        needs = [same[t.name] for t in op.inputs[: 1 if shape else None]]
        node.ClearField("name")
        node.ClearField("input")
        settings = node.SerializeToString(deterministic=True)
        first = seen.setdefault((settings, shape, *(t.name for t in needs)), op)
        plan[first] = needs
        _name(same, op, needs if op.type == "Identity" else first.outputs)
    outputs = {k: same[v.name] for k, v in graph.structured_outputs.items()}
    needed = {tensor.op for tensor in outputs.values()}
    for op in reversed(plan):
        if op in needed:
            needed.update(tensor.op for tensor in plan[op])
    return {op: plan[op] for op in plan if op in needed}, outputs


def _known_shape(op: tf.Operation) -> tuple[int, ...] | None:
    """Returns a reshape's target, if at most one size is unknown."""
    if op.type != "Reshape" or not op.outputs[0].shape.rank:
        return None
    inferred = np.array(op.outputs[0].shape.as_list(), float)
    sizes = np.fmax(inferred, _sizes(op.inputs[1]))
    sizes = np.nan_to_num(sizes, nan=-1).astype(int).tolist()
    return None if sizes.count(-1) > 1 or 0 in sizes else tuple(sizes)


def _sizes(tensor: tf.Tensor) -> np.ndarray:
    """Evaluates the shapes of `tensordot`, with NaN for what is unknown."""
    op = tensor.op
    if op.type == "Shape" and op.inputs[0].shape.rank:
        return np.array(op.inputs[0].shape.as_list(), float)
    if op.type == "GatherV2" and op.inputs[0].op.type == "Shape":
        places = tf.get_static_value(op.inputs[1])
        if places is not None:
            return _sizes(op.inputs[0])[places]
    if op.type == "Prod" and not tensor.shape.rank:
        return np.array(_sizes(op.inputs[0]).prod())
    if op.type == "Pack" and tensor.shape.rank == 1:
        return np.array([_sizes(part) for part in op.inputs])
    return np.array(np.nan)


def _on_rows(op: tf.Operation, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
    """Copies `op`, ahead of a reshape that it does not need.

    A dense layer turns a batch into rows and back. If its bias and activation
    act on the rows, the runtime fuses them with the product.
    """
    if op.type in ("BiasAdd", "Relu") and inputs[0].op.type == "Reshape":
        rows, shape = inputs[0].op.inputs
        if rows.shape[-1] and rows.shape[-1] == inputs[0].shape[-1]:
            act = tf.nn.bias_add if op.type == "BiasAdd" else tf.nn.relu
            return [tf.reshape(act(rows, *inputs[1:]), shape)]
    return _copy(op, inputs)


def _copy(op: tf.Operation, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
    if shape := _known_shape(op):
        return [tf.reshape(inputs[0], shape)]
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
