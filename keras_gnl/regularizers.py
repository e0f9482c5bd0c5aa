"""The lasso penalty as a term of the loss: GNL-F and GNL-PW.

Neither gives exact zeros, so an edge counts only above `EDGE_THRESHOLD`.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_number
from keras_gnl.optimizers.proximal_optimizer import (
    choose,
    group_axis,
    proximal_optimizer,
    refuse_second_penalty,
)
from keras_gnl.tensors import Tensor, register

__all__ = ["EDGE_THRESHOLD", "Frobenius", "PiecewiseL1", "prune"]

EDGE_THRESHOLD = 0.02
"""The norm that an edge's weights must reach, in standard deviations."""


class NormPenalty(keras.Regularizer):
    """A sum of norms times `beta`, whose gradient at zero is zero.

    Args:
        beta: Weight of the penalty.
    """

    def __init__(self, beta: float = 0.01) -> None:
        self.beta = check_number("beta", beta)

    def attach(
        self, model: keras.Model, penalize: str = "", exclude: str = ""
    ) -> None:
        """Puts the penalty on a built model's weights. Compile afterwards.

        A `NetworkModel` saves it. Other models save only the regularizers
        that their layers were given.

        Args:
            model: Any Keras model.
            penalize: A regular expression that picks variables by their path.
                By default, all trainable ones are penalised.
            exclude: A regular expression for those that are not.
        """
        variables = model.trainable_weights
        if not variables:
            raise ValueError("The model has no weights yet. Build it first.")
        flags = choose(variables, penalize, exclude)
        chosen = [v for v, flag in zip(variables, flags, strict=True) if flag]
        optimizer = proximal_optimizer(model)
        shrunk = optimizer.penalized if optimizer and optimizer.beta else []
        for variable in chosen:
            if any(variable is other for other in shrunk):
                refuse_second_penalty(variable, self)
            if not isinstance(variable.regularizer, NormPenalty | None):
                raise ValueError(
                    f"{variable.path} has a regularizer already. `exclude` it."
                )
        for variable in chosen:
            variable.regularizer = self._suited_to(variable)

    def _suited_to(self, variable: keras.Variable) -> "NormPenalty":
        return self

    def get_config(self) -> dict[str, Any]:
        return {"beta": self.beta}


@register
class Frobenius(NormPenalty):
    """GNL-F: `beta` times a variable's Frobenius norm, which is not squared.

    Example:

    >>> float(Frobenius(0.5)(ops.array([[3.0, 0.0], [0.0, -4.0]])))
    2.5
    """

    def __call__(self, weights: Tensor) -> Tensor:
        return self.beta * _norm(weights, axis=None)


@register
class PiecewiseL1(NormPenalty):
    """GNL-PW: `beta` times the ℓ1 norm, with the slopes -1, 0 and 1.

    On TensorFlow and without groups, it equals `keras.regularizers.L1`. On
    JAX that one has the slope 1 at zero, which equation 13 does not.

    Args:
        beta: Weight of the penalty.
        group_axis: If given, the penalty is the sum of the norms along it.
            `attach` takes it from each variable.

    Example:

    >>> float(PiecewiseL1(0.5)(ops.array([[3.0, 0.0], [0.0, -4.0]])))
    3.5
    """

    def __init__(
        self, beta: float = 0.01, group_axis: int | None = None
    ) -> None:
        super().__init__(beta)
        self.group_axis = group_axis

    def __call__(self, weights: Tensor) -> Tensor:
        if self.group_axis is not None:
            return self.beta * ops.sum(_norm(weights, self.group_axis))
        signs = ops.stop_gradient(ops.sign(weights))
        return self.beta * ops.sum(signs * weights)

    def _suited_to(self, variable: keras.Variable) -> NormPenalty:
        axis = group_axis(variable)
        return self if axis is None else PiecewiseL1(self.beta, axis)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "group_axis": self.group_axis}


def prune(model: keras.Model) -> None:
    """Zeroes the edges in a model's banks that are below `EDGE_THRESHOLD`.

    `Forecaster` does this itself. After `model.fit` with `Frobenius` or
    `PiecewiseL1`, call it before you read `model.graph`.
    """
    for variable in model.trainable_weights:
        variable.assign(pruned(variable))


def pruned(variable: keras.Variable) -> np.ndarray:
    """Returns a variable's values as `prune` would leave them."""
    values, axis = variable.numpy(), group_axis(variable)
    if axis is None:
        return values
    norms = np.linalg.norm(values, axis=axis, keepdims=True)
    return values * (norms >= EDGE_THRESHOLD)


def _norm(weights: Tensor, axis: int | None) -> Tensor:
    """The root's slope at zero is infinite, so zero never reaches it."""
    squares = ops.sum(ops.square(weights), axis=axis)
    root = ops.sqrt(ops.where(squares > 0, squares, 1.0))
    return ops.where(squares > 0, root, 0.0)
