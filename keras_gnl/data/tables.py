"""Brings wide tables, long tables and lists of runs into one form."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from keras_gnl.data.limits import refuse_many_values

type Table = pd.DataFrame | pd.Series | np.ndarray


class Runs(dict[Hashable, pd.DataFrame]):
    """Checked wide tables by their run's name, `None` for a lone table."""


type Tables = Table | Sequence[Table] | Runs

LONG_COLUMNS = {"time", "node", "value"}
LARGEST_VALUE = 1e30


def list_names(names: Iterable[Hashable], most: int = 8) -> str:
    """Returns the first few names, quoted, for a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def as_runs(tables: Tables, missing_value: float | None = None) -> Runs:
    """Returns each run as a wide float table, sorted by time.

    Args:
        tables: A wide table, a long one with the columns `time, node,
            value[, run]`, an array `(time, nodes)`, or a list of wide or
            long tables. A result of this function is returned as it is.
        missing_value: A value that stands for "not observed", like NaN.
    """
    if isinstance(tables, Runs):
        return tables
    runs: dict[Hashable, Table]
    if isinstance(tables, list | tuple):
        runs = dict(enumerate(tables))
    elif _is_long(tables) and "run" in tables:
        refuse_blanks(tables, ["run"])
        runs = {
            run: rows.drop(columns="run")
            for run, rows in pd.DataFrame(tables).groupby("run", observed=True)
        }
    else:
        runs = {None: tables}
    if not runs:
        raise ValueError("The table has no rows.")
    return Runs(
        {run: _as_wide(rows, missing_value) for run, rows in runs.items()}
    )


def match_columns(
    table: pd.DataFrame, names: Sequence[Hashable], what: str
) -> pd.DataFrame:
    """Returns `table` with exactly the columns `names`, in their order.

    Names match by their text, so that the sensor `7` is also `"7"`.
    """
    given = {name_text(name): name for name in table.columns}
    wanted = {name_text(name): name for name in names}
    absent = [name for text, name in wanted.items() if text not in given]
    unknown = [name for text, name in given.items() if text not in wanted]
    faults = [f"lacks the columns {list_names(absent)}"] if absent else []
    if unknown:
        faults.append(f"has the unknown columns {list_names(unknown)}")
    if faults:
        raise ValueError(f"{what} {' and '.join(faults)}.")
    order = {text: position for position, text in enumerate(given)}
    positions = [order[text] for text in wanted]
    return table if positions == sorted(positions) else table.iloc[:, positions]


def as_numbers(
    table: pd.DataFrame, missing_value: float | None = None
) -> pd.DataFrame:
    """Returns `table` as floats, refusing text and infinities by place."""
    for name, dtype in table.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            _refuse_text(table[name])
    single = (table.dtypes == "float32").all()
    values = table.to_numpy("float32" if single else "float64", na_value=np.nan)
    if missing_value is not None:
        # Compared in single precision, in which the table may be stored.
        with np.errstate(over="ignore"):
            absent = values.astype("float32") == np.float32(missing_value)
        values = np.where(absent, np.nan, values)
    beyond = (values > LARGEST_VALUE) | (values < -LARGEST_VALUE)
    for row, column in np.argwhere(beyond)[:1]:
        raise ValueError(
            f"Column {table.columns[column]!r} holds {values[row, column]} at "
            f"{table.index[row]}. Values must be finite and within "
            f"{LARGEST_VALUE:g}; use NaN or `missing_value` for a missing one."
        )
    return pd.DataFrame(values, table.index, table.columns, copy=False)


def as_time_index(labels: Iterable) -> pd.Index:
    """Returns row labels as times or as numbers."""
    index = pd.Index(labels)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.nlevels > 1 or isinstance(index, pd.TimedeltaIndex):
        raise ValueError(
            "The index must hold times or row numbers. "
            f"Received: {type(index).__name__}"
        )
    if not pd.api.types.is_any_real_numeric_dtype(index):
        try:
            index = pd.to_datetime(index, format="ISO8601")
        except (TypeError, ValueError) as error:
            raise ValueError(
                "The index must hold times or row numbers, and times given as "
                "text must read like 2024-01-31 23:00. Convert it with "
                f"`pandas.to_datetime`. Received: {list_names(index[:3])}"
            ) from error
    if index.hasnans:
        raise ValueError(f"Row {index.isna().argmax()} has no time.")
    return index


def name_text(name: Hashable) -> str:
    """Returns the text by which a column's name is matched."""
    return str(tuple(map(str, name)) if isinstance(name, tuple) else name)


def _is_long(table: Tables) -> bool:
    return isinstance(table, pd.DataFrame) and set(table) >= LONG_COLUMNS


def _as_wide(table: Table, missing_value: float | None) -> pd.DataFrame:
    if not isinstance(table, Table.__value__):
        raise ValueError(
            "A table must be a DataFrame or an array; `read_table` reads one "
            f"from a file. Received: {type(table).__name__}"
        )
    if table.ndim > 2:
        raise ValueError(
            "An array must have the shape (time, nodes); pass several runs as "
            f"a list. Received: shape={table.shape}"
        )
    frame = pd.DataFrame(table, copy=False)
    refuse_many_values(*frame.shape)
    frame = _pivot(frame) if _is_long(frame) else _index_by_time(frame)
    if frame.empty:
        raise ValueError(f"The table is empty. Received: shape={frame.shape}")
    repeated = pd.Series([name_text(name) for name in frame]).duplicated()
    if repeated.any():
        names = list_names(frame.columns[repeated])
        raise ValueError(f"The columns {names} appear more than once.")
    frame = frame.copy(deep=False)
    frame.index = as_time_index(frame.index)
    if not frame.index.is_monotonic_increasing:
        frame = frame.sort_index()
    if not frame.index.is_unique:
        raise _repeated_time(frame.index[frame.index.duplicated()][0])
    return as_numbers(frame, missing_value)


def _index_by_time(frame: pd.DataFrame) -> pd.DataFrame:
    """Moves a column of times, if there is one, into the index."""
    dated = list(frame.select_dtypes(["datetime", "datetimetz"]))
    if not dated and frame.columns.nlevels == 1 and "time" in frame:
        dated = ["time"]
    if len(dated) == 1 and not isinstance(frame.index, pd.DatetimeIndex):
        return frame.set_index(dated[0])
    return frame


def _pivot(frame: pd.DataFrame) -> pd.DataFrame:
    extra = [name for name in frame if name not in LONG_COLUMNS]
    if extra:
        raise ValueError(
            "A long table has the columns time, node and value, and run "
            "unless it is in a list; pass covariates as `past` or `future`. "
            f"Received also: {list_names(extra)}"
        )
    refuse_blanks(frame, ["time", "node"])
    refuse_many_values(*frame[["time", "node"]].nunique())
    repeated = frame[frame.duplicated(["time", "node"])]
    for row in repeated.head(1).itertuples():
        raise _repeated_time(row.time, f" for node {row.node!r}")
    wide = frame.pivot(index="time", columns="node", values="value")
    return wide[sorted(wide, key=natural_order)]


def natural_order(name: Hashable) -> list[str | int]:
    """Sorts `v2` before `v10`."""
    parts = re.split(r"(\d+)", str(name))
    return [int(part) if part.isdecimal() else part for part in parts]


def refuse_blanks(frame: pd.DataFrame, columns: list[str]) -> None:
    """Refuses a row that has nothing in one of `columns`."""
    for row, column in np.argwhere(frame[columns].isna())[:1]:
        raise ValueError(f"Row {frame.index[row]} has no {columns[column]}.")


def _refuse_text(column: pd.Series) -> None:
    numbers = pd.to_numeric(column.astype(str), errors="coerce")
    for label, value in column[numbers.isna() & column.notna()].items():
        raise ValueError(
            f"Column {column.name!r} holds {value!r} at {label}, which is not "
            "a number."
        )


def _repeated_time(time: Hashable, whose: str = "") -> ValueError:
    remedy = "Keep one row for each time, or pass separate runs as a list."
    if isinstance(time, pd.Timestamp) and time.tz is None:
        remedy += (
            " If the clocks went back then, give the times their zone: "
            "`table.tz_localize(zone, ambiguous='infer')`."
        )
    return ValueError(f"The time {time} appears twice{whose}. {remedy}")
