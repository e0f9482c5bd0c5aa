"""Sums a changing graph up as one strength and one test for each pair."""

import dataclasses
import math

import numpy as np
import pandas as pd
import scipy.stats

from keras_gnl.cleaning.panels import clean
from keras_gnl.data.panel import Panel
from keras_gnl.graphs.edge_table import edge_table, edges_first, sign_of
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.base import standard_panel
from keras_gnl.models.gnl.model import GNL
from keras_gnl.models.gnl.reading import hindsight
from keras_gnl.switching_var import Config
from keras_gnl.switching_var.estimator import pair_evidence
from keras_gnl.switching_var.known_regimes import KnownRegimes

MAX_TIMES = 4096
MAX_PAIR_TIMES = 400_000_000
MIN_ROWS = 8
"""A shorter table holds no evidence of its own."""

MAX_EVIDENCE = 700
"""The exponential of much more than this would leave double precision."""


def edge_frame(
    predictor: Predictor, panel: Panel, origins: np.ndarray, kind: str
) -> pd.DataFrame:
    """Returns the table of `Forecaster.edges`.

    A selected pair has an edge at some time, and its strength is its root mean
    square weight. The other pairs follow below, in the order of their tests.
    """
    nodes, pairs = predictor.schema.nodes, predictor.pairs(kind)
    size, lag, sign = _summed_up(predictor, panel, origins, kind)
    found = _evidence(predictor, clean(panel).panel, kind)
    take = pairs.take if kind == "lagged" else pairs.mutual
    # As log(1 + 1 / p), which is positive even where the bound passes 1.
    evidence = take(np.logaddexp(0, found.clip(max=MAX_EVIDENCE)))
    p_value = 1 / np.expm1(evidence).clip(1)
    return edge_table(
        nodes,
        pairs,
        edges_first(size, evidence),
        size > 0,
        lag,
        sign,
        p_value=p_value,
        q_value=scipy.stats.false_discovery_control(p_value),
    )


def strongest_edges(
    predictor: Predictor, panel: Panel, origins: np.ndarray, count: int
) -> pd.DataFrame:
    """Returns the first lagged edges of `edge_frame`, without their tests."""
    size, *rest = _summed_up(predictor, panel, origins, "lagged")
    nodes, pairs = predictor.schema.nodes, predictor.pairs("lagged")
    frame = edge_table(nodes, pairs, size, size > 0, *rest)
    return frame[frame["selected"]].head(count)


def _summed_up(
    predictor: Predictor, panel: Panel, origins: np.ndarray, kind: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each pair's root mean square weight, its lag and its sign."""
    nodes = len(predictor.schema.nodes)
    most = np.clip(MAX_PAIR_TIMES // nodes**2, 100, MAX_TIMES)
    origins = origins[:: math.ceil(len(origins) / most)]
    if predictor.model.has_bank and kind == "lagged":
        return _from_bank(predictor, panel, origins)
    return _from_graphs(predictor, panel, origins, kind)


def _evidence(predictor: Predictor, panel: Panel, kind: str) -> np.ndarray:
    """Returns `-log(p)` as `[slot, target]`, under the model's regimes."""
    model, window = predictor.model, predictor.window
    lists, known = model.candidates(kind), None
    config = Config(window, candidates=model.candidates())
    if isinstance(model, GNL):
        sizes = model.architecture
        config = dataclasses.replace(
            model.study().config(window),
            even=sizes.even,
            max_products=sizes.num_products,
        )
    rows = panel.origins(min(window, config.num_lags or config.max_lag), 1)
    rows = rows[np.isfinite(panel.values[rows + 1]).any(axis=1)]
    if len(lists) == 1 or len(rows) < MIN_ROWS:
        return np.zeros(lists.sources.shape)
    if isinstance(model, GNL) and model.architecture.num_graphs > 1:
        first = rows[-config.num_rows(panel.values.shape[1]) :][0]
        known = KnownRegimes.of(hindsight(model, panel, window, first))
    same_step = lists if kind == "same_step" else None
    return pair_evidence(standard_panel(model, panel), config, known, same_step)


def _from_graphs(
    predictor: Predictor, panel: Panel, origins: np.ndarray, kind: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Does `_summed_up` for any model's graphs."""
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
