"""Reads tables of series and graphs from files."""

import contextlib
import datetime
import itertools
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_gnl.data.cells import (
    DATE,
    MISSING,
    Cells,
    as_text,
    first_filled,
    read_cells,
)

_TIME_NAMES = {"time", "date", "datetime", "timestamp", "step", "timestep"}
# These also name series, so they count only first and with ordered values.
_COUNTER_NAMES = {"t", "index", "row", "period", "year", "month", "week", "day"}
_UNNAMED = {"", "Unnamed: 0"}
_DAYS = [
    *(
        mark.join(f"%{field}" for field in order)
        for order in ("dmY", "mdY", "Ymd", "dmy", "mdy", "ymd", "Ym", "mY")
        for mark in "/.-"
    ),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %Y", "%B %Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
]
_CLOCKS = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
]
_EPOCHS = {"excel": ("D", "1899-12-30"), "unix": ("s", "unix")}
_GROUP_MARKS = " \u00a0\u202f'’"
_NUMBERS = {
    mark: "[-+−]?(([0-9]+|[1-9][0-9]{0,2}"
    rf"([{other}{_GROUP_MARKS}][0-9]{{3}})+)"
    rf"([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    for mark, other in (".,", ",.")
}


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
    with _errors_naming(path):
        cells = read_cells(Path(path), header, decimal, encoding, sheet)
        frame = cells.frame
        if frame.empty:
            raise ValueError("there are no rows of data.")
        name = _find_time(frame, time)
        if name is not None:
            frame = _drop_padding(frame, name)
            times = _join_clock(frame, name)
        labels = {name.lower(): name for name in frame}
        is_long = {"node", "value"} <= set(labels)
        values = frame[[labels["value"]]] if is_long else frame
        if values.empty:
            raise ValueError("there is no series beside the time column.")
        decimal = _find_decimal(cells, values, decimal)
        advice = "is not a number; correct it, or set `missing` or `decimal`"
        table = _to_table(values, decimal, missing, advice)
        if name is not None:
            index = pd.Index(_to_times(times, date_format, decimal))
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
        long["node"] = _to_names(frame[labels["node"]])
        long["value"] = table.to_numpy()[:, 0]
        if "run" in labels:
            long["run"] = _to_names(frame[labels["run"]])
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
    with _errors_naming(path):
        cells = read_cells(Path(path), True, decimal, encoding, sheet)
        if cells.frame.empty:
            raise ValueError("there are no rows of data.")
        frame = _drop_padding(cells.frame, cells.frame.columns[0])
        edges = frame.rename(columns=str.lower).drop(
            columns="", errors="ignore"
        )
        is_list = sorted(edges) in (
            ["source", "target"],
            ["source", "target", "weight"],
        )
        if is_list:
            sources, targets = _to_names(edges.source), _to_names(edges.target)
            again = edges.duplicated(["source", "target"])
            _refuse(edges.source, again, "repeats a link; merge the rows")
            values = edges.assign(weight=edges.get("weight", 1))[["weight"]]
        else:
            sources, values = _to_names(frame.iloc[:, 0]), frame.iloc[:, 1:]
            targets = list(values)
            # A number in the corner is a weight of a matrix without names.
            if sorted(sources) != sorted(targets) or frame.columns[0].isdigit():
                raise ValueError(
                    "a graph has the columns source, target and, optionally, "
                    "weight, or the same names in its header and first column."
                )
        decimal = _find_decimal(cells, values, decimal)
        weights = _to_table(values, decimal, None, "is not a weight")
        for name in weights:
            _refuse(values[name], weights[name].isna(), "is not a weight")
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
def _errors_naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: {error}") from error


def _refuse(column: pd.Series, wrong: pd.Series, problem: str) -> None:
    """Raises an error that names the first wrong cell, if there is one."""
    if wrong.any():
        number = wrong.idxmax()
        raise ValueError(
            f"{column.index.name} {number}, column {column.name!r}: "
            f"{str(column.loc[number])[:40]!r} {problem}."
        )


def _is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def _find_time(frame: pd.DataFrame, time: str | None) -> str | None:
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


def _drop_padding(frame: pd.DataFrame, key: str) -> pd.DataFrame:
    """Drops empty rows, and pandas' row numbers if `key` labels the rows."""
    blank = frame[as_text(frame[key]).eq("")]
    if len(blank):
        frame = frame.drop(blank.index[blank.apply(as_text).eq("").all(axis=1)])
    first = frame.iloc[:, 0]
    if first.name != key and first.name in _UNNAMED:
        wrong = ~as_text(first).str.isdecimal()
        _refuse(first, wrong, "is not a row number; name the column")
        return frame.iloc[:, 1:]
    return frame


def _join_clock(frame: pd.DataFrame, name: str) -> pd.Series:
    """Pops the time column, with the time of day if that is kept apart."""
    times = frame.pop(name)
    for other in frame:
        if other.lower() in ("time", "hour") and ":" in first_filled(
            frame[other]
        ):
            days = as_text(times).str.removesuffix(" 00:00:00")
            return (days + " " + frame.pop(other)).rename(name)
    return times


def _to_names(column: pd.Series) -> list[str]:
    names = as_text(column)
    _refuse(column, names.eq(""), "is not a name")
    return names.tolist()


def _find_decimal(cells: Cells, values: pd.DataFrame, mark: str | None) -> str:
    """Finds the decimal mark from the first number that settles it."""
    if mark is not None:
        if mark not in _NUMBERS:
            raise ValueError(
                f"`decimal` must be '.' or ','. Received: decimal={mark!r}"
            )
        return mark
    unsure = []
    for _, column in values.items():
        if _is_text(column):
            column = column[column.str.contains("[.,]")]
            point, comma = (column.str.fullmatch(_NUMBERS[m]) for m in ".,")
            if (point != comma).any():
                return "." if point[point != comma].iloc[0] else ","
            unsure.append(column[point])
    for column in unsure:
        wrong = column.str.contains("," if cells.plain_points else "[.,]")
        _refuse(column, wrong, "could be thousands; set `decimal` to . or ,")
    return "."


def _to_table(
    values: pd.DataFrame, decimal: str, missing: str | None, advice: str
) -> pd.DataFrame:
    words = missing.split("|") if missing else []
    codes = pd.to_numeric([w.replace(",", ".") for w in words], errors="coerce")
    columns = {}
    for name, column in values.items():
        numbers = _to_numbers(column, decimal, [*MISSING, *words], advice)
        numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        if np.isinf(numbers).any():
            _refuse(column, pd.Series(np.isinf(numbers), column.index), advice)
        columns[name] = numbers
    return pd.DataFrame(columns, values.index)


def _to_numbers(
    column: pd.Series, decimal: str, missing: list[str], advice: str
) -> np.ndarray:
    if not _is_text(column) and column.dtype.kind != "M":
        return column.to_numpy("float64", na_value=np.nan)
    text = column if _is_text(column) else as_text(column)
    text = text.mask(text.isin(missing))
    if decimal == ".":
        with contextlib.suppress(ValueError):
            return _cast(text)
    _refuse(column, ~text.str.fullmatch(_NUMBERS[decimal], na=True), advice)
    groups = f"[{_GROUP_MARKS}.,]".replace(decimal, "")
    text = text.str.replace(groups, "", regex=True).str.replace("−", "-")
    return _cast(text.str.replace(",", "."))


def _cast(text: pd.Series) -> np.ndarray:
    return pa.array(text).cast("float64").to_numpy(zero_copy_only=False)


def _to_times(
    column: pd.Series, date_format: str | None, decimal: str
) -> pd.Series | pd.Index:
    advice = "is not a time; correct it, or set `date_format` or `time`"
    _refuse(column, column.isna(), advice)
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    text = as_text(column)
    is_date = column.name.lower() == "date" or DATE.fullmatch(text.iloc[0])
    if date_format not in _EPOCHS and (date_format or is_date):
        return _to_dates(text, date_format)
    numbers = _to_numbers(column, decimal, [], advice)
    _refuse(column, pd.Series(~np.isfinite(numbers), column.index), advice)
    if date_format in _EPOCHS:
        unit, origin = _EPOCHS[date_format]
        dates = pd.to_datetime(numbers, unit=unit, origin=origin)
        # Serial days written with few decimals miss the second slightly.
        return dates.round("s") if unit == "D" else dates
    if text.str.fullmatch(r"-?\d{1,19}").all():
        return pd.Index([int(step) for step in text])
    return pd.Index(numbers)


def _to_dates(text: pd.Series, date_format: str | None) -> pd.Series:
    """Parses dates in the one spelling that fits the whole column."""
    if not date_format:
        text = text.str.replace(r" ?(UTC|GMT)$", "Z", regex=True)
    zones = text.str.extract(r":\d\d[.\d]* ?(Z|[-+][\d:]+)$")[0]
    if zones.notna().any():
        _refuse(text, zones.isna(), "has no UTC offset, unlike other times")
    example = text.loc[text.str.len().idxmax()]
    formats = sorted({*_formats_of(text.iloc[0]), *_formats_of(example)})
    readings = {
        form: _parse_dates(text, form, utc=zones.nunique() > 1)
        for form in ([date_format] if date_format else formats or ["%Y-%m-%d"])
    }
    best = max(readings, key=lambda form: readings[form].count())
    dates = readings[best]
    advice = "does not fit the date format; correct it, or set `date_format`"
    _refuse(text, dates.isna(), f"{advice} (a strptime format, excel or unix)")
    for form, other in readings.items():
        if other.notna().all():
            advice = f"is ambiguous; set `date_format` to {best!r} or {form!r}"
            _refuse(text, other != dates, advice)
    if "%y" in best:
        future = dates.dt.year > datetime.date.today().year + 1
        _refuse(text, future, "has an unclear century; write the year in full")
    return dates


def _parse_dates(text: pd.Series, form: str, utc: bool) -> pd.Series:
    # Spreadsheets leave out the time of day at midnight.
    if clock := re.search(" %[HI]:.*", form):
        midnight = datetime.time().strftime(clock[0])
        text = text.where(text.str.contains(":"), text + midnight)
    dates = pd.to_datetime(text, format=form, errors="coerce", utc=utc)
    # pandas would read the words "now" and "today" as dates.
    return dates.where(text.str.contains("[0-9]"))


def _formats_of(date: str) -> list[str]:
    if re.match(r"\d{4}-\d\d|\d{8}\b", date):
        return ["ISO8601"]
    formats = []
    for day, clock in itertools.product(_DAYS, _CLOCKS):
        with contextlib.suppress(ValueError):
            datetime.datetime.strptime(date, day + clock)
            formats.append(day + clock)
    return formats
