"""One function for each command."""

import argparse
import sys
from typing import Any

import pandas as pd

import keras_gnl as gnl
from keras_gnl.cli.flags import COVARIATES, READING, SPAN, given
from keras_gnl.cli.job import Job
from keras_gnl.cli.output import write_csv


def demo(flags: argparse.Namespace) -> None:
    simulation = gnl.simulate.network(seed=flags.seed or 0)
    table = simulation.table
    flags.horizon = flags.horizon or 3
    job = Job(flags, table, {})
    job.fit()
    unseen = job.forecaster.graph(table, start=job.start)
    precision = gnl.graphs.average_precision(
        unseen, simulation, table.index[job.start : -1]
    )
    job.report("A simulated network", graph_average_precision=precision)


def fit(flags: argparse.Namespace) -> None:
    table, covariates = _read(flags)
    hints = {}
    if flags.adjacency:
        spelling = given(
            flags, {key: READING[key] for key in ("decimal", "encoding")}
        )
        hints["adjacency"] = gnl.read_adjacency(flags.adjacency, **spelling)
    if flags.static:
        hints["static"] = pd.read_csv(
            flags.static, converters={0: str}, encoding=flags.encoding
        ).pipe(lambda frame: frame.set_index(frame.columns[0]))
    job = Job(flags, table, covariates)
    job.fit(**hints)
    job.report(flags.data.name, _labels(flags.times, table))


def predict(flags: argparse.Namespace) -> None:
    table, covariates = _read(flags)
    times = _labels(flags.times, table)
    write_csv(
        gnl.load(flags.saved).predict(table, times, **covariates), sys.stdout
    )


def graph(flags: argparse.Namespace) -> None:
    table, covariates = _read(flags)
    flags.start, flags.end = (
        _labels(text, table) for text in (flags.start, flags.end)
    )
    edges = gnl.load(flags.saved).graph(
        table, **given(flags, SPAN), **covariates
    )
    write_csv(edges, sys.stdout)


def evaluate(flags: argparse.Namespace) -> None:
    table, covariates = _read(flags)
    start = _labels(flags.start, table)
    write_csv(
        gnl.load(flags.saved).evaluate(table, start, **covariates), sys.stdout
    )


def _read(
    flags: argparse.Namespace,
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Returns the table and its covariates, before TensorFlow is loaded."""
    options = given(flags, READING)
    table = gnl.read_table(flags.data, **options)
    paths = given(flags, COVARIATES)
    return table, {
        k: gnl.read_table(path, **options) for k, path in paths.items()
    }


def _labels(text: str | list[str] | None, table: pd.DataFrame) -> Any:
    """Returns a flag's text as numbers if the table's times are numbers."""
    times = table.get("time", table.index)
    if text is None or not pd.api.types.is_numeric_dtype(times):
        return text
    try:
        return pd.to_numeric(text)
    except ValueError as error:
        raise ValueError(
            f"The table's rows are numbered, so {text!r} names none of them."
        ) from error
