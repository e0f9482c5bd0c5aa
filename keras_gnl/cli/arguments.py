"""The arguments that several commands take. Nothing heavy is imported."""

import argparse
from pathlib import Path

from keras_gnl.cli.flags import (
    COVARIATE_COLUMNS,
    COVARIATES,
    READING,
    add_flags,
    count,
    share,
    share_or_zero,
)


def add_table(
    command: argparse.ArgumentParser, text: str = "the table"
) -> None:
    """Adds `DATA`, with the flags for its covariates and for reading it."""
    command.add_argument("data", metavar="DATA", type=Path, help=text)
    covariates = command.add_argument_group("covariates")
    add_flags(covariates, COVARIATES | COVARIATE_COLUMNS)
    reading = command.add_argument_group("reading files")
    add_flags(reading, READING)
    reading.add_argument(
        "--header-rows", dest="header", type=count, help="rows that hold names"
    )


def add_results(
    command: argparse.ArgumentParser,
    text: str = "folder for the results",
    scoring_is_optional: bool = False,
) -> None:
    """Adds `--out` and `--test`, for a command that fits and then scores."""
    command.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help=text
    )
    command.add_argument(
        "--test",
        type=share_or_zero if scoring_is_optional else share,
        default=0.2,
        help="last share of the rows, kept for scoring (default: 0.2)"
        + "; 0 skips the scoring" * scoring_is_optional,
    )
