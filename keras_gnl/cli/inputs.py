"""Reads the files and times that a command's flags name."""

import argparse
from typing import Any

import pandas as pd

from keras_gnl.cli.flags import COVARIATES, HINTS, READING, given
from keras_gnl.io.reading import read_links, read_static, read_table


def read_data(
    flags: argparse.Namespace,
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Returns the table and its covariates, before TensorFlow is loaded."""
    options = given(flags, READING)
    table = read_table(flags.data, **options)
    paths = given(flags, COVARIATES)
    return table, {k: read_table(path, **options) for k, path in paths.items()}


def as_labels(text: str | list[str] | None, table: pd.DataFrame) -> Any:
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


def read_hints(flags: argparse.Namespace) -> dict[str, pd.DataFrame]:
    """Returns `adjacency` and `static`, where given."""
    spelling = given(flags, {k: READING[k] for k in ("decimal", "encoding")})
    readers = {"adjacency": read_links, "static": read_static}
    paths = given(flags, HINTS)
    return {k: readers[k](path, **spelling) for k, path in paths.items()}
