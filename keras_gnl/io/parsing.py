"""Reads cells as names, numbers or times."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_gnl.checks import check_choice
from keras_gnl.data.columns import Columns, as_text, distinct, refuse
from keras_gnl.io.cells import Cells, first_filled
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


def to_names(column: pd.Series, allow_empty: bool = False) -> pd.Index:
    codes, cells = distinct(column)
    names = as_text(cells)
    if not allow_empty:
        refuse(cells, names.eq(""), "is not a name")
    spellings = names.drop_duplicates()
    looks = spellings.str.normalize("NFC").str.replace("\u00a0", " ")
    advice = "looks like another name, but has other characters; retype it"
    refuse(spellings, looks.duplicated(), advice, is_stray=False)
    return pd.Index([unquote_name(name) for name in names.tolist()])[codes]


def to_numbers(
    cells: Cells,
    decimal: str,
    missing: str | None,
    advice: str | None = NOT_A_NUMBER,
) -> pd.DataFrame:
    """Refuses what is no number or, without `advice`, gives infinity."""
    words = missing.split("|") if missing else []
    codes = pd.to_numeric([w.replace(",", ".") for w in words], errors="coerce")
    table = np.empty((len(cells.columns), len(cells.rows)))
    for start, piece in cells.pieces():
        numbers = parse_numbers(piece, decimal, words)
        if words:
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        if advice and np.isinf(numbers).any():
            cells.refuse(start + int(np.isinf(numbers).argmax()), advice)
        table.ravel()[start : start + len(piece)] = numbers
    is_even = len(set(map(len, cells.columns))) == 1
    names = pd.Index(list(cells.columns), tupleize_cols=is_even)
    return pd.DataFrame(table.T, cells.rows, names, copy=False)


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
        advice = "could be thousands; set `decimal` to . or ,"
        texts.refuse(int(place), advice, is_stray=False)
    return "."


class FileColumns(Columns):
    """The columns of a file, with its decimal mark and its missing values."""

    not_a_number = f"{NOT_A_NUMBER}, or `drop` the column"

    def __init__(
        self, cells: Cells, decimal: str | None, missing: str | None
    ) -> None:
        super().__init__(cells)
        self.decimal, self.missing = decimal, missing

    def __getitem__(self, name: Any) -> pd.Series:
        return self.table[name]

    def drop_blank_rows(self) -> None:
        self.table.drop_rows(self.table.blank_rows())

    def first_cells(self) -> Iterator[tuple[str, str]]:
        return ((n, first_filled(c)) for n, c in self.table.columns.items())

    def parse(self, column: pd.Series) -> np.ndarray:
        has_mark = re.search("[.,]", "".join(map(str, column[:100].tolist())))
        mark = find_decimal(self.table, self.decimal) if has_mark else "."
        return parse_numbers(pa.array(column), self.decimal or mark)

    def keys(self, name: Any) -> pd.Index:
        return to_names(self[name])

    def read(self, names: list) -> tuple[pd.DataFrame, dict]:
        cells = self.table.select(names)
        decimal = find_decimal(cells, self.decimal)
        table = to_numbers(cells, decimal, self.missing, None)
        wrong = np.isinf(table.to_numpy())
        faulty = {names[i]: wrong[:, i] for i in np.flatnonzero(wrong.any(0))}
        table.index = pd.RangeIndex(len(table))
        return table, faulty
