"""Reads tables of series and graphs from files."""

import contextlib
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from keras_gnl.data.cells import (
    DATE,
    as_text,
    first_filled,
    read_cells,
)
from keras_gnl.data.parsing import (
    find_decimal,
    refuse,
    to_names,
    to_table,
    to_times,
)

_TIME_NAMES = {"time", "date", "datetime", "timestamp", "step", "timestep"}
# These also name series, so they count only first and with ordered values.
_COUNTER_NAMES = {"t", "index", "row", "period", "year", "month", "week", "day"}
_UNNAMED = {"", "Unnamed: 0"}


def read_table(
    path: str | os.PathLike[str],
    *,
    time: str | None = None,
    header: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    missing: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads series from a text, Parquet, Excel or NumPy file.

    Options left at `None` are worked out from the file.

    Args:
        path: The file. Text may be compressed.
        time: Name of the time column, or `"none"` if there is none.
        header: Whether the first row below any title holds names.
        date_format: A `strptime` format such as `"%d/%m/%Y"`, `"excel"` for
            serial days, or `"unix"` for seconds since 1970.
        decimal: The decimal mark, `"."` or `","`.
        missing: More words or numbers that mean missing, as in `"-999|off"`.
        encoding: Encoding of a text file.
        sheet: Name of the Excel sheet.

    Returns:
        For a wide file, a float64 frame of shape `(time, nodes)`, oldest row
        first, indexed by dates, step numbers or position. For a long file,
        the columns `time, node, value[, run]` in file order. Missing values
        are NaN. Repeated times are kept.

    Raises:
        ValueError: If the file is malformed or can be read in two ways.

    Example:
        >>> _ = Path("wind.csv").write_text("date;a\\n31.01.2024;1,5\\n")
        >>> read_table("wind.csv")["a"].tolist()
        [1.5]
    """
    with errors_naming(path):
        cells = read_cells(Path(path), header, decimal, encoding, sheet)
        frame = cells.frame
        if frame.empty:
            raise ValueError("there are no rows of data.")
        name = find_time(frame, time)
        if name is not None:
            frame = drop_padding(frame, name)
            times = join_clock(frame, name)
        labels = {name.lower(): name for name in frame}
        is_long = {"node", "value"} <= set(labels)
        values = frame[[labels["value"]]] if is_long else frame
        if values.empty:
            raise ValueError("there is no series beside the time column.")
        decimal = find_decimal(cells, values, decimal)
        advice = "is not a number; correct it, or set `missing` or `decimal`"
        table = to_table(values, decimal, missing, advice)
        if name is not None:
            index = pd.Index(to_times(times, date_format, decimal))
            table.index = index.rename(name or None)
        if not is_long:
            if name is None:
                return table.reset_index(drop=True)
            return table.sort_index(kind="stable")
        if name is None or frame.shape[1] != 2 + ("run" in labels):
            raise ValueError(
                "a long table has the columns time, node, value and, "
                f"optionally, run. Received: {list(cells.frame)}"
            )
        long = pd.DataFrame({"time": index})
        long["node"] = to_names(frame[labels["node"]])
        long["value"] = table.to_numpy()[:, 0]
        if "run" in labels:
            long["run"] = to_names(frame[labels["run"]])
        return long


def read_adjacency(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads a graph from an edge list or a labelled square matrix.

    Args:
        path: A file with the columns `source, target[, weight]`, or a matrix
            with sources in its first column and targets in its header.
        decimal: The decimal mark, `"."` or `","`.
        encoding: Encoding of a text file.
        sheet: Name of the Excel sheet.

    Returns:
        A float64 frame of shape `(sources, targets)` with the same names on
        both axes. Links that an edge list leaves out are 0, and links
        without a weight column are 1.

    Raises:
        ValueError: If a weight is missing or a link is repeated.

    Example:
        >>> _ = Path("edges.csv").write_text("source,target\\na,b\\n")
        >>> read_adjacency("edges.csv").loc["a"].tolist()
        [0.0, 1.0]
    """
    with errors_naming(path):
        cells = read_cells(Path(path), True, decimal, encoding, sheet)
        if cells.frame.empty:
            raise ValueError("there are no rows of data.")
        frame = drop_padding(cells.frame, cells.frame.columns[0])
        edges = frame.rename(columns=str.lower).drop(
            columns="", errors="ignore"
        )
        is_list = sorted(edges) in (
            ["source", "target"],
            ["source", "target", "weight"],
        )
        if is_list:
            sources, targets = to_names(edges.source), to_names(edges.target)
            again = edges.duplicated(["source", "target"])
            refuse(edges.source, again, "repeats a link; merge the rows")
            values = edges.assign(weight=edges.get("weight", 1))[["weight"]]
        else:
            sources, values = to_names(frame.iloc[:, 0]), frame.iloc[:, 1:]
            targets = list(values)
            # A number in the corner is a weight of a matrix without names.
            if sorted(sources) != sorted(targets) or frame.columns[0].isdigit():
                raise ValueError(
                    "a graph has the columns source, target and, optionally, "
                    "weight, or the same names in its header and first column."
                )
        decimal = find_decimal(cells, values, decimal)
        weights = to_table(values, decimal, None, "is not a weight")
        for name in weights:
            refuse(values[name], weights[name].isna(), "is not a weight")
        nodes = pd.Index(sources + targets).unique()
        rows, columns = nodes.get_indexer(sources), nodes.get_indexer(targets)
        matrix = np.zeros((len(nodes), len(nodes)))
        matrix[rows[:, None], columns[:, None] if is_list else columns] = (
            weights
        )
        return pd.DataFrame(
            matrix, nodes.rename("source"), nodes.rename("target")
        )


@contextlib.contextmanager
def errors_naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: {error}") from error


def find_time(frame: pd.DataFrame, time: str | None) -> str | None:
    """Prefers a column of dates, then a telling name, then a row counter."""
    if time in frame:
        return time
    if time == "none":
        return None
    if time is not None:
        raise ValueError(
            f"`time` must be none or a column such as {list(frame)[:5]}. "
            f"Received: time={time!r}"
        )
    # The names in a long table can look like dates.
    names = [name for name in frame if name.lower() not in ("node", "run")]
    found = [
        name for name in names if DATE.fullmatch(first_filled(frame[name]))
    ]
    found += [n for n in names if n.lower().replace("_", "") in _TIME_NAMES]
    if found:
        return found[0]
    first = frame.iloc[:, 0]
    if first.name.lower() in _COUNTER_NAMES or first.name in _UNNAMED:
        steps = pd.to_numeric(first.astype(object), errors="coerce").dropna()
        gaps = steps.diff().dropna()
        if (steps % 1 == 0).all() and (gaps.ge(0).all() or gaps.le(0).all()):
            return first.name
    if first.name in _UNNAMED:
        raise ValueError(
            "the first column has no name and does not count the rows; name "
            f"it, or set `time` to {first.name!r} if it holds the times."
        )
    return None


def drop_padding(frame: pd.DataFrame, key: str) -> pd.DataFrame:
    """Drops empty rows, and pandas' row numbers if `key` labels the rows."""
    blank = frame[as_text(frame[key]).eq("")]
    if len(blank):
        frame = frame.drop(blank.index[blank.apply(as_text).eq("").all(axis=1)])
    first = frame.iloc[:, 0]
    if first.name != key and first.name in _UNNAMED:
        wrong = ~as_text(first).str.isdecimal()
        refuse(first, wrong, "is not a row number; name the column")
        return frame.iloc[:, 1:]
    return frame


def join_clock(frame: pd.DataFrame, name: str) -> pd.Series:
    """Pops the time column, with the time of day if that is kept apart."""
    times = frame.pop(name)
    for other in frame:
        if other.lower() in ("time", "hour") and ":" in first_filled(
            frame[other]
        ):
            days = as_text(times).str.removesuffix(" 00:00:00")
            return (days + " " + frame.pop(other)).rename(name)
    return times
