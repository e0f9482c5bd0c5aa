"""Adam with PyTorch's kind of weight decay."""

from typing import Any

import keras
from keras import ops

from keras_gnl.tensors import SavesArguments, Tensor, register


@register
class CoupledAdam(SavesArguments, keras.optimizers.Adam):
    """Adam that adds `l2` times each weight to its clipped gradient.

    Keras's own `weight_decay` bypasses the moments, and at the published
    values does next to nothing.

    Args:
        learning_rate: A float or a schedule.
        l2: The weight decay.
        epsilon: Added to the root of the mean squared gradient.
        **kwargs: As for `keras.optimizers.Adam`.
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        l2: float = 0.0,
        epsilon: float = 1e-8,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, epsilon=epsilon, **kwargs)
        self.l2 = l2

    def update_step(
        self, gradient: Tensor, variable: Tensor, learning_rate: Tensor
    ) -> None:
        gradient = ops.add(ops.multiply(variable, self.l2), gradient)
        super().update_step(gradient, variable, learning_rate)
