"""Scores a fitted job, and writes its forecast, graph and report."""

import json
from typing import Any

import keras_gnl as gnl
from keras_gnl.cli.job import Job
from keras_gnl.cli.output import as_records, write_csv
from keras_gnl.files import replacing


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
    forecaster, holdout, out = job.forecaster, job.holdout, job.flags.out
    report = gnl.Report(
        forecaster,
        job.table,
        holdout.start,
        test_runs=list(job.runs)[holdout.kept :] or None,
        title=title,
        times=times,
        **job.covariates,
    )
    metrics = {
        "horizon": forecaster.horizon,
        "window": forecaster.window,
        "periods": forecaster.periods,
        "test_start": None if holdout.start is None else str(holdout.start),
        **more,
        "scores": as_records(report.scores),
    }
    # Without a graph its file is still written, to replace an older one.
    frames = {"forecast.csv": report.forecast, "graph.csv": report.graph}
    for file, frame in frames.items():
        with replacing(out / file) as draft:
            write_csv(frame, draft)
    with replacing(out / "metrics.json") as draft:
        draft.write_text(json.dumps(metrics, indent=2), encoding="utf-8")
    report.save(out / "report.html")
    print(
        report.scores.to_string(
            index=False, na_rep="", float_format="{:.4g}".format
        )
    )
    for key, value in more.items():
        print(f"{key}: {value:.3f}")
