"""The graph as users get it. Nothing is trained, unless a test says so."""

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.diagnostics.edges import _from_bank, _from_graphs
from keras_gnl.diagnostics.segments import label_rows
from keras_gnl.inference.spans import span
from tests.tables import driven, fit, fit_start, hours, mae, noise, selected

NODES = [f"n{number}" for number in range(15)]


def unrelated(kind):
    table = noise(700, NODES, index=hours(700))
    rows = np.arange(700)[:, None]
    walks = table.cumsum()
    return {
        "walks": walks,
        "trends": table + rows * np.linspace(-0.05, 0.05, 15) + 1e-4 * rows**2,
        "cycle": table + 3 * np.sin(2 * np.pi * rows / 24) ** 3,
        "pulses": table + 4 * ((rows + 5 * np.arange(15)) % 24 < 4),
        "units": table * np.logspace(-6, 6, 15),
        "gaps": walks.mask((rows // 30 % 4 == 0) & (rows + np.arange(15) > 9)),
        "runs": [table[:350], table[350:] + 100],
    }[kind]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["walks", "trends", "cycle", "pulses", "units", "gaps", "runs"]
)
def test_unrelated_series_get_next_to_no_edge_of_either_kind(kind):
    table = unrelated(kind)
    forecaster = fit_start(table)
    for edges in ("lagged", "same_step"):
        found = forecaster.edges(table, edges)
        assert found["selected"].mean() <= 0.01
        assert (found["p_value"] < 0.05).mean() <= 0.1
        assert (found["q_value"] < 0.01).sum() == 0


@pytest.fixture(scope="module")
def effects():
    """`a` acts on `b` at lag 3, on `c` evenly, and with `b` on `d`."""
    table = noise(1500, "abcde")
    table["b"] -= 0.8 * table["a"].shift(3, fill_value=0)
    table["c"] += 1.5 * table["a"].shift(6, fill_value=0).abs()
    table["d"] += 0.7 * (table["a"] * table["b"]).shift(fill_value=0)
    return table, fit_start(table[:1200])


def test_edges_tell_their_lag_and_sign(effects):
    table, forecaster = effects
    edges = forecaster.edges(table)
    top = edges[:4].set_index(["source", "target"])[["lag", "sign"]]
    assert top.apply(tuple, axis=1).to_dict() == {
        ("a", "b"): (3, -1),
        ("a", "c"): (6, 0),
        ("a", "d"): (1, 0),
        ("b", "d"): (1, 0),
    }
    assert edges["selected"].tolist() == [True] * 4 + [False] * 16
    assert not edges[4:][["lag", "sign"]].any(axis=None)
    assert edges["q_value"][:4].max() < 1e-6 < 0.01 < edges["q_value"][4:].min()
    assert edges["p_value"][4:].is_monotonic_increasing


def test_edges_of_one_regime_have_small_q_values(fitted, simulation):
    edges = fitted.edges(simulation.table).set_index(["source", "target"])
    names = simulation.table.columns
    source, target = simulation.graphs.any(axis=0).nonzero()
    true = edges.index.isin([*zip(names[source], names[target], strict=True)])
    assert (edges["q_value"][true] < 0.01).all()
    assert (edges["q_value"][~true] < 0.05).sum() <= 1
    assert edges["selected"].is_monotonic_decreasing


def test_forecasts_use_even_effects_and_products(effects):
    table, forecaster = effects
    scored = forecaster.backtest(table, 1199)
    errors = (
        (scored["forecast"] - scored["actual"]).abs().groupby(scored["node"])
    )
    assert errors.mean().max() < 0.9  # The noise alone gives 0.8.
    assert forecaster.regimes(table).to_dict("records") == [
        {"start": 23, "end": 1499, "regime": 0}
    ]


def test_importance_matches_the_planted_effects_and_changes_nothing(effects):
    table, forecaster = effects
    before = mae(forecaster, table, 1199)
    asked = pd.DataFrame({"source": ["a", "e"], "target": ["b", "a"]})
    result = forecaster.importance(table, 1199, asked)
    assert result.edges["rise"].tolist() == [pytest.approx(0.28, abs=0.07), 0]
    assert 0.1 < result.graph < 0.25
    assert len(forecaster.importance(table).edges) == 4
    pd.testing.assert_frame_equal(mae(forecaster, table, 1199), before)
    with pytest.raises(ValueError, match="no node 'z'"):
        forecaster.importance(table, edges=asked.replace("e", "z"))


def test_the_graphs_worth_is_that_of_a_fit_without_edges():
    """Without `a`, the past of `b` tells most of what `a` did."""
    table = noise(1600, "ab")
    table["a"] = 6 * table["a"].ewm(alpha=0.1).mean()
    table["b"] = 0.5 * table["b"] + table["a"].shift(fill_value=0)
    linked, alone = (
        fit_start(table[:1200], settings={"beta": beta}) for beta in (None, 10)
    )
    errors = [
        f.evaluate(table, 1199, by="node").query("method == 'model'")["mae"]
        for f in (linked, alone)
    ]
    result = linked.importance(table, 1199)
    worth = (errors[1] / errors[0] - 1).mean()
    assert result.graph == pytest.approx(worth, abs=0.03)
    assert result.edges["rise"].sum() / 2 > 2 * worth


@pytest.mark.slow
def test_training_after_the_refit_brings_no_edge_back():
    table = driven(500)
    forecaster = fit(table[:400], settings={"method": "pw", "window": 4})
    before = forecaster.model.get_weights()
    assert 0.5 < forecaster.importance(table, 399).graph < 1
    np.testing.assert_equal(forecaster.model.get_weights(), before)


def test_stability_tells_a_lasting_edge_from_one_that_rests_on_one_block():
    table = driven(2000)
    table.loc[1000:1090, "c"] += 4 * table["a"].shift().loc[1000:1090]
    stability = fit_start(table).stability(table)
    stability = stability.set_index(["source", "target"])["stability"]
    assert stability["a", "b"] == 1 and 0.2 < stability["a", "c"] < 0.8
    assert stability.drop([("a", "b"), ("a", "c")]).max() <= 0.1


def test_regimes_are_dated_and_recognised(fitted, simulation):
    episodes = fitted.regimes(simulation.table)
    truth = simulation.mixture[:, :, 0].argmax(axis=1)
    changes = np.flatnonzero(np.diff(truth)) + 1
    np.testing.assert_allclose(episodes["start"][1:], changes, atol=8)
    assert (episodes["start"][1:].to_numpy() == episodes["end"][:-1] + 1).all()
    known = pd.factorize(truth[(episodes["start"] + episodes["end"]) // 2])[0]
    assert episodes["regime"].tolist() == known.tolist()


def test_a_banks_sizes_are_those_of_its_graphs(fitted, simulation):
    table = simulation.table[:400].copy()
    table.iloc[100:200, 2] = np.nan
    predictor = fitted.predictor
    panel, origins = span(predictor, table, None, None)
    np.testing.assert_allclose(
        _from_bank(predictor, panel, origins)[0],
        _from_graphs(predictor, panel, origins, "lagged")[0],
        atol=1e-5,
    )


@pytest.mark.slow
def test_one_node_that_rewires_alone_is_followed_alone():
    simulation = gnl.simulate.network(6, 2400, "rewire", seed=3)
    table = simulation.table
    forecaster = fit_start(table[:2000])
    changes = np.flatnonzero(np.diff(simulation.mixture[:, :, 3].argmax(1)))
    starts = forecaster.regimes(table, target="v4")["start"].to_numpy()
    assert np.median(np.abs(starts - changes[:, None]).min(axis=1)) < 15
    assert len(starts) < 1.5 * len(changes) < len(forecaster.regimes(table))
    graph, times = forecaster.graph(table, 1999), table.index[1999:-1]
    assert gnl.graphs.average_precision(graph, simulation, times) > 0.9


def test_flickers_of_single_nodes_start_no_segment():
    """Half of the nodes change for a part of each day."""
    random, rows = np.random.default_rng(0), np.arange(2000)[:, None]
    jams = (rows % 400 >= 250) & (np.arange(100) < 50)
    flickers = np.repeat(random.random((100, 100)) < 0.05, 20, axis=0)
    graphs = (flickers | jams).astype(int)
    bank = random.normal(size=(1, 5, 2, 100))
    labels = label_rows(np.eye(2)[graphs], bank)
    assert np.count_nonzero(np.diff(labels)) == 9
    assert np.mean(labels == jams[:, 0]) > 0.97


@pytest.mark.slow
def test_same_step_edges_change_and_read_no_later_row(tmp_path):
    table = noise(1600, "abcd")
    early = table.index // 400 % 2 == 0
    table["b"] += np.where(early, table["a"], -table["c"])
    forecaster = fit_start(table)
    assert not selected(forecaster, table)
    graph = forecaster.graph(table, 200, stride=400, kind="same_step")
    assert len(graph) <= 12
    graph = graph[graph["weight"].abs() > 0.1].reset_index(drop=True)
    assert ["".join(p) for p in graph[["source", "target"]].to_numpy()] == [
        *["ab", "ba", "bc", "cb"] * 2
    ]
    expected = np.repeat([1, -1, 1, -1], 2) * 0.5**0.5
    np.testing.assert_allclose(graph["weight"], expected, atol=0.06)
    starts = forecaster.regimes(table, "same_step")["start"]
    np.testing.assert_allclose(starts[1:], [400, 800, 1200], atol=20)

    forecaster.save(tmp_path / "model.keras")
    changed = table.where(table.index.to_series() <= 600, table * 1000, axis=0)
    again = gnl.load(tmp_path / "model.keras").graph(
        changed, 200, 600, 400, "same_step"
    )
    again = again[again["weight"].abs() > 0.1].reset_index(drop=True)
    pd.testing.assert_frame_equal(again, graph[:4])


def test_a_model_without_a_bank_says_so():
    table = driven(200)
    forecaster = fit_start(table, settings={"model": "glasso"})
    for call in (
        forecaster.regimes,
        forecaster.stability,
        forecaster.importance,
    ):
        with pytest.raises(ValueError, match="no bank of graphs"):
            call(table)
    with pytest.raises(ValueError, match="no bank of graphs"):
        forecaster.graph(table, kind="same_step")


def test_short_and_empty_tables_get_an_answer_or_a_reason(effects):
    table, forecaster = effects
    for part in (table[:24], table.assign(a=np.nan, b=1.0), table * np.nan):
        for kind in ("lagged", "same_step"):
            strength = forecaster.edges(part, kind)["strength"]
            assert len(strength) == 20 and strength.between(0, 100).all()
    with pytest.raises(ValueError, match="Refits need 40 rows"):
        forecaster.stability(table * np.nan)
    forecaster = fit_start(table[:200], settings={"window": 1})
    assert len(forecaster.edges(table[:1])) == 20
    with pytest.raises(ValueError, match="Name a `start`"):
        forecaster.importance(table[:3])


def test_prices_that_part_ways_keep_a_steady_same_step_graph():
    returns = noise(900, range(12)).add(1.5 * noise(900, "m", 1)["m"], axis=0)
    penalties = np.exp((0.01 * returns + np.linspace(-2e-3, 2e-3, 12)).cumsum())
    assert len(fit_start(penalties).regimes(penalties, "same_step")) == 1
