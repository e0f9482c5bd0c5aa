"""The tests of edges, on arrays alone."""

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl import switching_var
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var import Config, StandardPanel
from keras_gnl.switching_var.edge_tests import inflation
from keras_gnl.switching_var.estimator import pair_evidence
from tests.tables import noise


def standard(table):
    panel = gnl.Windows((table - table.mean()) / table.std(), 24).panel
    return StandardPanel(**vars(panel), terms=panel.phases[:, :0])


def unrelated(kind, rows=800, nodes=24):
    random = np.random.default_rng(1)
    table = noise(rows, range(nodes))
    times = np.arange(rows)[:, None] + random.integers(rows, size=nodes)
    events = pd.DataFrame(random.random(table.shape) < 0.01)
    return {
        "normal": table,
        "heavy tails": pd.DataFrame(random.standard_t(2, table.shape)),
        "bursts": 0.1 * table + events.rolling(6, 1).sum() ** 2,
        "shared volatility": table * np.exp(np.sin(times[:, :1] / 25)),
        "drift": table + 0.1 * noise(rows, range(nodes), 2).cumsum(),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["normal", "heavy tails", "bursts", "shared volatility", "drift"]
)
def test_unrelated_series_have_about_uniform_p_values(kind):
    panel, lists = standard(unrelated(kind)), Candidates.everyone(24)
    for same_step in (None, lists):
        evidence = pair_evidence(panel, Config(), None, same_step)
        p = np.exp(-evidence[~lists.own])
        assert np.mean(p < 0.05) <= 0.08 and p.min() > 1e-5
        assert same_step or np.mean(p < 0.05) >= 0.01


def test_bursts_that_meet_by_chance_make_next_to_no_edge():
    panel = standard(unrelated("bursts"))
    result = switching_var.fit(panel, Config(num_graphs=1))
    assert result.summary["num_edges"] <= 1


def test_shifts_tell_a_shared_cycle_from_noise():
    one, other = noise(2000, "ab").to_numpy().T[:, None]
    wave = np.sin(np.arange(2000) * np.pi / 12)
    assert inflation(one, other) < 1.3
    assert inflation(one + 0.5 * other, other) < 1.5
    assert inflation(one + wave, other + wave) > 50


def test_screening_is_paid_for():
    panel = standard(noise(400, range(60)))
    p = np.exp(-pair_evidence(panel, Config(candidates=4)))
    assert np.sum(p < 0.05) <= 0.08 * 3 * 60


def test_a_chain_has_small_p_values_on_its_links_alone():
    table = noise(1000, "abcd")
    table["b"] += 0.8 * table["a"].shift(3, fill_value=0)
    table["c"] += 0.8 * table["b"].shift(fill_value=0)
    p = np.exp(-pair_evidence(standard(table), Config()))
    np.fill_diagonal(p, 1)
    assert np.argwhere(p < 0.005).tolist() == [[0, 1], [1, 2]]
    assert max(p[0, 1], p[1, 2]) < 1e-20
