"""The lasso penalty, and the base of the optimizers that shrink by it."""

import re
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_number
from keras_gnl.tensors import SavesArguments, Tensor


def choose(
    variables: Sequence[keras.Variable], penalize: str, exclude: str
) -> list[bool]:
    """Flags the variables whose path matches `penalize` but not `exclude`."""
    paths = [variable.path for variable in variables]
    for name, pattern in [("penalize", penalize), ("exclude", exclude)]:
        if pattern and not any(re.search(pattern, path) for path in paths):
            raise ValueError(
                f"{name}={pattern!r} matches none of the variables {paths}."
            )
    return [
        bool(re.search(penalize, path))
        and not (exclude and re.search(exclude, path))
        for path in paths
    ]


def group_axis(variable: keras.Variable) -> int | None:
    """Returns the axis along which weights go to zero together, if any."""
    return getattr(variable, "group_axis", None)


def sizes(weights: Tensor, axis: int | None) -> Tensor:
    """Returns each weight's absolute value, or the norms along `axis`."""
    if axis is None:
        return ops.abs(weights)
    return ops.sqrt(ops.sum(ops.square(weights), axis=axis, keepdims=True))


def shrink(weights: Tensor, threshold: Tensor, axis: int | None) -> Tensor:
    """Soft-thresholds each weight, or each group along `axis`."""
    size = sizes(weights, axis)
    return weights * (ops.relu(size - threshold) / ops.maximum(size, 1e-30))


def refuse_second_penalty(
    variable: keras.Variable, regularizer: object
) -> None:
    """Raises if `regularizer` would add to a proximal step on `variable`."""
    if getattr(regularizer, "l1", 0) or getattr(regularizer, "beta", 0):
        raise ValueError(
            f"{variable.path} has both a {type(regularizer).__name__} "
            "regularizer and a proximal optimizer's `beta`, so its penalty "
            "would count twice. Drop one, or `exclude` the variable."
        )


class ProximalOptimizer(SavesArguments, keras.optimizers.Optimizer):
    """Minimises `loss + beta * penalty`, and reaches exact zeros.

    The penalty is the sum of absolute values. On a variable with the
    attribute `group_axis`, such as the bank of `LassoAttention`, it is the
    sum of the norms along that axis, and a group goes to zero as a whole.

    Args:
        learning_rate: A float or a schedule.
        beta: Weight of the penalty. Higher values give more zeros. It can be
            set during training, with no new compilation.
        penalize: A regular expression that picks variables by their path. By
            default, all are penalised.
        exclude: A regular expression for those that are not penalised.
        **kwargs: As for any Keras optimizer, except `use_ema`.
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta: float = 0.0,
        penalize: str = "",
        exclude: str = "",
        **kwargs: Any,
    ) -> None:
        if kwargs.get("use_ema"):
            raise ValueError(
                "`use_ema` would average the exact zeros away. Leave it off."
            )
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.penalize, self.exclude = penalize, exclude
        self._beta_slot = len(self.variables)
        self._beta_variable = self.add_variable((), name="beta")
        self.beta = beta

    @property
    def beta(self) -> float:
        """Weight of the penalty."""
        return self._beta

    @beta.setter
    def beta(self, beta: float) -> None:
        if check_number("beta", beta):
            for variable in self.penalized:
                refuse_second_penalty(variable, variable.regularizer)
        self._beta = float(beta)
        self._beta_variable.assign(self._beta)

    @property
    def penalized(self) -> list[keras.Variable]:
        """The variables that the penalty covers; none before `build`."""
        return [
            variable
            for index, variable in enumerate(self._trainable_variables)
            if self._chosen[index]
        ]

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        self._chosen = choose(variables, self.penalize, self.exclude)
        for variable, chosen in zip(variables, self._chosen, strict=True):
            if chosen and self.beta:
                refuse_second_penalty(variable, variable.regularizer)
        self._axes = [group_axis(variable) for variable in variables]
        super().build(variables)
        self.build_slots(variables)

    def build_slots(self, variables: list[keras.Variable]) -> None:
        """Creates what the subclass remembers of each variable."""

    def _dense(self, gradient: Tensor, variable: Tensor) -> Tensor:
        """Embeddings have sparse gradients, but every row must shrink."""
        return ops.add(ops.zeros(variable.shape, variable.dtype), gradient)

    def _proximal_step(
        self,
        variable: Tensor,
        direction: Tensor,
        step_size: Tensor,
        slope: Tensor = 1.0,
    ) -> Tensor:
        """Returns equation 15's step, where the penalty has `slope`."""
        index = self._get_variable_index(variable)
        moved = variable - step_size * direction
        if not self._chosen[index]:
            return moved
        beta = ops.cast(self._beta_variable, variable.dtype)
        return shrink(moved, step_size * beta * slope, self._axes[index])

    # `beta` is a setting, so it lives in the config alone: loading weights
    # that were trained with another one leaves it as it is.
    def save_own_variables(self, store: Any) -> None:
        state = self.variables
        del state[self._beta_slot]
        for number, variable in enumerate(state):
            store[str(number)] = variable.numpy()

    def load_own_variables(self, store: Any) -> None:
        state = [store[str(number)] for number in range(len(store.keys()))]
        state.insert(self._beta_slot, self.beta)
        super().load_own_variables({str(n): v for n, v in enumerate(state)})


def proximal_optimizer(model: keras.Model) -> ProximalOptimizer | None:
    """Returns the model's optimizer if it is proximal, even when wrapped."""
    optimizer = getattr(model, "optimizer", None)
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    return optimizer if isinstance(optimizer, ProximalOptimizer) else None
