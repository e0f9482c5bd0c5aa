"""Which weights a penalty covers, how large they are, and how they shrink."""

import re
from collections.abc import Sequence

import keras
from keras import ops

from keras_gnl.tensors import Tensor


def choose(
    variables: Sequence[keras.Variable], penalize: str, exclude: str
) -> list[bool]:
    """Flags the variables whose path matches `penalize` but not `exclude`."""
    paths = [variable.path for variable in variables]
    for name, pattern in [("penalize", penalize), ("exclude", exclude)]:
        if pattern and not any(re.search(pattern, path) for path in paths):
            raise ValueError(
                f"{name}={pattern!r} matches none of the variables {paths}."
            )
    return [
        bool(re.search(penalize, path))
        and not (exclude and re.search(exclude, path))
        for path in paths
    ]


def group_axis(variable: keras.Variable) -> int | None:
    """Returns the axis along which weights go to zero together, if any."""
    return getattr(variable, "group_axis", None)


def sizes(weights: Tensor, axis: int | None) -> Tensor:
    """Returns each weight's absolute value, or the norms along `axis`."""
    if axis is None:
        return ops.abs(weights)
    return ops.sqrt(ops.sum(ops.square(weights), axis=axis, keepdims=True))


def shrink(weights: Tensor, threshold: Tensor, axis: int | None) -> Tensor:
    """Soft-thresholds each weight, or each group along `axis`."""
    size = sizes(weights, axis)
    return weights * (ops.relu(size - threshold) / ops.maximum(size, 1e-30))


def refuse_second_penalty(
    variable: keras.Variable, regularizer: object
) -> None:
    """Raises if `regularizer` would add to a proximal step on `variable`."""
    if getattr(regularizer, "l1", 0) or getattr(regularizer, "beta", 0):
        raise ValueError(
            f"{variable.path} has both a {type(regularizer).__name__} "
            "regularizer and a proximal optimizer's `beta`, so its penalty "
            "would count twice. Drop one, or `exclude` the variable."
        )
