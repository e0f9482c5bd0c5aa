"""Makes a TensorFlow that has started obey `TF_CPP_MIN_LOG_LEVEL`."""

import ctypes
import os
import sys

import keras

SET_LEVEL = "_ZN4absl12lts_{}14SetMinLogLevelENS0_18LogSeverityAtLeastE"
ABSEIL_DATES = ("20250127", "20260526")
"""They complete that symbol in TensorFlow 2.20 and 2.22."""


def quiet_tensorflow() -> None:
    """Hides C++ notes that the environment variable should have hidden.

    TensorFlow reads the variable only as it is imported, which may be before
    this package sets it, and 2.20 ignores it for the notes of XLA. Python has
    no call for that level, so this calls `absl::SetMinLogLevel` itself. Other
    releases and systems keep their notes.
    """
    level = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "")
    known = (keras.backend.backend(), sys.platform) == ("tensorflow", "linux")
    if known and level.isdecimal():
        library = ctypes.CDLL("libtensorflow_framework.so.2")  # It is loaded.
        for name in map(SET_LEVEL.format, ABSEIL_DATES):
            if hasattr(library, name):
                library[name](int(level))
