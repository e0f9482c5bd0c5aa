"""Metrics pooled over all observed targets, not averaged batch by batch.

Where gaps cluster, the mean of batch means flatters a model. Targets are
`(batch, horizon, nodes, 1)`, in the units of the forecast. One is missing if it
is NaN or equals `missing_value`.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.likelihoods import DEFAULT_LEVELS, check_levels, law
from keras_gnl.losses import law_of, masked_errors
from keras_gnl.tensors import SavesArguments, Tensor

__all__ = [
    "MaskedCORR",
    "MaskedCRPS",
    "MaskedCoverage",
    "MaskedMAE",
    "MaskedMAPE",
    "MaskedMetric",
    "MaskedPinball",
    "MaskedRMSE",
    "MaskedRSE",
]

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


class LikelihoodMetric(PooledMetric):
    """Scores a likelihood's parameters.

    Args:
        likelihood: The one that the model was made with.
        missing_value: A target that stands for "not observed", like NaN.
    """

    def __init__(self, likelihood: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.likelihood = law(likelihood).name

    def score(self, laws: Any, targets: Tensor) -> Tensor:
        raise NotImplementedError

    def accumulate(
        self, forecast: Tensor, errors: Tensor, targets: Tensor, weights: Tensor
    ) -> None:
        scores = self.score(law_of(self.likelihood, forecast), targets)
        self.add(scores, weights)


@register
class MaskedCRPS(LikelihoodMetric):
    """Continuous ranked probability score. A point forecast's is its MAE.

    Example:

    >>> targets, parameters = ops.zeros((1, 1, 1, 1)), ops.ones((1, 1, 1, 2))
    >>> score = MaskedCRPS("normal")
    >>> round(float(score(targets, parameters)), 3)
    0.602
    """

    default_name = "crps"

    def score(self, laws: Any, targets: Tensor) -> Tensor:
        return laws.crps(targets)


@register
class MaskedPinball(LikelihoodMetric):
    """Pinball loss, averaged over the quantiles at `levels`.

    Example:

    >>> targets, parameters = ops.zeros((1, 1, 1, 1)), ops.ones((1, 1, 1, 2))
    >>> score = MaskedPinball("normal", 0.5)
    >>> round(float(score(targets, parameters)), 3)
    0.5
    """

    default_name = "pinball"

    def __init__(
        self,
        likelihood: str,
        levels: float | Sequence[float] = DEFAULT_LEVELS,
        **kwargs: Any,
    ) -> None:
        super().__init__(likelihood, **kwargs)
        self.levels = check_levels(levels)

    def score(self, laws: Any, targets: Tensor) -> Tensor:
        losses = laws.pinball(targets, self.levels)
        return ops.mean(losses, axis=-1, keepdims=True)


@register
class MaskedCoverage(LikelihoodMetric):
    """The share of targets in the central interval that holds `coverage`.

    Example:

    >>> targets, parameters = ops.zeros((1, 1, 1, 1)), ops.ones((1, 1, 1, 2))
    >>> score = MaskedCoverage("normal", 0.9)
    >>> round(float(score(targets, parameters)), 3)
    1.0
    """

    default_name = "coverage"

    def __init__(
        self, likelihood: str, coverage: float = 0.9, **kwargs: Any
    ) -> None:
        super().__init__(likelihood, **kwargs)
        self.coverage = check_number("coverage", coverage, 0.01, 1)

    def score(self, laws: Any, targets: Tensor) -> Tensor:
        tail = (1 - self.coverage) / 2
        return laws.covers(targets, tail, 1 - tail)
