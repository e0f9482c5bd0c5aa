"""The cells of a table before they are read as names, numbers and times."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_gnl.data.columns import refuse

_PIECE_CELLS = 1 << 16


@dataclasses.dataclass
class Cells:
    """Named columns. A DataFrame of 100,000 text columns would be too slow.

    Attributes:
        columns: Text, or the numbers and times that the file stores as such.
        rows: Each row's number in the file, named `line` or `row`.
        marks: The marks, of "." and ",", that could be of either kind here:
            decimal or thousands.
    """

    columns: dict[Any, pa.ChunkedArray]
    rows: pd.Index
    marks: str

    def __getitem__(self, name: str) -> pd.Series:
        column = self.columns[name]
        if column.type == pa.string():
            values = pd.arrays.ArrowStringArray(column)
        else:
            values = column.to_pandas().array
        return pd.Series(values, self.rows, name=name)

    def pop(self, name: str) -> pd.Series:
        column = self[name]
        del self.columns[name]
        return column

    def select(self, names: Iterable[str]) -> "Cells":
        columns = {name: self.columns[name] for name in names}
        return Cells(columns, self.rows, self.marks)

    def blank_rows(self) -> np.ndarray:
        blank = np.ones(len(self.rows), bool)
        for column in self.columns.values():
            blank &= ~_is_filled(column).to_numpy()
            if not blank.any():
                break
        return blank

    def drop_rows(self, dropped: np.ndarray) -> None:
        if dropped.any():
            kept = (
                pa.table([*self.columns.values()], [*map(str, self.columns)])
                .filter(~dropped)
                .columns
            )
            self.columns = dict(zip(self.columns, kept, strict=True))
            self.rows = self.rows[~dropped]
        if self.rows.empty:
            raise ValueError("there are no rows of data.")

    def pieces(self) -> Iterator[tuple[int, pa.Array]]:
        """Yields all cells, column after column, in arrays of a useful size.

        Each comes with the number of cells before it.
        """
        chunks: list[pa.Array] = []
        start = stop = 0
        for column in self.columns.values():
            for chunk in column.chunks:
                is_full = stop - start > _PIECE_CELLS
                if chunks and (is_full or chunk.type != chunks[0].type):
                    yield start, pa.concat_arrays(chunks)
                    chunks, start = [], stop
                chunks.append(chunk)
                stop += len(chunk)
        if chunks:
            yield start, pa.concat_arrays(chunks)

    def refuse(self, place: int, problem: str, is_stray: bool = True) -> None:
        """Raises an error that names a cell by its place among the pieces."""
        column, row = divmod(place, len(self.rows))
        wrong = np.arange(len(self.rows)) == row
        refuse(self[list(self.columns)[column]], wrong, problem, is_stray)


def first_filled(column: pa.ChunkedArray) -> str:
    """Gives the first cell that is not empty as text, or else ""."""
    if len(column) and column[0].is_valid and str(column[0]).strip():
        return str(column[0]).strip()
    return next((str(c).strip() for c in column.filter(_is_filled(column))), "")


def _is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type == pa.string():
        return pc.and_not(pc.not_equal(column, ""), pc.utf8_is_space(column))
    return column.is_valid()
