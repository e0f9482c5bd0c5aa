"""Brings wide tables, long tables and lists of runs into one form."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.data import layout
from keras_gnl.data.clocks import find_counters, role_of
from keras_gnl.data.columns import Columns, list_names, listed
from keras_gnl.data.layout import Layout, is_long, repeated_time
from keras_gnl.data.limits import refuse_many_values

type Table = pd.DataFrame | pd.Series | np.ndarray


class Runs(dict[Hashable, pd.DataFrame]):
    """Checked wide tables by their run's name, `None` for a lone table."""


type Tables = Table | Sequence[Table] | Runs

LARGEST_VALUE = 1e30


def as_table(frame: Any, **options: Any) -> pd.DataFrame:
    """Does for a pandas or polars frame what `read_table` does for a file.

    It takes `time`, `nodes`, `values`, `runs`, `drop`, `keep` and
    `date_format`. `Forecaster` needs it only where a frame needs those.

    Example:
        >>> sales = pd.DataFrame({"t": [1, 2], "at": "a", "n": 5, "cost": 2})
        >>> list(as_table(sales, nodes="at", values="n"))
        ['time', 'node', 'value']
    """
    return layout.tidy(_arrange(frame, Layout(**options)), Layout(**options))


def as_runs(
    tables: Tables, missing_value: float | None = None, **options: Any
) -> Runs:
    """Returns each run as a wide float table, sorted by time.

    Args:
        tables: A wide or long frame, an array `(time, nodes)`, or a list of
            them. A result of this function is returned as it is.
        missing_value: A value that stands for "not observed", like NaN.
        **options: Those of `as_table`.
    """
    if isinstance(tables, Runs):
        return tables
    is_list = isinstance(tables, list | tuple)
    given = dict(enumerate(tables)) if is_list else {None: tables}
    try:
        runs = {run: _arrange(t, Layout(**options)) for run, t in given.items()}
        if None in runs and is_long(runs[None]) and "run" in runs[None]:
            groups = runs[None].groupby("run", observed=True)
            runs = {run: rows.drop(columns="run") for run, rows in groups}
        if not runs:
            raise ValueError("The table has no rows.")
        return Runs(
            {run: _as_wide(t, missing_value) for run, t in runs.items()}
        )
    except ValueError as error:
        if re.search("`(time|nodes|values|date_format|drop)`", str(error)):
            error.args = (f"{error} `as_table` takes these options.",)
        raise


def to_pandas(frame: Any) -> Any:
    """Converts a frame of polars or the like, and passes anything else on."""
    if isinstance(frame, Table.__value__):
        return frame
    import narwhals

    wrapped = narwhals.from_native(frame, eager_only=True, pass_through=True)
    return frame if wrapped is frame else wrapped.to_pandas()


def match_columns(
    table: pd.DataFrame, names: Sequence[Hashable], what: str
) -> pd.DataFrame:
    """Returns `table` with exactly the columns `names`, in their order.

    Names match by their text, so that the sensor `7` is also `"7"`. Further
    columns that only count the rows are left out.
    """
    columns = table.columns.tolist()
    if columns == names:
        return table
    given = {name_text(name): name for name in columns}
    wanted = {name_text(name): name for name in names}
    absent = [name for text, name in wanted.items() if text not in given]
    unknown = [name for text, name in given.items() if text not in wanted]
    if unknown:
        counters = find_counters(table, set(names))
        unknown = [name for name in unknown if name not in counters]
    faults = [f"lacks the columns {list_names(absent)}"] if absent else []
    if unknown:
        faults.append(f"has the unknown columns {list_names(unknown)}")
    if faults:
        advice = " If they were read as times or left out, name them in `keep`."
        advice *= any(map(role_of, absent))
        raise ValueError(f"{what} {' and '.join(faults)}.{advice}")
    order = {text: position for position, text in enumerate(given)}
    positions = [order[text] for text in wanted]
    return (
        table if positions == [*range(len(given))] else table.iloc[:, positions]
    )


def as_numbers(
    table: pd.DataFrame, missing_value: float | None = None
) -> pd.DataFrame:
    """Returns `table` as floats, refusing text and infinities by place."""
    dtypes = set(table.dtypes.tolist())
    if not all(map(pd.api.types.is_numeric_dtype, dtypes)):
        for _, column in table.items():
            if not pd.api.types.is_numeric_dtype(column):
                _refuse_text(column)
    single = dtypes == {np.dtype("float32")}
    values = table.to_numpy("float32" if single else "float64", na_value=np.nan)
    if missing_value is not None:
        # The table may once have been stored in single precision.
        with np.errstate(over="ignore"):
            rounded = np.float32(missing_value)
            absent = (values == missing_value) | (values == rounded)
        values = np.where(absent, np.nan, values)
    beyond = (values > LARGEST_VALUE) | (values < -LARGEST_VALUE)
    for row, column in np.argwhere(beyond)[:1]:
        raise ValueError(
            f"Column {table.columns[column]!r} holds {values[row, column]} at "
            f"{table.index[row]}. Values must be finite and within "
            f"{LARGEST_VALUE:g}; use NaN or `missing_value` for a missing one."
        )
    numbers = pd.DataFrame(values, table.index, table.columns, copy=False)
    numbers.attrs = table.attrs
    return numbers


def as_time_index(labels: Iterable) -> pd.Index:
    """Returns row labels as times or as numbers."""
    index = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.nlevels > 1 or isinstance(index, pd.TimedeltaIndex):
        raise ValueError(
            "The index must hold times or row numbers. "
            f"Received: {type(index).__name__}"
        )
    if index.dtype.kind not in "iufM":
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


def _arrange(table: Any, options: Layout) -> pd.DataFrame:
    if not isinstance(table := to_pandas(table), Table.__value__):
        raise ValueError(
            "A table must be a DataFrame or an array; `read_table` reads one "
            f"from a file. Received: {type(table).__name__}"
        )
    if table.ndim > 2:
        raise ValueError(
            "An array must have the shape (time, nodes); pass several runs as "
            "a list, or one feature as `array[..., 0]`. Received: "
            f"shape={table.shape}"
        )
    frame = pd.DataFrame(table, copy=False)
    refuse_many_values(*frame.shape)
    if frame.empty:
        raise ValueError(f"The table is empty. Received: shape={frame.shape}")
    texts = list(map(name_text, frame.columns.tolist()))
    if len(set(texts)) < len(texts):
        names = list_names(frame.columns[pd.Index(texts).duplicated()])
        raise ValueError(f"The columns {names} appear more than once.")
    index, attrs = frame.index, getattr(table, "attrs", {})
    keep = [*listed(options.keep), *attrs.get("keep", [])]
    is_numbered = pd.api.types.is_any_real_numeric_dtype(index)
    is_time = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    if is_numbered and index.name and "time" not in frame:
        is_time = frame.select_dtypes(["datetime", "datetimetz"]).empty
    has_nodes = options.nodes or any(n in frame for n in layout.NODE_NAMES)
    if is_time and index.is_unique and not (has_nodes or options.time):
        options = options._replace(time="none")
    elif (index.name or not is_numbered) and not is_long(frame):
        frame = frame.reset_index(drop=index.name in frame)
    frame = layout.arrange(Columns(frame), options._replace(keep=keep))
    frame = frame.copy(deep=False)
    frame.attrs |= attrs
    return frame


def _as_wide(frame: pd.DataFrame, missing_value: float | None) -> pd.DataFrame:
    frame = _pivot(frame) if is_long(frame) else frame
    frame.index = as_time_index(frame.index)
    if not frame.index.is_monotonic_increasing:
        frame = frame.sort_index()
    if not frame.index.is_unique:
        raise repeated_time(frame.index[frame.index.duplicated()][0])
    return as_numbers(frame, missing_value)


def _pivot(frame: pd.DataFrame) -> pd.DataFrame:
    if "run" in frame:
        raise ValueError("The long tables in a list can have no column run.")
    repeated = frame[frame.duplicated(["time", "node"])]
    for row in repeated.head(1).itertuples():
        raise repeated_time(row.time, f" for node {row.node!r}")
    wide = frame.pivot(index="time", columns="node", values="value")
    wide = wide[sorted(wide, key=natural_order)]
    wide.attrs = {**frame.attrs, "keep": [n for n in wide if role_of(n)]}
    return wide


def natural_order(name: Hashable) -> list[str | int]:
    """Sorts `v2` before `v10`."""
    parts = re.split(r"(\d+)", str(name))
    return [int(part) if part.isdecimal() else part for part in parts]


def _refuse_text(column: pd.Series) -> None:
    numbers = pd.to_numeric(column.astype(str), errors="coerce")
    for label, value in column[numbers.isna() & column.notna()].items():
        raise ValueError(
            f"Column {column.name!r} holds {value!r} at {label}, which is not "
            "a number."
        )
