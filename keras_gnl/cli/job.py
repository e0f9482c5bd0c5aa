"""The main job: fit, score on a test tail, learn that too, and report."""

import argparse
import copy
import json
import os
import sys
from typing import Any

import pandas as pd

import keras_gnl as gnl
from keras_gnl.cli.flags import FORECASTER, given
from keras_gnl.cli.inputs import read_hints
from keras_gnl.cli.output import print_table, write_csv
from keras_gnl.data.holdout import Holdout
from keras_gnl.data.tables import as_runs
from keras_gnl.files import replacing
from keras_gnl.training.distributed.cluster import WorkerLostError

FILES = (
    "model.keras",
    "forecast.csv",
    "graph.csv",
    "metrics.json",
    "report.html",
)

TAIL_SHARE = 0.15
"""The share of a limited time that is kept for learning the test tail."""


class Job:
    """Scores a model on a test tail, and writes the model of all rows.

    The tail is the last share of the rows or, for several runs, of the runs.

    Args:
        flags: The command's flags.
        table: A wide or long table.
        covariates: The tables `past` and `future`, where given.

    Attributes:
        training: The rows before the tail; with `--test 0`, all.
        arguments: What a fit to them takes from the flags.
        start: The last of them, unless there are several runs or no tail.
        test_runs: The runs of the tail, if there are several.
    """

    def __init__(
        self,
        flags: argparse.Namespace,
        table: pd.DataFrame,
        covariates: dict[str, pd.DataFrame],
    ) -> None:
        self.flags, self.table, self.covariates = flags, table, covariates
        self.forecaster = gnl.Forecaster(**given(flags, FORECASTER))
        self.arguments: dict[str, Any] = {
            "max_minutes": flags.max_minutes,
            "verbose": flags.verbose != 0,
            **read_hints(flags),
            **covariates,
        }
        self.training: Any = table
        self.start, self.test_runs = None, None
        if flags.test:
            runs = as_runs(table, flags.missing_value)
            holdout = Holdout(runs, flags.test, covariates)
            self.training, self.start = holdout.training, holdout.start
            self.test_runs = list(runs)[holdout.kept :] or None
            self.arguments |= holdout.covariates(slice(holdout.kept))
        if flags.test and flags.max_minutes:
            self.arguments["max_minutes"] *= 1 - TAIL_SHARE

    def fit(self) -> None:
        """Trains, and saves the model before anything else can go wrong.

        A fit that was killed goes on from its checkpoint in the folder.
        """
        from keras_gnl.training.checkpoints import Checkpoint  # Needs Keras.

        with Checkpoint(self.flags.out) as checkpoint:
            try:
                self.forecaster.fit(
                    self.training,
                    checkpoint=checkpoint,
                    **self.arguments,
                )
            except WorkerLostError:
                _start_again()
            self.forecaster.save(self.flags.out / "model.keras")

    def write_results(self, title: str, **more: float) -> None:
        """Learns the tail, writes the five files, and prints the scores.

        Args:
            title: The page's heading.
            **more: Further entries for `metrics.json`.
        """
        flags, start, out = self.flags, self.start, self.flags.out
        forecaster = copy.copy(self.forecaster)
        if flags.test:
            forecaster.update(
                self.table,
                flags.max_minutes and TAIL_SHARE * flags.max_minutes,
                self.arguments["verbose"],
                **self.covariates,
            ).save(out / "model.keras")
        report = gnl.Report(
            forecaster,
            self.table,
            start,
            test_runs=self.test_runs,
            scored_model=self.forecaster,
            title=title,
            times=vars(flags).get("times"),
            **self.covariates,
        )
        # Unlike `to_dict`, this gives strict JSON, with null for NaN.
        scores = report.scores.to_json(orient="records", double_precision=15)
        metrics = {
            "horizon": forecaster.horizon,
            "window": forecaster.window,
            "periods": forecaster.periods,
            "test_start": None if start is None else str(start),
            **more,
            "scores": json.loads(scores) if flags.test else [],
        }
        write_csv(report.forecast, out / "forecast.csv")
        # Without a graph its file is still written, to replace an older one.
        write_csv(report.graph, out / "graph.csv")
        with replacing(out / "metrics.json") as draft:
            draft.write_text(json.dumps(metrics, indent=2), encoding="utf-8")
        report.save(out / "report.html")
        if flags.test:
            print_table(report.scores)
        for key, value in more.items():
            print(f"{key}: {value:.3f}")


def _start_again() -> None:
    """Replaces this process, since only a new one can join a cluster."""
    print(
        "keras-gnl: A worker has gone. Waiting for it to be started again.",
        file=sys.stderr,
        flush=True,
    )
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
