"""Tells the columns that place or count the rows from those that are series.

A name alone is seldom enough: the values must behave as the name says.
"""

import calendar
import itertools
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_gnl.data.columns import (
    DATE,
    Columns,
    as_text,
    distinct,
    list_names,
    refuse,
    warn_left_out,
)
from keras_gnl.data.dates import COMPACT_DATE, EPOCHS, to_times

MIN_ROWS = 10
"""Fewer rows can look like a count by chance."""

_JITTER = 0.01
"""The share by which a clock's steps may differ."""

_LEADING = 8
"""So many first columns may place the rows, however their values begin."""

UNNAMED = ("", "Unnamed: 0")


class _Part(NamedTuple):
    """A part of a time: its names, range, format and the parts it refines."""

    names: str
    low: int
    high: int
    field: str
    coarser: list[str | None]


_PARTS = {
    "year": _Part("year|yr|yy|yyyy", 1000, 2999, "%Y", [None]),
    "month": _Part("month|mo|mon|mnth|mm", 1, 12, "%m", ["year"]),
    "quarter": _Part("quarter|qtr", 1, 4, "%q", ["year"]),
    "dayofyear": _Part("dayofyear|doy", 1, 366, "%j", ["year"]),
    "week": _Part("(iso|epi)?week(ofyear)?|wk", 1, 53, "%V", ["year"]),
    "day": _Part("day(ofmonth)?|dy|dd", 1, 31, "%d", ["month"]),
    "weekday": _Part("weekday|dayofweek|dow", 0, 7, "", []),
    "hour": _Part(
        "hour(ending|ofday)?|h[rhe]|time", 0, 24, "", ["day", "dayofyear"]
    ),
    "minute": _Part("minute|min|mm", 0, 59, "", ["hour"]),
    "second": _Part("second|sec", 0, 59, "", ["minute"]),
}
_ROLES = {
    "time": "time|date|datetime|timestamp|timestep",
    **{role: part.names for role, part in _PARTS.items()},
    "clock": "t|ts|ds|index|row|step|tick|period|year(week|month)|yyyy.+"
    "|(milli)?seconds|millis",
    "id": "id|no|nr|code",
    "place": "station|stn|site|lat(itude)?|lon(g|gitude)?",
}
NO_TIME = (None, "id", "place")
"""The roles of columns that may name a row's series."""

_ROLE = re.compile("|".join(f"(?P<{r}>{p})" for r, p in _ROLES.items()))
_CLOCK_WORD = re.compile(
    "time|dat(e|um)|period|unix|epoch|elapsed|^(second|minute|hour|day)s"
)
_ID = re.compile("(?i:[_ ](id|code))$|[a-z]I[dD]$|^#$")
_INITIALS = {r[0]: r for r in ("year", "quarter", "month", "day", "hour")}
_UNIX = re.compile(r"1\d{9}(\d{3})*")
_SPAN = r"^(\d\d?(:\d\d)?) ?- ?\d\d?(:\d\d)?$"
_TIME_OF_DAY = r"\d\d?(:|\.\d\d\.)\d\d(?!\d)"
_PART_WORDS = {f"q{n}": n for n in range(1, 5)} | {
    name.lower(): n
    for names in (calendar.month_abbr, calendar.month_name)
    for n, name in enumerate(names)
    if n
}


def _plain_role(name: Hashable) -> str | None:
    """Returns the key of `_ROLES` that a name spells out, if any."""
    if name in UNNAMED:
        return "clock"
    if match := _ROLE.fullmatch(re.sub(r"[\W_]", "", str(name)).lower()):
        return match.lastgroup
    return "id" if _ID.search(str(name)) else None


def role_of(name: Hashable) -> str | None:
    """Returns the role that a name suggests, if only as `obs_year` or `Y`."""
    # Of many thousand names, most are like `v12`.
    if not isinstance(name, str) or name[-1:].isdigit() and name not in UNNAMED:
        return None
    words = map(_plain_role, re.findall("[A-Z]?[a-z]+|[A-Z]+", name))
    role = _plain_role(name) or next((r for r in words if r in _PARTS), None)
    if not role and _CLOCK_WORD.search(name.lower()):
        return "clock"
    return role or _INITIALS.get(name.lower())


def find_times(
    columns: Columns, free: list, named: list, date_format: str | None
) -> tuple[pd.Index | None, list, bool]:
    """Returns the rows' times, their columns, and if those are beyond doubt.

    Prefers the `named` columns, then dates or a telling name, then calendar
    parts, then a clock. Columns that are `free` may refine a date.
    """
    roles = {name: role for name in free if (role := role_of(name))}
    if named or "year" in map(_plain_role, roles):
        columns.drop_blank_rows()
    if len(named) > 1:
        roles = {
            n: roles[n] if roles.get(n) in _PARTS else "hour" for n in named
        }
        if date_format == "none":
            keys = pd.MultiIndex.from_arrays(
                [to_times(columns[n], None, columns.parse) for n in named]
            )
            return pd.Index(keys.factorize(sort=True)[0]), named, True
        if date_format:
            first, *others = (_padded(as_text(columns[n])) for n in named)
            joined = first.str.cat(others, sep=" ")
            return to_times(joined, date_format, columns.parse), named, True
    name = next(itertools.chain(named, _dated(columns, free, roles)), None)
    if name is None or roles.get(name) == "year":
        parts, used = _parts(columns, roles, named, {})
        if len(used) >= max(2, len(named)) and date_format in (None, "none"):
            return _add_up(columns, parts, used).rename("time"), used, True
    is_sure = name is not None
    if not is_sure:
        clocks = (n for n in roles if _is_clock(columns, n, roles[n]))
        name = max(clocks, key=lambda n: columns[n].nunique(), default=None)
    if name is None:
        return None, [], False
    columns.drop_blank_rows()
    column, used = _with_time_of_day(columns, name, free, roles, named)
    if len(used) > 1 and date_format in EPOCHS:
        days = to_times(columns[name], date_format, columns.parse)
        clock = column.str.replace(r"^\S+", "", regex=True)
        column, date_format = days.strftime("%F") + clock, None
    times = to_times(column, date_format, columns.parse)
    roles = {n: role for n, role in roles.items() if n not in used}
    if roles and getattr(times, "is_normalized", False):
        parts, finer = _parts(columns, roles, named, {"day": times})
        times, used = _add_up(columns, parts, finer), used + finer
    if not set(named) <= set(used):
        raise ValueError(
            "Set `date_format` to how the columns of `time` read side by "
            "side, as in '%Y %m %d' or, for quarters, '%Y %q'. With 'none', "
            "they only put the rows in order, the coarsest first."
        )
    return times.rename(name or None), used, is_sure


def _padded(text: pd.Series) -> pd.Series:
    """Gives whole numbers their leading zeros back, as in `0015`."""
    is_whole = text.str.isdecimal().all()
    return text.str.zfill(text.str.len().max()) if is_whole else text


def _dated(columns: Columns, free: list, roles: dict) -> Iterator[Hashable]:
    for name, cell in columns.first_cells():
        is_clock = str(name).lower() == "time" and re.match(_TIME_OF_DAY, cell)
        if DATE.fullmatch(cell) and name in free and not is_clock:
            yield name
    for name in (n for n in roles if re.search("(?i)dat(e|um)|yyyy.", n)):
        if COMPACT_DATE.match(as_text(columns[name][:1]).item()):
            yield name
    yield from (name for name in roles if roles[name] == "time")


def _with_time_of_day(
    columns: Columns, name: Hashable, free: list, roles: dict, named: list
) -> tuple[pd.Series, list]:
    """Joins dates to a column that is named for it, or tells them apart."""
    dates, following = columns[name], columns.names.index(name) + 1
    # As "Time" completes "Date", "Crash time" completes "Crash date".
    twin = str(name).lower().replace("date", "time")
    for other in [
        *roles,
        *{*columns.names[following : following + 1]} & {*free},
    ]:
        first = as_text(columns[other].dropna()[:1]).str.cat()
        is_span = other in roles and re.match(_SPAN, first)
        if other == name or not (is_span or re.match(_TIME_OF_DAY, first)):
            continue
        is_named = other in named or str(other).lower() == twin
        if (
            is_named
            or _plain_role(other) in ("time", "hour")
            or (
                ":" not in str(dates.iloc[0]).removesuffix(" 00:00:00")
                and repeats(pd.Index(dates))
            )
        ):
            clock = as_text(columns[other]).str.replace(
                _SPAN, r"\1", regex=True
            )
            days = as_text(dates).str.removesuffix(" 00:00:00")
            return (days + " " + clock).rename(name), [name, other]
    return dates, [name]


def _parts(
    columns: Columns, roles: dict, named: list, parts: dict
) -> tuple[dict, list]:
    """Adds ever finer parts of a time, and returns their columns too."""
    used = []
    for (role, (names, low, high, _, coarser)), name in itertools.product(
        _PARTS.items(), roles
    ):
        if name in used or next(reversed(parts), None) not in coarser:
            continue
        if roles[name] != role and not re.fullmatch(names, str(name).lower()):
            continue
        codes, cells = distinct(columns[name])
        words = as_text(cells).str.lower().map(_PART_WORDS).to_numpy("float64")
        part = np.where(np.isnan(words), columns.parse(cells), words)[codes]
        fits = (low <= part) & (part <= high) & (part == part.round())
        if fits.mean() <= 0.8:
            continue
        is_likely = name in named or _plain_role(name) == role or len(cells) < 2
        is_needed = not parts or pd.DataFrame(parts).duplicated().any()
        if (
            is_likely
            and is_needed
            or _usual_step(np.unwrap(part[fits], period=high))
        ):
            refuse(columns[name], ~fits, f"is no {role}; correct it")
            parts[role] = part.astype(int)
            used.append(name)
    return parts, used


def _add_up(columns: Columns, parts: dict, names: list) -> pd.Index:
    """Returns the time at which the parts' span starts. Weeks are ISO's."""
    if "year" not in parts:
        days = parts["day"]
    else:
        number, form = 0, ""
        for role in (role for role in parts if _PARTS[role].field):
            number = number * 10 ** len(str(_PARTS[role].high)) + parts[role]
            form += _PARTS[role].field
        rows, name = columns[names[0]].index, ",".join(map(str, names))
        form = form.replace("%Y%V", "%G%V")
        days = to_times(pd.Series(number, rows, name=name), form, columns.parse)
    minutes = 60 * parts.get("hour", 0) + parts.get("minute", 0)
    seconds = np.asarray(60 * minutes + parts.get("second", 0), "m8[s]")
    return (days + seconds).as_unit("us")


def _usual_step(values: np.ndarray, share: float = 0.6) -> float:
    """Returns the step that this share of the changes take, or else 0."""
    steps = np.diff(values[np.isfinite(values)])
    if not (steps := steps[steps != 0]).size:
        return 0
    step = np.sort(steps)[(len(steps) - 1) // 2]
    return step if (abs(steps / step - 1) < _JITTER).mean() >= share else 0


def _is_clock(columns: Columns, name: Hashable, role: str) -> bool:
    """Tells whether numbers whose name may be a series' are times."""
    is_plain = _plain_role(name) == role
    if role in NO_TIME or not is_plain and len(str(name)) == 1:
        return False
    numbers = columns.parse(columns[name])
    index = pd.Index(values := numbers[np.isfinite(numbers)])
    if index.empty or index.nunique() < min(2, len(index)):
        return False
    is_whole, is_even = (values % 1 == 0).all(), _usual_step(np.unique(values))
    is_long = len(index) >= MIN_ROWS
    is_year = is_plain and role == "year" and 1000 < index.min() < 3000
    if is_year and is_whole and is_even:
        return True
    if index.is_monotonic_increasing or index.is_monotonic_decreasing:
        is_named = is_plain or str(name).lower().startswith("time")
        leads = name == columns.names[0] or len(index) < 2
        is_unix = is_whole and role == "clock" and index[0] > 1e9
        is_likely = is_even or is_unix or is_named and leads
        return bool(is_likely and (is_whole or is_long))
    # An hour or a month starts again, so it can't put the rows in order.
    is_ordered = _usual_step(values) or index.is_unique and is_even
    return bool(is_long and is_ordered and (role == "clock" or repeats(index)))


def repeats(times: pd.Index) -> bool:
    """Tells whether so many times repeat that the table can't be wide."""
    return not times.is_unique and times.nunique() <= 0.6 * len(times)


def find_counters(table: pd.DataFrame, kept: set) -> list[Hashable]:
    """Returns the calendar parts, row counters and identifiers among numbers.

    Raises:
        ValueError: If the rows have no times, and one that is not `kept`
            contradicts their order.
    """
    is_timed = table.index.name or isinstance(table.index, pd.DatetimeIndex)
    steps = np.diff(
        table.iloc[:MIN_ROWS].to_numpy("float64", na_value=np.nan), axis=0
    )
    is_even = (abs(np.diff(steps, axis=0)) < _JITTER * abs(steps[1:])).sum(0)
    is_suspect = is_even >= MIN_ROWS / 2
    is_suspect[:_LEADING] = True
    ways = {}
    for place, name in enumerate(table.columns.tolist()):
        if role_of(name) or is_suspect[place] and isinstance(name, str):
            values = table[name].to_numpy("float64", na_value=np.nan)
            leads = not (place or is_timed)
            ways[name] = _direction(name, values[~np.isnan(values)], leads)
    found = [name for name, way in ways.items() if way]
    if not is_timed and any(ways[n] < 0 and n not in kept for n in found):
        raise ValueError(
            f"The rows are counted or named by {list_names(found)}, but not in "
            "rising order. Set `time` to the column or columns that order "
            "them. If the oldest row is first, `drop` these, or `keep` them."
        )
    return found


def _direction(name: str, values: np.ndarray, leads: bool) -> float:
    """Gives 0 for a series, and less for a counter that does not count up.

    A column `leads` if it is the first of a table without times.
    """
    role, is_plain = role_of(name), _plain_role(name)
    is_whole = len(values) and (values % 1 == 0).all()
    if is_whole and role in _PARTS and values.max() <= _PARTS[role].high:
        values = np.unwrap(values, period=_PARTS[role].high)
    steps, is_long = np.diff(values), len(values) >= MIN_ROWS
    step = is_long and _usual_step(values)
    if is_plain not in (None, "clock") and not steps.any():
        return bool(is_whole or len(values) and role == "place")
    if role == "id" or name in UNNAMED:
        # NO is also a gas, and ID a state.
        is_sure = name.lower() != "no" and name != "ID"
        is_key = is_sure or step or leads and pd.Index(values).is_unique
        return bool(is_whole and is_key) * (1 if (steps > 0).all() else -1)
    if is_plain in _PARTS or role == "clock" and len(set(values)) > 2:
        return step
    # Under any other name, only a count by ones or an even clock is evident.
    if is_long and abs(np.sign(steps).sum()) == len(steps):
        is_unix = is_whole and _UNIX.fullmatch(f"{values[0]:.0f}")
        if is_unix and leads and steps[0] < 0:
            return -1
        return step * bool(abs(step) == 1 or is_unix or leads)
    # A count may stall for even spells, as months do, or start again.
    spells = np.diff(np.flatnonzero(steps))
    if abs(step) != 1 or len(spells) < 3:
        return 0
    usual = np.median(spells)
    is_regular = (abs(spells - usual) <= usual / 9).mean() >= 0.9
    # A short cycle that moves with every row is more likely a series.
    way = is_regular * _usual_step(values, 0.75 if usual > 1 else 0.9)
    # The table may then be long.
    return way if role in _PARTS and len(name) > 1 else -abs(way)


def without_counters(table: pd.DataFrame, keep: Iterable = ()) -> pd.DataFrame:
    """Leaves out calendar parts, row counters and identifiers, with a warning.

    Those in `keep` stay, and `attrs["keep"]` tells later calls so.
    """
    kept = {*keep, *table.attrs.get("keep", [])}
    found = find_counters(table, kept)
    counters = [name for name in found if name not in kept]
    if 0 < len(counters) < table.shape[1]:
        warn_left_out(
            [name for name in counters if name not in UNNAMED],
            "a count of time or rows is not a series, unless `read_table` or "
            "`as_table` is told to `keep` it",
        )
        table = table.drop(columns=counters)
    if "" in table and "" not in kept:
        raise ValueError(
            "The first column has no name and does not count the rows. Name "
            "it, or set `time` to '' if it holds the times."
        )
    if noted := [n for n in kept if (role_of(n) or n in found) and n in table]:
        table.attrs["keep"] = noted
    return table
