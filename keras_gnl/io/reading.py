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

from keras_gnl.data.columns import (
    Columns,
    Names,
    RowError,
    as_text,
    list_names,
    listed,
    refuse,
)
from keras_gnl.data.layout import Layout, arrange, tidy
from keras_gnl.data.limits import MAX_VALUES
from keras_gnl.io.cells import Cells
from keras_gnl.io.formats import read_cells, unused_options
from keras_gnl.io.layout import drop_padding
from keras_gnl.io.parsing import (
    FileColumns,
    find_decimal,
    parse_numbers,
    to_names,
    to_numbers,
)

_GEPHI = {"type", "id", "label", "timeset"}
_GRAPH = (
    "a graph is a matrix with the same names in its header and first column, "
    "or a list with a header; set `columns` to its source, target and any "
    "weight"
)


def read_table(
    path: str | os.PathLike[str],
    *,
    time: Names = None,
    nodes: Names = None,
    values: Names = None,
    runs: Names = None,
    drop: Names = None,
    keep: Names = None,
    header: bool | int | None = None,
    skip: str | int | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    missing: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    axes: str | None = None,
) -> pd.DataFrame:
    """Reads series from a text, Parquet, Excel or NumPy file.

    Options left at `None` are worked out from the file. Several columns are
    named in a list, or with commas between. Calendar parts, row counters,
    identifiers and text are left out, with a warning.

    Args:
        path: The file. Text may be compressed.
        time: The column or columns of the time, or `"none"` if there is none.
        nodes: The column or columns that name the series of a long table.
        values: The columns that hold the series, or an array's features.
        runs: The column that names separate recordings.
        drop: Columns to leave out.
        keep: Columns that are series whatever they look like, or `"all"`.
        header: Whether names stand below any title, or in how many rows.
        skip: Lines to pass over, as in `"2,100-"`; `-3` is the last three.
        date_format: A `strptime` format such as `"%d/%m/%Y"`, `"excel"` for
            serial days, `"unix"` or `"unix_ms"` for time since 1970, or
            `"none"` for numbers that only look like dates.
        decimal: The decimal mark, `"."` or `","`.
        missing: More words or numbers that mean missing, as in `"-999|off"`.
        encoding: Encoding of a text file.
        sheet: Name of the Excel sheet, or of the array or file in an archive.
        axes: What the axes of an array are: `"time,node"` by default, and
            a third is `run` or `feature`.

    Returns:
        For a wide file, a float64 frame of shape `(time, nodes)`, oldest row
        first, indexed by dates, step numbers or position. For a long file
        or an array of runs, the columns `time, node, value[, run]` in file
        order. Missing values are NaN. A few repeated times are kept.

    Raises:
        ValueError: If the file is malformed or can be read in two ways, or
            an option does not apply to it.

    Example:
        >>> _ = Path("wind.csv").write_text("date;a\\n31.01.2024;1,5\\n")
        >>> read_table("wind.csv")["a"].tolist()
        [1.5]
    """
    can_skip = "skip" not in unused_options(Path(path))
    with errors_naming(path, [skip] if can_skip else None):
        cells = read_cells(
            Path(path), decimal, encoding, sheet, header, skip, axes
        )
        if "feature" in (axes or ""):
            cells, values = _features(cells, values), None
        layout = Layout(time, nodes, values, runs, drop, keep, date_format)
        table = arrange(FileColumns(cells, decimal, missing), layout)
        return tidy(table, layout)


def _features(cells: Cells, values: Names) -> Cells:
    """Chooses among an array's columns, which are `(feature, node)`."""
    features = list(dict.fromkeys(name[0] for name in cells.columns))
    chosen = [*map(str, listed(values))] or features[: len(features) == 1]
    if not chosen or not set(chosen) <= set(features):
        raise ValueError(f"set `values` to some of its features, {features}.")
    cells.columns = {
        name if len(chosen) > 1 else name[1]: column
        for name, column in cells.columns.items()
        if name[0] in chosen
    }
    return cells


def read_adjacency(
    path: str | os.PathLike[str],
    *,
    columns: Names = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads a graph from an edge list or a labelled square matrix.

    Args:
        path: A file with the columns `source, target[, weight]`, or a matrix
            with sources in its first column and targets in its header.
        columns: The list's source, target and any weight, if they have other
            names, as in `"from,to,flow"`. A larger weight is a stronger link.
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
    links = read_links(
        path, columns=columns, decimal=decimal, encoding=encoding, sheet=sheet
    )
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
    columns: Names = None,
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
        cells = read_cells(Path(path), decimal, encoding, sheet)
        spelt = {str(name).lower(): name for name in cells.columns}
        named = Columns(cells).select("columns", columns)
        for pair in () if named else (("source", "target"), ("from", "to")):
            if spelt.keys() >= set(pair):
                named = [spelt[n] for n in (*pair, "weight") if n in spelt]
        if not named:
            return _matrix(cells, decimal)
        drop_padding(cells, named[0])
        # Gephi's other columns hold no weight. A cost may be the opposite.
        others = [
            n
            for n in cells.columns
            if n not in named and n.lower() not in _GEPHI
        ]
        if len(named) not in (2, 3) or (
            others and len(named) < 3 and not columns
        ):
            raise ValueError(
                f"{_GRAPH}, as in {','.join(named[:2])!r}. A larger weight "
                f"must be a stronger link. Received also: {list_names(others)}"
            )
        both = pd.concat(as_text(cells[end]) for end in named[:2])
        names = to_names(both.rename("source or target"))
        if columns and any(n in names or n[:1].isdigit() for n in named):
            raise ValueError(
                "the first line is a link; put `source,target[,weight]` above."
            )
        half = len(cells.rows)
        links = pd.DataFrame({"source": names[:half], "target": names[half:]})
        advice = "repeats a link; merge the rows"
        refuse(cells[named[0]], links.duplicated(), advice)
        weights = _weights(cells.select(named[2:]), decimal).to_numpy()
        links["weight"] = weights if weights.size else 1.0
        if "type" not in spelt:
            return links
        mutual = as_text(cells[spelt["type"]]).str.lower().eq("undirected")
        back = links[mutual.array].set_axis(
            ["target", "source", "weight"], axis=1
        )
        return pd.concat([links, back]).drop_duplicates(
            ["source", "target"], ignore_index=True
        )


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
        cells = read_cells(Path(path), decimal, encoding, sheet)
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
def errors_naming(
    path: str | os.PathLike[str], skipped: list | None = None
) -> Iterator[None]:
    """Turns what libraries raise for a damaged file into a `ValueError`.

    If the reader has the option `skip`, `skipped` holds its value.
    """
    packed = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except (ValueError, OSError, pa.ArrowException, *packed) as error:
        advice = ""
        if skipped and isinstance(error, RowError) and error.row:
            lines = ",".join(map(str, filter(None, [*skipped, error.row])))
            advice = (
                f" If it holds no data, set `skip` to {lines}, or to "
                f"{lines}- if the table ends there."
            )
        raise ValueError(f"{path}: {error}{advice}") from error
