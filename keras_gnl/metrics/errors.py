"""What all metrics share, and the mean errors of point forecasts."""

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


class PooledMetric(MaskedMetric, keras.metrics.Mean):
    """The mean cost of all observed targets, whatever their batches."""

    def terms(self, errors: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Returns each target's cost, and whether it counts."""
        raise NotImplementedError

    def accumulate(
        self, forecast: Tensor, errors: Tensor, targets: Tensor, weights: Tensor
    ) -> None:
        cost, counted = self.terms(errors, targets)
        self.add(cost, counted * weights)

    def add(self, costs: Tensor, weights: Tensor) -> None:
        """Takes in the costs of a batch's targets."""
        keras.metrics.Mean.update_state(self, *map(ops.ravel, (costs, weights)))


@register
class MaskedMAE(PooledMetric):
    """Mean absolute error.

    Example:

    >>> targets = ops.array([[2.0, 4.0, float("nan")]])
    >>> float(MaskedMAE()(targets, ops.full((1, 3), 3.0)))
    1.0
    """

    default_name = "mae"

    def terms(self, errors: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return ops.abs(errors), 1.0


@register
class MaskedRMSE(PooledMetric):
    """Root mean squared error.

    Example:

    >>> targets = ops.array([[2.0, 4.0, float("nan")]])
    >>> float(MaskedRMSE()(targets, ops.full((1, 3), 3.0)))
    1.0
    """

    default_name = "rmse"

    def terms(self, errors: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return ops.square(errors), 1.0

    def result(self) -> Tensor:
        return ops.sqrt(super().result())


@register
class MaskedMAPE(PooledMetric):
    """Mean absolute percentage error, over the targets that are not zero.

    Example:

    >>> targets = ops.array([[2.0, 4.0, float("nan")]])
    >>> float(MaskedMAPE()(targets, ops.full((1, 3), 3.0)))
    37.5
    """

    default_name = "mape"

    def terms(self, errors: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        cost = 100 * ops.abs(ops.divide_no_nan(errors, targets))
        return cost, ops.abs(ops.sign(targets))
