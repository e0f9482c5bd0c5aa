"""Keeps a training's state on disk, so that a killed fit can resume."""

import os
import shutil
import time
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

from keras_gnl.files import replacing
from keras_gnl.training.packing import State, read_state, write_state

FORMAT_VERSION = 1

MIN_SECONDS = 30
"""Time from one checkpoint to the next, and from a fit's start to the first."""

WRITING_SHARE = 0.02
"""Checkpoints come less often if they would take more of the time than this."""


class Checkpoint:
    """The checkpoint of one fit. A block that it guards removes it, on success.

    Its name is a digest of the table and the settings, so no other fit finds
    it, or writes over it.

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
            self.found = _read(self._file)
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
        head = {
            "format_version": FORMAT_VERSION,
            "seconds": began - self._began,
        }
        with replacing(self._file) as draft:
            write_state(draft, {**head, **self.constants, **state()})
        took = time.monotonic() - began
        self._next = began + max(MIN_SECONDS, took / WRITING_SHARE)


def _read(file: Path) -> State:
    advice = f"Delete {file.parent} to start afresh."
    try:
        state = read_state(file)
        version = state["format_version"]
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise ValueError(f"The checkpoint is damaged. {advice}") from error
    if version != FORMAT_VERSION:
        raise ValueError(
            f"The checkpoint has format version {version}, but this keras-gnl "
            f"reads {FORMAT_VERSION}. {advice}"
        )
    return state
