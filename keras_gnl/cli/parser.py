"""The parser of all commands. Nothing here imports pandas or TensorFlow."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

import keras_gnl
from keras_gnl.cli import compare, events, serving, tune
from keras_gnl.cli.arguments import add_results, add_table
from keras_gnl.cli.flags import (
    FORECASTER,
    HINTS,
    QUESTIONS,
    SPAN,
    TRAINING,
    add_flags,
)
from keras_gnl.training.distributed.cluster import rank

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
        add_table(command)
    for command in (demo, fit):
        add_results(
            command, "folder for the results; a killed fit resumes in it"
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
