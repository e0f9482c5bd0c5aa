"""Writes and reads files so that a failure is named, and loses nothing."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

diverted: ContextVar[tuple[Path, Path] | None] = ContextVar(
    "diverted", default=None
)
"""A folder, and the one in which `replacing` puts its files for now."""


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a draft's path, which replaces `path` if the block succeeds."""
    target = Path(path)
    if (folders := diverted.get()) and target.parent == folders[0]:
        target = folders[1] / target.name
    target = target.resolve()
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft_folder(target.parent) as aside:
            draft = aside / target.name
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(target)


@contextlib.contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yields a new hidden folder in `parent`, and removes what is left in it.

    A `TemporaryDirectory` is for its owner alone, and on Windows whatever is
    moved out of one stays so.
    """
    folder = parent / f".draft-{secrets.token_hex(6)}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Makes the system's errors, such as a full disk, name `path`."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        cause = os.strerror(error.errno)
        raise OSError(error.errno, cause, os.fspath(path)) from error


@contextlib.contextmanager
def reading(path: str | os.PathLike[str], writer: str) -> Iterator[None]:
    """Refuses `path` if the block fails, as not the work of `writer`.

    Zip files, JSON, HDF5 and Keras each have errors of their own for bytes
    that they don't expect, so any error counts.
    """
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder, not a file from `{writer}`.")
    # A file that is missing or locked raises its usual error.
    Path(path).open("rb").close()
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise ValueError(
            f"{path} is not a whole file from `{writer}`: "
            f"{cause or type(error).__name__}."
        ) from error
