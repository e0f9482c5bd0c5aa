"""Reads a list of events, and turns it into a table of series."""

import os
from collections.abc import Collection, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.checks import check_choice
from keras_gnl.data.clocks import find_times
from keras_gnl.data.columns import as_text
from keras_gnl.data.grid import Grid
from keras_gnl.data.slots import make_slots
from keras_gnl.data.tables import (
    as_numbers,
    as_time_index,
    list_names,
    natural_order,
)
from keras_gnl.io.formats import read_cells
from keras_gnl.io.parsing import FileColumns, find_decimal, to_names, to_numbers
from keras_gnl.io.reading import errors_naming

EMPTY = {"count": 0.0, "sum": 0.0, "max": 0.0, "mean": np.nan}
"""Each aggregate, with its value where there is no event."""

MAX_VALUES = 50_000_000


def read_events(
    path: str | os.PathLike[str],
    place: str | Grid,
    value: str | None = None,
    *,
    time: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    missing: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads a file with a header and one row for each event.

    Args:
        path: A text, Parquet or Excel file.
        place: The column that names each event's place, or a `Grid`, whose
            coordinates are read.
        value: A column of numbers to read too.
        time: As for `read_table`, like the arguments after it.

    Returns:
        The column `time` and those that were named, in file order. Places
        are text. The index holds each event's line in the file.

    Example:

    >>> _ = Path("calls.csv").write_text("Date;zip\\n31.01.2024;01067\\n")
    >>> read_events("calls.csv", "zip")["zip"].tolist()
    ['01067']
    """
    with errors_naming(path):
        cells = read_cells(Path(path), decimal, encoding, sheet)
        columns = FileColumns(cells, decimal, missing)
        names = _columns(place, value)
        free = [name for name in columns.names if name not in names]
        named = columns.select("time", time)
        times = find_times(columns, free, named, date_format)[0]
        if times is None:
            raise ValueError(
                f"set `time` to one of {list_names(cells.columns)}."
            )
        spelt = {name.lower(): name for name in cells.columns}
        found = [
            name if name in cells.columns else spelt.get(name.lower(), name)
            for name in names
        ]
        _require(cells.columns, found)
        first = 0 if isinstance(place, Grid) else 1
        numbers = cells.select(found[first:])
        decimal = find_decimal(numbers, decimal)
        events = to_numbers(numbers, decimal, missing)
        events = events.rename(columns=dict(zip(found, names, strict=True)))
        if not isinstance(place, Grid):
            places = to_names(cells[found[0]], allow_empty=True)
            events.insert(0, place, places)
        events.insert(0, "time", times)
        return events


def tabulate(
    events: pd.DataFrame,
    freq: str | float,
    place: str | Grid,
    value: str | None = None,
    aggregate: str | None = None,
    *,
    nodes: Iterable[Hashable] | None = None,
    start: Any = None,
    end: Any = None,
    zone: str | None = None,
    empty: float | None = None,
    drop_outside: bool = False,
) -> pd.DataFrame:
    """Returns a table with a row for each step and a column for each place.

    A row is labelled by the start of its step. An event without a value is
    left out of the aggregate; if it is alone there, the cell is missing.

    Args:
        events: One row for each event, with a column `time`.
        freq: The step: a pandas offset such as `"6h"`, `"D"` or `"MS"`, or a
            number if the times are numbers.
        place: The column that names each event's place, or a `Grid`.
        value: The column to aggregate. Without one, events are counted.
        aggregate: `"sum"`, the default for a `value`, `"max"`, `"mean"` or
            `"count"`.
        nodes: The places to keep a column for, even if they have no event.
            By default, all that are named, or all cells of the grid.
        start: Where the first step starts; by default, that of the first event.
        end: Where the last step ends. Steps that `start` or `end` cut short
            are left out, like all events beyond them.
        zone: The time zone in which days start, for times that have a zone.
        empty: The value of a step without events: 0, but NaN for `"mean"`.
        drop_outside: Whether to leave out events that have no place, or one
            outside the grid or `nodes`. Otherwise they are refused.

    Example:

    >>> events = pd.DataFrame(
    ...     {"time": ["2024-05-01 09:30", "2024-05-03 18:00"], "at": ["a", "b"]}
    ... )
    >>> tabulate(events, "D", "at")["b"].tolist()
    [0.0, 0.0, 1.0]
    """
    aggregate = aggregate or ("count" if value is None else "sum")
    if check_choice("aggregate", aggregate, EMPTY) != "count" and value is None:
        raise ValueError(f"aggregate={aggregate!r} needs a `value` column.")
    _require(events, ["time", *_columns(place, value)])
    if not len(events):
        raise ValueError("The list holds no event.")
    labels, rows = make_slots(
        as_time_index(events["time"]), freq, start, end, zone
    )
    events, rows = events[rows >= 0], rows[rows >= 0]
    names, columns = _locate(events, place, nodes)
    inside = columns >= 0
    if not (drop_outside or inside.all()):
        first = events[_columns(place, None)][~inside].head(1)
        raise ValueError(
            f"{(~inside).sum():,} of {len(events):,} events have no place, or "
            "one outside the grid or `nodes`; the first is at "
            f"{first.index.name or 'row'} {first.index[0]}: "
            f"{first.to_dict('records')[0]}. Set `drop_outside` to leave them "
            "out."
        )
    if len(labels) * len(names) > MAX_VALUES:
        raise ValueError(
            f"{len(labels):,} steps at {len(names):,} places are more than "
            f"{MAX_VALUES:,} values. Take a longer `freq` or fewer places."
        )
    cells = (rows * len(names) + columns)[inside]
    if aggregate == "count":
        totals = pd.Series(cells).value_counts()
    else:
        groups = as_numbers(events[[value]])[value][inside].groupby(cells)
        totals = groups.agg(aggregate).where(groups.count() > 0)
    table = np.full(
        (len(labels), len(names)),
        EMPTY[aggregate] if empty is None else empty,
        "float64",
    )
    table.flat[totals.index.to_numpy()] = totals
    return pd.DataFrame(table, labels.rename("time"), names, copy=False)


def _columns(place: str | Grid, value: str | None) -> list[str]:
    names = list(place.coordinates) if isinstance(place, Grid) else [place]
    return names if value is None else [*names, value]


def _require(events: Collection[str], names: Sequence[str]) -> None:
    if absent := [name for name in names if name not in events]:
        raise ValueError(
            f"The events lack the columns {list_names(absent)}. They have "
            f"{list_names(events, 20)}."
        )


def _locate(
    events: pd.DataFrame, place: str | Grid, nodes: Iterable[Hashable] | None
) -> tuple[pd.Index, np.ndarray]:
    """Returns the table's columns as text, and each event's; -1 for none."""
    if isinstance(place, Grid):
        known = place.nodes
        codes = place.locate(as_numbers(events[_columns(place, None)]).values)
    else:
        codes, known = pd.factorize(as_text(events[place]).replace("", None))
    if nodes is None:
        nodes = sorted(known, key=natural_order)
    names = pd.Index([str(node) for node in nodes]).unique()
    # The added entry keeps the code -1 as it is.
    return names, np.append(names.get_indexer(known), -1)[codes]
