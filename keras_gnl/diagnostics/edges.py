"""Sums a changing graph up as one strength for each pair."""

import math

import numpy as np
import pandas as pd

from keras_gnl.cleaning.panels import clean
from keras_gnl.data.panel import Panel
from keras_gnl.diagnostics.edge_scores import EdgeScores
from keras_gnl.graphs.edge_table import edge_table, edges_first, sign_of
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.base import standard_panel
from keras_gnl.switching_var import Config, decompose

MAX_TIMES = 4096
MAX_PAIR_TIMES = 400_000_000
MIN_ROWS = 8
"""A shorter table holds no evidence of its own."""


def edge_frame(
    predictor: Predictor, panel: Panel, origins: np.ndarray, kind: str
) -> pd.DataFrame:
    """Returns `source, target, strength, selected, lag, sign`.

    A selected pair has an edge at some time. A lagged edge of a bank is in the
    data's units, so it joins the table's other `EdgeScores` in one score. Any
    other edge's strength is its root mean square weight, with the remaining
    pairs below it.
    """
    nodes = predictor.schema.nodes
    most = np.clip(MAX_PAIR_TIMES // len(nodes) ** 2, 100, MAX_TIMES)
    origins = origins[:: math.ceil(len(origins) / most)]
    model, pairs = predictor.model, predictor.pairs(kind)
    banked = model.has_bank and kind == "lagged"
    size, lag, sign = (
        _from_bank(predictor, panel, origins)
        if banked
        else _from_graphs(predictor, panel, origins, kind)
    )
    if len(nodes) == 1 or len(panel.origins(1, 1)) < MIN_ROWS:
        return edge_table(nodes, pairs, size, size > 0, lag, sign)
    panel = clean(panel).panel
    parts = decompose(standard_panel(model, panel), Config())
    lists = model.candidates(kind)
    evidence = EdgeScores(
        parts.stationary(Config()), np.isfinite(parts.rest), panel, lists
    )
    if kind == "same_step":
        strength = edges_first(
            size, np.abs(pairs.mutual(evidence.correlations))
        )
    else:
        signal = np.zeros(lists.sources.shape)
        signal.flat[pairs.places] = size
        signal /= model.study(kind).noise() if banked else 1
        strength = pairs.take(evidence.lagged(np.square(signal)))
        strength = strength if banked else edges_first(size, strength)
    return edge_table(nodes, pairs, strength, size > 0, lag, sign)


def _from_graphs(
    predictor: Predictor, panel: Panel, origins: np.ndarray, kind: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each pair's root mean square weight, its lag and its sign."""
    total, sizes, squares = np.zeros((3, len(predictor.pairs(kind).source)))
    for _, outputs in predictor.graphs(panel, origins, kind):
        graph = outputs["weight"]
        total += graph.sum(axis=0)
        sizes += np.abs(graph).sum(axis=0)
        squares += np.einsum("bp,bp->p", graph, graph)
    size = np.sqrt(squares / len(origins))
    return size, np.zeros_like(size), sign_of(total, sizes)


def _from_bank(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_from_graphs` for lagged edges, without forming any graph."""
    inspector = predictor.model.study()
    attention = np.ones((len(origins), panel.values.shape[1], 1), "float32")
    if inspector.bank().shape[2] > 1:
        batches = predictor.attention(panel, origins, "lagged")
        attention = np.concatenate(
            [outputs["attention"] for _, outputs in batches]
        )
    windows = origins[:, None] + np.arange(1 - predictor.window, 1)
    size = inspector.sizes(attention, np.isfinite(panel.values)[windows])
    lag, sign = inspector.lags_and_signs(attention.mean(axis=0))
    take = predictor.pairs("lagged").take
    return take(size), take(lag), take(sign)
