"""A fit to a spoiled table, beside the fit to the clean one."""

import copy
import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.cli.main import main
from tests.cleaning.feeds import EDGES, network, spoiled
from tests.tables import fit_start, mae, noise, selected

TABLE = network()
OTHER_MODELS = [
    pytest.param(name, marks=[] if name == "linear" else pytest.mark.slow)
    for name in gnl.models.MODELS
    if name != "gnl"
]


def scores(forecaster, table):
    """Returns each series' error, width and coverage from row 1,200 on."""
    rows = forecaster.backtest(table, table.index[1199])
    found = {
        "error": (rows["forecast"] - rows["actual"]).abs(),
        "width": rows["upper"] - rows["lower"],
        "coverage": rows["actual"].between(rows["lower"], rows["upper"]),
    }
    return pd.DataFrame(found).groupby(rows["node"]).mean()


@functools.cache
def clean_fit(model="gnl"):
    forecaster = fit_start(TABLE[:1200], settings={"model": model})
    return forecaster, scores(forecaster, TABLE)


def assert_unharmed(forecaster, table, nodes, model="gnl"):
    found = scores(forecaster, table).loc[list(nodes)]
    ratios = found / clean_fit(model)[1]
    assert ratios["error"].max() < 1.1 and ratios["width"].max() < 1.15
    assert found["coverage"].min() > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "node", "row", "size"),
    [
        ("launch", 5, 1070, 0),
        ("stuck", 0, 1100, 0),
        ("filled", 0, 1040, 0),
        ("wild row", 0, 400, -9999),
        ("shift", 0, 1100, 30),
    ],
)
def test_a_fault_changes_no_edge_and_no_other_series(
    kind, node, row, size, capsys
):
    table = spoiled(TABLE, kind, node, row, size)
    forecaster = gnl.Forecaster().fit(table[:1200], max_minutes=0)
    assert selected(forecaster, table) == EDGES
    assert_unharmed(forecaster, table, table.columns.delete(node))
    assert scores(forecaster, table)["error"].max() < 3
    name = table.columns[node]
    assert name in set(forecaster.set_aside(table)["node"])
    assert repr(name) in capsys.readouterr().err


@settings(max_examples=3)
@given(
    st.sampled_from(["wild", "stuck", "interpolated", "shift"]),
    st.integers(0, 5),
    st.integers(30, 1140),
    st.sampled_from([-9999, 30, 500, 1e6]),
)
@pytest.mark.slow
def test_so_does_a_fault_anywhere(kind, node, row, size):
    table = spoiled(TABLE, kind, node, row, size)
    forecaster = fit_start(table[:1200])
    assert selected(forecaster, table) == EDGES
    assert_unharmed(forecaster, table, table.columns.delete(node))


@given(
    st.sampled_from(["wild", "shift"]),
    st.integers(0, 5),
    st.integers(1200, 1480),
    st.sampled_from([-9999, 150, 1e6, 1e30]),
)
def test_a_later_fault_spoils_no_other_forecast(kind, node, row, size):
    forecaster, clean = clean_fit()
    found = scores(forecaster, spoiled(TABLE, kind, node, row, size))
    others = found.index.delete(node)
    assert (found["error"] / clean["error"])[others].max() < 1.1
    assert found["coverage"][others].min() > 0.85


@pytest.mark.parametrize("size", [-30, 10, 30])
def test_a_later_shift_is_followed_and_harms_no_neighbour(size):
    table = spoiled(TABLE, "shift", 0, 1250, size)
    assert_unharmed(clean_fit()[0], table, "abcdef")


def test_a_later_shock_is_passed_on():
    table = network(shock=14)[:502]
    rows = clean_fit()[0].predict(table[:-1]).set_index("node")
    np.testing.assert_allclose(rows["forecast"], table.iloc[-1], atol=9)
    assert rows["forecast"]["b"] > 70


def test_a_great_shock_and_a_heavy_tail_make_no_false_edge():
    table = network(shock=3000, tail=3)
    assert selected(fit_start(table), table) == EDGES


@pytest.mark.parametrize("model", ["gnl", *OTHER_MODELS])
def test_intervals_allow_for_doubtful_inputs(model):
    forecaster, clean = clean_fit(model)
    usual = forecaster.predict(TABLE).set_index("node")
    table = spoiled(TABLE, "wild", 0, 1499, 500)
    rows = forecaster.predict(table).set_index("node")
    assert rows["lower"]["b"] < usual["forecast"]["b"]
    assert rows["upper"]["b"] > usual["forecast"]["b"] + 0.6 * 450
    assert (rows["upper"] - rows["lower"])["c":].max() < 2 * clean[
        "width"
    ].max()

    for fill in (np.nan, 53):
        table = TABLE.copy()
        table.iloc[1100:, 0] = fill
        found = forecaster.backtest(table, TABLE.index[1199])
        found["actual"] = TABLE[1200:].to_numpy().ravel()
        found = found.eval("width = upper - lower").groupby("node")
        assert (found["width"].mean() > 1.05 * clean["width"])[:"b"].all()
        inside = found.apply(
            lambda g: g.eval("lower <= actual <= upper").mean()
        )
        assert inside[:"b"].min() > 0.85


@pytest.mark.parametrize("model", OTHER_MODELS)
def test_no_series_spoils_the_intervals_of_another_model(model):
    table = spoiled(spoiled(TABLE, "launch", 5, 1070, 0), "stuck", 0, 1100, 0)
    table = spoiled(table, "wild row", 0, 400, -9999)
    forecaster = fit_start(table[:1200], settings={"model": model})
    found, clean = scores(forecaster, table), clean_fit(model)[1]
    assert (found["width"] / clean["width"])["b":"e"].max() < 1.15
    assert found["coverage"].min() > 0.8 and found["width"].max() < 30


def test_a_series_whose_noise_has_grown_gets_a_factor_of_its_own():
    table = noise(4000, "abcdef")
    table.loc[2800:, "a"] *= np.where(np.arange(1200) % 5, 0.1, 6)
    forecaster = fit_start(table[:3200], settings={"model": "linear"})
    rows = forecaster.backtest(table, 3199)
    inside = rows.eval("lower <= actual <= upper").groupby(rows["node"]).mean()
    np.testing.assert_allclose(inside, 0.9, atol=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", [None, "normal"])
def test_a_price_that_the_window_does_not_show_is_unknown(likelihood):
    table = 100 + noise(900).cumsum() + np.c_[:900] / 10
    table.loc[700:760, "b"] = np.nan
    forecaster = fit_start(table[:800], settings={"likelihood": likelihood})
    rows = forecaster.predict(table[:750]).set_index("node")
    assert rows.loc["b", ["forecast", "lower", "upper"]].isna().all()
    assert rows.drop("b").notna().all(axis=None)
    stream = forecaster.stream()
    assert stream.update(table[650:750])["forecast"].isna().tolist() == [
        0,
        1,
        0,
    ]
    soon, now = (forecaster.predict(table[:n]).iloc[1] for n in (715, 700))
    assert soon["upper"] - soon["lower"] > 3 * (now["upper"] - now["lower"])
    assert mae(forecaster, table, 690)["model"][1] < 1
    if likelihood:
        ahead = forecaster.distribution(table[:750])
        assert ahead.sample(2)["value"].isna().sum() == 2
        assert ahead.quantiles(0.5)["quantile"].isna().sum() == 1


def test_a_stream_guards_its_rows_as_a_window_does():
    forecaster = clean_fit()[0]
    table = spoiled(spoiled(TABLE, "shift", 0, 1490, 30), "wild", 3, 1499, 1e30)
    window = table[-forecaster.window :]
    pd.testing.assert_frame_equal(
        forecaster.stream().update(window),
        forecaster.predict(window),
        atol=0.01,
    )


def test_growth_makes_no_edge_and_hides_none():
    shocks = noise(1500, "abcdef")
    shocks["b"] += 0.5 * shocks["a"].shift(fill_value=0)
    table = (1 + 0.05 * shocks).mul(np.geomspace(100, 12_000, 1500), axis=0)
    forecaster = fit_start(table)
    assert selected(forecaster, table) == {("a", "b")}
    assert not selected(forecaster, table, kind="same_step")


def test_totals_leave_the_same_step_graph_as_it_is():
    table = TABLE.assign(f=TABLE["f"] + 3 * noise(1500, "x", 1)["x"].to_numpy())
    table["e"] += 3 * noise(1500, "x", 1)["x"].to_numpy()
    table.insert(0, "total", table.sum(axis=1).round(2))
    table["mean"] = table[["a", "b", "c"]].mean(axis=1)
    found = selected(fit_start(table), table, kind="same_step")
    assert found == {("e", "f"), ("f", "e")}


@pytest.mark.parametrize("first", [0, 1150], ids=["whole", "recent"])
def test_an_update_follows_a_shift_past_a_wild_row(first):
    table = spoiled(
        spoiled(TABLE, "shift", 0, 1250, 30), "wild row", 0, 1220, 1e6
    )
    forecaster = copy.copy(clean_fit()[0])
    found = forecaster.changes(table[:1400])
    assert found.iloc[:, :4].values.tolist() == [
        [table.index[1250], "a", "a", "level"]
    ]
    forecaster.update(table[first:1400], max_minutes=0, verbose=0)
    assert selected(forecaster, table[1300:]) == EDGES
    assert forecaster.changes(table).empty
    assert_unharmed(forecaster, spoiled(TABLE, "shift", 0, 0, 30), "abcdef")


def test_the_command_and_the_report_name_the_cells(tmp_path, capsys):
    table = spoiled(TABLE, "wild", 1, 400, -9999)
    forecaster, paths = (
        clean_fit()[0],
        [tmp_path / "m.keras", tmp_path / "t.csv"],
    )
    forecaster.save(paths[0])
    table.to_csv(paths[1])
    main(["set-aside", *map(str, paths)])
    time = "2024-01-17 16:00:00"
    assert capsys.readouterr().out.splitlines() == [
        "node,start,end,cells,reason",
        f"b,{time},{time},1,wild",
    ]
    assert (
        f"wild: 1 cell of 'b', from {time}"
        in gnl.Report(forecaster, table).html
    )
