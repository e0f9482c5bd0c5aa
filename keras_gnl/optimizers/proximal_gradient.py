"""The proximal gradient methods of the GNL paper, equations 15 and 17."""

import keras
from keras import ops

from keras_gnl.optimizers.proximal_optimizer import ProximalOptimizer
from keras_gnl.tensors import Tensor, register


@register
class ProximalGradient(ProximalOptimizer):
    """GNL-PG: a gradient step, then a shrink by `learning_rate * beta`.

    On a convex loss whose gradient is L-Lipschitz, with whole batches and a
    rate below 1 / L, the objective's excess falls as 1 / steps. The
    arguments are those of `ProximalOptimizer`.

    Example:

    >>> weights = keras.Variable([1.0, 0.25])
    >>> ProximalGradient(0.5, beta=1.0).apply([ops.zeros(2)], [weights])
    >>> weights.numpy().tolist()
    [0.5, 0.0]
    """

    def update_step(
        self, gradient: Tensor, variable: Tensor, learning_rate: Tensor
    ) -> None:
        rate = ops.cast(learning_rate, variable.dtype)
        gradient = self._dense(gradient, variable)
        self.assign(variable, self._proximal_step(variable, gradient, rate))


@register
class AcceleratedProximalGradient(ProximalOptimizer):
    """GNL-APG: the proximal step, taken from an extrapolated point.

    Where `ProximalGradient`'s excess falls as 1 / steps, this one's falls as
    1 / steps². The momentum tends to 1, so small batches need a far lower
    rate. The arguments are those of `ProximalOptimizer`.

    Gradients are taken at the extrapolated point, so between steps the model
    holds that point, which is not sparse. `callbacks.SparseIterate` shows the
    sparse iterate to validation and checkpoints. In a loop of your own, call
    `settle` before you read the weights, and `extrapolate` before you go on.

    Example:

    >>> weights = keras.Variable([1.0])
    >>> optimizer = AcceleratedProximalGradient(0.5, beta=1.0)
    >>> for _ in range(2):
    ...     optimizer.apply([ops.zeros(1)], [weights])
    >>> weights.numpy().tolist()
    [-0.125]
    >>> optimizer.settle()
    >>> weights.numpy().tolist()
    [0.0]
    """

    def build_slots(self, variables: list[keras.Variable]) -> None:
        self._iterates, self._points = self.add_optimizer_variables(
            variables, ["iterate", "point"]
        )
        # 1 while the variable holds its extrapolated point.
        self._ahead = [
            self.add_variable((), name=f"ahead_{number}")
            for number in range(len(variables))
        ]

    def update_step(
        self, gradient: Tensor, variable: Tensor, learning_rate: Tensor
    ) -> None:
        index = self._get_variable_index(variable)
        rate = ops.cast(learning_rate, variable.dtype)
        gradient = self._dense(gradient, variable)
        iterate = self._proximal_step(variable, gradient, rate)
        if constraint := self._trainable_variables[index].constraint:
            iterate = constraint(iterate)
        kept = map(ops.convert_to_tensor, (self._iterates[index], variable))
        previous = ops.where(self._ahead[index] > 0, *kept)
        # Equation 17's (k - 2) / (k + 1), for the next step's k.
        done = ops.cast(self.iterations, variable.dtype)
        point = iterate + done / (done + 3) * (iterate - previous)
        self.assign(variable, point)
        self.assign(self._iterates[index], iterate)
        self.assign(self._ahead[index], ops.ones((), self._ahead[index].dtype))

    def settle(self) -> None:
        """Puts the sparse iterate in the model's variables."""
        for index, variable in enumerate(self._trainable_variables):
            if self._ahead[index].numpy():
                self._points[index].assign(variable.numpy())
                variable.assign(self._iterates[index].numpy())
                self._ahead[index].assign(0.0)

    def extrapolate(self) -> None:
        """Undoes `settle`. A variable that was set since starts from rest."""
        for index, variable in enumerate(self._trainable_variables):
            unchanged = variable.numpy() == self._iterates[index].numpy()
            if unchanged.all() and not self._ahead[index].numpy():
                variable.assign(self._points[index].numpy())
                self._ahead[index].assign(1.0)

    def finalize_variable_values(self, var_list: list[keras.Variable]) -> None:
        self.settle()
