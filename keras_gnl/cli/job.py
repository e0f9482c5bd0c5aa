"""The main job: fit, score on a test tail, and write five files."""

import argparse
import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import keras_gnl as gnl
from keras_gnl.cli.flags import FORECASTER, given
from keras_gnl.cli.output import as_records, write_csv
from keras_gnl.data.holdout import Holdout
from keras_gnl.data.tables import as_runs
from keras_gnl.files import replacing
from keras_gnl.report import render_report

FILES = (
    "model.keras",
    "forecast.csv",
    "graph.csv",
    "metrics.json",
    "report.html",
)
MOST_GRAPH_TIMES = 200
GRAPH_COLUMNS = ["time", "source", "target", "weight"]


class Job:
    """Holds a table back from a test tail, and reports on a fit to the rest.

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
        check_folder(flags.out, flags.overwrite, FILES)
        self.flags, self.table, self.covariates = flags, table, covariates
        self.runs = as_runs(table, flags.missing_value)
        self.holdout = Holdout(table, flags.test, covariates)
        self.forecaster = gnl.Forecaster(**given(flags, FORECASTER))

    def fit(self, **hints: pd.DataFrame) -> None:
        """Trains, and saves the model before anything else can go wrong."""
        self.forecaster.fit(
            self.holdout.training,
            max_minutes=self.flags.max_minutes,
            verbose=self.flags.verbose != 0,
            **hints,
            **self.holdout.covariates(slice(self.holdout.kept)),
        )
        self.forecaster.save(self.flags.out / "model.keras")

    def report(self, title: str, times: Any = None, **more: float) -> None:
        """Writes the other four files, and prints the scores.

        Args:
            title: The page's heading.
            times: The labels of the steps ahead, if the user named them.
            **more: Further entries for `metrics.json`.
        """
        forecaster, covariates = self.forecaster, self.covariates
        holdout = self.holdout
        scores = forecaster.evaluate(
            holdout.test,
            holdout.start,
            **holdout.covariates(slice(holdout.kept, None)),
        )
        forecast = forecaster.predict(self.table, times, **covariates)
        graph_times = forecaster.origins(self.table)
        # Each run may add one time, since its stride starts afresh.
        room = max(1, MOST_GRAPH_TIMES + 1 - len(self.runs))
        stride = math.ceil(len(graph_times) / room)
        # Without a graph the file is still written, to replace an older one.
        graph, shown = pd.DataFrame(columns=GRAPH_COLUMNS), None
        name, history = list(self.runs.items())[-1]
        if forecaster.model.has_graph:
            graph = forecaster.graph(self.table, stride=stride, **covariates)
            shown = _of_run(graph, name)
        page = render_report(
            title=title if name is None else f"{title}, run {name}",
            history=history,
            scores=scores,
            forecast=_of_run(forecast, name),
            graph=shown,
            graph_times=forecaster.origins(history)[::stride],
            coverage=forecaster.coverage,
        )
        metrics = {
            "horizon": forecaster.horizon,
            "window": forecaster.window,
            "periods": forecaster.periods,
            "test_start": None if holdout.start is None else str(holdout.start),
            **more,
            "scores": as_records(scores),
        }
        for file, frame in [("forecast.csv", forecast), ("graph.csv", graph)]:
            with replacing(self.flags.out / file) as draft:
                write_csv(frame, draft)
        texts = {
            "metrics.json": json.dumps(metrics, indent=2),
            "report.html": page,
        }
        for file, text in texts.items():
            with replacing(self.flags.out / file) as draft:
                draft.write_text(text, encoding="utf-8")
        print(
            scores.to_string(
                index=False, na_rep="", float_format="{:.4g}".format
            )
        )
        for key, value in more.items():
            print(f"{key}: {value:.3f}")


def _of_run(frame: pd.DataFrame, name: Any) -> pd.DataFrame:
    return frame if name is None else frame[frame["run"] == name]


def check_folder(folder: Path, overwrite: bool, files: Sequence[str]) -> None:
    """Refuses before the training, which a late refusal would waste."""
    held = [name for name in files if (folder / name).exists()]
    if held and not overwrite:
        raise ValueError(
            f"{folder} already holds {', '.join(held)}. Name another folder, "
            "or pass --overwrite."
        )
    nearest = next(
        p for p in (folder, *folder.absolute().parents) if p.exists()
    )
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"{nearest} is not a folder that can be written to.")
