"""Reads a column of text or numbers as times."""

import contextlib
import datetime
import itertools
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_gnl.data.columns import DATE, as_text, distinct, refuse
from keras_gnl.data.zones import find_zone

_MONTH, _DAY = "(0[1-9]|1[0-2])", r"[0-3]\d"
COMPACT_DATE = re.compile(rf"(19|20)\d\d{_MONTH}")
_COMPACT = {
    "%Y%q": "[1-4]",
    "%Y%m": _MONTH,
    "%G%V": r"(0[1-9]|[1-4]\d|5[0-3])",
    "%Y%m%d": _MONTH + _DAY,
    "%Y%m%d%H": _MONTH + _DAY + r"[0-2]\d",
    "%Y%m%d%H%M": _MONTH + _DAY + r"[0-2]\d[0-5]\d",
    "%Y%m%d%H%M%S": _MONTH + _DAY + r"[0-2]\d([0-5]\d){2}",
}
"""What follows the year in times that are written as one number."""
_RESPELLINGS = {
    # A span counts from its start. In `date - clock`, there is no span.
    r"^(.*:.*?|[^:]{6,}?(?=[^:]*$))( [-–] | to |/(?=\d{4}-))\d.*": r"\1",
    r" (\d\d?)\.(\d\d)\.(\d\d)$": r" \1:\2:\3",
}
_PERIODS = {
    r" ?(UTC|GMT)$": "Z",
    r"^(Q[1-4])[- ](\d{4})$": r"\2\1",
    r"[- ]?[Qq]([1-4])$": lambda quarter: f"-{3 * int(quarter[1]) - 2:02}",
    r"^(\d{4})[- ]?[Mm](\d\d?)$": r"\1-\2",
    r"^(\d{4})[- ]?[Ww](\d\d?)$": r"\1-W\2",
}
_DAYS = [
    *(
        mark.join(f"%{field}" for field in order)
        for order in ("dmY", "mdY", "Ymd", "dmy", "mdy", "ymd", "Ym", "mY")
        for mark in "/.-"
    ),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %Y", "%B %Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%b-%Y"),
]
_CLOCKS = [
    "",
    " %H",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
]
EPOCHS = {
    "excel": ("D", "1899-12-30", 1e5),
    "unix": ("s", "unix", 9e9),
    "unix_ms": ("ms", "unix", 9e12),
}
"""Each count's unit and origin, and a bound far in the future."""
_REMEDIES = (
    "correct it, set `date_format` (a strptime format, excel or unix) or "
    "`time`, or `drop` the column to take the rows as they come"
)


def to_times(
    column: pd.Series,
    date_format: str | None,
    parse: Callable[[pd.Series], np.ndarray],
) -> pd.Index:
    """Returns dates, or numbers where they are not known to be dates.

    Args:
        column: Times, text or numbers.
        date_format: As for `read_table`.
        parse: Reads cells as numbers.
    """
    advice = f"is not a time; {_REMEDIES}"
    refuse(column, column.isna(), advice)
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(column).to_timestamp()
    if isinstance(column.dtype, pd.IntervalDtype):
        return pd.IntervalIndex(column).left
    if column.dtype.kind == "m":
        return pd.Index(column.dt.total_seconds())
    if column.dtype.kind == "M":
        if date_format not in (None, "none"):
            raise ValueError("`date_format` does not apply to stored times.")
        return pd.DatetimeIndex(column)
    # Rows of units may stand above the first date.
    name, top = str(column.name).lower(), as_text(column.iloc[:9])
    spelt_date = next(filter(DATE.fullmatch, top), "")
    codes, cells = distinct(column)
    is_week = re.search("week|wk", name)
    if is_week and (week := re.fullmatch(r"\d{4}([-/])\d\d?", spelt_date)):
        date_format = date_format or f"%G{week[1]}%V"
    may_be_date = not (spelt_date or date_format or "step" in name)
    if may_be_date and re.match(r"(19|20)\d{3}", f"{parse(cells[:1])[0]:.0f}"):
        digits = as_text(pd.Series(parse(cells), cells.index, name=cells.name))
        if date_format := _compact_format(digits, bool(is_week)):
            cells = digits
    is_plain = not (date_format or name == "date")
    if cells.dtype.kind in "iuf" and (is_plain or date_format == "none"):
        return pd.Index(column)
    text = as_text(cells)
    if spelt_date and date_format == "none":
        date_format = None
    is_date = date_format or spelt_date or name == "date"
    if is_date and date_format not in (*EPOCHS, "none"):
        return pd.Index(_to_dates(text, date_format))[codes]
    numbers = parse(cells)
    refuse(text, ~np.isfinite(numbers), advice)
    if date_format in EPOCHS:
        unit, origin, bound = EPOCHS[date_format]
        refuse(text, abs(numbers) > bound, advice)
        dates = pd.to_datetime(numbers, unit=unit, origin=origin)
        # Serial days written with few decimals miss the second slightly.
        return dates.round("s" if unit == "D" else "us")[codes]
    if text.str.fullmatch(r"-?\d{1,19}").all():
        return pd.Index([int(step) for step in text.tolist()])[codes]
    return pd.Index(numbers)[codes]


def _compact_format(text: pd.Series, is_week: bool) -> str | None:
    """Returns the first of `_COMPACT` that fits all, or the weeks' format."""
    if is_week and len(text.iloc[0]) == 6:
        return "%G%V"
    fits = (
        f
        for f, rest in _COMPACT.items()
        if text.str.fullmatch(rf"(19|20)\d\d{rest}").all()
    )
    return next(fits, None)


def _to_dates(text: pd.Series, date_format: str | None) -> pd.Series:
    """Parses dates in the one spelling that fits the whole column."""
    if date_format and date_format.endswith("%q"):
        text = text.str.replace(r"^(\d{4})\D*", r"\1Q", regex=True)
        date_format = None
    # No UTC offset is that large, so `08:00-09:00` is a span.
    if text[:100].str.contains(r":\d\d-(?:1[3-9]|2\d):\d\d$").any():
        text = text.str.replace(r"-(\d\d:\d\d)$", r" - \1", regex=True)
    for old, new in (_RESPELLINGS | ({} if date_format else _PERIODS)).items():
        if re.search(old, text.iloc[0]):
            text = text.astype(object).str.replace(old, new, regex=True)
            text = as_text(text)
    cells = pa.array(text)
    if (
        is_late := np.asarray(pc.match_substring_regex(cells, "[ T]24:00"))
    ).any():
        text = text.str.replace("([ T])24:00", r"\g<1>00:00", regex=True)
    zone = r":\d\d[.\d]* ?(?P<zone>Z|[-+][\d:]+)$"
    zones = pc.struct_field(pc.extract_regex(cells, zone), "zone")
    if zones.null_count < len(zones):
        advice = "has no UTC offset, unlike other times"
        refuse(text, np.asarray(zones.is_null()), advice)
    utc = len(zones.unique()) > 1
    examples = text.iloc[[0, np.argmax(pc.utf8_length(cells))]]
    readings = {
        form: _parse_dates(text, form, utc)
        for form in _formats_of(set(examples), date_format)
    }
    best = max(readings, key=lambda form: readings[form].count())
    dates = readings[best]
    fault = (
        "is not an ISO week" if "%V" in best else "does not fit the date format"
    )
    refuse(text, dates.isna(), f"{fault}; {_REMEDIES}")
    for form, other in readings.items():
        if form != best and other.notna().all():
            advice = f"is ambiguous; set `date_format` to {best!r} or {form!r}"
            refuse(text, other != dates, advice, is_stray=False)
    if "%y" in best:
        future = dates.dt.year > datetime.date.today().year + 1
        advice = "has an unclear century; write the year in full"
        refuse(text, future, advice, is_stray=False)
    if is_late.any():
        dates += pd.to_timedelta(1 * is_late, "D")
    if utc:
        codes, spelt = pd.factorize(zones.to_pandas())
        offsets = [
            pd.Timestamp(f"2000-01-01 00:00{z}").utcoffset() for z in spelt
        ]
        local = find_zone(pd.Index(dates), pd.Index(offsets)[codes])
        return dates.dt.tz_convert(local or "UTC")
    return dates


def _parse_dates(text: pd.Series, form: str, utc: bool) -> pd.Series:
    # Spreadsheets leave out the time of day at midnight.
    if clock := re.search(" %[HI]:.*", form):
        midnight = datetime.time().strftime(clock[0])
        text = text.where(text.str.contains(":"), text + midnight)
    # A week counts from its first day: Sunday for %U, and otherwise Monday.
    if re.search("%[UVW]", form) and not re.search("%[aAuw]", form):
        text, form = text + (" 0" if "%U" in form else " 1"), form + " %w"
    try:
        dates = pd.to_datetime(text, format=form, errors="coerce", utc=utc)
    except re.error as error:
        raise ValueError(f"`date_format` repeats a field: {form!r}") from error
    # pandas would read these words as dates, and a year or month among days.
    is_odd = text.isin(["now", "today"])
    if form == "ISO8601":
        lengths = text.str.len()
        is_odd |= lengths < min(8, lengths.median() - 1)
    return dates.mask(is_odd) if is_odd.any() else dates


def _formats_of(dates: set[str], given: str | None) -> list[str]:
    """Returns the formats that fit one of `dates`; `given` may lack a clock."""
    days, formats = _DAYS, set()
    if given:
        start = re.sub(r"^(%.)(.*?)( [-–] | to |/)\1\2$", r"\1\2", given)
        days = [start.replace("%H.%M.%S", "%H:%M:%S")]
    for date in dates:
        if not given and re.match(
            r"(\d{4}-(\d\d|W)|\d{8}\b)(?!.*[APap][Mm]$)", date
        ):
            formats.add("%G-W%V" if "W" in date else "ISO8601")
            continue
        for day, clock in itertools.product(days, _CLOCKS):
            with contextlib.suppress(ValueError, re.error):
                datetime.datetime.strptime(date, day + clock)
                formats.add(day + clock)
    return sorted(formats) or (days if given else ["%Y-%m-%d"])
