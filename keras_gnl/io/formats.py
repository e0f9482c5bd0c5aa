"""Gets the cells out of a text, Excel, Parquet or NumPy file."""

import bz2
import collections
import csv
import gzip
import io
import itertools
import lzma
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset

from keras_gnl.checks import check_count
from keras_gnl.data.columns import RowError, as_text
from keras_gnl.data.limits import refuse_many_values, refuse_wide_text
from keras_gnl.io.cells import Cells, first_filled
from keras_gnl.io.layout import find_header, find_separator

MAX_BYTES = 4_000_000_000
_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_FOREIGN = ".feather .h5 .hdf5 .json .mat .ods .pickle .pkl .xls"
_NUM_SAMPLE_ROWS = 200
_IMPLIED = {"encoding": "utf-8", "header": 1}
_UNUSED = {
    ".parquet .pq": "header skip encoding sheet axes",
    ".xlsx .xlsm": "encoding axes",
    ".npy": "header skip encoding sheet decimal",
    ".npz": "header skip encoding decimal",
    ".zip": "axes",
}


def unused_options(path: Path) -> list[str]:
    """Returns the options of `read_table` that don't apply to a file."""
    found = (v for k, v in _UNUSED.items() if path.suffix.lower() in k.split())
    return next(found, "sheet axes").split()


def read_cells(
    path: Path,
    decimal: str | None,
    encoding: str,
    sheet: str | None,
    header: int | None = 1,
    skip: str | int | None = None,
    axes: str | None = None,
) -> Cells:
    """Reads the cells of a file. See `read_table` for the arguments."""
    options = locals()
    path, suffix = path.expanduser(), path.suffix.lower()
    path.stat()  # For one message on an absent file, whatever its format.
    if suffix in _FOREIGN.split():
        raise ValueError(f"{suffix} is not read; save it as CSV or Parquet.")
    check_count("header", int(header or 1))
    for name in unused_options(path):
        if options[name] not in (None, _IMPLIED.get(name)):
            raise ValueError(f"`{name}` does not apply to this kind of file.")
    if suffix in (".parquet", ".pq"):
        return _parquet_cells(path)
    if suffix in (".xlsx", ".xlsm"):
        return _sheet_cells(path, header, decimal, sheet, skip)
    with _open(path, sheet) as file:
        if suffix in (".npy", ".npz"):
            array = np.lib.format.read_array(file, allow_pickle=False)
            return _array_cells(array, axes)
        return _text_cells(_decode(file, encoding), header, skip)


def _skipped(skip: str | int | None, count: int) -> set[int]:
    """Returns the numbers, from 1, of the lines that `skip` names."""
    lines: set[int] = set()
    for part in [] if skip is None else str(skip).split(","):
        span = re.fullmatch(r"\s*(-?\d+)(-(\d*))?\s*", part)
        first = int(span[1]) if span else 0
        last = int(span[3] or count) if span and span[2] else first
        if not 0 < abs(first) <= count or last < first:
            raise ValueError(
                f"`skip` must name some of the {count} lines, as in '2,5-7,"
                f"100-', or -3 for the last three. Received: skip={skip!r}"
            )
        last = count if first < 0 else min(last, count)
        lines.update(range(first % (count + 1), last + 1))
    return lines


def _open(path: Path, sheet: str | None) -> Any:
    if path.suffix.lower() not in (".zip", ".npz"):
        return _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        parts = {
            part.filename.removesuffix(".npy"): part
            for part in archive.infolist()
            if not (part.is_dir() or part.filename.startswith("__MACOSX/"))
        }
        part = parts[_choose(list(parts), sheet)]
        _check_bytes(part.file_size)
        return archive.open(part)


def _choose(names: list[str], sheet: str | None) -> str:
    chosen = [name for name in names if sheet in (None, name)]
    if len(chosen) != 1:
        raise ValueError(f"set `sheet` to one of its filled parts, {names}.")
    return chosen[0]


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"it holds more than {MAX_BYTES / 1e9:g} GB; keep fewer times or "
            "nodes, or save it as Parquet."
        )


def _decode(file: Any, encoding: str) -> bytes:
    """Returns UTF-8 with plain line ends and no byte-order mark."""
    data = io.BytesIO()
    advice = f"not {encoding} text; set `encoding`, such as cp1252 or utf-16."
    try:
        with io.TextIOWrapper(file, encoding) as text:
            data.write(text.read(1).removeprefix("\ufeff").encode())
            while data.write(text.read(1 << 16).encode()):
                _check_bytes(data.tell())
    except UnicodeDecodeError as error:
        place = error.object[max(0, error.start - 10) : error.end + 10]
        raise ValueError(f"{place!r} is {advice}") from error
    except (UnicodeError, LookupError) as error:
        raise ValueError(advice) from error
    return data.getvalue()


def _text_cells(data: bytes, header: int | None, skip: Any) -> Cells:
    # Skipped lines are emptied, so that the others keep their numbers.
    if skipped := _skipped(
        skip, skip is not None and data.rstrip().count(b"\n") + 1
    ):
        numbered = enumerate(io.BytesIO(data), 1)
        data = b"".join(b"\n" if n in skipped else x for n, x in numbered)
    # Of very long lines, a few are sample enough.
    count = np.clip(data.count(b"\n", 0, 1 << 21), 20, _NUM_SAMPLE_ROWS)
    lines = map(bytes.decode, itertools.islice(io.BytesIO(data), count))
    separator = find_separator(list(lines))
    has_quotes = b'"' in data
    if separator == " ":
        data = _single_spaces(data)
    elif has_quotes:
        # pyarrow sees no opening quote behind spaces.
        data = re.sub(
            rb' (?<=[%b\n] ) *"(?!"\w)' % separator.encode(), b'"', data
        )
    lengths = np.fromiter(map(len, io.BytesIO(data)), int)
    lengths[-1:] += not data.endswith(b"\n")
    sample = dict(itertools.islice(_records(data, separator), count))
    refuse_wide_text(max(map(len, sample.values()), default=0))
    start, width, names = find_header(sample, header, "line")
    refuse_many_values(len(lengths) - start + 1, width)

    misfits = []

    def note_misfit(row: pa.csv.InvalidRow) -> str:
        misfits.append(row)
        return "skip"

    types = {str(place): pa.string() for place in range(width)}
    table = pa.csv.read_csv(
        pa.py_buffer(data)[int(lengths[: start - 1].sum()) :],
        pa.csv.ReadOptions(
            column_names=list(types),
            # Each block costs time for every column.
            block_size=int(np.clip(512 * lengths.max(), 1 << 22, 1 << 30)),
            use_threads=False,
        ),
        pa.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=has_quotes,
            # In a single column, an empty line is a missing value.
            ignore_empty_lines=width > 1,
            invalid_row_handler=note_misfit,
        ),
        pa.csv.ConvertOptions(column_types=types, check_utf8=False),
    )
    rows = np.flatnonzero(lengths[start - 1 :] > (width > 1)) + start
    if len(table) + len(misfits) < len(rows):
        # Some cell spans lines, or a quote is never closed.
        starts = [n for n, _ in _records(data, separator, strict=True)]
        rows = np.intersect1d(rows, starts)
    for row in misfits:
        if row.text.replace(separator, "").strip():
            line = rows[row.number - 1]
            problem = f"has {row.actual_columns} cells; most have {width}"
            raise RowError(f"line {line} {problem}.", line)
    rows = np.delete(rows, [row.number - 1 for row in misfits])
    # Between commas, a number holds one only inside quotes.
    doubts = {";": ".,", "\t": ".,", ",": "," * has_quotes}.get(separator, ",")
    marks = "".join(mark for mark in doubts if mark.encode() in data)
    return _named(
        table.columns, names, pd.Index(rows, name="line"), marks, skipped
    )


def _single_spaces(data: bytes) -> bytes:
    """Evens out the spaces between cells, and empties lines of comment."""
    # numpy.savetxt writes its header as the last comment above the data.
    top = re.match(rb"((?:#.*\n)*)# ([A-Za-z].*\n)([^#].*)", data)
    if top and len(top[2].split()) == len(top[3].split()):
        data = top[1] + data[top.start(2) :]
    rows = map(bytes.split, io.BytesIO(data))
    return b"\n".join(b"" if r[:1] == [b"#"] else b" ".join(r) for r in rows)


def _records(
    data: bytes, separator: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yields rows of any length, each with the line on which it starts."""
    lines = map(bytes.decode, io.BytesIO(data))
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {number} has a stray quote.") from error


def _sheet_cells(
    path: Path,
    header: int | None,
    decimal: str | None,
    sheet: str | None,
    skip: Any,
) -> Cells:
    as_typed = {"header": None, "dtype": object, "na_filter": False}
    try:
        book = pd.read_excel(path, None, engine="openpyxl", **as_typed)
    except (KeyError, SyntaxError) as error:
        raise ValueError(f"not a whole workbook: {error}") from error
    filled = [name for name in book if not book[name].empty]
    values = book[_choose(filled, sheet)].to_numpy()
    is_float = np.vectorize(lambda cell: isinstance(cell, float))(values)
    text = np.frompyfunc(str, 1, 1)(values)
    text[is_float] = [c.replace(".", decimal or ".") for c in text[is_float]]
    skipped = _skipped(skip, len(text))
    text[[row - 1 for row in skipped]] = ""
    sample = dict(enumerate(text[:_NUM_SAMPLE_ROWS].tolist(), 1))
    start, _, names = find_header(sample, header, "row")
    columns = [pa.chunked_array([column]) for column in text[start - 1 :].T]
    rows = pd.RangeIndex(start, len(text) + 1, name="row")
    # Stored fractions were just written with points, so that is the mark.
    return _named(columns, names, rows, "" if is_float.any() else ",", skipped)


def _named(
    columns: list[pa.ChunkedArray],
    names: list[str] | None,
    rows: pd.Index,
    marks: str,
    skipped: set[int],
) -> Cells:
    """Names text columns, and drops the empty margin of the table."""
    if names is None:
        used = [i for i, column in enumerate(columns) if first_filled(column)]
        inner = columns[min(used, default=0) : max(used, default=0) + 1]
        named = [(str(i), column) for i, column in enumerate(inner)]
    else:
        named = [
            (name, column)
            for name, column in zip(names, columns, strict=True)
            if name or first_filled(column)
        ]
    cells = Cells(_unique(named), rows, marks)
    cells.drop_rows(np.isin(rows, list(skipped)))
    cells.drop_rows(np.logical_and.accumulate(cells.blank_rows()[::-1])[::-1])
    return cells


def _parquet_cells(path: Path) -> Cells:
    stored = pa.dataset.dataset(path)
    refuse_many_values(stored.count_rows(), len(stored.schema))
    frame = pd.read_parquet(path)
    names = [name or "" for name in frame.index.names]
    if any(names) or not frame.index.equals(pd.RangeIndex(len(frame))):
        frame = frame.reset_index(names=names, allow_duplicates=True)
    columns = []
    for name, column in frame.items():
        if column.dtype.kind in "biufM":
            values = pa.array(column)
        else:
            values = pa.array(as_text(column)).cast(pa.string())
        is_pair = isinstance(name, tuple) and name[-1] != ""
        columns.append((name if is_pair else str(np.ravel(name)[0]), values))
    return _stored(columns)


def _array_cells(array: np.ndarray, axes: str | None) -> Cells:
    if not 1 <= array.ndim <= 3 or array.dtype.kind not in "biuf":
        raise ValueError(
            "the array must hold real numbers on one to three axes. "
            f"Received: {array.dtype} {array.shape}"
        )
    array = np.atleast_2d(array.T).T.astype("float64", copy=False)
    given = (axes or "time,node").replace(" ", "").split(",")
    third = [a for a in ("run", "feature") if a in given][: array.ndim - 2]
    if (
        sorted(given) != sorted(["time", "node", *third])
        or len(given) != array.ndim
    ):
        examples = (
            "time,node,feature or run,time,node"
            if array.ndim == 3
            else "time,node"
        )
        raise ValueError(
            f"set `axes` to the meaning of the shape {array.shape}, such as "
            f"{examples}."
        )
    columns: list
    if "run" in given:
        places = np.indices(array.shape, "int32").reshape(3, -1)
        columns = [*zip(given, places, strict=True), ("value", array.ravel())]
    else:
        array = array.transpose([*map(given.index, [*third, "node", "time"])])
        names = (tuple(map(str, i)) for i in np.ndindex(array.shape[:-1]))
        columns = [
            (name if third else name[0], column)
            for name, column in zip(
                names, array.reshape(-1, array.shape[-1]), strict=True
            )
        ]
    return _stored([(name, pa.array(column)) for name, column in columns])


def _stored(columns: list[tuple[str, Any]]) -> Cells:
    named = {
        n: pa.chunked_array(c if isinstance(c, pa.ChunkedArray) else [c])
        for n, c in _unique(columns).items()
    }
    if not (count := max(map(len, named.values()), default=0)):
        raise ValueError("there are no rows of data.")
    return Cells(named, pd.RangeIndex(1, count + 1, name="row"), ",")


def _unique(columns: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in collections.Counter(n for n, _ in columns).items():
        if count > 1:
            raise ValueError(
                f"two columns are named {name!r}; rename one or, if more rows "
                "hold names, set `header` (--header-rows) to their number."
            )
    return dict(columns)
