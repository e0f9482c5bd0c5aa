"""`linear`, `glasso`, `tvgl`, `lstm`, `gcn` and `gat`, against NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl import linalg
from keras_gnl.graphs.glasso import GraphicalLasso
from keras_gnl.graphs.tvgl import TVGL
from keras_gnl.models import MODELS
from tests.models import baseline_reference as ref
from tests.tables import driven, noise

ADJACENCY = np.array(
    [[0, 2, -1, 0], [0, 0, 0.5, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
)


def prepared(name, adjacency=None, **options):
    table = noise(60, "abcd") * 3 + 20
    table.iloc[[0, 3], 1] = np.nan
    windows = gnl.Windows(table, 4, 2, batch_size=2)
    model = MODELS[name](2, seed=0, as_published=True, **options)
    model.prepare(windows, adjacency)
    ref.shake(model)
    inputs, _ = windows[0]
    return model, inputs, ref.filled(model, inputs["values"][0])


def best_ridge(features, target, free):
    """Every candidate's solution, each from a stacked least squares."""
    seen = ~np.isnan(target)
    for penalty in linalg.PENALTIES:
        sizes = np.full(features.shape[1], penalty)
        sizes[free] = linalg.PENALTIES[0]
        yield np.linalg.lstsq(
            np.vstack([features[seen], np.diag((len(target) * sizes) ** 0.5)]),
            np.append(target[seen], np.zeros(len(sizes))),
        )[0]


@given(st.integers(0, 999), st.integers(8, 60), st.floats(0, 0.6))
def test_ridge_solves_each_target_on_its_own_rows(seed, rows, missing):
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, 4))
    targets = features[:, :3] + random.normal(size=(rows, 3))
    targets[random.random(targets.shape) < missing] = np.nan
    candidates = np.stack(
        [list(best_ridge(features, y, [0])) for y in targets.T], axis=-1
    )
    found = linalg.fit_ridge(features, targets, [0])
    assert np.abs(candidates - found).max(axis=(1, 2)).min() < 1e-6


def test_ridge_shrinks_noise_and_keeps_a_signal():
    random = np.random.default_rng(0)
    features = random.normal(size=(100, 60))
    weights = linalg.fit_ridge(features, random.normal(size=(100, 5)), [])
    assert np.abs(weights).max() < 0.05
    weights = linalg.fit_ridge(features, features[:, :2], [])
    np.testing.assert_allclose(weights, np.eye(60, 2), atol=1e-3)


def switching(rows=1200):
    """`a` drives and moves with `b`, and in the last third `c` instead."""
    table = noise(rows, "abcd")
    late = np.arange(rows) >= 2 * rows // 3
    push = table["a"] + table["a"].shift(fill_value=0)
    return table.assign(b=table["b"] + push * ~late, c=table["c"] + push * late)


@pytest.mark.parametrize(
    "name, estimate",
    [
        ("linear", lambda values: np.zeros((4, 4))),
        ("glasso", GraphicalLasso().last_adjacency),
        ("tvgl", TVGL().last_adjacency),
    ],
)
def test_linear_models_are_a_ridge_along_their_edges(name, estimate):
    table = switching()
    windows = gnl.Windows(table, 3, 2, batch_size=len(table))
    model = MODELS[name](2, **({} if name == "linear" else {"num_lags": 2}))
    model.prepare(windows)
    inputs, _ = windows[0]
    scaled = ((table - table.mean()) / table.std(ddof=0)).to_numpy()
    links, rows = estimate(scaled) > 0, windows.origins[:, None]
    found, graph = ref.standard_forecast(model, inputs), np.zeros((4, 4))
    for node in range(4):
        sources = np.flatnonzero(links[:, node])
        design = np.column_stack(
            [
                np.ones(len(rows)),
                scaled[rows + [0, -1, -2], node],
                *(scaled[rows + [0, -1], source] for source in sources),
            ]
        )
        candidates = np.stack(
            [
                list(best_ridge(design, target, [0, 1]))
                for target in scaled[rows + [1, 2], node].T
            ],
            axis=-1,
        )
        gaps = np.abs(design @ candidates - found[..., node]).max(axis=(1, 2))
        assert gaps.min() < 1e-4
        lags = candidates[gaps.argmin(), 4:, 0].reshape(-1, 2)
        graph[sources, node] = np.hypot(*lags.T) * np.sign(lags.sum(axis=1))
    if name != "linear":
        np.testing.assert_allclose(model.graph(inputs)[0], graph, atol=1e-4)
        assert graph[0, 2] > 0 and (graph[0, 1] > 0) == (name == "glasso")


def test_glasso_keeps_only_the_strongest_neighbours():
    windows = gnl.Windows(switching(), 3)
    model = gnl.models.GLasso(num_neighbors=1)
    model.prepare(windows)
    graph = np.asarray(model.graph(windows[0][0]))[0]
    assert np.flatnonzero(graph[:, 0]).tolist() == [1]


def test_lstm_follows_its_equations():
    model, inputs, series = prepared("lstm", units=5)
    hidden = ref.lstm(model.rnn.cell, series[..., None])[-1]
    np.testing.assert_allclose(
        ref.standard_forecast(model, inputs)[0],
        series[-1] + ref.dense(model.readout, hidden).T,
        atol=1e-5,
    )


def test_gcn_follows_its_equations():
    model, inputs, series = prepared("gcn", ADJACENCY, units=6)
    mix = ref.receiving(ADJACENCY)
    hidden = ref.relu(ref.dense(model.first, mix @ series.T))
    expected = ref.dense(model.second, mix @ hidden)
    expected += ref.dense(model.own, series.T)
    found = ref.standard_forecast(model, inputs)[0]
    np.testing.assert_allclose(found, expected.T, atol=1e-5)
    np.testing.assert_allclose(
        model.graph(inputs)[1], ref.without_diagonal(mix.T), atol=1e-6
    )


def attention(layer, features):
    """Returns the layer's output, and its mean shares `[source, target]`."""
    sent = (features @ ref.array(layer.kernel)).reshape(4, layer.num_heads, -1)
    of_source, of_target = ref.array(layer.score_kernel)
    output, graph = np.zeros_like(sent), np.zeros((4, 4))
    for target, head in np.ndindex(sent.shape[:2]):
        sources = [target, *np.flatnonzero(ADJACENCY[:, target])]
        scores = sent[sources, head] @ of_source[head]
        scores += sent[target, head] @ of_target[head]
        shares = ref.softmax(np.where(scores > 0, scores, 0.2 * scores))
        output[target, head] = shares @ sent[sources, head]
        graph[sources, target] += shares / layer.num_heads
    return output.reshape(4, -1) + ref.array(layer.bias), graph


def test_gat_follows_its_equations():
    model, inputs, series = prepared("gat", ADJACENCY, units=6, num_heads=2)
    hidden, first = attention(model.first, series.T)
    expected, second = attention(model.second, ref.elu(hidden))
    expected += ref.dense(model.own, series.T)
    found = ref.standard_forecast(model, inputs)[0]
    np.testing.assert_allclose(found, expected.T, atol=1e-5)
    graph = ref.without_diagonal(first + second) / 2
    np.testing.assert_allclose(model.graph(inputs)[0], graph, atol=1e-6)
    assert ((np.asarray(model.graph(inputs)[0]) != 0) == (ADJACENCY != 0)).all()


def test_without_a_hint_the_graph_is_the_graphical_lasso_s():
    table = pd.concat([driven(300)["c"], switching(300)[["a", "b"]]], axis=1)
    windows = gnl.Windows(table, 3)
    model = gnl.models.GCN()
    model.prepare(windows)
    graph = np.asarray(model.graph(windows[0][0]))[0]
    assert np.argwhere(graph).tolist() == [[1, 2], [2, 1]]


def test_heads_must_divide_the_units():
    with pytest.raises(ValueError, match="units=20, num_heads=8"):
        gnl.Forecaster(model="gat", units=20)


def test_too_many_series_for_an_estimate_ask_for_an_adjacency(monkeypatch):
    monkeypatch.setattr(GraphicalLasso, "most_nodes", 3)
    windows = gnl.Windows(switching(), 3)
    with pytest.raises(ValueError, match="at most 3 series. Pass an `adjac"):
        MODELS["gcn"]().prepare(windows)
    MODELS["gcn"]().prepare(windows, np.ones((4, 4)))
