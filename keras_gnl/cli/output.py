"""Writes results as CSV and JSON."""

import json
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

NAME_COLUMNS = ("node", "source", "target", "run")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(frame: pd.DataFrame, target: Path | TextIO) -> None:
    """Writes `frame`, so that a spreadsheet takes no name for a formula."""
    names = {
        column: frame[column].astype("category").map(_as_text)
        for column in frame.columns.intersection(NAME_COLUMNS)
    }
    frame.assign(**names).to_csv(target, index=False, lineterminator="\n")


def as_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Returns the rows as strict JSON values, with null for NaN."""
    return json.loads(frame.to_json(orient="records", double_precision=15))


def _as_text(name: object) -> object:
    risky = isinstance(name, str) and name.startswith(FORMULA_STARTS)
    return f"'{name}" if risky else name
