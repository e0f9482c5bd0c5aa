"""Holds a changing graph by its edges, and ranks them."""

import numpy as np
import pandas as pd
from scipy import sparse

from keras_gnl.report.findings import Graphs
from keras_gnl.report.section import quoted, time_texts


class Network:
    """The pairs that have an edge at some time, the strongest first.

    Attributes:
        nodes: The names of all nodes.
        times: The times at which the graph was read, as text.
        ends: The places in `nodes` of each edge's source and target, shaped
            `(2, edges)`.
        weights: Sparse array `(edges, times)`.
        strength: Each edge's mean absolute weight.
    """

    def __init__(self, graphs: Graphs, nodes: pd.Index) -> None:
        self.nodes, self.times = nodes, time_texts(graphs.times)
        source, target = (
            _places(nodes, graphs.edges[end]) for end in ("source", "target")
        )
        edge, pairs = pd.factorize(source * len(nodes) + target)
        weight = graphs.edges["weight"].to_numpy(float)
        strength = np.bincount(edge, np.abs(weight)) / len(self.times)
        order = np.argsort(-strength, kind="stable")
        self.strength = strength[order]
        self.ends = np.array(np.divmod(pairs[order], len(nodes)))
        self.weights = sparse.csr_array(
            (weight, (np.argsort(order)[edge], graphs.places())),
            (len(pairs), len(self.times)),
        )

    def __len__(self) -> int:
        return len(self.strength)

    def name(self, edge: int, joint: str = "→") -> str:
        """Returns an edge as text, source first."""
        return f" {joint} ".join(map(quoted, self.nodes[self.ends[:, edge]]))

    def ranked_nodes(self) -> np.ndarray:
        """Returns the nodes that have an edge, by their strongest one."""
        return pd.unique(self.ends.T.ravel())

    def strongest(self, end: int, nodes: np.ndarray, most: int) -> np.ndarray:
        """Returns the strongest edges that leave (0) or reach (1) each node."""
        edges = np.flatnonzero(np.isin(self.ends[end], nodes))
        return pd.Series(edges).groupby(self.ends[end, edges]).head(most).values

    def leaders(self, most: int) -> np.ndarray:
        """Returns the edges that are among the strongest at some time."""
        columns = abs(self.weights).tocsc()
        found = []
        for time in range(len(self.times)):
            part = slice(*columns.indptr[time : time + 2])
            sizes = pd.Series(columns.data[part], columns.indices[part])
            found.append(sizes.nlargest(most).index)
        return np.unique(np.concatenate(found))


def _places(nodes: pd.Index, names: pd.Series) -> np.ndarray:
    """Looks each distinct name up once, which is much faster for text."""
    codes, distinct = names.factorize()
    return nodes.get_indexer(distinct)[codes]
