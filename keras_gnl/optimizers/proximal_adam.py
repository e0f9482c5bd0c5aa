"""Adam with a lasso or group lasso penalty, by a proximal step."""

import re
from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_number
from keras_gnl.optimizers.proximal_optimizer import ProximalOptimizer, sizes
from keras_gnl.tensors import Tensor, register

NOISE_STEPS = 20
"""About how many steps from zero noise carries a weight of no use."""

MATRIX_SMOOTHING = 0.15
"""The newest gradient's share in the mean of an `orthogonal` matrix."""

POLYNOMIAL = (3.4445, -4.775, 2.0315)
"""Jordan et al. (2024): five rounds take singular values to 0.7 to 1.2."""

STEP_SIZE = 0.2
"""The usual root mean square of Adam's step, so that one rate suits both."""


@register
class ProximalAdam(ProximalOptimizer):
    """Minimises `loss + beta * penalty`, and reaches exact zeros.

    After Adam's step, each penalised weight shrinks towards zero by
    `learning_rate * beta / metric`, where `metric` is the size by which Adam
    divided its gradient. So the fixed points are those of the lasso.

    The penalty is that of `ProximalOptimizer`; a group shares one metric. The
    metric is never below `beta`, so that a weight whose gradient pauses fades
    by `learning_rate` a step and is not wiped out.

    Args:
        learning_rate: A float or a schedule.
        beta: Weight of the penalty. Higher values give more zeros.
        penalize: A regular expression that picks variables by their path. By
            default, all are penalised.
        taper: If given, the penalty's slope falls to zero as a weight grows
            to this size (the minimax concave penalty), so that clear effects
            are not shrunk.
        patience: If given, the zeros hold against the noise of small batches.
            A zero weight then averages its gradient over this many steps, and
            leaves zero only if that mean passes `beta`; a weight that shrinks
            to within the noise of zero returns to it. If it is infinite, a
            zero stays zero.
        rates: Factors on the learning rate, by regular expression on the path.
        beta_1: Decay of the mean gradient.
        beta_2: Decay of the mean squared gradient.
        epsilon: Added to the metric.
        undecayed: A regular expression on the names of the variables that
            `weight_decay` leaves alone. Unlike `exclude_from_weight_decay`,
            it is saved with the model.
        orthogonal: A regular expression on the paths of unpenalised matrices
            that step along their orthogonalised mean gradient (Muon), so that
            its weak directions move as far as its strong ones.
        **kwargs: As for `ProximalOptimizer`, such as `exclude`.

    Example:

    >>> optimizer = ProximalAdam(1e-3, beta=1e-4, penalize="kernel")
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta: float = 0.0,
        penalize: str = "",
        taper: float | None = None,
        patience: float | None = None,
        rates: Mapping[str, float] | None = None,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        undecayed: str = "",
        orthogonal: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta, penalize, **kwargs)
        self.taper = taper
        self.patience = patience
        self.rates = dict(rates or {})
        self.beta_1 = check_number("beta_1", beta_1, below=1)
        self.beta_2 = check_number("beta_2", beta_2, below=1)
        self.epsilon = epsilon
        self.undecayed = undecayed
        self.orthogonal = orthogonal
        if undecayed:
            self.exclude_from_weight_decay(var_names=[undecayed])

    def build_slots(self, variables: list[keras.Variable]) -> None:
        self._factors = [self._rate_factor(v.path) for v in variables]
        self._orthogonal = [
            bool(self.orthogonal and re.search(self.orthogonal, v.path))
            and len(v.shape) == 2
            and not chosen
            for v, chosen in zip(variables, self._chosen, strict=True)
        ]
        self._momentums = self.add_optimizer_variables(variables, "momentum")
        self._velocities = [
            self.add_variable(
                [1 if a == axis else n for a, n in enumerate(variable.shape)],
                dtype=variable.dtype,
                name=f"velocity_{number}",
            )
            for number, (variable, axis) in enumerate(
                zip(variables, self._axes, strict=True)
            )
        ]

    def _rate_factor(self, path: str) -> float:
        factors = (f for key, f in self.rates.items() if re.search(key, path))
        return next(factors, 1.0)

    def update_step(
        self, gradient: Tensor, variable: Tensor, learning_rate: Tensor
    ) -> None:
        index = self._get_variable_index(variable)
        chosen, axis = self._chosen[index], self._axes[index]
        beta = ops.cast(self._beta_variable, variable.dtype) * float(chosen)
        rate = ops.cast(learning_rate, variable.dtype) * self._factors[index]
        step = ops.cast(self.iterations + 1, variable.dtype)
        gradient = self._dense(gradient, variable)
        if self._orthogonal[index]:
            mean = self._momentums[index]
            self.assign_add(mean, (gradient - mean) * MATRIX_SMOOTHING)
            ahead = mean + (gradient - mean) * MATRIX_SMOOTHING
            self.assign_sub(variable, rate * orthogonalized(ahead))
            return
        square = ops.square(gradient)
        if axis is not None:
            square = ops.mean(square, axis=axis, keepdims=True)
        size = sizes(variable, axis)
        patience = self.patience if chosen else None
        smoothing = 1 - self.beta_1
        if patience:
            active = (size > 0) | (beta <= 0)
            smoothing = ops.where(active, smoothing, 1 / patience)
        mean = self._momentums[index] * (1 - smoothing) + gradient * smoothing
        velocity = self._velocities[index]
        self.assign_add(velocity, (square - velocity) * (1 - self.beta_2))
        metric = ops.sqrt(velocity / (1 - ops.power(self.beta_2, step)))
        moved = self._proximal_step(
            variable,
            direction=mean / (1 - ops.power(self.beta_1, step)),
            step_size=rate / (ops.maximum(metric, beta) + self.epsilon),
            slope=ops.relu(1 - size / self.taper) if self.taper else 1.0,
        )
        if patience:
            near = ops.minimum(size, NOISE_STEPS * rate)
            spent = (sizes(moved, axis) < near) & (beta > 0)
            moved = ops.where(spent, 0.0, moved)
            mean = ops.where(spent, 0.0, mean)
        self.assign(self._momentums[index], mean)
        self.assign(variable, moved)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rates": dict(self.rates)}


def orthogonalized(matrix: Tensor) -> Tensor:
    """Returns `matrix` with about equal singular values; zeros stay zeros."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(orthogonalized(ops.transpose(matrix)))
    linear, cubic, quintic = POLYNOMIAL
    matrix *= ops.rsqrt(ops.sum(ops.square(matrix)) + 1e-20)
    for _ in range(5):
        gram = ops.einsum("ik,jk->ij", matrix, matrix)
        gram = cubic * gram + quintic * ops.matmul(gram, gram)
        matrix = linear * matrix + ops.matmul(gram, matrix)
    return matrix * (STEP_SIZE * matrix.shape[1] ** 0.5)
