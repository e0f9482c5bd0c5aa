"""What is found in a small network is found in a large one."""

import dataclasses

import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl import switching_var
from keras_gnl.models.gnl.architecture import Architecture, training_steps
from keras_gnl.switching_var import Config, StandardPanel
from keras_gnl.training import window
from tests.tables import fit_start, hours, mae, noise, selected


def estimate(table, **policy):
    """Returns the result with its edges, on the default model's candidates."""
    nodes = table.shape[1]
    panel = gnl.Windows((table - table.mean()) / table.std(), 24).panel
    panel = StandardPanel(**vars(panel), terms=panel.phases)
    slots = Architecture.choose(nodes, 1).num_slots(nodes)
    config = dataclasses.replace(Config(candidates=slots), **policy)
    result = switching_var.fit(panel, config)
    bank = result.lagged
    weights = np.concatenate([bank.linear, bank.even]).any(axis=(0, 2))
    slot, target = np.nonzero(weights & ~bank.candidates.own)
    source = bank.candidates.sources[slot, target]
    return result, set(zip(source, target, strict=True))


def check(found, simulation):
    true = set(
        map(
            tuple,
            np.argwhere(simulation.weights(slice(None, None, 50)).any(axis=0)),
        )
    )
    assert len(found & true) >= 0.9 * len(true)
    assert len(found - true) <= 0.05 * len(found)


@pytest.mark.parametrize(
    "nodes",
    [120, *(pytest.param(n, marks=pytest.mark.slow) for n in (320, 700))],
)
@pytest.mark.parametrize("kind", [{"lag": 7}, {"effect": "even"}], ids=str)
def test_long_lags_and_even_effects_are_found(nodes, kind):
    simulation = gnl.simulate.network(nodes, 1200, "steady", **kind)
    check(estimate(simulation.table)[1], simulation)


@pytest.mark.slow
def test_three_regimes_are_found_at_400_series():
    simulation = gnl.simulate.network(400, 1500, dwell=150)
    result, found = estimate(simulation.table)
    assert result.summary["num_regimes"] == 3
    check(found, simulation)


@pytest.mark.slow
# Each bound is moved to where the thirteenth column passes it.
@pytest.mark.parametrize(
    "policy",
    [
        {},
        {"candidates": 12},
        {"candidates": 6, "tested_pairs": 150},
        {"max_values": 12 * 1500, "row_limits": (100, 9000)},
        {"search_values": 12 * 1500, "min_search_rows": 100},
        {"num_suspects": 3},
        {"gating_values": 6 * 1500, "pooled_values": 12 * 1500},
        {"readout_work": 12 * 1500 * 11},
    ],
    ids=lambda policy: next(iter(policy), "default"),
)
def test_a_noise_column_moves_no_estimate_across_a_bound(policy):
    table = gnl.simulate.network(12, 1500, lag=6, num_graphs=2).table
    wider = table.assign(noise=noise(1500, "a", 9)["a"])
    (one, edges), (other, more) = (
        estimate(t, **policy) for t in (table, wider)
    )
    assert len(edges) > 25 and len(edges ^ more) <= 2
    assert one.summary["num_regimes"] == other.summary["num_regimes"] == 2
    np.testing.assert_allclose(
        one.lagged.noise, other.lagged.noise[:12], rtol=0.03
    )


def test_a_noise_column_keeps_a_season_from_making_edges():
    wave = np.sin(np.arange(1500) * np.pi / 12)
    table = noise(1500, range(7)).add(2 * wave, axis=0)
    table[6] = noise(1500, "a", 9)["a"]
    terms = np.column_stack([wave, np.cos(np.arange(1500) * np.pi / 12)])
    for nodes in (6, 7):
        panel = gnl.Windows(table.iloc[:, :nodes] / 2, 24).panel
        panel = StandardPanel(
            **vars(panel), terms=np.pad(terms, [(0, 1), (0, 0)])
        )
        config = Config(values_to_learn_seasons=6 * 1500 + 1)
        summary = switching_var.fit(panel, config).summary
        assert summary["num_seasonal"] == 6 and summary["num_edges"] <= 1


@pytest.mark.slow
@pytest.mark.parametrize("nodes", [23, 49, 500])
def test_a_noise_column_changes_next_to_nothing_in_the_network(nodes):
    """One more series brings the context, a deeper head, or edge lists."""
    table = gnl.simulate.network(nodes, 900, "steady", lag=6).table
    wider = table.assign(noise=noise(900, "a", 9)["a"])
    one, other = (fit_start(t[:800]) for t in (table, wider))
    edges = selected(one, table)
    assert len(edges) > nodes
    assert len(edges ^ selected(other, wider)) <= 0.05 * len(edges)
    rows = other.backtest(wider, 800).query("node != 'noise'")
    error = (rows["forecast"] - rows["actual"]).abs().mean()
    assert error == pytest.approx(mae(one, table, 800)["model"][1], rel=0.02)


def test_a_noise_column_takes_next_to_no_step_off_the_training():
    one, other = (
        training_steps(gnl.Windows(noise(900, range(nodes)), 24))
        for nodes in (1000, 1001)
    )
    assert 0.99 * one < other <= one


@pytest.mark.slow
def test_a_noise_column_that_shortens_the_window_keeps_the_edges(monkeypatch):
    monkeypatch.setattr(window, "MAX_VALUES", 12 * 48)
    table = gnl.simulate.network(12, 1500, "steady", lag=6).table
    table = table.add(2 * np.sin(np.arange(1500) * np.pi / 12), axis=0)
    wider = table.assign(noise=noise(1500, "a", 9)["a"])
    table, wider = (t.set_axis(hours(1500)) for t in (table, wider))
    one, other = (fit_start(t[:1300]) for t in (table, wider))
    assert (one.window, other.window) == (48, 44)
    assert len(selected(one, table) ^ selected(other, wider)) <= 2
    rows = other.backtest(wider, table.index[1300]).query("node != 'noise'")
    error = (rows["forecast"] - rows["actual"]).abs().mean()
    usual = mae(one, table, table.index[1300])["model"][1]
    assert error == pytest.approx(usual, rel=0.02)
