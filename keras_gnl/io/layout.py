"""Finds a table's header, time column and decimal mark, or asks for them."""

import itertools
import re
import statistics

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_gnl.checks import check_choice
from keras_gnl.io.cells import Cells, as_text, first_filled, refuse
from keras_gnl.io.parsing import COMPACT_DATE, DATE, NUMBERS, parse_numbers

_TIME_NAMES = {"time", "date", "datetime", "timestamp", "step", "timestep"}
# These also name series, so they count only first and with ordered values.
_COUNTER_NAMES = {"t", "index", "row", "period", "year", "month", "week", "day"}
_UNNAMED = {"", "Unnamed: 0"}


def find_separator(lines: list[str]) -> str:
    """Picks a separator that all lines have as often, or else most have."""
    lines = [line for line in lines if line.strip()[:2] not in ("", "#", "# ")]
    lines = [re.sub(r'"[^"]*"', "x", line).strip(" \n") for line in lines]
    for separator in "\t;|,":
        counts = {line.count(separator) for line in lines}
        if len(counts) == 1 and counts != {0}:
            return separator
    # Commas and spaces come last because they also occur inside numbers.
    for separator in "\t;|, ":
        if 2 * sum(separator in line for line in lines) > len(lines):
            return separator
    return ","


def find_header(
    sample: dict[int, list[str]], header: bool | None, unit: str
) -> tuple[int, int, list[str] | None]:
    """Returns where the data starts, its width, and the columns' names.

    Args:
        sample: The file's first rows, by their numbers.
        header: Whether the first row below any title holds names, if known.
        unit: What a message calls a row.
    """
    trimmed = {n: [cell.strip() for cell in row] for n, row in sample.items()}
    rows = {n: row for n, row in trimmed.items() if any(row)}
    if not rows:
        raise ValueError("there are no rows of data.")
    width = statistics.mode(len(row) for row in reversed(rows.values()))
    top = _skip_title(rows, width)
    titles = [n for n in rows if n < top and not rows[n][0].startswith("#")]
    if header is not False:
        looks = _is_header(rows[top], [rows[n] for n in rows if n > top])
        if titles and (looks is False or not (looks or header)):
            raise ValueError(
                f"{unit} {titles[-1]} does not name each of the {width} "
                "columns; complete it, or set `header` to false if it is "
                "a title."
            )
        header = header or looks
    if header is None:
        raise ValueError(
            f"{unit} {top} could be names or data; set `header` to true or "
            "false."
        )
    if not header:
        return top, width, None
    if any(rows[top][width:]):
        raise ValueError(f"{unit} {top} names more than the {width} columns.")
    if top == max(rows):
        raise ValueError("there are no rows of data.")
    names = (rows[top] + [""] * width)[:width]
    return min(n for n in sample if n > top), width, names


def _skip_title(rows: dict[int, list[str]], width: int) -> int:
    """Finds the first row that holds data or spans the table."""
    lower = list(rows.values())[len(rows) // 2 :]
    used = {i for row in lower for i, cell in enumerate(row[:width]) if cell}
    # A header may leave the first column, an index, without a name.
    needed = set(sorted(used)[1:])
    for number, row in rows.items():
        filled = [i for i, cell in enumerate(row) if cell]
        spans = needed <= set(filled) and filled[-1] < width
        if spans or not _num_words([row[filled[0]]]):
            return number
    return min(rows)


def _is_header(row: list[str], below: list[list[str]]) -> bool | None:
    """Tells names from data, or gives `None` if the row could be either."""
    cells = list(itertools.compress(row, ~np.isnan(_rough_numbers(row))))
    whole = [int(cell) for cell in cells if cell.isdecimal()]
    num_words = _num_words(cells)
    has_data = len(whole) + num_words < len(cells)
    if num_words:
        return None if has_data else True
    if any(map(DATE.fullmatch, cells)):
        return False
    values = _rough_numbers([cell for other in below for cell in other[:500]])
    values = abs(values[np.isfinite(values)])
    # Numbers far beyond the rest of the table are sensor ids, not readings.
    least = abs(_rough_numbers(cells)).min(initial=np.inf)
    if cells and least / 10 > values.max(initial=0) > 0:
        return None if has_data else True
    if has_data or not whole or len(set(whole)) < len(whole):
        return False
    has_index = not row[0] and all(other[0] for other in below)
    if has_index and below and DATE.fullmatch(below[0][0]):
        return True
    counts = whole == list(range(len(whole)))
    return True if counts and (has_index or (values % 1 > 0).any()) else None


def _num_words(cells: list[str]) -> int:
    others = itertools.compress(cells, np.isinf(_rough_numbers(cells)))
    return sum(not DATE.fullmatch(cell) for cell in others)


def _rough_numbers(cells: list[str] | pd.Series) -> np.ndarray:
    """Reads cells before the decimal mark is known."""
    text = pa.array(cells, pa.string())
    numbers = parse_numbers(text, ".")
    return np.where(np.isinf(numbers), parse_numbers(text, ","), numbers)


def pop_times(cells: Cells, time: str | None) -> pd.Series | None:
    """Takes the time column out, with the time of day if that is apart."""
    name = _find_time(cells, time)
    if name is None:
        return None
    drop_padding(cells, name)
    times = cells.pop(name)
    # As "Time" completes "Date", "Crash time" completes "Crash date".
    clocks = ("time", "hour", name.lower().replace("date", "time"))
    for other, column in cells.columns.items():
        if other.lower() in clocks and ":" in first_filled(column):
            days = as_text(times).str.removesuffix(" 00:00:00")
            return (days + " " + as_text(cells.pop(other))).rename(name)
    return times


def drop_padding(cells: Cells, key: str) -> None:
    """Drops empty rows, and pandas' row numbers if `key` labels the rows."""
    cells.drop_rows(cells.blank_rows())
    first = next(iter(cells.columns))
    if first != key and first in _UNNAMED:
        numbers = as_text(cells.pop(first))
        advice = "is not a row number; name the column"
        refuse(numbers, ~numbers.str.isdecimal(), advice)


def _find_time(cells: Cells, time: str | None) -> str | None:
    """Prefers a column of dates, then a telling name, then a row counter."""
    if time in cells.columns:
        return time
    if time == "none":
        return None
    if time is not None:
        raise ValueError(
            "`time` must be none or a column such as "
            f"{list(cells.columns)[:5]}. Received: time={time!r}"
        )
    # The names in a long table can look like dates.
    names = [n for n in cells.columns if n.lower() not in ("node", "run")]
    dated = (n for n in names if _is_date(n, first_filled(cells.columns[n])))
    named = (n for n in names if n.lower().replace("_", "") in _TIME_NAMES)
    for name in itertools.chain(dated, named):
        return name
    first = next(iter(cells.columns))
    if first.lower() in _COUNTER_NAMES or first in _UNNAMED:
        steps = _rough_numbers(as_text(cells[first]))
        steps = pd.Index(steps[np.isfinite(steps)])
        ordered = steps.is_monotonic_increasing or steps.is_monotonic_decreasing
        if ordered and (steps % 1 == 0).all():
            return first
    if first in _UNNAMED:
        raise ValueError(
            "the first column has no name and does not count the rows; name "
            f"it, or set `time` to {first!r} if it holds the times."
        )
    return None


def _is_date(name: str, cell: str) -> bool:
    is_compact = "date" in name.lower() and COMPACT_DATE.fullmatch(cell)
    return bool(is_compact or DATE.fullmatch(cell))


def find_decimal(cells: Cells, decimal: str | None) -> str:
    """Finds the decimal mark from the first number that settles it."""
    if decimal is not None:
        return check_choice("decimal", decimal, NUMBERS)
    if not cells.marks:
        return "."
    unsure = []
    texts = cells.select(
        name for name, c in cells.columns.items() if c.type == pa.string()
    )
    for start, text in texts.pieces():
        places = pc.indices_nonzero(pc.match_substring_regex(text, "[.,]"))
        text = pc.utf8_trim_whitespace(text.take(places))
        point, comma, doubt = (
            np.asarray(pc.match_substring_regex(text, pattern))
            for pattern in (NUMBERS["."], NUMBERS[","], f"[{cells.marks}]")
        )
        for place in np.flatnonzero(point != comma)[:1]:
            return "." if point[place] else ","
        unsure.extend(start + places.to_numpy()[point & doubt][:1])
    for place in unsure:
        texts.refuse(int(place), "could be thousands; set `decimal` to . or ,")
    return "."
