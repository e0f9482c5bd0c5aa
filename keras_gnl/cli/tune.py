"""The command `tune`. Only running it imports pandas or TensorFlow."""

import argparse
import sys
from typing import Any

import keras_gnl as gnl
from keras_gnl.cli.arguments import add_results, add_table
from keras_gnl.cli.flags import (
    FORECASTER,
    HINTS,
    TRAINING,
    Flags,
    add_flags,
    count,
    given,
)
from keras_gnl.files import replacing

SEARCH: Flags = {
    "num_trials": (count, "trials in all (default: 10)"),
    "epochs": (count, "passes over the rows in each trial (default: as fit)"),
    "tuner": (["bayesian", "random"], "the search (default: bayesian)"),
}


def add_commands(commands: Any) -> None:
    text = "Choose beta and other options; write what fit does, and the trials."
    parser = commands.add_parser("tune", help=text, description=text)
    parser.set_defaults(run=tune)
    add_results(
        parser,
        "folder for the results; a search that was stopped resumes in it",
    )
    parser.add_argument("--times", nargs="+", help="times of the steps ahead")
    add_flags(parser, TRAINING | HINTS)
    search = parser.add_argument_group("search")
    add_flags(search, SEARCH)
    search.add_argument(
        "--vary",
        nargs="+",
        choices=["beta", "method", "sizes", "slope", "learning_rate"],
        help="the options to search (default: beta)",
    )
    search.add_argument(
        "--beta-range",
        "--beta_range",
        nargs=2,
        type=float,
        metavar=("LEAST", "MOST"),
        help="limits of beta (default: chosen)",
    )
    search.add_argument(
        "--path",
        action="store_true",
        help="follow a warm-started path of beta, which is faster",
    )
    add_flags(parser.add_argument_group("model"), FORECASTER)
    add_table(parser)


def tune(flags: argparse.Namespace) -> None:
    if flags.path and (flags.vary or flags.tuner):
        raise ValueError("--path varies beta alone: drop --vary and --tuner.")
    from keras_gnl.cli.inputs import as_labels, read_data, read_hints
    from keras_gnl.cli.job import Job
    from keras_gnl.cli.output import write_csv
    from keras_gnl.cli.results import write_results

    table, covariates = read_data(flags)
    hints, times = read_hints(flags), as_labels(flags.times, table)
    job = Job(flags, table, covariates)
    arguments = {
        "beta_range": flags.beta_range,
        "max_minutes": flags.max_minutes,
        "verbose": flags.verbose != 0,
        **given(flags, SEARCH | FORECASTER),
        **hints,
        **job.holdout.covariates(slice(job.holdout.kept)),
    }
    if flags.path:
        result = gnl.tuning.beta_path(job.holdout.training, **arguments)
    else:
        result = gnl.tuning.search(
            job.holdout.training,
            vary=flags.vary,
            directory=flags.out / "search",
            **arguments,
        )
    if result is None:
        return  # A worker: its chief writes the results.
    job.forecaster, trials = result
    job.forecaster.save(flags.out / "model.keras")
    with replacing(flags.out / "trials.csv") as draft:
        write_csv(trials, draft)
    if "beta" in trials:
        with replacing(flags.out / "beta.png") as draft:
            gnl.tuning.plot_path(trials).savefig(draft)
    trials.to_string(sys.stdout, index=False, float_format="{:.5g}".format)
    print(end="\n\n")
    write_results(job, flags.data.name, times)
