"""A training's state as JSON and arrays: on disk, and for other workers."""

import json
import os
import shutil
import time
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import keras
import numpy as np

from keras_gnl.files import replacing
from keras_gnl.inference.predictor import Predictor

State = dict[str, Any]
"""Each value is a list of arrays, or something that JSON can hold."""

MIN_SECONDS = 30
"""Time from one checkpoint to the next, and from a fit's start to the first."""

WRITING_SHARE = 0.02
"""Checkpoints come less often if they would take more of the time than this."""

DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, ValueError)
"""What reading a damaged archive raises."""


class Checkpoint:
    """Lets a killed fit resume. A block that it guards removes it, on success.

    Its name is a digest of the table, the settings and the package's version,
    so no other fit finds it, or writes over it.

    Args:
        folder: Where to keep it.

    Attributes:
        found: The state that a killed fit left; empty if there is none.
        constants: What to write with every state.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.found: State = {}
        self.constants: State = {}
        self._own: Path | None = None

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, failure: type | None, *details: object) -> None:
        if not failure and self._own and self._own.exists():
            shutil.rmtree(self._own)

    def open(self, digest: str) -> float:
        """Looks for the fit's state, and returns the seconds spent on that."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not os.access(self.folder, os.W_OK):
            raise ValueError(f"Checkpoints can't be written to {self.folder}.")
        self._own = self.folder / f"checkpoint-{digest}"
        self._file = self._own / "state.npz"
        if self._file.exists():
            try:
                self.found = read_state(self._file)
            except DAMAGE as error:
                raise ValueError(
                    f"The checkpoint is damaged. Delete {self._own} to start "
                    "afresh."
                ) from error
        elif other := next(self.folder.glob("checkpoint-*/state.npz"), None):
            warnings.warn(
                f"{other.parent} is the checkpoint of another table, other "
                "settings or another version, so this fit starts afresh.",
                stacklevel=2,
            )
        spent, now = self.found.get("seconds", 0.0), time.monotonic()
        self._began, self._next = now - spent, now + MIN_SECONDS
        return spent

    def offer(self, state: Callable[[], State]) -> None:
        """Writes what `state` returns, if it is time to."""
        began = time.monotonic()
        if began < self._next:
            return
        seconds = {"seconds": began - self._began}
        with replacing(self._file) as draft:
            write_state(draft, {**seconds, **self.constants, **state()})
        took = time.monotonic() - began
        self._next = began + max(MIN_SECONDS, took / WRITING_SHARE)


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
