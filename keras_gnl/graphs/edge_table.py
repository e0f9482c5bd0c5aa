"""Lays pairs of nodes out as long tables."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.candidates import Pairs

MAX_GRAPH_ROWS = 20_000_000


def pair_table(
    names: list[Hashable],
    source: np.ndarray,
    target: np.ndarray,
    **columns: np.ndarray,
) -> pd.DataFrame:
    """Returns `source, target` by name, and the further `columns`."""
    nodes = pd.Index(names)
    return pd.DataFrame(
        {"source": nodes[source], "target": nodes[target], **columns}
    )


def edge_table(
    names: list[Hashable],
    pairs: Pairs,
    strength: np.ndarray,
    selected: np.ndarray,
    lag: np.ndarray,
    sign: np.ndarray,
    **columns: np.ndarray,
) -> pd.DataFrame:
    """Returns `source, target, strength, selected, lag, sign`, strongest first.

    Args:
        names: The nodes.
        pairs: The pairs to list.
        strength: A score of at least 0 for each of them.
        selected: The pairs that have an edge.
        lag: Each edge's main lag.
        sign: Each edge's sign.
        **columns: Further columns.
    """
    frame = pair_table(
        names,
        pairs.source,
        pairs.target,
        strength=strength,
        selected=selected,
        lag=(lag * selected).astype(int),
        sign=(sign * selected).astype(int),
        **columns,
    )
    return frame.sort_values(
        "strength", ascending=False, kind="stable", ignore_index=True
    )


def edges_first(sizes: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Returns the edges' `sizes`, and for the zeros less, ranked by `rest`."""
    weakest = sizes[sizes > 0].min(initial=1.0)
    return np.where(sizes > 0, sizes, weakest * rest / (1 + rest))


def sign_of(mean: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Returns the sign of a mean effect, or 0 if it is under half its size."""
    return np.sign(mean) * (np.abs(mean) > size / 2)


def refuse_graph_rows(count: int) -> None:
    """Refuses a graph table of `count` rows, if that is past the limit."""
    if count > MAX_GRAPH_ROWS:
        raise ValueError(
            f"The graph would have at least {count:,} rows, and the limit is "
            f"{MAX_GRAPH_ROWS:,}. Raise `stride`, or narrow `start` and `end`."
        )


def with_runs(
    frame: pd.DataFrame, panel: Panel, rows: np.ndarray
) -> pd.DataFrame:
    """Adds the column `run` for the panel's `rows`, if the table had runs."""
    if None not in panel.runs:
        frame["run"] = pd.Index(panel.runs)[panel.run_numbers(rows)]
    return frame
