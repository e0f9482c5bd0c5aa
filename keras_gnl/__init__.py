"""Forecasts connected time series and finds which drives which.

Names load on first use, so that reading a table or asking the command line
for help does not wait for TensorFlow.
"""

import importlib
import os
import sys
from typing import Any

__version__ = "0.5.0"

# TensorFlow's start-up notes are not about the user's job. The one about
# oneDNN ends only with oneDNN itself, which XLA does not use. The BFC allocator
# keeps a step's buffers, where malloc would fault them in again each time.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")

_MODULES = (
    "callbacks",
    "data",
    "events",
    "graphs",
    "layers",
    "likelihoods",
    "losses",
    "metrics",
    "models",
    "optimizers",
    "plots",
    "regularizers",
    "serving",
    "tuning",
)
_HOMES = {
    "Forecaster": "forecaster",
    "Report": "report",
    "Windows": "data.windows",
    "as_table": "data.tables",
    "compare": "comparison",
    "datasets": "data",
    "load": "forecaster",
    "read_adjacency": "io.reading",
    "read_links": "io.reading",
    "read_static": "io.reading",
    "read_table": "io.reading",
    "simulate": "data",
}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(
            importlib.import_module(f"{__name__}.{_HOMES[name]}"), name
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


if "keras" in sys.modules:
    # Nothing is left to wait for, and `keras.saving.load_model` needs our
    # classes to be registered.
    importlib.import_module(f"{__name__}.forecaster")
