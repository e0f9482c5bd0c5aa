"""Reads tables of series, graphs and features of nodes from files."""

import contextlib
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_gnl.data.limits import MAX_VALUES, refuse_many_values
from keras_gnl.data.tables import list_names
from keras_gnl.io.cells import Cells, as_text, refuse
from keras_gnl.io.formats import read_cells
from keras_gnl.io.layout import drop_padding, find_decimal, pop_times
from keras_gnl.io.parsing import (
    NOT_A_NUMBER,
    parse_numbers,
    to_names,
    to_numbers,
    to_times,
)

_GRAPH = (
    "a graph has the columns source, target and, optionally, weight, or the "
    "same names in its header and first column"
)


def read_table(
    path: str | os.PathLike[str],
    *,
    time: str | None = None,
    header: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    missing: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    axes: str | None = None,
) -> pd.DataFrame:
    """Reads series from a text, Parquet, Excel or NumPy file.

    Options left at `None` are worked out from the file.

    Args:
        path: The file. Text may be compressed.
        time: Name of the time column, or `"none"` if there is none.
        header: Whether the first row below any title holds names.
        date_format: A `strptime` format such as `"%d/%m/%Y"`, `"excel"` for
            serial days, or `"unix"` or `"unix_ms"` for time since 1970.
        decimal: The decimal mark, `"."` or `","`.
        missing: More words or numbers that mean missing, as in `"-999|off"`.
        encoding: Encoding of a text file.
        sheet: Name of the Excel sheet, or of the array or file in an archive.
        axes: What the axes of an array are, as in `"run,time,node"`. Two are
            `"time,node"` by default.

    Returns:
        For a wide file, a float64 frame of shape `(time, nodes)`, oldest row
        first, indexed by dates, step numbers or position. For a long file
        or an array of runs, the columns `time, node, value[, run]` in file
        order. Missing values are NaN. Repeated times are kept.

    Raises:
        ValueError: If the file is malformed or can be read in two ways.

    Example:
        >>> _ = Path("wind.csv").write_text("date;a\\n31.01.2024;1,5\\n")
        >>> read_table("wind.csv")["a"].tolist()
        [1.5]
    """
    with errors_naming(path):
        cells = read_cells(Path(path), header, decimal, encoding, sheet, axes)
        given = list(cells.columns)
        times = pop_times(cells, time)
        if not cells.columns:
            raise ValueError("there is no series beside the time column.")
        spelt = {name.lower(): name for name in cells.columns}
        labels = {}
        if {"node", "value"} <= set(spelt):
            labels = {
                key: to_names(cells.pop(spelt[key]))
                for key in ("node", "run")
                if key in spelt
            }
            if times is None or len(cells.columns) > 1:
                raise ValueError(
                    "a long table has the columns time, node, value and, "
                    f"optionally, run. Received: {given}"
                )
        decimal = find_decimal(cells, decimal)
        if times is None:
            return to_numbers(cells, decimal, missing).reset_index(drop=True)
        index = to_times(times, date_format, decimal).rename(times.name or None)
        advice = NOT_A_NUMBER
        if not (labels or index.is_unique):
            advice += ", or name the columns of a long table node and value"
        table = to_numbers(cells, decimal, missing, advice)
        if labels:
            return _long_table(index, table.to_numpy()[:, 0], **labels)
        table.index = index
        is_sorted = index.is_monotonic_increasing
        return table if is_sorted else table.sort_index(kind="stable")


def _long_table(
    time: pd.Index, value: np.ndarray, node: pd.Index, **run: pd.Index
) -> pd.DataFrame:
    table = pd.DataFrame({"time": time, "node": node, "value": value, **run})
    num_rows = table.groupby(["time", *run]).ngroups
    refuse_many_values(num_rows, table["node"].nunique())
    return table


def read_adjacency(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads a graph from an edge list or a labelled square matrix.

    Args:
        path: A file with the columns `source, target[, weight]`, or a matrix
            with sources in its first column and targets in its header.
        decimal: The decimal mark, `"."` or `","`.
        encoding: Encoding of a text file.
        sheet: Name of the Excel sheet.

    Returns:
        A float64 frame of shape `(sources, targets)` with the same names on
        both axes. Links that an edge list leaves out are 0, and links
        without a weight column are 1.

    Raises:
        ValueError: If a weight is missing or a link is repeated.

    Example:
        >>> _ = Path("edges.csv").write_text("source,target\\na,b\\n")
        >>> read_adjacency("edges.csv").loc["a"].tolist()
        [0.0, 1.0]
    """
    links = read_links(path, decimal=decimal, encoding=encoding, sheet=sheet)
    if links.index.name == "source":
        return links
    codes, nodes = pd.factorize(pd.concat([links["source"], links["target"]]))
    if len(nodes) ** 2 > MAX_VALUES:
        raise ValueError(
            f"{path}: {len(nodes):,} nodes are too many for a matrix; use "
            "`read_links`."
        )
    matrix = np.zeros((len(nodes), len(nodes)))
    matrix[tuple(codes.reshape(2, -1))] = links["weight"]
    return pd.DataFrame(
        matrix, nodes.rename("source"), nodes.rename("target"), copy=False
    )


def read_links(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads like `read_adjacency`, but leaves an edge list a list.

    Returns:
        The columns `source, target, weight`, which need no room for absent
        links, or the matrix if the file holds one.

    Example:
        >>> _ = Path("edges.csv").write_text("source,target\\n007,b\\n")
        >>> read_links("edges.csv").iloc[0, :2].tolist()
        ['007', 'b']
    """
    with errors_naming(path):
        cells = read_cells(Path(path), True, decimal, encoding, sheet)
        spelt = {name.lower(): name for name in cells.columns}
        if not {"source", "target"} <= set(spelt):
            return _matrix(cells, decimal)
        drop_padding(cells, spelt["source"])
        ends = {end: cells.pop(spelt[end]) for end in ("source", "target")}
        if others := [n for n in cells.columns if n != spelt.get("weight")]:
            raise ValueError(f"{_GRAPH}. Received also: {list_names(others)}")
        both = pd.concat(map(as_text, ends.values()))
        names = to_names(both.rename("source or target"))
        half = len(cells.rows)
        links = pd.DataFrame({"source": names[:half], "target": names[half:]})
        advice = "repeats a link; merge the rows"
        refuse(ends["source"], links.duplicated(), advice)
        weights = _weights(cells, decimal).to_numpy()
        return links.assign(weight=weights if weights.size else 1.0)


def _matrix(cells: Cells, decimal: str | None) -> pd.DataFrame:
    corner = next(iter(cells.columns))
    drop_padding(cells, corner)
    nodes = to_names(cells.pop(corner))
    odd = sorted(set(nodes) ^ set(cells.columns))
    # A number in the corner is a weight of a matrix without names.
    if odd or not nodes.is_unique or corner.isdigit():
        which = f" In only one of them: {list_names(odd)}" if odd else ""
        raise ValueError(f"{_GRAPH}.{which}")
    matrix = _weights(cells.select(nodes), decimal)
    matrix.index = nodes.rename("source")
    return matrix.rename_axis(columns="target")


def _weights(cells: Cells, decimal: str | None) -> pd.DataFrame:
    advice = "is not a weight"
    weights = to_numbers(cells, find_decimal(cells, decimal), None, advice)
    for place in np.flatnonzero(weights.isna().T)[:1]:
        cells.refuse(place, advice)
    return weights


def read_static(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads a file with a header and one row of features for each node.

    The nodes are in the column `node`, or else in the first. The options are
    those of `read_table`.

    Returns:
        A frame indexed by node, for `static`. A column holds float64 if most
        of its cells are numbers, and otherwise text. Missing values are NaN.

    Example:
        >>> _ = Path("roads.csv").write_text("id;km;kind\\n007;1,5;ramp\\n")
        >>> read_static("roads.csv").loc["007", "kind"]
        'ramp'
    """
    with errors_naming(path):
        cells = read_cells(Path(path), True, decimal, encoding, sheet)
        names = list(cells.columns)
        key = next((name for name in names if name.lower() == "node"), names[0])
        drop_padding(cells, key)
        nodes = to_names(cells.pop(key)).rename(key)
        if not cells.columns:
            raise ValueError("there is no feature beside the nodes' names.")
        decimal = find_decimal(cells, decimal)
        features = {}
        for name, column in cells.columns.items():
            numbers = parse_numbers(column, decimal)
            if np.isinf(numbers).sum() > np.isfinite(numbers).sum():
                features[name] = as_text(cells[name]).mask(np.isnan(numbers))
            else:
                advice = "is not a number like the rest; correct or clear it"
                alone = cells.select([name])
                features[name] = to_numbers(alone, decimal, None, advice)[name]
        return pd.DataFrame(features).set_axis(nodes)


@contextlib.contextmanager
def errors_naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns what libraries raise for a damaged file into a `ValueError`."""
    packed = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except (ValueError, OSError, pa.ArrowException, *packed) as error:
        raise ValueError(f"{path}: {error}") from error
