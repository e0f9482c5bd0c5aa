"""The command `compare`. Nothing heavy is imported before it runs."""

import argparse
from typing import Any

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
from keras_gnl.model_names import MODEL_CLASSES

FILES = ("comparison.csv", "scores.csv", "curves.csv", "comparison.png")
SHARED = ("horizon", "window", "missing_value", "freq", "coverage", "seed")
SETTINGS: Flags = {
    "max_minutes": (float, "time for each model's fit (default: 1)"),
    "stride": (count, "rows from one scored origin to the next (default: 1)"),
    "verbose": TRAINING["verbose"],
    **{name: FORECASTER[name] for name in SHARED},
}


def add_commands(commands: Any) -> None:
    """Adds `compare` to argparse's subparsers."""
    text = "Fit several models at an equal time budget, and score them."
    command = commands.add_parser("compare", help=text, description=text)
    command.set_defaults(run=compare)
    command.add_argument(
        "--models",
        metavar="NAME",
        nargs="+",
        choices=MODEL_CLASSES,
        required=True,
        help=f"any of {', '.join(MODEL_CLASSES)}",
    )
    add_results(command)
    add_flags(command, SETTINGS | HINTS | {"overwrite": TRAINING["overwrite"]})
    add_table(command)


def compare(flags: argparse.Namespace) -> None:
    """Prints the comparison, and writes its three tables and its plot."""
    import keras_gnl as gnl
    from keras_gnl.cli.inputs import read_data, read_hints
    from keras_gnl.cli.job import check_folder
    from keras_gnl.cli.output import write_csv
    from keras_gnl.files import replacing

    check_folder(flags.out, flags.overwrite, FILES)
    table, covariates = read_data(flags)
    arguments = read_hints(flags) | covariates | given(flags, SETTINGS)
    result = gnl.compare(table, flags.models, test=flags.test, **arguments)
    frames = (result.table, result.scores, result.curves)
    for file, frame in zip(FILES[:-1], frames, strict=True):
        with replacing(flags.out / file) as draft:
            write_csv(frame, draft)
    with replacing(flags.out / FILES[-1]) as draft:
        result.plot().savefig(draft, dpi=130)
    print(
        result.table.to_string(
            index=False, na_rep="", float_format="{:.4g}".format
        )
    )
