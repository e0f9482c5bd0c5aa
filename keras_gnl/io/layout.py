"""Finds a table's separator and header, or asks for them."""

import itertools
import re
import statistics

import numpy as np
import pyarrow as pa

from keras_gnl.data.clocks import UNNAMED
from keras_gnl.data.columns import DATE, as_text, refuse
from keras_gnl.io.cells import Cells
from keras_gnl.io.parsing import parse_numbers
from keras_gnl.io.spreadsheets import unquote_name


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
    sample: dict[int, list[str]], header: int | None, unit: str
) -> tuple[int, int, list | None]:
    """Returns where the data starts, its width, and the columns' names.

    Args:
        sample: The file's first rows, by their numbers.
        header: How many rows below any title hold names, if known. `True`
            leaves their number open.
        unit: What a message calls a row.
    """
    trimmed = {n: [cell.strip() for cell in row] for n, row in sample.items()}
    rows = {n: row for n, row in trimmed.items() if any(row)}
    if not rows:
        raise ValueError("there are no rows of data.")
    width = statistics.mode(len(row) for row in reversed(rows.values()))
    top = _skip_title(rows, width)
    if header and header > 1:
        top = next(
            (n for n in rows if any(rows[n][1:]) and len(rows[n]) >= width), top
        )
    titles = [n for n in rows if n < top and not rows[n][0].startswith("#")]
    if header in (None, 1):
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
    lines = [n for n in rows if n >= top]
    padded = [(rows[n] + [""] * width)[:width] for n in lines[: header + 8]]
    count = _count_levels(padded) if header is True else header
    # pandas gives the index's name a row of its own below several levels.
    if count > 1 and padded[count:] and _is_index_name(padded[count]):
        for level in padded[:count]:
            level[0] = ""
        count += 1
    if count >= len(lines):
        raise ValueError("there are no rows of data.")
    # A merged cell names the columns up to the next.
    for level, below in itertools.pairwise(padded[:count]):
        for i in range(1, width):
            level[i] = level[i] or (level[i - 1] if below[i] else "")
    levels = (
        tuple(map(unquote_name, filter(None, c)))
        for c in zip(*padded[:count], strict=True)
    )
    names = [name if len(name) > 1 else "".join(name) for name in levels]
    return min(n for n in sample if n > lines[count - 1]), width, names


def _count_levels(rows: list[list[str]]) -> int:
    """Counts the rows of names. A second may as well be a row of units."""
    names = list(filter(None, rows[0]))
    for count, row in enumerate(rows[1:], 1):
        if _is_index_name(row):
            return count
        if any(re.match(r"\W*\d", cell) for cell in row):
            return count if len(set(names)) < len(names) else 1
    return 1


def _is_index_name(row: list[str]) -> bool:
    return len(row) > 1 and not any(row[1:]) and _num_words(row[:1]) == 1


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
    numbers = _rough_numbers(row)
    cells = list(itertools.compress(row, ~np.isnan(numbers)))
    whole = [int(cell) for cell in cells if cell.isdecimal()]
    num_words = _num_words(row, numbers)
    has_data = len(whole) + num_words < len(cells)
    if sum(bool(DATE.fullmatch(cell)) for cell in cells[-9:]) > 2:
        return True  # The table is on its side.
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


def _num_words(cells: list[str], numbers: np.ndarray | None = None) -> int:
    numbers = _rough_numbers(cells) if numbers is None else numbers
    others = itertools.compress(cells, np.isinf(numbers))
    return sum(not DATE.fullmatch(cell) for cell in others)


def _rough_numbers(cells: list[str]) -> np.ndarray:
    """Reads cells before the decimal mark is known."""
    text = pa.array(cells, pa.string())
    numbers = parse_numbers(text, ".")
    if not re.search("[.,]", "".join(cells)):
        return numbers
    return np.where(np.isinf(numbers), parse_numbers(text, ","), numbers)


def drop_padding(cells: Cells, key: str) -> None:
    """Drops empty rows, and pandas' row numbers if `key` labels the rows."""
    cells.drop_rows(cells.blank_rows())
    first = next(iter(cells.columns))
    if first != key and first in UNNAMED:
        numbers = as_text(cells.pop(first))
        advice = "is not a row number; name the column"
        refuse(numbers, ~numbers.str.isdecimal(), advice)
