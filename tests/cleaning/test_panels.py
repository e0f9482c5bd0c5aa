"""Which cells a fit sets aside, and which it takes for data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.cleaning.panels import clean, summary
from keras_gnl.training.data import TrainingData
from tests.cleaning.feeds import network, spoiled
from tests.tables import noise

TABLE = network().reset_index(drop=True)
NODES, ROWS = st.integers(0, 5), st.integers(30, 1300)
WILD = st.sampled_from([-9999, -100, 500, 65535, 1e30])


def cleaned(table, **covariates):
    cleaning = clean(gnl.Windows(table, 4, **covariates).panel)
    names = table[0].columns if isinstance(table, list) else table.columns
    return cleaning.panel, cleaning.spans(names)


@given(
    st.sampled_from(
        ["wild", "wild row", "launch", "stuck", "filled", "interpolated"]
    ),
    NODES,
    ROWS,
    WILD,
)
def test_a_fault_becomes_a_gap_and_nothing_else_changes(kind, node, row, size):
    table = spoiled(TABLE, kind, node, row, size)
    panel, spans = cleaned(table)
    values, wrong = panel.values[:-1], (table != TABLE).to_numpy()
    gaps = np.isnan(values)
    assert gaps[wrong].all() and (gaps & ~wrong).sum(axis=0).max() <= 1
    np.testing.assert_allclose(values[~gaps], TABLE.to_numpy()[~gaps], 1e-6)
    assert spans["cells"].sum() == gaps.sum()
    assert set(spans["reason"]) == {"wild" if "wild" in kind else "stuck"}


@given(NODES, ROWS, st.sampled_from([-30, 20, 30, 1e4]))
def test_a_level_shift_is_undone(node, row, size):
    panel, spans = cleaned(spoiled(TABLE, "shift", node, row, size))
    expected = spoiled(TABLE, "shift", node, 0, size).to_numpy()
    assert np.abs(panel.values[:-1] - expected).mean(axis=0).max() < 3
    assert spans[["node", "reason"]].values.tolist() == [
        ["abcdef"[node], "shifted"]
    ]
    assert abs(spans["end"][0] - row) <= 3


def test_a_change_of_unit_and_a_plateau_are_undone():
    table = TABLE.copy()
    table.loc[:699, "a"] *= 1000
    table.loc[500:539, "d"] += 30
    np.testing.assert_allclose(cleaned(table)[0].values[:-1], TABLE, atol=3)


def test_a_code_for_no_value_is_found_however_often_it_comes():
    table, random = TABLE.copy(), np.random.default_rng(0)
    table.loc[random.choice(1500, 300), "a"] = 0
    table.loc[::100, "b"] = -9999
    gaps = np.isnan(cleaned(table)[0].values[:-1])
    np.testing.assert_array_equal(gaps, table != TABLE)


def ordinary_tables():
    random, rows = np.random.default_rng(0), np.arange(1500)[:, None]
    yield from (network(shock=size) for size in (15, 40, 3000))
    yield from (network(seed, tail=2) for seed in range(3))
    yield noise(1000, range(40)).cumsum()
    yield pd.DataFrame(random.poisson(np.geomspace(0.01, 9, 40), (900, 40)))
    yield TABLE * (rows % 168 < 120)  # Closed at weekends.
    yield TABLE + 900 * (rows % 60 == 0)  # An hourly job.
    yield TABLE * np.geomspace(1, 120, 1500)[:, None]
    yield pd.DataFrame(random.poisson(3, (1500, 2)) * (rows < 1200))
    yield pd.DataFrame({"constant": 1.0, "ramp": 0.5 * rows[:, 0]})
    echo = noise(1500)
    echo.loc[700, "a"], echo.loc[702, "b"] = 40, 25
    yield echo


@pytest.mark.parametrize("table", list(ordinary_tables()))
def test_shocks_tails_trends_and_schedules_are_data(table):
    assert cleaned(table)[1].empty


def test_what_a_covariate_explains_is_data():
    future = pd.DataFrame({"sale": 0.0, "law": 0.0}, range(1501))
    future.loc[[200, 450, 1111], "sale"] = future.loc[900:, "law"] = 1
    table = TABLE.copy()
    table["a"] += 200 * future["sale"]
    table["d"] += 30 * future["law"]
    assert set(cleaned(table)[1]["reason"]) == {"wild", "shifted"}
    assert cleaned(table, future=future)[1].empty


def test_a_covariate_loses_its_wild_cells():
    past = spoiled(noise(1500, "xy"), "wild", 1, 400, -9999)
    panel, _ = cleaned(TABLE, past=past)
    assert np.argwhere(np.isnan(panel.past.shared[:-1])).tolist() == [[400, 1]]


def test_the_list_and_its_summary_name_the_cells():
    table = spoiled(spoiled(TABLE, "stuck", 3, 90, 0), "wild", 1, 400, 1e30)
    spans = cleaned([TABLE, table])[1]
    assert spans.values.tolist() == [
        ["d", 90, 149, 60, "stuck", 1],
        ["b", 400, 400, 1, "wild", 1],
    ]
    assert "wild: 1 cell of 'b', from 400 on" in summary(spans)


def test_a_share_may_rest_at_its_ceiling_but_not_at_a_last_record():
    table = pd.DataFrame({"up": 100.0, "total": np.arange(600.0)})
    table.loc[300:339, "up"] -= noise(40, "a")["a"].abs().to_numpy()
    table["total"] += noise(600, "a")["a"] / 10
    table.loc[540:, "total"] = table.loc[540, "total"]
    spans = cleaned(table)[1].query("reason == 'stuck'")
    assert spans[["node", "cells"]].values.tolist() == [["total", 60]]


def with_zeros(kind):
    random = np.random.default_rng(0)
    if kind == "rare counts":
        return random.poisson(0.05, (1400, 2)).astype(float)
    values = 65 - random.pareto(1, (1400, 2)).clip(max=60)  # With jams.
    starts = np.arange(5, 1400, 7)
    if kind != "weekends":
        starts = random.choice(1390, 40)
    values[starts[:, None] + np.arange(2), 1] = 0
    return values


def test_a_fit_warns_of_zeros_that_look_like_outages():
    table = pd.DataFrame(with_zeros("outages"), columns=["sound", "faulty"])
    with pytest.warns(UserWarning, match="faulty.*missing_value=0") as found:
        gnl.Forecaster(model="linear").fit(table, verbose=0)
    assert "sound" not in str(found[0].message)
    assert found[0].filename == __file__


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("kind", "missing"),
    [("outages", 0), ("weekends", None), ("rare counts", None)],
)
def test_other_zeros_bring_no_warning(kind, missing):
    settings = gnl.Forecaster(missing_value=missing).settings
    values = TrainingData(settings, with_zeros(kind)).windows.panel.values
    assert (values == 0).any() == (missing is None)
