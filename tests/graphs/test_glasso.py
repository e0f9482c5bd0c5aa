"""The graphical lasso, and what both estimators promise."""

import subprocess
import sys

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pandas as pd
import pytest
import sklearn.covariance

from keras_gnl.graphs import edge_table
from keras_gnl.graphs.correlations import partial_correlations
from keras_gnl.graphs.glasso import GraphicalLasso
from keras_gnl.graphs.tvgl import TVGL

both = pytest.mark.parametrize("kind", [GraphicalLasso, TVGL])
CHAIN = {("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")}


def noise(rows=600, nodes=12, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, nodes))


def chain(gain=1.0):
    table = pd.DataFrame(noise(nodes=4), columns=list("abcd"))
    table["b"] += gain * table["a"]
    table["c"] -= gain * table["b"] / table["b"].std()
    return table.set_axis(pd.date_range("2024-01-01", periods=600, freq="h"))


def selected(fitted):
    edges = fitted.edges().query("selected")
    return set(zip(edges["source"], edges["target"], strict=True))


def unrelated(name):
    values, steps = noise(), np.arange(600)[:, None]
    walks = pd.DataFrame(values.cumsum(axis=0))
    return {
        "noise": values,
        "walks": walks,
        "trends": values + 0.05 * steps,
        "cycle": values + 3 * np.sin(2 * np.pi * steps / 24),
        "outages": walks[steps[:, 0] % 100 < 60],
        "blanks": walks.mask(noise(seed=1) > 0.8),
        "offset runs": [values[:300], values[300:] + 100],
        "shared spike": values + 30 * (steps == 200),
        "shared bursts": values * np.where(steps % 200 < 20, 8, 1),
        "stuck": walks.mask(np.tile(steps // 150 == 1, 12)).ffill(),
    }[name]


@both
@pytest.mark.parametrize(
    "name",
    ["noise", "walks", "trends", "cycle", "outages", "blanks", "offset runs"]
    + ["shared spike", "shared bursts", "stuck"],
)
def test_unrelated_series_get_no_edge(kind, name):
    assert not selected(kind().fit(unrelated(name)))


@both
def test_a_chain_is_found_in_walks_of_any_unit(kind):
    table = chain().cumsum() * [1e-3, 1, 1e6, 1]
    fitted = kind().fit(table.mask(noise(nodes=4, seed=1) > 1.3))
    assert selected(fitted) == CHAIN
    weights = fitted.graph().groupby(["source", "target"])["weight"].mean()
    assert weights["a", "b"] == weights["b", "a"] > 0 > weights["b", "c"]


def test_a_tight_chain_gets_no_shortcut():
    assert selected(GraphicalLasso().fit(chain(gain=4))) == CHAIN


def test_a_given_alpha_is_scikit_learns():
    values = chain().to_numpy()
    found = GraphicalLasso(alpha=0.05).estimate(values, [range(600)])
    _, precision = sklearn.covariance.graphical_lasso(
        np.corrcoef(values.T), 0.05
    )
    np.testing.assert_allclose(
        found.weights[0], partial_correlations(precision), atol=2e-3
    )


@both
def test_tables(kind):
    table = chain()
    fitted = kind().fit(table)
    graph = fitted.graph(start="2024-01-02", end="2024-01-02 06:00", stride=3)
    assert list(graph) == ["time", "source", "target", "weight"]
    assert list(graph["time"].unique()) == list(table.index[[24, 27, 30]])
    edges = fitted.edges()
    assert list(edges) == [
        "source",
        "target",
        "strength",
        "selected",
        "lag",
        "sign",
    ]
    assert edges["selected"].tolist() == [True] * 4 + [False] * 8
    assert edges["strength"].is_monotonic_decreasing
    assert edges["strength"].nunique() == 6
    long = table.rename_axis("time").reset_index().melt("time", var_name="node")
    again = kind().fit(long.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(again.graph(), fitted.graph())
    coded = kind(missing_value=-9).fit(table.mask(table > 2, -9))
    blank = kind().fit(table.mask(table > 2))
    pd.testing.assert_frame_equal(coded.edges(), blank.edges())


@both
def test_runs_are_named_and_may_order_their_columns(kind):
    table = chain()
    fitted = kind().fit([table[:400], table[400:][list("dcba")]])
    assert selected(fitted) == CHAIN
    times = fitted.graph().groupby("run")["time"].nunique()
    assert times.to_dict() == {0: 400, 1: 200}


@both
def test_tables_without_edges_keep_their_columns(kind):
    fitted = kind().fit(noise(30, 1))
    assert (fitted.graph().shape, fitted.edges().shape) == ((0, 4), (0, 6))


@both
def test_refusals(kind, monkeypatch):
    with pytest.raises(ValueError, match="not fitted"):
        kind().edges()
    with pytest.raises(ValueError, match="`alpha`"):
        kind(alpha=-1)
    with pytest.raises(ValueError, match="at least 10 values.*at most 4"):
        kind().fit(noise(5))
    with pytest.raises(ValueError, match="at most .* Received: 1,001 series"):
        kind().fit(noise(12, 1001))
    monkeypatch.setattr(edge_table, "MAX_GRAPH_ROWS", 100)
    with pytest.raises(ValueError, match="2,400 rows.*`stride`"):
        kind().fit(chain()).graph()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "estimate", [GraphicalLasso().last_adjacency, TVGL().last_adjacency]
)
@hypothesis.given(
    rows=st.sampled_from([1, 8, 15, 40, 200]),
    nodes=st.integers(5, 20),
    missing=st.sampled_from([0, 0.1, 0.6]),
    common=st.sampled_from([0, 3, 100]),
)
def test_any_values_give_an_adjacency(estimate, rows, nodes, missing, common):
    values = noise(rows, nodes) + common * noise(rows, 1, seed=1)
    values[:, 0], values[:, 1], values[:, 2] = 7, np.nan, values[:, 3]
    values[np.random.default_rng(0).random(values.shape) < missing] = np.nan
    weights = estimate(values.cumsum(axis=0) if rows == 40 else values)
    assert weights.shape == (nodes, nodes)
    assert (weights == weights.T).all()
    assert 0 <= weights.min() <= weights.max() <= 1
    assert not weights[:2].any() and not weights.diagonal().any()
    if rows == 200 and missing < 0.6 and common < 100:
        assert weights[2, 3] == weights.max() > 0


def test_estimators_and_plots_load_without_keras():
    script = (
        "import sys, keras_gnl.graphs.tvgl, keras_gnl.graphs.glasso, "
        "keras_gnl.plots; sys.exit('keras' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
