"""One function for each command."""

import argparse
import sys
from typing import Any

import pandas as pd

import keras_gnl as gnl
from keras_gnl.cli.flags import QUESTIONS, SPAN, given
from keras_gnl.cli.inputs import as_labels, read_data, read_hints
from keras_gnl.cli.job import Job
from keras_gnl.cli.output import write_csv
from keras_gnl.cli.results import write_results


def demo(flags: argparse.Namespace) -> None:
    simulation = gnl.simulate.network(seed=flags.seed or 0)
    table = simulation.table
    flags.horizon = flags.horizon or 3
    job = Job(flags, table, {})
    job.fit()
    if not job.forecaster.is_chief:
        return
    unseen = job.forecaster.graph(table, start=job.holdout.start)
    precision = gnl.graphs.average_precision(
        unseen, simulation, table.index[job.holdout.start : -1]
    )
    write_results(job, "A simulated network", graph_average_precision=precision)


def fit(flags: argparse.Namespace) -> None:
    table, covariates = read_data(flags)
    hints = read_hints(flags)
    job = Job(flags, table, covariates)
    job.fit(**hints)
    if job.forecaster.is_chief:
        write_results(job, flags.data.name, as_labels(flags.times, table))


def predict(flags: argparse.Namespace) -> None:
    table, covariates = read_data(flags)
    times = as_labels(flags.times, table)
    rows = outlook(
        gnl.load(flags.saved), flags, table, times=times, **covariates
    )
    write_csv(rows, sys.stdout)


def outlook(
    source: Any, flags: argparse.Namespace, table: pd.DataFrame, **more: Any
) -> pd.DataFrame:
    """Returns what the flags ask of a forecaster or a client."""
    asked = given(flags, QUESTIONS)
    if not asked:
        return source.predict(table, **more)
    if len(asked) > 1:
        raise ValueError("Ask for --quantiles or for --threshold, not both.")
    ahead = source.distribution(table, **more)
    if "quantiles" in asked:
        return ahead.quantiles(flags.quantiles)
    return ahead.probability(flags.threshold)


def graph(flags: argparse.Namespace) -> None:
    table, covariates = read_data(flags)
    flags.start, flags.end = (
        as_labels(text, table) for text in (flags.start, flags.end)
    )
    edges = gnl.load(flags.saved).graph(
        table, **given(flags, SPAN), **covariates
    )
    write_csv(edges, sys.stdout)


def evaluate(flags: argparse.Namespace) -> None:
    table, covariates = read_data(flags)
    start = as_labels(flags.start, table)
    write_csv(
        gnl.load(flags.saved).evaluate(table, start, **covariates), sys.stdout
    )
