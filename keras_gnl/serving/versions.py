"""The numbered folders in which TensorFlow Serving looks for a model."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from keras_gnl.files import draft_folder


def find_versions(base_path: Path) -> dict[int, Path]:
    """Returns all that a server takes for a version, lowest number first."""
    found = [path for path in base_path.iterdir() if path.name.isdecimal()]
    return dict(sorted((int(path.name), path) for path in found))


@contextlib.contextmanager
def draft_version(base_path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a new folder in `base_path` that servers ignore."""
    if "://" in os.fspath(base_path):
        raise ValueError(
            "`base_path` must be a local folder; copy the version from there. "
            f"Received: base_path={os.fspath(base_path)!r}"
        )
    base = Path(base_path)
    if (base / "saved_model.pb").exists():
        raise ValueError(
            f"{base} is itself a SavedModel. Name the folder that holds the "
            "numbered versions."
        )
    base.mkdir(parents=True, exist_ok=True)
    with draft_folder(base) as aside:
        yield aside / "version"


def publish(draft: Path) -> Path:
    """Gives a finished draft the next number, and returns its new place."""
    for path in draft.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
    base = draft.parents[1]
    while True:
        target = base / str(max(find_versions(base), default=0) + 1)
        try:
            # A rename fails if another export has taken the number since.
            return draft.rename(target)
        except OSError:
            if not target.exists():
                raise
