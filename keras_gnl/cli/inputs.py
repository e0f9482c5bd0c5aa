"""Reads the files and times that a command's flags name."""

import argparse
import contextlib
import json
import sys
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from keras_gnl.cli.flags import COVARIATES, HINTS, LINKS, READING, given
from keras_gnl.data.columns import listed
from keras_gnl.data.layout import is_long
from keras_gnl.io.formats import unused_options
from keras_gnl.io.reading import read_links, read_static, read_table

SPELLING = (
    "time",
    "header",
    "date_format",
    "decimal",
    "missing",
    "encoding",
    "sheet",
    "axes",
)
"""The flags that hold for files of covariates too."""


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for text in dict.fromkeys(str(warning.message) for warning in caught):
        print("keras-gnl:", text, file=sys.stderr)


@_plain_warnings()
def read_data(
    flags: argparse.Namespace,
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Returns the table and its covariates, before TensorFlow is loaded."""
    options: Any = _fitted_options(flags) | _options(flags, flags.data, READING)
    covariates, dropped = read_covariates(flags), listed(flags.drop)
    for kind in COVARIATES:
        if names := listed(vars(flags)[f"{kind}_columns"]):
            if kind in covariates:
                raise ValueError(
                    f"Give --{kind} or --{kind}-columns, not both."
                )
            covariates[kind] = read_table(
                flags.data, **options | {"values": names}
            )
            dropped += names
    table = read_table(flags.data, **options | {"drop": dropped})
    if flags.future_columns:
        # The rows after the last value are the steps ahead.
        times = table["time"] if is_long(table) else table.index
        seen = (
            table["value"].notna()
            if is_long(table)
            else table.notna().any(axis=1)
        )
        table = table[times <= times[seen].max()]
    return table, covariates


def read_covariates(flags: argparse.Namespace) -> dict[str, pd.DataFrame]:
    """Returns the files `past` and `future`, where an hour is a value too."""
    return {
        kind: read_table(path, keep="all", **_options(flags, path, SPELLING))
        for kind, path in given(flags, COVARIATES).items()
    }


@_plain_warnings()
def read_scenario(flags: argparse.Namespace) -> pd.DataFrame:
    """Returns the file `scenario`, whose times are written as the table's."""
    unused = unused_options(flags.scenario)
    spelling = given(flags, [n for n in SPELLING if n not in unused])
    return read_table(flags.scenario, **_fitted_options(flags) | spelling)


def _options(
    flags: argparse.Namespace, path: Path, names: Iterable[str]
) -> dict[str, Any]:
    """Returns the flags for a file, without those that only others take."""
    paths = [flags.data, *given(flags, COVARIATES | HINTS).values()]
    unused = set(unused_options(path))
    others = unused - unused.intersection(*map(unused_options, paths))
    return given(flags, {n: READING[n] for n in names if n not in others})


def _fitted_options(flags: argparse.Namespace) -> dict[str, Any]:
    """Returns the options that read the series of a saved model as such."""
    with (
        contextlib.suppress(
            AttributeError, LookupError, OSError, ValueError, zipfile.BadZipFile
        ),
        zipfile.ZipFile(flags.saved) as saved,
    ):
        schema = json.loads(saved.read("config.json"))["config"]["schema"]
        form = None if schema["dated"] else "none"
        return {"keep": list(map(str, schema["nodes"])), "date_format": form}
    return {}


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
    readers = {"adjacency": read_links, "static": read_static}
    extra = {"adjacency": given(flags, LINKS), "static": {}}
    return {
        kind: readers[kind](
            path,
            **_options(flags, path, ("decimal", "encoding")),
            **extra[kind],
        )
        for kind, path in given(flags, HINTS).items()
    }
