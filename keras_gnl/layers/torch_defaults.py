"""PyTorch's start values and weight decay, under which models were tuned."""

import itertools
from collections.abc import Iterator
from typing import Any

import keras
from keras import ops

from keras_gnl.tensors import Tensor, derive_seed, register

Seeds = Iterator[int | None]


def seed_stream(seed: int | None) -> Seeds:
    """Yields a seed for each part of a seeded whole."""
    return (derive_seed(seed, offset) for offset in itertools.count())


def uniform(fan_in: int, seeds: Seeds) -> keras.Initializer:
    """Returns the initializer that is uniform on ±1/√fan_in."""
    limit = fan_in**-0.5
    return keras.initializers.RandomUniform(-limit, limit, next(seeds))


def normal(seeds: Seeds) -> keras.Initializer:
    """Returns the standard normal initializer, as for an embedding."""
    return keras.initializers.RandomNormal(stddev=1.0, seed=next(seeds))


def uniform_dense(
    inputs: int, units: int, seeds: Seeds, activation: str | None = None
) -> keras.layers.Dense:
    """Returns a built dense layer whose kernel and bias start `uniform`."""
    layer = keras.layers.Dense(
        units,
        activation,
        kernel_initializer=uniform(inputs, seeds),
        bias_initializer=uniform(inputs, seeds),
    )
    layer.build((None, inputs))
    return layer


@register
class CoupledAdam(keras.optimizers.Adam):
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

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "l2": self.l2}
