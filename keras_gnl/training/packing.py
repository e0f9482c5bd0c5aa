"""States as JSON and arrays, for checkpoints and for other workers."""

import json
from pathlib import Path
from typing import Any, BinaryIO

import keras
import numpy as np

from keras_gnl.inference.predictor import Predictor

State = dict[str, Any]
"""Each value is a list of arrays, or something that JSON can hold."""


def write_state(file: Path | BinaryIO, state: State) -> None:
    """Writes an `.npz` archive."""
    plain: State = {}
    arrays: State = {}
    for name, value in state.items():
        if value and isinstance(value, list) and hasattr(value[0], "shape"):
            arrays |= {f"{name}.{n}": part for n, part in enumerate(value)}
        else:
            plain[name] = value
    np.savez(file, json=np.bytes_(json.dumps(plain)), **arrays)


def read_state(file: Path | BinaryIO) -> State:
    """Reads what `write_state` wrote, and never a pickle."""
    with np.load(file, allow_pickle=False) as archive:
        state = json.loads(archive["json"].item())
        for key in archive.files[1:]:
            state.setdefault(key.partition(".")[0], []).append(archive[key])
    return state


def as_state(predictor: Predictor) -> State:
    """Returns all that `as_predictor` needs to make a copy."""
    return {
        "config": keras.saving.serialize_keras_object(predictor),
        "weights": predictor.get_weights(),
    }


def as_predictor(state: State) -> Predictor:
    """Returns the predictor that `as_state` described."""
    predictor = keras.saving.deserialize_keras_object(state["config"])
    predictor.set_weights(state["weights"])
    return predictor
