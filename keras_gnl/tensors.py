"""Names for the types and small operations that layers share."""

import inspect
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any
"""A tensor of whichever backend Keras runs on."""

Shape = tuple[Any, ...]

register = keras.saving.register_keras_serializable(package="keras_gnl")


def argument_names(kind: type) -> list[str]:
    """Returns the named arguments of a class's constructor."""
    spec = inspect.getfullargspec(kind.__init__)  # type: ignore[misc]
    return [*spec.args[1:], *spec.kwonlyargs]


class SavesArguments:
    """Adds to a Keras object's config the arguments that it keeps by name.

    Keras's automatic config covers layers alone, fails on a NumPy integer,
    and is off as soon as a subclass extends `get_config`.
    """

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()  # type: ignore[misc]
        return config | {
            name: getattr(self, name)
            for kind in type(self).__mro__
            if issubclass(kind, SavesArguments)
            for name in argument_names(kind)
            if name not in config and hasattr(self, name)
        }


def namespace(values: Tensor) -> Any:
    """Returns `keras.ops` or, for an array, NumPy, which is quicker to call."""
    return np if isinstance(values, np.ndarray) else ops


def split_missing(values: Tensor) -> tuple[Tensor, Tensor]:
    """Returns `values` with 0 for NaN, and a float flag of the observed."""
    xp = namespace(values)
    missing = xp.isnan(values)
    flags = xp.where(missing, 0.0, xp.ones_like(values))
    return xp.where(missing, 0.0, values), flags


def glorot(seed: int | None, offset: int) -> keras.Initializer:
    """Returns the initializer of a layer's weight number `offset`."""
    return keras.initializers.GlorotUniform(derive_seed(seed, offset))


def fixed(values: Tensor) -> Callable[..., Tensor]:
    """Returns an initializer that gives `values`."""
    return lambda shape, dtype: ops.cast(values, dtype)


def derive_seed(seed: int | None, offset: int) -> int | None:
    """Returns a seed for the part number `offset` of a seeded whole."""
    return None if seed is None else (seed * 101 + offset + 1) % (2**31 - 1)


def built[Layer: keras.Layer](layer: Layer, input_shape: Shape) -> Layer:
    """Builds a layer, and returns it."""
    layer.build(input_shape)
    return layer


def dense(inputs: int, units: int, initializer: Any) -> keras.layers.Dense:
    """Returns a dense layer that is already built."""
    layer = keras.layers.Dense(units, kernel_initializer=initializer)
    return built(layer, (None, inputs))
