"""Mean errors of point forecasts."""

from keras import ops

from keras_gnl.metrics.masked import PooledMetric, register
from keras_gnl.tensors import Tensor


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
