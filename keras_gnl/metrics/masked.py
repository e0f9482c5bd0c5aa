"""What all metrics share: they leave missing targets out."""

from typing import Any

import keras
from keras import ops

from keras_gnl.losses import masked_errors
from keras_gnl.tensors import SavesArguments, Tensor

# Under their own prefix, since a loss has the same name.
register = keras.saving.register_keras_serializable(package="keras_gnl.metrics")


class MaskedMetric(SavesArguments, keras.metrics.Metric):
    """A metric that leaves missing targets out.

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

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> None:
        y_pred = ops.convert_to_tensor(y_pred, self.dtype)
        y_true = ops.convert_to_tensor(y_true, self.dtype)
        errors, targets, observed = masked_errors(
            y_true, y_pred, self.missing_value
        )
        weight = ops.convert_to_tensor(
            1.0 if sample_weight is None else sample_weight, self.dtype
        )
        while len(weight.shape) < len(errors.shape):
            weight = weight[..., None]
        self.accumulate(y_pred, errors, targets, observed * weight)

    def accumulate(
        self, forecast: Tensor, errors: Tensor, targets: Tensor, weights: Tensor
    ) -> None:
        """Takes a batch in; a missing target has a weight of 0."""
        raise NotImplementedError


class PooledMetric(MaskedMetric):
    """A sum over the observed targets, divided by their count.

    Args:
        missing_value: A target that stands for "not observed", like NaN.
    """

    def __init__(
        self, missing_value: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(missing_value, **kwargs)
        self.total = self.add_variable((), "zeros", name="total")
        self.count = self.add_variable((), "zeros", name="count")

    def terms(self, errors: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Returns each target's cost, and whether it counts."""
        raise NotImplementedError

    def accumulate(
        self, forecast: Tensor, errors: Tensor, targets: Tensor, weights: Tensor
    ) -> None:
        cost, counted = self.terms(errors, targets)
        self.total.assign_add(ops.sum(cost * weights))
        self.count.assign_add(ops.sum(counted * weights))

    def result(self) -> Tensor:
        return ops.divide_no_nan(self.total, self.count)
