import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.events import Detector, Warner
from tests.events.planted import LEVEL, NODES, RING, by_method, linear, planted
from tests.tables import fit_start, hours, noise

TABLE = planted()
KNOWN = TABLE[:1800]


@pytest.fixture(scope="module")
def forecaster():
    return linear(KNOWN)


@pytest.fixture(scope="module")
def warner(forecaster):
    return Warner(forecaster, above=LEVEL).fit(KNOWN, RING)


def test_planted_extremes_are_warned_of(warner):
    scores = warner.evaluate(TABLE, 1799)
    for scope in ("node", "network"):
        precision = by_method(scores, scope=scope)
        assert precision["model"] >= 0.9
        assert by_method(scores, "f1", scope)["model"] >= 0.85
    assert by_method(scores).drop("model").max() < 0.1
    assert by_method(scores, "accuracy")["never"] > 0.98
    assert set(by_method(scores, "events")) == {(TABLE[1800:] > 8).sum().sum()}


@pytest.mark.parametrize(
    "sign, lag, bump, within", [(1, 5, -5, 1), (-1, 3, 5, 3)]
)
def test_precursors_are_found_without_a_graph(
    forecaster, sign, lag, bump, within
):
    table = sign * planted(lag=lag, bump=bump)
    level = {"above" if sign > 0 else "below": sign * LEVEL}
    warner = Warner(forecaster, **level, within=within).fit(table[:1800])
    assert by_method(warner.evaluate(table, 1799))["model"] >= 0.9


def test_no_future_row_changes_an_earlier_warning(warner):
    changed = TABLE.copy()
    changed[2001:] = 20 * planted(seed=1)[2001:]
    changed.iloc[2001, 0] = np.nan
    before, after, cut = (
        warner.warn(table, 1900) for table in (TABLE, changed, TABLE[:2001])
    )
    for old, new, short in zip(before, after, cut, strict=True):
        earlier = old["origin"] <= 2000
        pd.testing.assert_frame_equal(
            old[earlier], new[earlier], check_exact=True
        )
        pd.testing.assert_frame_equal(old[earlier], short, atol=1e-6)
        assert not old.equals(new)


def test_a_warning_needs_only_the_last_rows(warner):
    table = TABLE.copy()
    table.iloc[-1] = [0, 5, 0, 0, 0, 0]
    whole, recent, window = (warner.warn(table[-n:]) for n in (2400, 1025, 4))
    pd.testing.assert_frame_equal(whole.nodes, recent.nodes, atol=1e-6)
    for nodes, network in (whole, window):
        assert nodes.query("alarm")["node"].tolist() == ["c"]
        assert network[["origin", "alarm"]].values.tolist() == [[2399, True]]


def test_seasonal_probabilities_are_calibrated_and_keep_the_fpr():
    index = hours(6000, start="2024", tz="Europe/Oslo")
    rate = np.where(index.hour.isin([8, 9]), 0.6, 0.02)[:, None]
    counts = np.random.default_rng(0).poisson(rate, (6000, 5))
    table = pd.DataFrame(counts, index).mask(noise(6000, range(5)).values > 1.5)
    known = table[:4800]
    warner = Warner(linear(known), above=0, fpr=0.05).fit(known)
    chance = warner.warn(table, index[4799]).nodes["probability"]
    chance = chance.to_numpy().reshape(-1, 5)[:-1]
    busy = rate[4800:, 0] > 0.5
    assert chance[busy].mean() == pytest.approx(1 - np.exp(-0.6), abs=0.06)
    assert chance[~busy].mean() == pytest.approx(0.02, abs=0.006)
    scores = warner.evaluate(table, index[4799])
    assert by_method(scores, "fpr")["model"] == pytest.approx(0.05, abs=0.015)
    assert by_method(scores)["seasonal"] > 3 * by_method(scores)["never"]
    assert by_method(scores, "count")["model"] == table[4800:].count().sum()


def test_onsets_are_told_from_continuing_events(forecaster):
    table = TABLE.rolling(5, min_periods=1).max()
    warner = Warner(forecaster, above={"b": LEVEL}, calm=2).fit(table[:1800])
    high = table["b"] > LEVEL
    recent = high.rolling(2, min_periods=1).max() > 0
    onsets = high & ~recent.shift(fill_value=False)
    assert warner.events(table)["time"].tolist() == list(table.index[onsets])
    nodes = warner.warn(table, 1799).nodes
    chance = nodes.pivot(index="origin", columns="node", values="probability")
    assert chance["b"].isna().tolist() == recent[1799:].tolist()
    assert chance.drop(columns="b").isna().all(axis=None)
    scores = warner.evaluate(table, 1799)
    assert by_method(scores, "events")["model"] == onsets[1800:].sum()


def test_quantiles_come_from_training_rows_and_runs_stay_apart():
    runs = [noise(80, seed=seed) for seed in range(8)]
    runs[-1] *= 3
    warner = Warner(linear(runs), quantile=(0.05, 0.95), min_nodes=2).fit(runs)
    wanted = pd.concat(runs[:7]).quantile([0.95, 0.05]).T
    np.testing.assert_allclose(warner.levels, wanted, rtol=1e-5)
    together, alone = warner.warn(runs, 3).nodes, warner.warn(runs[2], 3).nodes
    np.testing.assert_allclose(
        together.query("run == 2")["probability"], alone["probability"], 1e-4
    )
    assert warner.warn(runs).network["run"].tolist() == list(range(8))
    pairs = warner.events(runs).query("time > 3").groupby(["run", "time"])
    scores = by_method(warner.evaluate(runs, 3), "events", "network")
    assert scores["model"] == (pairs.size() >= 2).sum()


def test_covariates_known_ahead_are_used_and_required():
    future = (noise(601, ["match"], seed=1) > 1.5) * 1.0
    table = noise(600).add(9 * future["match"][:600], axis=0)
    forecaster = linear(table, future=future)
    warner = Warner(forecaster, above=5).fit(table[:500], future=future)
    assert by_method(warner.evaluate(table, 499, future=future))["model"] > 0.95
    with pytest.raises(ValueError, match="`future` has no row for 600"):
        warner.warn(table, future=future[:600])


def test_a_file_gives_the_same_warnings_and_scores(warner, tmp_path):
    warner.save(path := tmp_path / "warner.npz")
    assert list(tmp_path.iterdir()) == [path]
    loaded = Warner.load(path)
    assert loaded.warn(TABLE, 2300).nodes.equals(warner.warn(TABLE, 2300).nodes)
    assert loaded.evaluate(TABLE, 2000).equals(warner.evaluate(TABLE, 2000))
    with pytest.raises(ValueError, match="holds a Warner"):
        Detector.load(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="not a whole file"):
        Warner.load(path)
    with pytest.raises(ValueError, match="must end in .npz"):
        warner.save(tmp_path / "warner.keras")


@pytest.mark.parametrize(
    "model, title",
    [
        ("gcn_lstm", "each node's latent state"),
        ("mlp_ae", "the network's latent state"),
        ("linear", "each node's warning features"),
    ],
)
def test_the_map_says_what_it_shows(model, title):
    table = TABLE[:500]
    forecaster = fit_start(table, settings={"model": model, "window": 3})
    warner = Warner(forecaster, quantile=0.9).fit(table)
    ax = warner.plot_latent(table, 485)
    quiet, events = (len(dots.get_offsets()) for dots in ax.collections)
    high = table[486:] > warner.levels["above"]
    high = high.any(axis=1) if "network" in title else high.stack()
    assert title in ax.get_title()
    assert (quiet, events) == ((~high).sum(), high.sum())
    plt.close(ax.figure)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({}, "Say what is extreme"),
        ({"above": 1, "quantile": 0.9}, "Say what is extreme"),
        ({"quantile": 99}, "`quantile` must be"),
        ({"above": 1, "below": 2}, "must not exceed"),
        ({"above": {"z": 1}}, "names 'z'"),
        ({"above": "high"}, "`above` must be a number"),
        ({"above": 1, "min_nodes": len(NODES) + 1}, "at most 6"),
        ({"above": 1, "within": 500}, "too short"),
        ({"above": 100}, "training rows hold 0 cases with an event"),
    ],
)
def test_bad_settings_are_refused(forecaster, arguments, message):
    with pytest.raises(ValueError, match=message):
        Warner(forecaster, **arguments).fit(KNOWN)


def test_calls_out_of_order_are_refused(forecaster, warner):
    with pytest.raises(ValueError, match="forecaster is not fitted"):
        Warner(gnl.Forecaster(), above=1)
    with pytest.raises(ValueError, match="warner is not fitted"):
        Warner(forecaster, above=1).warn(TABLE)
    with pytest.raises(ValueError, match="Start earlier"):
        warner.evaluate(TABLE, 2399)
