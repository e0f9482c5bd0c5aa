"""Reads cells as names, numbers or times."""

import contextlib
import datetime
import itertools
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_gnl.io.cells import Cells, as_text, refuse
from keras_gnl.io.spreadsheets import unquote_name

MISSING = ["", "-", "--", "–", "—", ".", "?", "NaN", "<NA>"] + [
    spell(word)
    for word in ("na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "missing")
    for spell in (str.lower, str.upper, str.title)
]
_GROUP_MARKS = " \u00a0\u202f'’"
NUMBERS = {
    mark: "^[-+−]?(([0-9]+|[1-9][0-9]{0,2}"
    rf"([{other}{_GROUP_MARKS}][0-9]{{3}})+)"
    rf"([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"
    for mark, other in (".,", ",.")
}
"""How numbers are spelt with each decimal mark."""
NOT_A_NUMBER = "is not a number; correct it, or set `missing` or `decimal`"
DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?|\d{4}[-/]\d\d?|\d\d?/\d{4}"
    r"|\d{4}[- ]?Q[1-4]"
    r"|(\d\d?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"[a-z]*[ -]\d[\d ,].*",
    re.IGNORECASE,
)
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")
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
_EPOCHS = {
    "excel": ("D", "1899-12-30", 1e5),
    "unix": ("s", "unix", 9e9),
    "unix_ms": ("ms", "unix", 9e12),
}
"""Each count's unit and origin, and a bound far in the future."""


def to_names(column: pd.Series, allow_empty: bool = False) -> pd.Index:
    codes, distinct = _distinct(column)
    names = as_text(distinct)
    if not allow_empty:
        refuse(distinct, names.eq(""), "is not a name")
    spellings = names.drop_duplicates()
    looks = spellings.str.normalize("NFC").str.replace("\u00a0", " ")
    advice = "looks like another name, but has other characters; retype it"
    refuse(spellings, looks.duplicated(), advice)
    return pd.Index([unquote_name(name) for name in names.tolist()])[codes]


def _distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Returns the first cell of each kind, so that each is parsed once."""
    codes, _ = pd.factorize(column, use_na_sentinel=False)
    is_new = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    return codes, column[is_new]


def to_numbers(
    cells: Cells, decimal: str, missing: str | None, advice: str = NOT_A_NUMBER
) -> pd.DataFrame:
    words = missing.split("|") if missing else []
    codes = pd.to_numeric([w.replace(",", ".") for w in words], errors="coerce")
    table = np.empty((len(cells.columns), len(cells.rows)))
    for start, piece in cells.pieces():
        numbers = parse_numbers(piece, decimal, words)
        if words:
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        for place in np.flatnonzero(np.isinf(numbers))[:1]:
            cells.refuse(start + place, advice)
        table.ravel()[start : start + len(piece)] = numbers
    return pd.DataFrame(table.T, cells.rows, list(cells.columns), copy=False)


def parse_numbers(
    cells: pa.Array | pa.ChunkedArray, decimal: str, missing: Sequence[str] = ()
) -> np.ndarray:
    """Gives NaN for a missing value, and infinity for what is no number."""
    if pa.types.is_primitive(cells.type) and not pa.types.is_temporal(
        cells.type
    ):
        return np.asarray(cells.cast("float64", safe=False))
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    absent = pc.is_in(text, pa.array([*MISSING, *missing]))
    if pc.any(absent).as_py():
        text = pc.if_else(absent, None, text)
    if decimal == ",":
        text = pc.replace_substring(text, ".", " ")
        text = pc.replace_substring(text, ",", ".")
    with contextlib.suppress(pa.ArrowInvalid):
        return np.asarray(text.cast("float64"))
    text = pc.if_else(pc.match_substring_regex(text, NUMBERS["."]), text, "inf")
    text = pc.replace_substring_regex(text, f"[,+{_GROUP_MARKS}]", "")
    return np.asarray(pc.replace_substring(text, "−", "-").cast("float64"))


def to_times(
    column: pd.Series, date_format: str | None, decimal: str
) -> pd.Index:
    advice = "is not a time; correct it, or set `date_format` or `time`"
    refuse(column, column.isna(), advice)
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    codes, distinct = _distinct(column)
    text = as_text(distinct)
    name = column.name.lower()
    is_compact = "step" not in name and all(map(COMPACT_DATE.fullmatch, text))
    is_date = name == "date" or is_compact or DATE.fullmatch(text.iloc[0])
    if date_format not in _EPOCHS and (date_format or is_date):
        return pd.Index(_to_dates(text, date_format))[codes]
    numbers = parse_numbers(pa.array(text), decimal)
    refuse(text, ~np.isfinite(numbers), advice)
    if date_format in _EPOCHS:
        unit, origin, bound = _EPOCHS[date_format]
        refuse(text, abs(numbers) > bound, advice)
        dates = pd.to_datetime(numbers, unit=unit, origin=origin)
        # Serial days written with few decimals miss the second slightly.
        return dates.round("s" if unit == "D" else "us")[codes]
    if text.str.fullmatch(r"-?\d{1,19}").all():
        return pd.Index([int(step) for step in text.tolist()])[codes]
    return pd.Index(numbers)[codes]


def _to_dates(text: pd.Series, date_format: str | None) -> pd.Series:
    """Parses dates in the one spelling that fits the whole column."""
    if not date_format:
        text = text.str.replace(r" ?(UTC|GMT)$", "Z", regex=True)
    if not date_format and "Q" in text.iloc[0]:
        for quarter, month in enumerate(("01", "04", "07", "10"), 1):
            text = text.str.replace(
                f"[- ]?Q{quarter}$", f"-{month}", regex=True
            )
    zone = r":\d\d[.\d]* ?(?P<zone>Z|[-+][\d:]+)$"
    zones = pc.struct_field(pc.extract_regex(pa.array(text), zone), "zone")
    if zones.null_count < len(zones):
        advice = "has no UTC offset, unlike other times"
        refuse(text, np.asarray(zones.is_null()), advice)
    utc = len(zones.unique()) > 1
    example = text.loc[text.str.len().idxmax()]
    formats = sorted({*_formats_of(text.iloc[0]), *_formats_of(example)})
    readings = {
        form: _parse_dates(text, form, utc)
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
