"""Losses that skip missing targets.

Targets and forecasts are `(batch, horizon, nodes, 1)`. A target is missing if
it is NaN or equals `missing_value`; otherwise zero is a value like any other.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.tensors import Tensor, register, split_missing


def masked_errors(
    y_true: Tensor, y_pred: Tensor, missing_value: float | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns errors and targets, both 0 where missing, and the flag."""
    y_true = ops.reshape(ops.cast(y_true, y_pred.dtype), ops.shape(y_pred))
    if missing_value is not None:
        y_true = ops.where(y_true == missing_value, np.nan, y_true)
    targets, observed = split_missing(y_true)
    return (y_pred - targets) * observed, targets, observed


class MaskedLoss(keras.losses.Loss):
    """The mean of a function of the error over a batch's observed targets.

    Args:
        missing_value: A target that stands for "not observed", like NaN.
        node_weights: Optional factor on the errors of each node, such as one
            over its spread.
    """

    def __init__(
        self,
        missing_value: float | None = None,
        node_weights: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.missing_value = missing_value
        self.node_weights = (
            None if node_weights is None else np.asarray(node_weights).tolist()
        )

    def cost(self, errors: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        errors, _, observed = masked_errors(y_true, y_pred, self.missing_value)
        if self.node_weights is not None:
            errors *= ops.convert_to_tensor(self.node_weights, errors.dtype)[
                :, None
            ]
        # One value for each window, whose mean is the mean over the observed.
        axes = tuple(range(1, len(errors.shape)))
        count = ops.mean(ops.sum(observed, axis=axes))
        return ops.divide_no_nan(ops.sum(self.cost(errors), axis=axes), count)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "missing_value": self.missing_value,
            "node_weights": self.node_weights,
        }


@register
class MaskedMAE(MaskedLoss):
    """Mean absolute error over the observed targets; 0 if there are none.

    Example:

    >>> targets = np.array([[60, 0, np.nan, 55]])
    >>> float(MaskedMAE(missing_value=0)(targets, np.full((1, 4), 50.0)))
    7.5
    """

    def cost(self, errors: Tensor) -> Tensor:
        return ops.abs(errors)


@register
class MaskedMSE(MaskedLoss):
    """Mean squared error over the observed targets; 0 if there are none."""

    def cost(self, errors: Tensor) -> Tensor:
        return ops.square(errors)
