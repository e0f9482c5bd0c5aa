"""Metrics pooled over all observed targets, not averaged batch by batch.

Where gaps cluster, the mean of batch means flatters a model. A target is
missing if it is NaN or equals `missing_value`.
"""

from typing import Any

import keras
from keras import ops

from keras_gnl.losses import masked_errors
from keras_gnl.tensors import Tensor

# Under their own prefix, since a loss has the same name.
register = keras.saving.register_keras_serializable(package="keras_gnl.metrics")


class PooledMetric(keras.metrics.Metric):
    """A sum over the observed targets, divided by their count.

    Args:
        missing_value: A target that stands for "not observed", like NaN.
    """

    default_name: str
    _direction = "down"

    def __init__(
        self, missing_value: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**{"name": self.default_name, **kwargs})
        self.missing_value = missing_value
        self.total = self.add_variable((), "zeros", name="total")
        self.count = self.add_variable((), "zeros", name="count")

    def terms(
        self, errors: Tensor, targets: Tensor, observed: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Returns each target's cost, and whether it counts."""
        raise NotImplementedError

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> None:
        y_pred = ops.convert_to_tensor(y_pred, self.dtype)
        cost, counted = self.terms(
            *masked_errors(y_true, y_pred, self.missing_value)
        )
        if sample_weight is not None:
            weight = ops.convert_to_tensor(sample_weight, self.dtype)
            while len(weight.shape) < len(cost.shape):
                weight = weight[..., None]
            cost, counted = cost * weight, counted * weight
        self.total.assign_add(ops.sum(cost))
        self.count.assign_add(ops.sum(counted))

    def result(self) -> Tensor:
        return ops.divide_no_nan(self.total, self.count)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "missing_value": self.missing_value}


@register
class MaskedMAE(PooledMetric):
    """Mean absolute error."""

    default_name = "mae"

    def terms(
        self, errors: Tensor, targets: Tensor, observed: Tensor
    ) -> tuple[Tensor, Tensor]:
        return ops.abs(errors), observed


@register
class MaskedRMSE(PooledMetric):
    """Root mean squared error."""

    default_name = "rmse"

    def terms(
        self, errors: Tensor, targets: Tensor, observed: Tensor
    ) -> tuple[Tensor, Tensor]:
        return ops.square(errors), observed

    def result(self) -> Tensor:
        return ops.sqrt(super().result())


@register
class MaskedMAPE(PooledMetric):
    """Mean absolute percentage error, over the targets that are not zero."""

    default_name = "mape"

    def terms(
        self, errors: Tensor, targets: Tensor, observed: Tensor
    ) -> tuple[Tensor, Tensor]:
        cost = 100 * ops.abs(ops.divide_no_nan(errors, targets))
        return cost, ops.abs(ops.sign(targets))
