"""Hands graphs to networkx, and to other programs as GraphML."""

import os
import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import pandas as pd

from keras_gnl.files import replacing
from keras_gnl.graphs import selection

if TYPE_CHECKING:
    import networkx as nx

NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def to_networkx(
    table: pd.DataFrame, time: Any = None, run: Hashable = None
) -> "nx.Graph":
    """Returns a table of edges as a networkx graph.

    The graph has every node that the table names, and the table's further
    columns as attributes of its edges. It is undirected if every edge is
    listed both ways with the same weight, as same-step edges are.

    Args:
        table: A result of `edges`, which gives its selected pairs, or of
            `graph`, which gives a multigraph with an edge for each time.
        time: The one time to take from a result of `graph`. The result then
            has one edge for each pair.
        run: The one run to take. `time` needs it if there are several.

    Example:

    >>> graph = pd.DataFrame(
    ...     [(0, "a", "b", 0.5), (1, "a", "c", -0.2)],
    ...     columns=["time", "source", "target", "weight"],
    ... )
    >>> list(to_networkx(graph, time=1).edges(data="weight"))
    [('a', 'c', -0.2)]
    """
    import networkx as nx  # Every model loads this package; few need that.

    selection.check_columns(
        table, selection.GRAPH_COLUMNS, selection.EDGE_COLUMNS
    )
    rows = table
    if time is not None or run is not None:
        rows = selection.of_run(rows, run)
    if time is not None:
        rows = selection.at_time(rows, time)
    if "time" not in rows:
        rows = rows[rows["selected"].astype(bool)].drop(columns="selected")
    several = "time" in rows and time is None
    nodes = selection.node_names(table)
    if selection.is_undirected(table):
        place = pd.Index(nodes, tupleize_cols=False).get_indexer
        rows = rows[place(rows["source"]) <= place(rows["target"])]
        result = nx.MultiGraph() if several else nx.Graph()
    else:
        result = nx.MultiDiGraph() if several else nx.DiGraph()
    result.add_nodes_from(nodes)
    # GraphML takes a multigraph's keys as ids, so each must be unique.
    result.add_edges_from(
        (row.pop("source"), row.pop("target"), *[key] * several, row)
        for key, row in enumerate(rows.to_dict("records"))
    )
    return result


def write_graphml(
    table: pd.DataFrame,
    path: str | os.PathLike[str],
    time: Any = None,
    run: Hashable = None,
) -> None:
    """Writes `to_networkx(table, time, run)`; a failure leaves `path` whole.

    Names are written as text, and times as ISO 8601.

    Example:

    >>> edge = {"time": [0], "source": "a", "target": "b", "weight": 0.5}
    >>> write_graphml(pd.DataFrame(edge), "graph.graphml")
    """
    import networkx as nx

    graph = to_networkx(table, time, run)
    for node in graph:
        _as_xml(str(node))
    for *_, attributes in graph.edges(data=True):
        attributes.update(
            {name: _as_xml(value) for name, value in attributes.items()}
        )
    with replacing(path) as draft:
        nx.write_graphml(graph, draft, named_key_ids=True)


def _as_xml(value: Any) -> int | float | str:
    """Returns a value in one of GraphML's types."""
    if isinstance(value, int | float):
        return value
    text = value.isoformat() if isinstance(value, pd.Timestamp) else str(value)
    if NOT_IN_XML.search(text):
        raise ValueError(
            f"GraphML can't hold the control character in {text!r}. Rename it."
        )
    return text
