"""The columns of a frame or a file, before it is known what each one holds."""

import re
import warnings
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

type Names = str | Iterable[Hashable] | None
"""A list of columns, or their names with commas between."""

DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T/].*)?|\d{4}[-/]\d\d?|\d\d?/\d{4}"
    r"|\d{4}[- ]?(Q[1-4]|[WM]\d\d?)|Q[1-4][- ]\d{4}"
    r"|(\d\d?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"[a-z]*[ -]\d[\d ,].*",
    re.IGNORECASE,
)


class RowError(ValueError):
    """A fault in one row, which a file's reader can be told to skip."""

    def __init__(self, message: str, row: Hashable = None) -> None:
        super().__init__(message)
        self.row = row


class Columns:
    """The columns of a frame. Those of a file override how cells are read."""

    not_a_number = "is not a number; correct it, or `drop` the column"

    def __init__(self, table: Any) -> None:
        self.table = table
        self.names: list[Hashable] = list(table.columns)

    def __getitem__(self, name: Hashable) -> pd.Series:
        return self.table[name].rename(name).rename_axis("row")

    def select(self, option: str, given: Names) -> list:
        """Returns the columns that an option names."""
        if given is None or (option, given) == ("time", "none"):
            return []
        known = {str(name): name for name in self.names}
        wanted = [str(given)] if str(given) in known else listed(given)
        if absent := [name for name in wanted if str(name) not in known]:
            raise ValueError(
                f"`{option}` must name columns, such as "
                f"{list_names(self.names)}. Received: {list_names(absent)}"
            )
        return [known[str(name)] for name in wanted]

    def drop_blank_rows(self) -> None:
        """Drops the rows of a file that are padding if times label the rest."""

    def first_cells(self) -> Iterator[tuple[Hashable, str]]:
        """Yields the first filled cell of each column that may be no number."""
        for name, dtype in zip(self.names, self.table.dtypes, strict=True):
            if dtype.kind not in "biuf":
                yield name, str(next(iter(self[name].dropna()), ""))

    def parse(self, column: pd.Series) -> np.ndarray:
        """Gives NaN for a missing value, and infinity for what is no number."""
        if column.dtype.kind in "biuf":
            return column.to_numpy("float64", na_value=np.nan)
        text = as_text(column)
        numbers = pd.to_numeric(text.to_numpy(object), errors="coerce")
        return np.where(np.isnan(numbers) & (text != ""), np.inf, numbers)

    def keys(self, name: Hashable) -> pd.Index:
        """Returns a column that names nodes or runs."""
        refuse_blanks(self.table, [name])
        return pd.Index(self[name], tupleize_cols=False)

    def series(self, names: list, kept: set, is_timed: bool) -> pd.DataFrame:
        """Returns these columns, but for those of text that are not `kept`."""
        table, faulty = self.read(names)
        texts = [
            n for n in faulty if n not in kept and self.is_text(n, is_timed)
        ]
        for name in (name for name in faulty if name not in texts):
            advice = "" if is_timed else ". If it is the time, set `time` to it"
            refuse(self[name], faulty[name], self.not_a_number + advice)
        warn_left_out(texts, "text is not a series")
        return table.drop(columns=texts) if texts else table

    def read(self, names: list) -> tuple[pd.DataFrame, dict]:
        """Returns these columns and, by name, any cells that are no numbers."""
        table = self.table if names == self.names else self.table[names]
        others = (name for name, _ in self.first_cells() if name in table)
        wrong = {name: np.isinf(self.parse(self[name])) for name in others}
        return table, {name: w for name, w in wrong.items() if w.any()}

    def is_text(self, name: Hashable, is_timed: bool = True) -> bool:
        """Tells remarks and names from amounts or times that are misspelt."""
        numbers = self.parse(column := self[name])
        text = as_text(column[np.isinf(numbers)])
        # Without other times, `Week 1` and `Week 2` may be the rows' order.
        counts = (
            not is_timed and text.is_unique and text.str.contains(r"\d").all()
        )
        if np.isfinite(numbers).any() or text.empty or counts:
            return False
        if is_timed and DATE.fullmatch(text.iloc[0]):
            return True
        return text.str.match(r"\W*(\d|inf$)").mean() < 0.5


def listed(names: Names) -> list:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",")]
    if isinstance(names, Iterable):
        return list(names)
    return [] if names is None else [names]


def list_names(names: Iterable[Hashable], most: int = 8) -> str:
    """Returns the first few names, quoted, for a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def as_text(column: pd.Series) -> pd.Series:
    """Gives a column as trimmed text, with "" where it is missing."""
    text = column.astype("string[pyarrow]").fillna("").str.strip()
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Returns the first cell of each kind, so that each is parsed once."""
    codes, _ = pd.factorize(column, use_na_sentinel=False)
    is_new = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    return codes, column if is_new.all() else column[is_new]


def refuse(
    column: pd.Series, wrong: Any, problem: str, is_stray: bool = True
) -> None:
    """Raises an error that names the first wrong cell, if there is one.

    Its row `is_stray` if it may be no part of the table, and some are right.
    """
    if wrong.any():
        row = wrong.argmax()
        is_stray &= column.index.name != "heading" and not wrong.all()
        raise RowError(
            f"{column.index.name} {column.index[row]}, column {column.name!r}: "
            f"{str(column.iloc[row]).strip()[:40]!r} {problem}.",
            column.index[row] if is_stray else None,
        )


def refuse_blanks(frame: pd.DataFrame, columns: list) -> None:
    """Refuses a row that has nothing in one of `columns`."""
    for row, column in np.argwhere(frame[columns].isna())[:1]:
        raise ValueError(f"Row {frame.index[row]} has no {columns[column]}.")


def warn_left_out(names: list[Hashable], reason: str) -> None:
    if names:
        warnings.warn(f"Left out {list_names(names)}: {reason}.", stacklevel=2)
