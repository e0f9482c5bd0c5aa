"""The commands' flags. Nothing here imports pandas or TensorFlow."""

import argparse
from collections.abc import Container
from pathlib import Path
from typing import Any

from keras_gnl.likelihoods import PARAMETERS
from keras_gnl.model_names import MODEL_CLASSES

Flags = dict[str, tuple[Any, str]]
"""Each flag's Python name, with its type and its help."""


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def share(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be between 0 and 1, not {text}")
    return float(text)


def share_or_zero(text: str) -> float:
    return float(text) and share(text)


def shares(text: str) -> list[float]:
    return [share(part) for part in text.split(",")]


FORECASTER: Flags = {
    "horizon": (count, "steps to forecast (default: 1)"),
    "window": (count, "rows that a forecast reads (default: chosen)"),
    "model": (list(MODEL_CLASSES), "the model (default: gnl)"),
    "missing_value": (float, "a value that means missing, such as 0"),
    "freq": (str, "a pandas offset, or 'rows' (default: inferred)"),
    "coverage": (share, "share of values inside the intervals (default: 0.9)"),
    "likelihood": (list(PARAMETERS), "the distribution to fit (default: none)"),
    "seed": (int, "seed of all random choices (default: 0)"),
    "units": (count, "width of each node's state"),
    "num_graphs": (count, "graphs that gnl moves among"),
    "num_lags": (count, "longest lag of an edge in gnl"),
    "num_candidates": (count, "most sources of a target in gnl"),
    "method": (
        ["f", "pw", "pg", "apg", "proximal_adam"],
        "how the lasso penalty is trained (default: proximal_adam)",
    ),
    "beta": (float, "weight of the lasso penalty"),
    "learning_rate": (float, "peak learning rate"),
}
TRAINING: Flags = {
    "max_minutes": (float, "time for fitting"),
    "verbose": (int, "0 hides the progress"),
    "overwrite": (bool, "replace earlier results in --out"),
}
LINKS: Flags = {
    "columns": (str, "source, target and any weight in the --adjacency list"),
}
HINTS: Flags = {
    "adjacency": (Path, "file of links: source,target[,weight] or a matrix"),
    "static": (Path, "file with one row of features for each node"),
}
COVARIATES: Flags = {
    "past": (Path, "file of covariates known up to the origin"),
    "future": (Path, "file of covariates known ahead"),
}
COVARIATE_COLUMNS: Flags = {
    "past_columns": (str, "columns of DATA to take as --past"),
    "future_columns": (str, "columns of DATA to take as --future"),
}
READING: Flags = {
    "time": (str, "the time column, several as in 'day,hour', or 'none'"),
    "nodes": (str, "the column or columns that name a long table's series"),
    "values": (str, "the columns of the series, or an array's features"),
    "runs": (str, "the column that names separate recordings"),
    "drop": (str, "columns to leave out"),
    "keep": (str, "columns that are series whatever they look like"),
    "header": (bool, "whether the first row holds names"),
    "skip": (str, "lines to pass over, as in '2,100-', or -3 for the last 3"),
    "date_format": (str, "a strptime format, 'excel', 'unix' or 'unix_ms'"),
    "decimal": ([".", ","], "the decimal mark"),
    "missing": (str, "further words that mean missing, as in 'off|void'"),
    "encoding": (str, "encoding of text files (default: utf-8)"),
    "sheet": (str, "name of the Excel sheet, or of the part of an archive"),
    "axes": (str, "what an array's axes are, as in 'time,node,feature'"),
}
SPAN: Flags = {
    "start": (str, "first time"),
    "end": (str, "last time"),
    "stride": (count, "rows from one time to the next (default: 1)"),
    "kind": (["lagged", "same_step"], "the kind of edge (default: lagged)"),
}
QUESTIONS: Flags = {
    "quantiles": (shares, "print these quantiles, as in 0.5,0.95"),
    "threshold": (float, "print the chances of passing this value"),
}


def given(flags: argparse.Namespace, names: Container[str]) -> dict[str, Any]:
    """Returns those of the named flags that the user set."""
    return {
        n: v for n, v in vars(flags).items() if n in names and v is not None
    }


def spellings(name: str) -> list[str]:
    """Returns a name with hyphens, and with underscores if it has any."""
    return list(dict.fromkeys([name.replace("_", "-"), name]))


def add_flags(parser: Any, flags: Flags) -> None:
    """Adds each flag, spelt with hyphens and with underscores."""
    for name, (kind, text) in flags.items():
        if kind is bool:
            how = {"action": argparse.BooleanOptionalAction}
        else:
            how = {"choices" if isinstance(kind, list) else "type": kind}
        parser.add_argument(*spellings(f"--{name}"), help=text, **how)
        if name == "adjacency":
            add_flags(parser, LINKS)
