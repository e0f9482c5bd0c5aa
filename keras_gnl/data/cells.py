"""Finds the header and the cells of a table in a file."""

import contextlib
import csv
import itertools
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.io.common import get_handle

MISSING = {"", "-", "--", "–", "—", ".", "?", "NaN", "None", "<NA>"} | {
    spell(word)
    for word in ("na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "missing")
    for spell in (str.lower, str.upper, str.title)
}
DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?|\d{4}[-/]\d\d?|\d\d?/\d{4}"
    r"|(\d\d?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"[a-z]*[ -]\d[\d ,].*",
    re.IGNORECASE,
)
_TEXT = "string[pyarrow]"
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?")
# Joins the cells of a row. One string a row is far faster than a list a row.
_JOINT = "\x1f"
_NUM_SAMPLE_ROWS = 200
# Each block costs time for every column.
_BLOCK_BYTES = 1 << 23


@dataclass
class Cells:
    """The cells of a table before they are read as times and numbers.

    Attributes:
        frame: Columns of trimmed text or of stored types. The index holds
            each row's number in the file and is named `line` or `row`.
        plain_points: Whether `1.234` is sure to hold a decimal point.
    """

    frame: pd.DataFrame
    plain_points: bool = True


def read_cells(
    path: Path,
    header: bool | None,
    decimal: str | None,
    encoding: str,
    sheet: str | None,
    names_inside: bool = False,
) -> Cells:
    """Reads the cells of a file. See `read_table` for the arguments.

    With `names_inside`, any column may hold names that look like numbers.
    """
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _stored_cells(pd.read_parquet(path))
    if suffix == ".npy":
        with path.open("rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
        if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
            raise ValueError(
                "the array must hold real numbers and have the shape "
                f"(time, nodes). Received: {array.dtype} {array.shape}"
            )
        return _stored_cells(pd.DataFrame(array.astype("float64")))
    if suffix in (".xlsx", ".xlsm"):
        rows = _sheet_rows(path, sheet, decimal or ".")
        return Cells(
            _to_frame(rows, header, "row", decimal != "," and not names_inside)
        )
    try:
        with get_handle(
            path, "r", encoding=encoding, compression="infer"
        ) as handles:
            lines = handles.handle.readlines() or [""]
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"not {encoding} text; set `encoding`, such as cp1252 or utf-16."
        ) from error
    lines[0] = lines[0].removeprefix("\ufeff")
    separator = _find_separator(lines)
    plain_points = separator not in ";\t" and decimal != ","
    rows = _text_rows(lines, separator)
    numeric = plain_points and not names_inside
    return Cells(_to_frame(rows, header, "line", numeric), plain_points)


def as_text(column: pd.Series) -> pd.Series:
    """Gives a column as trimmed text, with "" where it is missing."""
    text = column.astype(_TEXT).fillna("").str.strip()
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def first_filled(column: pd.Series) -> str:
    """Gives the first cell that is not empty as text, or else ""."""
    return next((str(c) for c in column if pd.notna(c) and c != ""), "")


def _stored_cells(frame: pd.DataFrame) -> Cells:
    if frame.columns.nlevels > 1:
        raise ValueError("the columns have several levels of names; keep one.")
    names = [name or "" for name in frame.index.names]
    if any(names) or not frame.index.equals(pd.RangeIndex(len(frame))):
        frame = frame.reset_index(names=names, allow_duplicates=True)
    frame.columns = _unique([str(name) for name in frame], "rename one")
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
    for name in frame:
        if frame[name].dtype.kind not in "biufM":
            frame[name] = as_text(frame[name])
    return Cells(frame)


def _sheet_rows(path: Path, sheet: str | None, decimal: str) -> dict[int, str]:
    book = pd.read_excel(
        path,
        None,
        header=None,
        dtype=object,
        na_filter=False,
        engine="openpyxl",
    )
    names = [name for name in book if not book[name].empty]
    chosen = [name for name in names if sheet in (None, name)]
    if len(chosen) != 1:
        raise ValueError(f"set `sheet` to one of the filled sheets, {names}.")
    return {
        number: _JOINT.join(
            str(cell).replace(".", decimal if isinstance(cell, float) else ".")
            for cell in row
        )
        for number, row in enumerate(book[chosen[0]].to_numpy(), 1)
    }


def _find_separator(lines: list[str]) -> str:
    """Picks the first separator that most lines have outside quotes."""
    sample = [
        re.sub(r'"[^"]*"', "x", line).strip(" \r\n")
        for line in lines[:_NUM_SAMPLE_ROWS]
        if line.strip()
    ]
    # Commas and spaces come last because they also occur inside numbers.
    for separator in "\t;|, ":
        if 2 * sum(separator in line for line in sample) > len(sample):
            return separator
    return ","


def _text_rows(lines: list[str], separator: str) -> dict[int, str]:
    rows = {}
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if '"' in line:
            rest = itertools.chain([line], (line for _, line in numbered))
            reader = csv.reader(
                rest, delimiter=separator, skipinitialspace=True, strict=True
            )
            try:
                rows[number] = _JOINT.join(next(reader))
            except csv.Error as error:
                raise ValueError(f"line {number} has a stray quote.") from error
        elif separator == " ":
            rows[number] = _JOINT.join(line.split())
        else:
            rows[number] = line.replace(separator, _JOINT)
    return rows


def _to_frame(
    rows: dict[int, str], header: bool | None, unit: str, plain_points: bool
) -> pd.DataFrame:
    """Splits the rows below any title into named columns."""
    filled = [n for n, row in rows.items() if row.strip()]
    if not filled:
        raise ValueError("there are no rows of data.")
    sample = {
        n: [cell.strip() for cell in rows[n].split(_JOINT)]
        for n in filled[:_NUM_SAMPLE_ROWS]
    }
    width = statistics.mode(len(row) for row in reversed(sample.values()))
    top = _skip_title(sample, width)
    advice = f"give each column its own name in {unit} {top}"
    if header is None:
        advice += ", or set `header` to false if that is data"
        below = [row for n, row in sample.items() if n > top]
        header = _is_header(sample[top], below)
        if not header and top != filled[0]:
            raise ValueError(
                f"{unit} {filled[0]} does not name each of the {width} "
                "columns; complete it, or set `header` to false if it is "
                "a title."
            )
    if header is None:
        raise ValueError(
            f"{unit} {top} could be names or data; set `header` to true or "
            "false."
        )
    body = {}
    for n in range(top + header, filled[-1] + 1):
        row = rows.get(n, "")
        if row.count(_JOINT) == width - 1:
            body[n] = row
        elif row.strip():
            body[n] = _JOINT.join(_fit(row.split(_JOINT), width, f"{unit} {n}"))
    frame = _split(list(body.values()), width, plain_points)
    frame.index = pd.Index(body, name=unit)
    names = [str(i) for i in frame]
    if header:
        padded = sample[top] + [""] * (width - len(sample[top]))
        names = _fit(padded, width, f"{unit} {top}")
    used = [i for i in frame if header and names[i] or first_filled(frame[i])]
    if used and not header:
        used = list(range(used[0], used[-1] + 1))
    names = _unique([names[i] for i in used], advice)
    return frame[used].set_axis(names, axis=1)


def _split(rows: list[str], width: int, plain_points: bool) -> pd.DataFrame:
    # Long tables and edge lists are narrow, and their names must stay text.
    # Wider tables of clean numbers are parsed at once, which is much faster.
    if plain_points and width > 5:
        types = {f"f{i}": "float64" if i else "string" for i in range(width)}
        with contextlib.suppress(pa.ArrowInvalid):
            table = pa.csv.read_csv(
                pa.py_buffer("\n".join(rows).encode()),
                pa.csv.ReadOptions(
                    column_names=list(types), block_size=_BLOCK_BYTES
                ),
                pa.csv.ParseOptions(delimiter=_JOINT, quote_char=False),
                pa.csv.ConvertOptions(column_types=types, null_values=MISSING),
            )
            frame = table.to_pandas().set_axis(range(width), axis=1)
            frame[0] = as_text(frame[0])
            return frame
    lists = pc.split_pattern(pa.array(rows, pa.large_string()), _JOINT)
    cells = pc.utf8_trim_whitespace(lists.flatten())
    return pd.DataFrame(
        {i: pd.array(cells[i::width], _TEXT) for i in range(width)}
    )


def _fit(row: list[str], width: int, place: str) -> list[str]:
    if len(row) < width or "".join(row[width:]).strip():
        raise ValueError(f"{place} has {len(row)} cells; most have {width}.")
    return row[:width]


def _unique(names: list[str], advice: str) -> list[str]:
    repeated = pd.Index(names)[pd.Index(names).duplicated()]
    if len(repeated):
        raise ValueError(f"two columns are named {repeated[0]!r}; {advice}.")
    return names


def _is_word(cell: str) -> bool:
    return not (
        cell in MISSING or _NUMBER.fullmatch(cell) or DATE.fullmatch(cell)
    )


def _skip_title(sample: dict[int, list[str]], width: int) -> int:
    """Finds the first row that holds data or spans the table."""
    lower = list(sample.values())[len(sample) // 2 :]
    used = {i for row in lower for i, cell in enumerate(row[:width]) if cell}
    # A header may leave the first column, an index, without a name.
    needed = set(sorted(used)[1:])
    for number, row in sample.items():
        filled = [i for i, cell in enumerate(row) if cell]
        spans = needed <= set(filled) and filled[-1] < width
        if spans or not _is_word(row[filled[0]]):
            return number
    return min(sample)


def _is_header(row: list[str], below: list[list[str]]) -> bool | None:
    """Tells names from data, or gives `None` if the row could be either."""
    cells = [cell for cell in row if cell not in MISSING]
    whole = [int(cell) for cell in cells if cell.isdecimal()]
    num_words = sum(map(_is_word, cells))
    has_data = len(whole) + num_words < len(cells)
    if num_words:
        return None if has_data else True
    values = _rough_sizes([cell for other in below for cell in other])
    # Numbers far beyond the rest of the table are sensor ids, not readings.
    are_ids = _rough_sizes(cells).min() / 10 > values.max() > 0
    if has_data:
        if not are_ids or any(map(DATE.fullmatch, cells)):
            return False
    elif are_ids:
        return True
    elif not whole or len(set(whole)) < len(whole):
        return False
    elif whole == list(range(len(cells))):
        has_index = not row[0] and all(other[0] for other in below)
        if has_index or (values % 1 > 0).any():
            return True
    return None


def _rough_sizes(cells: list[str]) -> pd.Series:
    text = pd.Series([cell.replace(",", ".") for cell in cells], dtype=object)
    text = text.str.replace(r"\s", "", regex=True)
    return pd.to_numeric(text, errors="coerce").abs()
