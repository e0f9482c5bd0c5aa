"""Losses that skip missing targets.

Targets are `(batch, horizon, nodes, 1)`, and so are point forecasts. Of a
likelihood's parameters, a loss on the error reads the first, which is the mean.
A target is missing if it is NaN or equals `missing_value`; otherwise zero is a
value like any other.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.likelihoods import PARAMETERS, law
from keras_gnl.tensors import SavesArguments, Tensor, register, split_missing


def masked_errors(
    y_true: Tensor, y_pred: Tensor, missing_value: float | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns errors and targets, both 0 where missing, and the flag."""
    if len(y_true.shape) == len(y_pred.shape) == 4:
        y_pred = y_pred[..., : y_true.shape[-1]]
    y_true = ops.reshape(ops.cast(y_true, y_pred.dtype), ops.shape(y_pred))
    if missing_value is not None:
        y_true = ops.where(y_true == missing_value, np.nan, y_true)
    targets, observed = split_missing(y_true)
    return (y_pred - targets) * observed, targets, observed


def law_of(likelihood: str, y_pred: Tensor) -> Any:
    """Returns a model's output as distributions `(..., 1)`, like targets."""
    if y_pred.shape[-1] < len(names := PARAMETERS[likelihood]):
        raise ValueError(
            f"The forecast must hold {', '.join(names)}. Make the model with "
            f"likelihood={likelihood!r}. Received: shape={tuple(y_pred.shape)}"
        )
    return law(likelihood)(y_pred[..., None, :])


class MaskedLoss(SavesArguments, keras.losses.Loss):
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
        return _by_window(self.cost(self._weighted(errors)), observed)

    def _weighted(self, values: Tensor) -> Tensor:
        if self.node_weights is None:
            return values
        weights = ops.convert_to_tensor(self.node_weights, values.dtype)
        return values * weights[:, None]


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
    """Mean squared error over the observed targets; 0 if there are none.

    Example:

    >>> targets = np.array([[53, 0, np.nan, 49]])
    >>> float(MaskedMSE(missing_value=0)(targets, np.full((1, 4), 50.0)))
    5.0
    """

    def cost(self, errors: Tensor) -> Tensor:
        return ops.square(errors)


@register
class NegativeLogLikelihood(MaskedLoss):
    """The mean negative log-likelihood of the observed targets, in nats.

    Args:
        likelihood: The one that the model was made with.
        **kwargs: As for `MaskedLoss`.

    Example:

    >>> targets, parameters = ops.zeros((1, 1, 1, 1)), ops.ones((1, 1, 1, 2))
    >>> score = NegativeLogLikelihood("normal")
    >>> round(float(score(targets, parameters)), 3)
    1.419
    """

    def __init__(self, likelihood: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.likelihood = law(likelihood).name

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        _, targets, observed = masked_errors(
            y_true, y_pred[..., :1], self.missing_value
        )
        costs = -law_of(self.likelihood, y_pred).log_prob(targets)
        costs = ops.cast(costs, observed.dtype) * observed
        return _by_window(self._weighted(costs), observed)


def _by_window(costs: Tensor, observed: Tensor) -> Tensor:
    """Returns one value for each window, whose mean is that of the observed."""
    axes = tuple(range(1, len(costs.shape)))
    count = ops.mean(ops.sum(observed, axis=axes))
    return ops.divide_no_nan(ops.sum(costs, axis=axes), count)
