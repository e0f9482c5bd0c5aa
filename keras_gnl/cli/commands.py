"""One function for each command, but for those on events."""

import argparse
import os
import signal
import sys
import time
from typing import Any

import pandas as pd

import keras_gnl as gnl
from keras_gnl.cli.flags import FORECASTER, QUESTIONS, SPAN, given
from keras_gnl.cli.inputs import as_labels, read_data, read_hints, read_scenario
from keras_gnl.cli.job import Job
from keras_gnl.cli.output import print_table, write_csv
from keras_gnl.cli.parser import (
    CERTIFICATES,
    CLIENT,
    COMPARISON,
    EFFORT,
    FOLDS,
    INCIDENT,
    MOMENT,
    NAME,
    SEARCH,
)
from keras_gnl.files import replacing

COMPARE_FILES = ("comparison.csv", "scores.csv", "curves.csv", "comparison.png")
CHANGED = 3
"""The exit status of `changes`; 1 and 2 are those of a crash and bad input."""


def demo(flags: argparse.Namespace) -> None:
    simulation = gnl.simulate.network(seed=flags.seed or 0)
    table = simulation.table
    flags.horizon = flags.horizon or 3
    job = Job(flags, table, {})
    job.fit()
    if not job.forecaster.is_chief:
        return
    unseen = job.forecaster.graph(table, start=job.start)
    precision = gnl.graphs.average_precision(
        unseen, simulation, table.index[job.start : -1]
    )
    job.write_results("A simulated network", graph_average_precision=precision)


def fit(flags: argparse.Namespace) -> None:
    job = Job(flags, *_read(flags))
    job.fit()
    if job.forecaster.is_chief:
        job.write_results(flags.data.name)


def tune(flags: argparse.Namespace) -> None:
    if flags.path and (flags.vary or flags.tuner):
        raise ValueError("--path varies beta alone: drop --vary and --tuner.")
    job, out = Job(flags, *_read(flags)), flags.out
    table, settings = job.training, given(flags, SEARCH | FORECASTER)
    arguments = {"beta_range": flags.beta_range, **settings, **job.arguments}
    if flags.path:
        result = gnl.tuning.beta_path(table, **arguments)
    else:
        result = gnl.tuning.search(
            table, vary=flags.vary, directory=out / "search", **arguments
        )
    if result is None:
        return  # A worker: its chief writes the results.
    job.forecaster, trials = result
    job.forecaster.save(out / "model.keras")
    write_csv(trials, out / "trials.csv")
    if "beta" in trials:
        with replacing(out / "beta.png") as draft:
            gnl.tuning.plot_path(trials).savefig(draft)
    print_table(trials, ".5g")
    print()
    job.write_results(flags.data.name)


def compare(flags: argparse.Namespace) -> None:
    table, covariates = _read(flags)
    arguments = read_hints(flags) | covariates | given(flags, COMPARISON)
    result = gnl.compare(table, flags.models, test=flags.test, **arguments)
    write_csv(result.table, flags.out / "comparison.csv")
    write_csv(result.scores, flags.out / "scores.csv")
    write_csv(result.curves, flags.out / "curves.csv")
    with replacing(flags.out / "comparison.png") as draft:
        result.plot().savefig(draft, dpi=130)
    print_table(result.table)


def changes(flags: argparse.Namespace) -> int:
    table, covariates = _read(flags)
    found = gnl.load(flags.saved).changes(table, flags.start, **covariates)
    write_csv(found, sys.stdout)
    return 0 if found.empty else CHANGED


def update(flags: argparse.Namespace) -> None:
    target = flags.target or flags.saved
    if target.suffix != ".keras":
        raise ValueError(f"{target} is not the name of a .keras file.")
    table, covariates = _read(flags)
    forecaster = gnl.load(flags.saved)
    forecaster.update(table, **given(flags, EFFORT), **covariates).save(target)


def cross_validate(flags: argparse.Namespace) -> None:
    table, covariates = _read(flags)
    arguments = read_hints(flags) | covariates | given(flags, FOLDS)
    forecaster = gnl.Forecaster(**given(flags, FORECASTER))
    write_csv(forecaster.cross_validate(table, **arguments), sys.stdout)


def predict(flags: argparse.Namespace) -> None:
    table, covariates = _read(flags)
    rows = _forecast(gnl.load(flags.saved), flags, table, covariates)
    write_csv(rows, sys.stdout)


def graph(flags: argparse.Namespace) -> None:
    _print_answer(flags, *SPAN)


def explain(flags: argparse.Namespace) -> None:
    _print_answer(flags, "start")


def root_causes(flags: argparse.Namespace) -> None:
    _print_answer(flags, "start", *INCIDENT)


def what_if(flags: argparse.Namespace) -> None:
    flags.scenario = read_scenario(flags)
    _print_answer(flags, "scenario", "times")


def responses(flags: argparse.Namespace) -> None:
    _print_answer(flags, *MOMENT)


def spillover(flags: argparse.Namespace) -> None:
    _print_answer(flags, *MOMENT)


def set_aside(flags: argparse.Namespace) -> None:
    _print_answer(flags)


def evaluate(flags: argparse.Namespace) -> None:
    _print_answer(flags, "start", "by")


def export(flags: argparse.Namespace) -> None:
    print(gnl.load(flags.saved).export(flags.base_path))


def serve(flags: argparse.Namespace) -> None:
    # Sharing such small products among threads doubles their CPU time.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with gnl.serving.Server(
        flags.base_path, port=flags.port, **given(flags, NAME)
    ) as server:
        print(server.address, flush=True)
        while True:
            time.sleep(1)


def query(flags: argparse.Namespace) -> None:
    for name in ("times", *QUESTIONS):
        if flags.graph and getattr(flags, name) is not None:
            raise ValueError(f"--{name} is for a forecast, not for --graph.")
    if not flags.graph and (stray := given(flags, SPAN)):
        raise ValueError(f"--{next(iter(stray))} needs --graph.")
    table, covariates = _read(flags)
    with gnl.serving.Client(
        **given(flags, CLIENT), credentials=_credentials(flags)
    ) as client:
        if flags.graph:
            frame = client.graph(table, **given(flags, SPAN), **covariates)
        else:
            frame = _forecast(client, flags, table, covariates)
    write_csv(frame, sys.stdout)


def _read(flags: argparse.Namespace) -> tuple[pd.DataFrame, dict]:
    """As `read_data`, and turns the flags' times into labels of the table."""
    table, covariates = read_data(flags)
    for name in ("start", "end", "at", "times"):
        if name in flags:
            setattr(flags, name, as_labels(getattr(flags, name), table))
    return table, covariates


def _print_answer(flags: argparse.Namespace, *names: str) -> None:
    """Prints the saved model's call of the command's name, with these flags."""
    table, covariates = _read(flags)
    call = getattr(gnl.load(flags.saved), flags.command)
    write_csv(call(table, **given(flags, names), **covariates), sys.stdout)


def _forecast(
    source: Any, flags: argparse.Namespace, table: pd.DataFrame, more: dict
) -> pd.DataFrame:
    """Returns what the flags ask of a forecaster or a client."""
    asked = given(flags, QUESTIONS)
    if not asked:
        return source.predict(table, times=flags.times, **more)
    if len(asked) > 1:
        raise ValueError("Ask for --quantiles or for --threshold, not both.")
    ahead = source.distribution(table, times=flags.times, **more)
    if "quantiles" in asked:
        return ahead.quantiles(flags.quantiles)
    return ahead.probability(flags.threshold)


def _credentials(flags: argparse.Namespace) -> Any:
    import grpc

    paths = given(flags, CERTIFICATES)
    if ("private_key" in paths) != ("certificate_chain" in paths):
        raise ValueError("--private-key and --certificate-chain go together.")
    if not flags.tls and not paths:
        return None
    return grpc.ssl_channel_credentials(
        **{name: path.read_bytes() for name, path in paths.items()}
    )
