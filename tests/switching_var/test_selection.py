"""The estimator's selection, on arrays alone."""

import numpy as np
import pytest
import scipy.integrate
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.layers.attending import add_loss, attention_of
from keras_gnl.switching_var import Config, regimes
from keras_gnl.switching_var.bank import lay_out
from keras_gnl.switching_var.design import lagged_design
from keras_gnl.switching_var.hmm import forward_backward, viterbi
from keras_gnl.switching_var.selection import (
    select,
    select_same_step,
)
from tests.tables import noise


def fitted(values, num_lags=8, **policy):
    values = np.asarray(values)
    seen = np.isfinite(values)
    values = np.nan_to_num(
        (values - np.nanmean(values, 0)) / np.nanstd(values, 0)
    )
    rows = np.arange(num_lags - 1, len(values) - 1)
    config = Config(10, **policy)
    design = lagged_design(values, seen, rows, num_lags, True, config)
    return select(design.clipped())


def pairs(var):
    return np.argwhere(var.links()).tolist()


def chain(rows):
    table = noise(rows)
    table["a"] = table["a"].ewm(alpha=0.3).mean() * 3
    table["b"] += 0.9 * table["a"].shift(fill_value=0)
    table["c"] += 0.9 * table["b"].shift(fill_value=0)
    return table


def test_a_chain_has_no_shortcut_and_unshrunk_weights():
    var = fitted(chain(2000))
    assert pairs(var) == [[0, 1], [1, 2]] and var.num_regimes == 1
    design, fit = var.design, var.fits[2]
    columns = design.columns[fit.terms[:, 0]]
    expected = np.linalg.lstsq(columns.T, design.targets[2])[0]
    np.testing.assert_allclose(fit.weights, expected, atol=1e-3)


@pytest.mark.parametrize("gap", [slice(None, None, 4), slice(600, 1200)])
def test_gaps_in_the_middle_of_a_chain_make_no_shortcut(gap):
    table = chain(3000)
    table.iloc[gap, 1] = np.nan
    assert pairs(fitted(table)) == [[0, 1], [1, 2]]


def test_shared_volatility_clusters_make_next_to_no_edge_and_no_regime():
    size = np.exp(noise(2000, "a", 1).ewm(alpha=0.05).mean().to_numpy() * 4)
    var = fitted(noise(2000, range(20)) * size)
    assert len(pairs(var)) <= 3 and var.num_regimes == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "chains", "gradual"),
    [
        ({}, 1, False),
        ({"effect": "even"}, 1, False),
        ({"lag": 7}, 1, False),
        ({"change": "drift"}, 1, True),
        ({"change": "rewire"}, 8, False),
    ],
)
def test_the_way_of_change_and_the_edges_are_found(options, chains, gradual):
    simulation = gnl.simulate.network(8, 2400, seed=1, **options)
    var = fitted(simulation.table)
    assert var.probs.shape[:2] == (chains, 3)
    assert var.gradual == gradual
    assert (var.links() != simulation.graphs.any(axis=0)).sum() <= 1
    assert var.longest_lag() == max(4, options.get("lag", 1))


def test_an_edge_that_only_changes_its_sign_is_found():
    table = noise(2000, "abcdef")
    sign = np.where(table.index // 250 % 2, 0.6, -0.6)
    table["b"] += sign * table["a"].shift(fill_value=0)
    assert pairs(fitted(table)) == [[0, 1]]


def test_a_steady_network_with_gaps_gets_one_graph_of_each_kind():
    table = gnl.simulate.network(8, 1800, "steady", missing=0.1).table
    var = fitted(table)
    assert var.num_regimes == select_same_step(var).num_regimes == 1


def test_a_long_table_gets_its_regimes_from_a_sample_and_edges_from_all():
    table = noise(9000, "abcd", seed=1)
    on = table.index // 330 % 2
    table["b"] += 1.5 * on * table["a"].shift(fill_value=0)
    table["d"] += 0.07 * table["c"].shift(fill_value=0)  # Faint.
    var = fitted(table, search_values=0, min_search_rows=1200)
    assert pairs(var) == [[0, 1], [2, 3]] and var.num_regimes == 2
    assert abs(np.corrcoef(var.target_probs[1, 0], on[8:])[0, 1]) > 0.95


@pytest.mark.slow
def test_a_brief_regime_is_found_anywhere_in_a_long_table():
    table = noise(40_000, "abcd", seed=2)
    brief = (table.index >= 9500) & (table.index < 11_500)
    table["b"] += 0.6 * ~brief * table["a"].shift(fill_value=0)
    table["d"] += 0.6 * brief * table["c"].shift(fill_value=0)
    var = fitted(table, 4)
    assert pairs(var) == [[0, 1], [2, 3]] and var.num_regimes == 2
    assert abs(np.corrcoef(var.target_probs[3, 0], brief[4:])[0, 1]) > 0.95


def test_a_series_that_the_sample_misses_is_fitted_too():
    table = chain(4000)
    table.loc[(table.index < 50) | (table.index > 400), "c"] = np.nan
    var = fitted(table, search_values=0, min_search_rows=400)
    assert pairs(var) == [[0, 1], [1, 2]]
    assert var.noise[2] == pytest.approx(1 / table["c"].std(), rel=0.2)


def test_the_estimator_attends_as_the_layers_do():
    table = gnl.simulate.network(4, 500, num_graphs=2, dwell=120).table
    var, memory = fitted(table), 10
    bank = lay_out(var, 8, 2)
    errors = bank.blends @ var.unweighted().errors_by_regime()
    rows, gating = np.arange(memory, 490, 7), bank.gating.astype("float32")
    evidence = np.zeros((len(rows), 4, 2), "float32")
    for back in range(memory, 0, -1):
        new = errors[..., rows - back].transpose(2, 0, 1)
        evidence = add_loss(evidence, new, gating)
    probs = np.transpose(attention_of(evidence, gating, 0), (1, 2, 0))
    assert probs.std() > 0.2
    np.testing.assert_allclose(bank.attention[..., rows], probs, atol=1e-4)


def test_products_reveal_a_smooth_chaotic_system():
    def slope(x, _):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 10

    times = np.arange(800) * 0.02
    path = scipy.integrate.odeint(slope, noise(1, range(8)).iloc[0], times)
    links = fitted(path[300:] + 0.1 * noise(500, range(8))).links()
    truth = sum(np.roll(np.eye(8), shift, 0) for shift in (-2, -1, 1)) > 0
    assert links[truth].all() and links[~truth].sum() <= 4


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 5), st.floats(0.01, 0.9))
def test_chains_agree_with_a_sum_over_all_paths(seed, rows, rate):
    deviance = np.random.default_rng(seed).exponential(3, (rows, 3, 1))
    paths = np.indices((3,) * rows).reshape(rows, -1).T
    by_path = deviance[np.arange(rows), paths, 0]
    stays = np.diff(paths) == 0
    prior = (stays * (1 - rate) + rate / 3).prod(axis=1) / 3
    probs, cost = forward_backward(deviance, np.array([rate]))
    joint = prior * np.exp(-by_path.sum(axis=1) / 2)
    assert cost.sum() == pytest.approx(-2 * np.log(joint.sum()))
    others = np.bincount(paths[:, 0], joint * np.exp(by_path[:, 0] / 2))
    np.testing.assert_allclose(probs[0, :, 0], others / others.sum())
    best = paths[(by_path.sum(axis=1) + 2 * (~stays).sum(axis=1)).argmin()]
    assert viterbi(deviance, 2.0)[:, 0].tolist() == best.tolist()


def test_chains_are_smoothed_alike_in_blocks(monkeypatch):
    random = np.random.default_rng(0)
    deviance, rates = random.random((5, 2, 30), "f4").T, random.random(5) / 9
    whole = forward_backward(deviance, rates)
    monkeypatch.setattr("keras_gnl.switching_var.hmm.BLOCK", 2)
    for pair in zip(forward_backward(deviance, rates), whole, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-6)


@pytest.mark.parametrize("size", [0.01, 1, 1000])
@pytest.mark.parametrize("limit", ["BLOCK", "WIDTH"])
def test_chains_are_smoothed_alike_in_any_pieces(monkeypatch, limit, size):
    random = np.random.default_rng(0)
    deviance = size * random.random((5, 3, 1003), "f4").T
    rates = np.geomspace(1e-5, 0.1, 5)
    whole = forward_backward(deviance, rates)
    monkeypatch.setattr(f"keras_gnl.switching_var.hmm.{limit}", 2)
    for pair in zip(forward_backward(deviance, rates), whole, strict=True):
        assert np.isfinite(pair).all()
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_lone_changes_stand_out_among_many_targets():
    values = noise(2000, range(600)).to_numpy().copy()
    for target, first in enumerate([200, 500, 800, 1100]):
        rows = np.arange(first, first + 700)
        values[rows, target] += 0.8 * values[rows - 1, target + 9]
    seen, rows = np.isfinite(values), np.arange(1, 1999)
    design = lagged_design(values, seen, rows, 2, False, Config(num_graphs=2))
    var = select(design.clipped())
    changing = np.argwhere(var.links(changing=True)).tolist()
    assert changing == [[target + 9, target] for target in range(4)]


def test_what_luck_gives_thousands_of_targets_is_no_change():
    reductions = noise(2000, range(5000)).to_numpy().T
    assert regimes._significant(reductions, 10).sum() > 50
    assert not regimes._significant(reductions, len(reductions)).any()
