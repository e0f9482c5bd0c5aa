"""Scores of a likelihood's parameters `(batch, horizon, nodes, count)`."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from keras_gnl.checks import check_number
from keras_gnl.likelihoods import DEFAULT_LEVELS, check_levels, law
from keras_gnl.losses import law_of
from keras_gnl.metrics.errors import PooledMetric, register
from keras_gnl.tensors import Tensor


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
