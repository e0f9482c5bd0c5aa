"""One graph to draw, out of a result of `graph` or `edges`."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.data.tables import list_names, name_text, natural_order
from keras_gnl.graphs import selection
from keras_gnl.graphs.edge_table import sign_of
from keras_gnl.plots.canvas import time_text

NO_EDGES = "no edges listed"
ENDS = ["source", "target"]


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """Edges among some nodes.

    Attributes:
        ends: The places of each edge's source and target, `(edges, 2)`.
        sizes: Each edge's absolute weight, above 0.
        signs: +1 or -1 for each edge, or 0 if it has no sign.
        quantity: What the sizes measure.
    """

    nodes: list[str]
    ends: np.ndarray
    sizes: np.ndarray
    signs: np.ndarray
    title: str
    quantity: str

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        nodes: list[str],
        time: Any = None,
        steps: pd.Index | None = None,
    ) -> "Snapshot":
        """Returns one run's graph at `time`, or its mean over listed times."""
        count, title, quantity = 1, "", "weight"
        if time is not None:
            rows = selection.at_time(table, time, steps)
            times = pd.Index(table["time"][:1]) if steps is None else steps
            title = str(time)
            if len(times):
                title = time_text(selection.as_label(time, times))
        elif "time" in table:
            rows, count = table, max(table["time"].nunique(), 1)
            title = f"mean of {count:,} times" if count > 1 else ""
        else:
            rows, quantity = table[table["selected"].astype(bool)], "strength"
        values = rows[quantity].to_numpy(float)
        signs = np.sign(values) * (quantity == "weight")
        if "sign" in rows:
            signs = rows["sign"].to_numpy(float, na_value=0)
        source, target = (places(rows[end], nodes) for end in ENDS)
        kept = (source >= 0) & (target >= 0) & (values != 0)
        pairs, which = np.unique(
            (source * len(nodes) + target)[kept], return_inverse=True
        )
        sizes, signed = (
            np.bincount(which, (np.abs(values) * factor)[kept]) / count
            for factor in (1, signs)
        )
        ends = np.column_stack(np.divmod(pairs, len(nodes)))
        return cls(nodes, ends, sizes, sign_of(signed, sizes), title, quantity)

    def take(self, which: np.ndarray) -> "Snapshot":
        """Returns the same nodes with the edges `which`, in that order."""
        return dataclasses.replace(
            self,
            ends=self.ends[which],
            sizes=self.sizes[which],
            signs=self.signs[which],
        )


def places(names: pd.Series, nodes: list[str]) -> np.ndarray:
    """Returns each name's place among `nodes` by its text, or -1."""
    codes, distinct = pd.factorize(names)
    return pd.Index(nodes).get_indexer(list(map(name_text, distinct)))[codes]


def shown_nodes(
    table: pd.DataFrame, nodes: Iterable[Hashable] | None
) -> list[str]:
    """Checks `table`, and returns `nodes`, or else all of its own, as text."""
    selection.check_columns(
        table, selection.GRAPH_COLUMNS, selection.EDGE_COLUMNS
    )
    named = list(map(name_text, selection.node_names(table)))
    if nodes is None:
        return sorted(named, key=natural_order)
    wanted = list(dict.fromkeys(map(name_text, nodes)))
    if named and not set(named) & set(wanted):
        raise ValueError(
            f"The graph has no edge at any of {list_names(wanted)}. Its nodes "
            f"are {list_names(named)}."
        )
    return wanted
