"""Checks the tables of `graph` and `edges`, and picks rows from them."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.data.columns import list_names, refuse_blanks

GRAPH_COLUMNS = ["time", "source", "target", "weight"]
EDGE_COLUMNS = ["source", "target", "strength", "selected"]
MIN_TIMES_FOR_STRIDE = 5


def check_columns(table: object, *layouts: list[str]) -> None:
    """Refuses a table that has none of the layouts, or blanks in its own."""
    received = type(table).__name__
    if isinstance(table, pd.DataFrame):
        received = f"the columns {list_names(table)}"
        for columns in layouts:
            if set(columns) <= set(table):
                refuse_blanks(table, columns)
                return
    allowed = " or ".join(f"`{', '.join(columns)}`" for columns in layouts)
    raise ValueError(
        f"Expected a DataFrame with the columns {allowed}. Received: {received}"
    )


def node_names(table: pd.DataFrame) -> list[Hashable]:
    """Returns the nodes that a table names, in the order they appear."""
    return pd.concat([table["source"], table["target"]]).unique().tolist()


def is_undirected(table: pd.DataFrame) -> bool:
    """Tells whether every edge is listed both ways with the same weight."""
    if table.empty or ("lag" in table and table["lag"].any()):
        return False
    places = [name for name in ("run", "time") if name in table]
    size = "weight" if "time" in table else "strength"
    rows = table[[*places, "source", "target", size]]
    both = rows.merge(
        rows,
        left_on=[*places, "source", "target"],
        right_on=[*places, "target", "source"],
    )
    return len(both) == len(table) and np.allclose(
        both[f"{size}_x"], both[f"{size}_y"], rtol=1e-4, atol=0
    )


def choose_run(names: Iterable[Hashable], run: Hashable) -> Hashable:
    """Returns `run`, or the only run if it is `None`."""
    names = list(names)
    if run is None and len(names) == 1:
        return names[0]
    if run not in names:
        raise ValueError(
            f"`run` must be one of {list_names(names)}. Received: run={run!r}"
        )
    return run


def of_run(table: pd.DataFrame, run: Hashable) -> pd.DataFrame:
    """Returns the rows of one run, which must be named if there are several."""
    if table.empty:
        return table
    if "run" not in table:
        choose_run([None], run)
        return table
    return table[
        table["run"] == choose_run(table["run"].unique().tolist(), run)
    ]


def as_label(time: Any, times: pd.Index) -> Any:
    """Returns `time` in the type and zone of `times`."""
    try:
        if not isinstance(times, pd.DatetimeIndex):
            return pd.to_numeric(str(time))
        label = pd.to_datetime(str(time), format="ISO8601")
        if label.tz and times.tz:
            return label.tz_convert(times.tz)
        return label.tz_localize(times.tz)
    except ValueError as error:
        raise ValueError(
            f"A time must be a label like {times[0]}. Received: {time!r}"
        ) from error


def at_time(
    graph: pd.DataFrame, time: Any, steps: pd.Index | None = None
) -> pd.DataFrame:
    """Returns the edges of one run at a time; none if it has no row.

    A time that the graph's stride skipped is refused, since its edges are
    unknown, not absent.

    Args:
        graph: A result of `graph`.
        time: A label.
        steps: The labels of all rows, if known: the stride counts those.
    """
    if "time" not in graph:
        raise ValueError(
            "A table of `edges` has no times; pass a result of `graph`. "
            f"Received: time={time!r}"
        )
    if graph.empty:
        return graph
    listed = pd.Index(graph["time"].unique()).sort_values()
    label = as_label(time, listed)
    if label not in listed and _is_skipped(label, listed, steps):
        nearest = listed[listed.get_indexer([label], method="nearest")[0]]
        raise ValueError(
            f"The graph's stride skips the time {label}. The nearest time "
            f"that it lists is {nearest}."
        )
    return graph[graph["time"] == label]


def _is_skipped(label: Any, listed: pd.Index, steps: pd.Index | None) -> bool:
    """Tells whether `label` lies off the even grid of the listed times."""
    times = listed.insert(0, label)
    if steps is not None and times.isin(steps).all():
        places = steps.get_indexer(times)
    elif isinstance(times, pd.DatetimeIndex):
        places = times.tz_localize(None).as_unit("us").asi8
    else:
        places = np.round(1e6 * times.to_numpy(float)).astype("int64")
    gaps = places - places[1]
    return len(listed) >= MIN_TIMES_FOR_STRIDE and bool(
        gaps[0] % max(np.gcd.reduce(gaps[1:]), 1)
    )
