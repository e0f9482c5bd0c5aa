"""The models, and the names by which `Forecaster` knows them.

Each class in `keras_gnl.model_names` is an attribute, such as `GNL`.
"""

import pkgutil
from typing import Any

# A saved model may have been compiled with one, so they must be registered.
import keras_gnl.metrics  # noqa: F401
from keras_gnl.model_names import MODEL_CLASSES
from keras_gnl.models.base import NetworkModel
from keras_gnl.models.recipe import Recipe

MODELS: dict[str, type[NetworkModel]] = {
    name: pkgutil.resolve_name(f"{__name__}.{place}")
    for name, place in MODEL_CLASSES.items()
}

__all__ = [
    "MODELS",
    "NetworkModel",
    "Recipe",
    *(kind.__name__ for kind in MODELS.values()),
]


def __getattr__(name: str) -> Any:
    for kind in MODELS.values():
        if kind.__name__ == name:
            return kind
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
