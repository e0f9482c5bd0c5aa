"""The main job: hold a test tail back, and fit to the rest."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import keras_gnl as gnl
from keras_gnl.cli.flags import FORECASTER, given
from keras_gnl.data.holdout import Holdout
from keras_gnl.data.tables import as_runs
from keras_gnl.training.distributed.cluster import WorkerLostError, rank

FILES = (
    "model.keras",
    "forecast.csv",
    "graph.csv",
    "metrics.json",
    "report.html",
)


class Job:
    """Holds a table back from a test tail, and fits to the rest.

    The tail is the last share of the rows or, for several runs, of the runs.

    Args:
        flags: The command's flags.
        table: A wide or long table.
        covariates: The tables `past` and `future`, where given.
    """

    def __init__(
        self,
        flags: argparse.Namespace,
        table: pd.DataFrame,
        covariates: dict[str, pd.DataFrame],
    ) -> None:
        if not rank():
            check_folder(flags.out, flags.overwrite, FILES)
        self.flags, self.table, self.covariates = flags, table, covariates
        self.runs = as_runs(table, flags.missing_value)
        self.holdout = Holdout(table, flags.test, covariates)
        self.forecaster = gnl.Forecaster(**given(flags, FORECASTER))

    def fit(self, **hints: pd.DataFrame) -> None:
        """Trains, and saves the model before anything else can go wrong.

        A fit that was killed goes on from its checkpoint in the folder.
        """
        from keras_gnl.training.checkpoints import Checkpoint  # Needs Keras.

        with Checkpoint(self.flags.out) as checkpoint:
            try:
                self.forecaster.fit(
                    self.holdout.training,
                    max_minutes=self.flags.max_minutes,
                    verbose=self.flags.verbose != 0,
                    checkpoint=checkpoint,
                    **hints,
                    **self.holdout.covariates(slice(self.holdout.kept)),
                )
            except WorkerLostError:
                _start_again()
            self.forecaster.save(self.flags.out / "model.keras")


def _start_again() -> None:
    """Replaces this process, since only a new one can join a cluster."""
    print(
        "keras-gnl: A worker has gone. Waiting for it to be started again.",
        file=sys.stderr,
        flush=True,
    )
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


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
