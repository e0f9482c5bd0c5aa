"""The models, and the names by which `Forecaster` knows them.

Each class in `keras_gnl.model_names` is an attribute, such as `GNL`.
"""

import importlib
from typing import Any

# A saved model may have been compiled with one, so they must be registered.
import keras_gnl.metrics  # noqa: F401
from keras_gnl.model_names import MODEL_CLASSES
from keras_gnl.models.base import NetworkModel
from keras_gnl.models.recipe import Recipe

MODELS: dict[str, type[NetworkModel]] = {
    name: getattr(importlib.import_module(f"{__name__}.{name}"), kind)
    for name, kind in MODEL_CLASSES.items()
}

__all__ = ["MODELS", "NetworkModel", "Recipe", *MODEL_CLASSES.values()]


def __getattr__(name: str) -> Any:
    for kind in MODELS.values():
        if kind.__name__ == name:
            return kind
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
