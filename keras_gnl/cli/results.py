"""Scores a fitted job, and writes its forecast, graph and report."""

import json
import math
from typing import Any

import pandas as pd

from keras_gnl.cli.job import Job
from keras_gnl.cli.output import as_records, write_csv
from keras_gnl.files import replacing
from keras_gnl.report import render_report

MOST_GRAPH_TIMES = 200
GRAPH_COLUMNS = ["time", "source", "target", "weight"]


def write_results(
    job: Job, title: str, times: Any = None, **more: float
) -> None:
    """Writes the other four files, and prints the scores.

    Args:
        job: The fitted job.
        title: The page's heading.
        times: The labels of the steps ahead, if the user named them.
        **more: Further entries for `metrics.json`.
    """
    forecaster, covariates = job.forecaster, job.covariates
    holdout = job.holdout
    scores = forecaster.evaluate(
        holdout.test,
        holdout.start,
        **holdout.covariates(slice(holdout.kept, None)),
    )
    forecast = forecaster.predict(job.table, times, **covariates)
    graph_times = forecaster.origins(job.table)
    # Each run may add one time, since its stride starts afresh.
    room = max(1, MOST_GRAPH_TIMES + 1 - len(job.runs))
    stride = math.ceil(len(graph_times) / room)
    # Without a graph the file is still written, to replace an older one.
    graph, shown = pd.DataFrame(columns=GRAPH_COLUMNS), None
    name, history = list(job.runs.items())[-1]
    if forecaster.model.has_graph:
        graph = forecaster.graph(job.table, stride=stride, **covariates)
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
        with replacing(job.flags.out / file) as draft:
            write_csv(frame, draft)
    texts = {
        "metrics.json": json.dumps(metrics, indent=2),
        "report.html": page,
    }
    for file, text in texts.items():
        with replacing(job.flags.out / file) as draft:
            draft.write_text(text, encoding="utf-8")
    print(
        scores.to_string(index=False, na_rep="", float_format="{:.4g}".format)
    )
    for key, value in more.items():
        print(f"{key}: {value:.3f}")


def _of_run(frame: pd.DataFrame, name: Any) -> pd.DataFrame:
    return frame if name is None else frame[frame["run"] == name]
