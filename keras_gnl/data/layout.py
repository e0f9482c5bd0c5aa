"""Works out a table's layout: wide, long or on its side."""

import itertools
import re
import warnings
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_gnl.data import clocks
from keras_gnl.data.columns import (
    DATE,
    Columns,
    Names,
    as_text,
    distinct,
    list_names,
    listed,
    refuse,
    warn_left_out,
)
from keras_gnl.data.dates import to_times
from keras_gnl.data.limits import refuse_many_values

NODE_NAMES = ("node", "unique_id", "item_id")
VALUE_NAMES = ("value", "y", "target")
"""Ours, Nixtla's and AutoGluon's."""

_NUMBERED = re.compile(r"(\D*)(\d+)( .*)?")
_YEAR_FIRST = re.compile(r"(18|19|20)(\d\d){1,3}")


class Layout(NamedTuple):
    """What the user says of a table's columns. See `read_table`."""

    time: Names = None
    nodes: Names = None
    values: Names = None
    runs: Names = None
    drop: Names = None
    keep: Names = None
    date_format: str | None = None


def arrange(columns: Columns, layout: Layout) -> pd.DataFrame:
    """Returns a wide table, or `time, node, value[, run]`."""
    time, node, value, run, drop = map(
        columns.select, Layout._fields, layout[:5]
    )
    taken = {*node, *value, *run, *drop}
    free = [name for name in columns.names if name not in taken]
    spelt = {str(name).lower(): name for name in free}
    # In our own long layout, the names to keep are nodes and not columns.
    kept = set(() if {"node", "value"} <= set(spelt) else listed(layout.keep))

    def known(*names: str) -> list:
        return [spelt[n] for n in names if n in spelt and n not in kept][:1]

    times: Any = None
    used: list = []
    is_sure = False
    if layout.time != "none":
        time = time or (known("ds") if known(*NODE_NAMES) else [])
        # The names in a long table can look like dates.
        taken = {*kept, *known(*NODE_NAMES), *known("run")}
        times, used, is_sure = clocks.find_times(
            columns,
            [n for n in free if n not in taken],
            time,
            layout.date_format,
        )
        is_open = not (is_sure or value or run or used and node)
        if (
            is_open
            and (turned := _turn(columns, free, node, layout)) is not None
        ):
            return turned
    repeats = times is not None and clocks.repeats(times)
    if repeats or value or known(*VALUE_NAMES):
        node = node or known(*NODE_NAMES)
    if repeats or node:
        run = run or known("run")
    # Beside a known column of values, further ones may be covariates.
    takes_all = value or (not known(*VALUE_NAMES) if node else run)
    if repeats and not (node or run):
        node = _find_nodes(
            columns, times, [n for n in free if n not in {*used, *kept}]
        )
        if not node and is_sure:
            raise repeated_time(times[times.duplicated()][0])
        if not node:
            times, used = None, []
    taken = {*used, *node, *run}
    free = [name for name in free if name not in taken]
    if times is None and (
        node or run or layout.date_format not in (None, "none")
    ):
        raise ValueError(
            "A long table, or a `date_format`, needs a column of times. Set "
            f"`time` to one of {list_names(free)}."
        )
    if not value and node and node == known(*NODE_NAMES[1:]):
        value = known(*VALUE_NAMES)  # Those libraries forecast no other.
        others = [
            n for n in free if value and n not in (*value, *clocks.UNNAMED)
        ]
        warn_left_out(others, "name it in `values` to read it")
    table = columns.series(
        value or free,
        {*kept, *value},
        times is not None or layout.time == "none",
    )
    if not table.shape[1]:
        raise ValueError("There is no series beside the times and names.")
    if not (node or run):
        return table if times is None else table.set_axis(times)
    if not value and table.shape[1] > 1:
        table = clocks.without_counters(table.rename_axis("time"), kept)
    if table.shape[1] > 1 and not takes_all:
        raise ValueError(
            f"A long table has {list_names(table)} for each {node[0]!r}. Set "
            "`values` to those that are series; others can be read apart as "
            f"covariates. Or set `runs` to {node[0]!r} for recordings, or add "
            "it to `time` if it is a part of that."
        )
    return _long(columns, times, table, node, run)


def is_long(table: pd.DataFrame) -> bool:
    return all(name in table for name in ("time", "node", "value"))


def tidy(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Sorts a wide table by time, and leaves out what only counts its rows."""
    if is_long(table):
        return table
    if not table.index.is_monotonic_increasing:
        table = table.sort_index(kind="stable")
    is_told = layout.values or layout.time == "none" or layout.keep == "all"
    return clocks.without_counters(
        table, table if is_told else listed(layout.keep)
    )


def _find_nodes(columns: Columns, times: pd.Index, names: list) -> list:
    """Finds the column of a few names, each of which has a time only once."""
    for name in (n for n in names if clocks.role_of(n) in clocks.NO_TIME):
        codes, keys = distinct(columns[name])
        numbers = columns.parse(keys)
        is_word = np.isinf(numbers).any() and ":" not in str(keys.iloc[0])
        is_few = len(keys) * times.nunique() <= 3 * len(times)
        is_code = is_few and all(number.is_integer() for number in numbers)
        if (is_word or is_code) and pd.MultiIndex.from_arrays(
            [times, codes]
        ).is_unique:
            if not is_word:
                message = f"Times repeat, so {name!r} is taken for the `nodes`."
                warnings.warn(message, stacklevel=2)
            return [name]
    return []


def _keys(columns: Columns, names: list[Hashable]) -> pd.Index:
    """Returns the names in one column, or those in several as `a/b`."""
    if len(names) == 1:
        return columns.keys(names[0])
    first, *others = (as_text(columns[name]) for name in names)
    return pd.Index(first.str.cat(others, sep="/").str.strip("/").tolist())


def _long(
    columns: Columns,
    times: pd.Index,
    table: pd.DataFrame,
    node: list,
    run: list,
) -> pd.DataFrame:
    """Stacks the columns of `table`. Several give nodes `(column, node)`."""
    keys = _keys(columns, node) if node else None
    runs = {"run": _keys(columns, run)} if run else {}
    parts = []
    for name, column in table.items():
        nodes = name if keys is None else keys
        if keys is not None and table.shape[1] > 1:
            nodes = [(name, key) for key in keys]
        part = {"time": times, "node": nodes, "value": column.array, **runs}
        parts.append(pd.DataFrame(part, copy=False))
    long = pd.concat(parts, ignore_index=True)
    num_rows = long.groupby(["time", *runs], observed=True).ngroups
    refuse_many_values(num_rows, long["node"].nunique())
    if node and len(parts) == 1 and str(name).lower() != "value":
        long.attrs["variable"] = str(name)
    return long


def _turn(
    columns: Columns, names: list, node: list, layout: Layout
) -> pd.DataFrame | None:
    """Reads a table whose columns are times; gives `None` for any other."""
    # R puts an X before a name that starts with a digit.
    days = {n: m[0] for n in names if (m := DATE.fullmatch(str(n).lstrip("X")))}
    numbered = {n: m for n in names if (m := _NUMBERED.fullmatch(str(n)))}
    if names and names[0] in numbered and columns.is_text(names[0]):
        del numbered[names[0]]
    steps = days or {n: match[2] for n, match in numbered.items()}
    others = [name for name in names if name not in steps]
    if len(steps) < max(3, len(others)) or not (days or others or node):
        return None
    texts = list(filter(columns.is_text, others))
    is_dated = all(map(_YEAR_FIRST.fullmatch, steps.values()))
    if not (days or node) and len({m[1] for m in numbered.values()}) > 1:
        return None
    if not (days or node or is_dated and texts):
        # Sensors are numbered too, so the user must say which these are.
        key = others[0]
        is_key = is_dated or key == names[0] and key in texts
        is_time = key not in texts and clocks.role_of(key) not in clocks.NO_TIME
        if is_time or not (is_key and columns[key].is_unique):
            return None
        raise ValueError(
            f"{key!r} names each row. If the rows are series, set `nodes` to "
            "it. If they are times, `drop` it."
        )
    # One column, or the fewest leading ones, must tell the rows apart.
    singles = [[name] for name in texts or others]
    choices = [*singles, *itertools.accumulate(singles)]
    choice: list = []
    for choice in [node] if node else choices:
        cells = pd.concat([as_text(columns[name]) for name in choice], axis=1)
        nameless = cells.eq("").all(axis=1) | cells.duplicated()
        if not nameless.any():
            break
    advice = "the columns are times, so set `nodes` to those that name the rows"
    if not choice:
        raise ValueError(f"Add a column of names: {advice}.")
    refuse(columns[choice[-1]], nameless, f"is no name of its own; {advice}")
    warn_left_out(
        [n for n in others if n not in choice], "the series are in rows"
    )
    header = pd.Series([*steps.values()], name="time").rename_axis("heading")
    times = to_times(header, layout.date_format, columns.parse).rename("time")
    values = columns.series(list(steps), set(steps), True).to_numpy().T
    return pd.DataFrame(values, times, _keys(columns, choice).rename(None))


def repeated_time(time: Hashable, whose: str = "") -> ValueError:
    """Returns the error for a time that has several rows."""
    remedy = (
        "Keep one row for each time, or pass separate runs as a list. In a "
        "long table, set `nodes` to all columns that name a row's series, or "
        "`runs`. If further columns refine the time, set `time` to them all, "
        "or `drop` them all to take the rows as they come."
    )
    if isinstance(time, pd.Timestamp) and not time.tz and 0 < time.hour < 4:
        remedy += (
            " If the clocks went back then, give the times their zone: "
            "`table.tz_localize(zone, ambiguous='infer')`."
        )
    return ValueError(f"The time {time} appears twice{whose}. {remedy}")
