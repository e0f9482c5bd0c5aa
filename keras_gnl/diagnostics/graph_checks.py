"""Evidence on a fitted graph: its regimes, its stability and its use."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.data.tables import list_names
from keras_gnl.diagnostics.segments import label_rows
from keras_gnl.graphs.edge_table import pair_table, with_runs
from keras_gnl.inference.predictor import Predictor


class Importance(NamedTuple):
    """How much forecasts lose without edges, as shares of their MAE.

    Attributes:
        graph: The rise without any edge, averaged over the nodes.
        edges: `source, target, rise`: the target's rise without that one edge,
            with nothing refitted.
    """

    graph: float
    edges: pd.DataFrame


def regime_frame(
    predictor: Predictor,
    panel: Panel,
    origins: np.ndarray,
    kind: str,
    target: Hashable | None,
) -> pd.DataFrame:
    """Returns `start, end, regime`, one row for each segment."""
    nodes = predictor.schema.nodes
    bank = predictor.model.study(kind).bank()
    which = slice(None) if target is None else _places(nodes, [target])
    attention = np.concatenate(
        [
            out["attention"][:, which]
            for _, out in predictor.attention(panel, origins, kind)
        ]
    )
    labels = label_rows(attention, bank[..., which])
    changes = np.diff([labels, panel.run_numbers(origins)], prepend=-1)
    first = np.flatnonzero(changes.any(axis=0))
    frame = pd.DataFrame(
        {
            "start": panel.labels[origins[first]],
            "end": panel.labels[origins[np.roll(first, -1) - 1]],
            "regime": labels[first],
        }
    )
    return with_runs(frame, panel, origins[first])


def stability_frame(
    predictor: Predictor, panel: Panel, kind: str, num_refits: int
) -> pd.DataFrame:
    """Returns `source, target, stability` for each pair, highest first."""
    nodes = predictor.schema.nodes
    refits = predictor.model.study(kind).refits(
        panel, predictor.window, num_refits
    )
    pairs = predictor.pairs(kind)
    take = pairs.take if kind == "lagged" else pairs.mutual
    stability = np.mean([take(links.astype("f4")) > 0 for links in refits], 0)
    frame = pair_table(nodes, pairs.source, pairs.target, stability=stability)
    return frame.sort_values(
        "stability", ascending=False, kind="stable", ignore_index=True
    )


def edge_rises(
    predictor: Predictor, panel: Panel, origins: np.ndarray, edges: pd.DataFrame
) -> pd.DataFrame:
    """Returns `source, target, rise`, from forecasts without each edge."""
    nodes = predictor.schema.nodes
    if not {"source", "target"} <= set(edges):
        raise ValueError(
            "`edges` needs the columns source and target. "
            f"Received: {list_names(edges)}"
        )
    sources, targets = (
        _places(nodes, edges[end]) for end in ("source", "target")
    )

    usual = errors_by_node(predictor, panel, origins)
    listed = predictor.model.candidates().sources

    def rise(source: int, target: int) -> float:
        pair = (listed == source) & (np.arange(len(nodes)) == target)
        errors = _errors_without(pair, predictor, panel, origins)
        return rise_from(usual, errors)[target]

    rises = np.array(list(map(rise, sources, targets)))
    frame = pair_table(nodes, sources, targets, rise=rises)
    return frame.sort_values("rise", ascending=False, ignore_index=True)


def graph_reliance(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> float:
    """Returns the nodes' mean rise without any edge, with nothing refitted."""
    pairs = np.ones(predictor.model.candidates().sources.shape, bool)
    usual = errors_by_node(predictor, panel, origins)
    errors = _errors_without(pairs, predictor, panel, origins)
    return float(rise_from(usual, errors).mean())


def _errors_without(
    pairs: np.ndarray, predictor: Predictor, panel: Panel, origins: np.ndarray
) -> np.ndarray:
    with predictor.model.study().without(pairs):
        return errors_by_node(predictor, panel, origins)


def errors_by_node(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> np.ndarray:
    """Returns each node's total absolute error."""
    return sum(
        np.nansum(np.abs(out["actual"] - out["forecast"]), (0, 1), float)
        for _, out in predictor.forecasts(panel, origins)
    ) + np.zeros(panel.values.shape[1])


def rise_from(usual: np.ndarray, errors: np.ndarray) -> pd.Series:
    """Returns each node's rise; NaN if it had no error."""
    return pd.Series(errors / np.where(usual > 0, usual, np.nan) - 1)


def _places(nodes: list[Hashable], names: list | pd.Series) -> np.ndarray:
    places = pd.Index(nodes).get_indexer(names)
    if (places < 0).any():
        unknown = np.array(names, object)[places < 0]
        raise ValueError(
            f"The model has no node {list_names(unknown)}. "
            f"Its nodes are {list_names(nodes)}."
        )
    return places
