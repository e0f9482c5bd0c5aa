"""Puts a command's files into its folder all at once, or not at all."""

import contextlib
import io
import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_gnl.cli import commands, events, job
from keras_gnl.files import diverted, writing

MODEL = "model.keras"
RESULTS = {
    **dict.fromkeys(("demo", "fit", "tune"), job.FILES),
    "compare": commands.COMPARE_FILES,
    "events": events.FILES + events.LIST_FILES,
}
"""The files that each command needs room for."""

OF_THE_MODEL = {*job.FILES, *events.FILES, "trials.csv", "beta.png"}
OF_THE_MODEL -= set(commands.COMPARE_FILES)
"""Results that describe the folder's model, and that no other command has."""


@contextlib.contextmanager
def publishing(folder: Path, overwrite: bool) -> Iterator[None]:
    """Holds back the files that the block writes in `folder`, and its output.

    If the block fails, earlier results stay as they were. The files that it
    had finished, such as a trained model, stay in a folder of their own.
    """
    staging = folder / f"unfinished-{secrets.token_hex(3)}"
    token = diverted.set((folder, staging))
    try:
        # A closed pipe must not cost the results.
        with contextlib.redirect_stdout(io.StringIO()) as output:
            yield
        _move_in(staging, folder, overwrite)
    except BaseException as error:
        if finished := _names(staging):
            error.add_note(f"Kept {', '.join(finished)} in {staging}.")
        raise
    finally:
        diverted.reset(token)
        with contextlib.suppress(OSError):
            staging.rmdir()
    print(output.getvalue(), end="")


def check_folder(folder: Path, overwrite: bool, files: Sequence[str]) -> None:
    """Refuses before the training, which a late refusal would waste."""
    held = [name for name in files if (folder / name).exists()]
    if held and not overwrite:
        raise ValueError(
            f"{folder} already holds {', '.join(held)}. Name another folder, "
            "or pass --overwrite."
        )
    for path in (folder / name for name in held):
        try:
            path.rename(path)  # Windows refuses while the file is open.
        except PermissionError as error:
            raise ValueError(
                f"{path} can't be replaced. If it is open in another program, "
                "such as Excel, close it."
            ) from error
    nearest = next(
        p for p in (folder, *folder.absolute().parents) if p.exists()
    )
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"{nearest} is not a folder that can be written to.")


def _move_in(staging: Path, folder: Path, overwrite: bool) -> None:
    """At no moment does `folder` hold the files of two runs.

    No old file is deleted until all new ones are in. If one can't be moved,
    all go back to where they were.
    """
    if not (new := _names(staging)):
        return
    # Another run may have ended in the meantime.
    check_folder(folder, overwrite, new)
    held = set(_names(folder))
    replaced = sorted(held.intersection(new))
    stale = sorted(held & OF_THE_MODEL - set(new)) if MODEL in replaced else []
    earlier = folder / staging.name.replace("unfinished", "earlier")
    earlier.mkdir()
    try:
        with contextlib.ExitStack() as undo:
            for name, source, target in [
                *((name, folder, earlier) for name in replaced + stale),
                *((name, staging, folder) for name in new),
            ]:
                with writing(folder / name):
                    (source / name).rename(target / name)
                undo.callback((target / name).rename, source / name)
            undo.pop_all()
        for name in replaced:
            (earlier / name).unlink()
    finally:
        with contextlib.suppress(OSError):
            earlier.rmdir()
    if stale:
        print(
            f"Moved the earlier run's {', '.join(stale)} to {earlier}.",
            file=sys.stderr,
        )


def _names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*") if path.is_file())
