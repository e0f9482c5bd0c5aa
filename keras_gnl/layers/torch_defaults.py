"""PyTorch's initializers, under which models were tuned."""

import itertools
from collections.abc import Iterator

import keras

from keras_gnl.tensors import built, derive_seed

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
    return built(layer, (None, inputs))
