"""The proximal gradient method of the GNL paper, equation 15."""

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

    >>> import keras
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
