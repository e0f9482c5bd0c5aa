"""Lines covariates and the adjacency up with a table's rows and nodes."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
import scipy.sparse

from keras_gnl.data.panel import Features
from keras_gnl.data.tables import (
    as_numbers,
    list_names,
    match_columns,
    name_text,
    to_pandas,
)


@dataclasses.dataclass(frozen=True)
class CovariateNames:
    """The names of the shared and of the per-node covariates."""

    shared: list[str] = dataclasses.field(default_factory=list)
    per_node: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, table: pd.DataFrame) -> "CovariateNames":
        """Reads the names off a table's columns."""
        keys = _keys(table)
        return cls(
            sorted(str(key) for key in keys if not isinstance(key, tuple)),
            sorted({str(key[0]) for key in keys if isinstance(key, tuple)}),
        )

    def arrange(
        self,
        table: pd.DataFrame,
        steps: pd.Index,
        nodes: Sequence[Hashable],
        what: str,
        offsets: Mapping[str, float],
    ) -> Features:
        """Returns the covariates at `steps`, less `offsets`, in this order."""
        columns = self._columns(nodes)
        values = match_columns(keyed(table), columns, what).reindex(steps)
        if offsets:
            values = values - np.array(
                [offsets.get(name_text(c), 0) for c in columns]
            )
        given = steps.isin(table.index)
        return self._split(values.to_numpy("float32"), nodes, given)

    def by_node(
        self, numbers: Mapping[str, float], nodes: Sequence[Hashable]
    ) -> np.ndarray:
        """Lays a number for each column, or 0, out as `(nodes, width)`."""
        row = [numbers.get(name_text(c), 0.0) for c in self._columns(nodes)]
        features = self._split(np.array([row]), nodes, np.ones(1, bool))
        return features.take(np.array(0))

    def _columns(self, nodes: Sequence[Hashable]) -> list[Hashable]:
        pairs = [(name, node) for node in nodes for name in self.per_node]
        return [*self.shared, *pairs]

    def _split(
        self, values: np.ndarray, nodes: Sequence[Hashable], given: np.ndarray
    ) -> Features:
        shared, per_node = np.split(values, [len(self.shared)], axis=1)
        shape = (len(values), len(nodes), len(self.per_node))
        return Features(shared, per_node.reshape(shape), given)


def keyed(table: pd.DataFrame) -> pd.DataFrame:
    """Names each column of covariates `name` or `(name, node)`."""
    return table.set_axis(pd.Index(_keys(table), tupleize_cols=False), axis=1)


def _keys(table: pd.DataFrame) -> list[Hashable]:
    """Returns column names; under a two-row header `(name, "")` is shared."""
    if variable := table.attrs.get("variable"):  # That of a long table.
        return [(variable, node) for node in table.columns]
    return [
        key[0] if isinstance(key, tuple) and key[1] == "" else key
        for key in table.columns
    ]


def static_features(
    static: pd.DataFrame, nodes: Sequence[Hashable]
) -> np.ndarray:
    """Returns standardised features `(nodes, count)`; text is one-hot coded.

    Args:
        static: A table indexed by node. It may list other nodes too.
        nodes: The nodes, in order.
    """
    if (frame := to_pandas(static)) is not static:  # It has no index.
        static = frame.set_index(
            "node" if "node" in frame else frame.columns[0]
        )
    static = pd.DataFrame(static).rename(index=str)
    names = [str(node) for node in nodes]
    if absent := [name for name in names if name not in static.index]:
        raise ValueError(f"`static` lacks the nodes {list_names(absent)}.")
    if not static.index.is_unique:
        twice = list_names(static.index[static.index.duplicated()])
        raise ValueError(f"`static` lists the nodes {twice} twice.")
    numbers = as_numbers(pd.get_dummies(static.loc[names]))
    standard = (numbers - numbers.mean()) / numbers.std(ddof=0)
    return standard.fillna(0).to_numpy("float32")


def adjacency_matrix(
    adjacency: pd.DataFrame, nodes: Sequence[Hashable]
) -> np.ndarray:
    """Returns `adjacency_links` as a dense array."""
    return adjacency_links(adjacency, nodes).toarray()


def adjacency_links(
    adjacency: pd.DataFrame, nodes: Sequence[Hashable]
) -> scipy.sparse.csr_array:
    """Returns weights `[source, target]` without self-links.

    Args:
        adjacency: A `source, target[, weight]` frame, or a matrix whose rows
            (sources) and columns (targets) are labelled by node.
        nodes: The nodes, in order. Those not mentioned have no links.
    """
    if not isinstance(adjacency := to_pandas(adjacency), pd.DataFrame):
        raise ValueError(
            "`adjacency` must be a DataFrame, so that nodes match by name: "
            "`source, target[, weight]`, or a labelled matrix. "
            f"Received: {type(adjacency).__name__}"
        )
    if is_list := {"source", "target"} <= set(adjacency):
        sources, targets = adjacency["source"], adjacency["target"]
        weights = adjacency.assign(weight=adjacency.get("weight", 1.0))
        weights = as_numbers(weights[["weight"]])["weight"].to_numpy()
    else:
        sources, targets = adjacency.index, adjacency.columns
    known = pd.Index([str(node) for node in nodes])
    names = [pd.Index(ends).map(str) for ends in (sources, targets)]
    if len(unknown := names[0].append(names[1]).difference(known)):
        raise ValueError(
            f"`adjacency` names {list_names(unknown)}, which the table lacks. "
            "A list of links has the columns `source, target[, weight]`."
        )
    rows, columns = (known.get_indexer(ends) for ends in names)
    if not is_list:
        weights = as_numbers(adjacency).to_numpy()
        row, column = np.nonzero(weights)
        rows = rows[row]
        columns = columns[column]
        weights = weights[row, column]
    # Of a pair that is given twice, the last weight counts.
    kept = ~pd.Index(rows * len(nodes) + columns).duplicated("last")
    kept &= (rows != columns) & (np.nan_to_num(weights) != 0)
    return scipy.sparse.csr_array(
        (weights[kept].astype("float32"), (rows[kept], columns[kept])),
        shape=(len(nodes), len(nodes)),
    )
