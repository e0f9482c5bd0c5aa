"""`fit` and `update` learn a graph that only the newest rows show."""

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from tests.rewired import error, last_drivers, rewired
from tests.tables import fit_start, noise

TABLE = rewired(3600, during=range(2700, 3300), seed=2)
"""`c` drives `b` in the last 300 of 3,000 rows, and for 300 more."""


@pytest.fixture(scope="module")
def earlier():
    return fit_start(TABLE[:2400])


def updated(forecaster, table, **arguments):
    twin = gnl.Forecaster.from_predictor(forecaster.predictor)
    return twin.update(table, 0, verbose=0, **arguments)


def assert_follows(forecaster):
    assert list(last_drivers(forecaster, TABLE[:3000])) == ["c"]
    assert error(forecaster, TABLE[:3300], 3000) < 1.15
    assert list(last_drivers(forecaster, TABLE)) == ["a"]
    assert error(forecaster, TABLE, 3340) < 1.15


@pytest.mark.slow
def test_a_fit_learns_an_edge_of_the_validation_rows():
    assert_follows(fit_start(TABLE[:3000]))


@pytest.mark.parametrize("first", [0, 2400], ids=["history", "recent"])
@pytest.mark.slow
def test_an_update_adds_the_regime_and_keeps_the_old(earlier, first, tmp_path):
    earlier.save(path := tmp_path / "model.keras")
    forecaster = gnl.load(path).update(TABLE[first:3000], 0, verbose=0)
    forecaster.save(path)
    assert_follows(forecaster := gnl.load(path))
    assert forecaster.changes(TABLE[2000:], TABLE.index[2400]).empty
    scores = forecaster.evaluate(TABLE, TABLE.index[3000])
    assert 0.87 < scores.query("method == 'model'").coverage.item() < 0.93


@pytest.mark.slow
def test_edges_that_change_together_are_told_apart_together():
    values = noise(1500, "abcd").to_numpy(copy=True)
    for row in range(1, 1500):
        source = 0 if row < 1320 else 2
        values[row] += 0.5 * values[row - 1]
        values[row, source + 1] += 0.6 * values[row - 1, source]
    table = pd.DataFrame(values, columns=list("abcd"))
    graph = fit_start(table).graph(table, 1400).query("weight > 0.2")
    rows = (graph.source + graph.target).value_counts()
    assert rows["cd"] >= 97 and rows.get("ab", 0) <= 3


@pytest.mark.slow
def test_rows_are_learned_once(earlier):
    assert updated(earlier, TABLE[1000:2400]).predictor is earlier.predictor


@pytest.mark.slow
def test_nodes_come_and_go(earlier):
    table = TABLE[1800:2700].drop(columns="h")
    own = np.random.default_rng(0).normal(size=len(table))
    table.insert(0, "new", 0.8 * table["d"].shift() + own)
    forecaster = updated(earlier, table[:600])
    assert forecaster.nodes == [*"abcdefg", "new"]
    assert list(last_drivers(forecaster, table, "new")) == ["d"]
    assert list(last_drivers(forecaster, table)) == ["a"]
    assert error(forecaster, table, 600, "new") < 1.15


@pytest.mark.slow
def test_a_failed_update_leaves_the_forecaster_as_it_was(earlier, monkeypatch):
    def fail(*arguments):
        raise MemoryError

    before = earlier.predict(TABLE)
    monkeypatch.setattr("keras_gnl.switching_var.fit", fail)
    with pytest.raises(MemoryError):
        earlier.update(TABLE[:3000], 0, verbose=0)
    pd.testing.assert_frame_equal(earlier.predict(TABLE), before)
    assert len(earlier.changes(TABLE[:3000])) == 2


@pytest.mark.slow
def test_a_series_that_begins_in_the_validation_rows_is_modelled():
    table = TABLE[:2700].copy()
    own = np.random.default_rng(0).normal(size=len(table))
    table.insert(0, "late", 9e3 + 50 * (0.8 * table["d"].shift() + own))
    table.iloc[:2150, 0] = np.nan
    forecaster = fit_start(table[:2400])
    assert list(last_drivers(forecaster, table, "late")) == ["d"]
    assert error(forecaster, table, 2400, "late") < 50 * 1.15
    scores = forecaster.evaluate(table, table.index[2399], by="node")
    assert scores.query("method == 'model'").coverage.between(0.8, 0.97).all()


@pytest.mark.slow
def test_one_odd_horizon_does_not_resize_the_intervals():
    table = noise(4100)
    table[4000:] += 6 * np.sin(np.arange(100) / 16)[:, None]
    linear = {"model": "linear", "window": 8}
    forecaster = fit_start(table[:4000], 100, settings=linear)
    before = forecaster.predictor.width.factor.numpy()
    after = updated(forecaster, table).predictor.width.factor.numpy()
    assert 1 < np.median(after / before) < 1.4
