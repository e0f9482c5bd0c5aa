"""The parser of all commands. Nothing here imports pandas or TensorFlow."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

import keras_gnl
from keras_gnl.cli import compare, events, serving, tune
from keras_gnl.cli.flags import (
    COVARIATES,
    FORECASTER,
    HINTS,
    QUESTIONS,
    READING,
    SPAN,
    TRAINING,
    add_flags,
    share,
)
from keras_gnl.distributed.cluster import rank

ONE_MACHINE = ("tune", "compare", "events")
"""The commands that train, but in which every worker would write results."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")

    def parse_args(self, *args: Any, **kwargs: Any) -> Any:
        flags = super().parse_args(*args, **kwargs)
        try:
            if flags.command in ONE_MACHINE and rank() is not None:
                self.error(
                    f"{flags.command} takes no cluster. Unset TF_CONFIG."
                )
        except ValueError as error:
            self.error(" ".join(str(error).split()))
        return flags


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser of all commands."""
    parser = _Parser(
        prog="keras-gnl",
        description="Forecast connected series and find which drives which.",
    )
    parser.add_argument(
        "--version", action="version", version=keras_gnl.__version__
    )
    commands = parser.add_subparsers(dest="command", required=True)
    demo, fit, predict, graph, evaluate = (
        commands.add_parser(name, help=text, description=text)
        for name, text in {
            "demo": "Run fit on a simulated network with a known graph.",
            "fit": "Fit a model; write it with its forecast, graph and report.",
            "predict": "Print the forecast for the steps after the last row.",
            "graph": "Print the edges at each time.",
            "evaluate": "Print the scores beside those of naive forecasts.",
        }.items()
    )
    for command in (predict, graph, evaluate):
        command.add_argument(
            "saved", metavar="MODEL", type=Path, help="a model.keras"
        )
    for command in (fit, predict, graph, evaluate):
        command.add_argument(
            "data", metavar="DATA", type=Path, help="the table"
        )
        add_flags(command.add_argument_group("covariates"), COVARIATES)
        add_flags(command.add_argument_group("reading files"), READING)
    for command in (demo, fit):
        command.add_argument(
            "--out",
            metavar="DIR",
            type=Path,
            required=True,
            help="folder for the results; a fit that was killed resumes in it",
        )
        command.add_argument(
            "--test",
            type=share,
            default=0.2,
            help="last share of the rows, kept for scoring (default: 0.2)",
        )
        add_flags(command, TRAINING)
        add_flags(command.add_argument_group("model"), FORECASTER)
    for command in (fit, predict):
        command.add_argument(
            "--times", nargs="+", help="times of the steps ahead"
        )
    add_flags(fit, HINTS)
    add_flags(predict, QUESTIONS)
    add_flags(graph, SPAN)
    evaluate.add_argument("--start", required=True, help="the first origin")
    for module in (tune, compare, events, serving):
        module.add_commands(commands)
    return parser
