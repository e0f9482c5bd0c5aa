"""Scores that are relative to the spread of the targets."""

from typing import Any

from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.metrics.errors import MaskedMetric, register
from keras_gnl.tensors import Tensor


class MomentMetric(MaskedMetric):
    """Keeps the means and co-moments of targets and of one more quantity.

    They are taken about the running means, since plain sums of squares lose
    all their digits on series far from zero.

    Args:
        num_groups: Separate sets of targets, which alternate in a batch.
        missing_value: A target that stands for "not observed", like NaN.
    """

    def __init__(
        self, num_groups: int, missing_value: float | None, **kwargs: Any
    ) -> None:
        super().__init__(missing_value, **kwargs)
        self.count, self.means, self.moments = (
            self.add_variable((num_groups, *shape), "zeros", name=name)
            for name, shape in [
                ("count", (1,)),
                ("means", (2,)),
                ("moments", (2, 2)),
            ]
        )

    def merge(self, targets: Tensor, other: Tensor, weights: Tensor) -> None:
        """Adds a batch by the pairwise update of Chan, Golub and LeVeque."""
        groups = self.count.shape[0]
        pairs = ops.reshape(ops.stack([targets, other], -1), (-1, groups, 2))
        weights = ops.reshape(weights, (-1, groups, 1))
        count, means = ops.sum(weights, axis=0), 0.0
        # The second pass mends the rounding, so that a constant has no spread.
        for _ in range(2):
            excess = ops.sum(weights * (pairs - means), axis=0)
            means += ops.divide_no_nan(excess, count)
        pairs -= means
        share = ops.divide_no_nan(count, self.count + count)
        shift = means - self.means
        self.moments.assign_add(
            ops.einsum("rgi,rgj->gij", weights * pairs, pairs)
            + ops.einsum("gi,gj->gij", self.count * share * shift, shift)
        )
        self.means.assign_add(share * shift)
        self.count.assign_add(count)


@register
class MaskedRSE(MomentMetric):
    """Root relative squared error: the RMSE over the targets' deviation.

    That deviation is about one mean of all series and times.

    Args:
        missing_value: A target that stands for "not observed", like NaN.

    Example:

    >>> targets = ops.array([[2.0, 6.0]])
    >>> float(MaskedRSE()(targets, targets + 1))
    0.5
    """

    default_name = "rse"

    def __init__(
        self, missing_value: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(1, missing_value, **kwargs)

    def accumulate(
        self, forecast: Tensor, errors: Tensor, targets: Tensor, weights: Tensor
    ) -> None:
        self.merge(targets, errors, weights)

    def result(self) -> Tensor:
        bias = self.count[0, 0] * ops.square(self.means[0, 1])
        squares = self.moments[0, 1, 1] + bias
        return ops.sqrt(ops.divide_no_nan(squares, self.moments[0, 0, 0]))


@register
class MaskedCORR(MomentMetric):
    """The mean over series of the correlation of forecast and target in time.

    Series whose targets are constant are left out. A constant forecast of any
    other series scores 0.

    Args:
        num_nodes: How many series there are.
        missing_value: A target that stands for "not observed", like NaN.

    Example:

    >>> targets = ops.reshape(ops.arange(8.0), (4, 1, 2, 1))
    >>> round(float(MaskedCORR(num_nodes=2)(targets, -3 * targets)), 3)
    -1.0
    """

    default_name = "corr"
    _direction = "up"

    def __init__(
        self, num_nodes: int, missing_value: float | None = None, **kwargs: Any
    ) -> None:
        self.num_nodes = check_count("num_nodes", num_nodes)
        super().__init__(num_nodes, missing_value, **kwargs)

    def accumulate(
        self, forecast: Tensor, errors: Tensor, targets: Tensor, weights: Tensor
    ) -> None:
        if tuple(targets.shape[2:]) != (self.num_nodes, 1):
            raise ValueError(
                f"Forecasts must be (batch, horizon, {self.num_nodes}, 1). "
                f"Received: shape={tuple(forecast.shape)}"
            )
        self.merge(targets, forecast[..., :1], weights)

    def result(self) -> Tensor:
        target, forecast = (ops.sqrt(self.moments[:, i, i]) for i in range(2))
        each = ops.divide_no_nan(self.moments[:, 0, 1], target * forecast)
        return ops.divide_no_nan(ops.sum(each), ops.sum(ops.sign(target)))
