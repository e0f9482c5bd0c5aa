"""Reads the cells of a column as names, numbers or times."""

import contextlib
import datetime
import itertools
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_gnl.data.cells import (
    DATE,
    MISSING,
    Cells,
    as_text,
)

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


def refuse(column: pd.Series, wrong: pd.Series, problem: str) -> None:
    """Raises an error that names the first wrong cell, if there is one."""
    if wrong.any():
        number = wrong.idxmax()
        raise ValueError(
            f"{column.index.name} {number}, column {column.name!r}: "
            f"{str(column.loc[number])[:40]!r} {problem}."
        )


def _is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def to_names(column: pd.Series) -> list[str]:
    names = as_text(column)
    refuse(column, names.eq(""), "is not a name")
    return names.tolist()


def find_decimal(cells: Cells, values: pd.DataFrame, mark: str | None) -> str:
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
        refuse(column, wrong, "could be thousands; set `decimal` to . or ,")
    return "."


def to_table(
    values: pd.DataFrame, decimal: str, missing: str | None, advice: str
) -> pd.DataFrame:
    words = missing.split("|") if missing else []
    codes = pd.to_numeric([w.replace(",", ".") for w in words], errors="coerce")
    unparsed = {
        name: _to_numbers(values[name], decimal, [*MISSING, *words], advice)
        for name, dtype in values.dtypes.items()
        if dtype.kind not in "biuf"
    }
    parsed = pd.DataFrame(unparsed, values.index)
    table = pd.concat([values.drop(columns=list(parsed)), parsed], axis=1)
    numbers = table[list(values)].to_numpy("float64", na_value=np.nan)
    if len(codes):
        numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
    infinite = np.isinf(numbers)
    for place in np.flatnonzero(infinite.any(axis=0))[:1]:
        wrong = pd.Series(infinite[:, place], values.index)
        refuse(values.iloc[:, place], wrong, advice)
    return pd.DataFrame(numbers, values.index, list(values))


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
    refuse(column, ~text.str.fullmatch(_NUMBERS[decimal], na=True), advice)
    groups = f"[{_GROUP_MARKS}.,]".replace(decimal, "")
    text = text.str.replace(groups, "", regex=True).str.replace("−", "-")
    return _cast(text.str.replace(",", "."))


def _cast(text: pd.Series) -> np.ndarray:
    return pa.array(text).cast("float64").to_numpy(zero_copy_only=False)


def to_times(
    column: pd.Series, date_format: str | None, decimal: str
) -> pd.Series | pd.Index:
    advice = "is not a time; correct it, or set `date_format` or `time`"
    refuse(column, column.isna(), advice)
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    text = as_text(column)
    is_date = column.name.lower() == "date" or DATE.fullmatch(text.iloc[0])
    if date_format not in _EPOCHS and (date_format or is_date):
        return _to_dates(text, date_format)
    numbers = _to_numbers(column, decimal, [], advice)
    refuse(column, pd.Series(~np.isfinite(numbers), column.index), advice)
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
        refuse(text, zones.isna(), "has no UTC offset, unlike other times")
    example = text.loc[text.str.len().idxmax()]
    formats = sorted({*_formats_of(text.iloc[0]), *_formats_of(example)})
    readings = {
        form: _parse_dates(text, form, utc=zones.nunique() > 1)
        for form in ([date_format] if date_format else formats or ["%Y-%m-%d"])
    }
    best = max(readings, key=lambda form: readings[form].count())
    dates = readings[best]
    advice = "does not fit the date format; correct it, or set `date_format`"
    refuse(text, dates.isna(), f"{advice} (a strptime format, excel or unix)")
    for form, other in readings.items():
        if other.notna().all():
            advice = f"is ambiguous; set `date_format` to {best!r} or {form!r}"
            refuse(text, other != dates, advice)
    if "%y" in best:
        future = dates.dt.year > datetime.date.today().year + 1
        refuse(text, future, "has an unclear century; write the year in full")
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
