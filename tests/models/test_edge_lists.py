"""The default model on short lists of candidate sources."""

import numpy as np
import pandas as pd
import pytest
from keras import ops

import keras_gnl as gnl
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.layers import LassoAttention
from keras_gnl.layers.lasso_attention import LassoState
from keras_gnl.models.gnl.architecture import Architecture
from keras_gnl.serving import freezing
from keras_gnl.serving.sparse_edges import sparse_edges
from tests.tables import fit_start, noise

SIMULATION = gnl.simulate.network(16, 1200, num_graphs=2)
TABLE = SIMULATION.table


def pairs(frame):
    return set(zip(frame["source"], frame["target"], strict=True))


@pytest.fixture(scope="module")
def listed():
    return fit_start(TABLE, 2, settings={"num_candidates": 7})


def test_lists_compute_what_a_dense_bank_with_their_edges_does():
    random = np.random.default_rng(0)
    nodes = np.arange(6)
    lists = Candidates(np.sort([nodes, (nodes + 2) % 6, (nodes + 3) % 6], 0))
    short, dense = (
        LassoAttention(2, 2, masked=True, seed=0, num_slots=n)
        for n in (3, None)
    )
    for layer in (short, dense):
        layer.build((None, 6, 2), (None, 6, 1))
    short.set_candidates(lists)
    weights = random.normal(size=short.bank.shape).astype("f4")
    weights[weights < -0.5] = 0
    short.bank.assign(short.bank.constraint(weights))
    assert not short.bank.numpy().transpose(1, 3, 0, 2)[lists.own].any()

    def spread_out(values):
        full = np.zeros((6, 6, *values.shape[2:]), "f4")
        full[lists.sources, nodes] = values
        return full

    bank = spread_out(short.bank.numpy().transpose(1, 3, 0, 2))
    dense.bank.assign(bank.transpose(2, 0, 3, 1))
    states = [random.random((3, 6, n), "f4") for n in short.state_size]
    row, sent = random.random((3, 6, 2), "f4"), random.random((3, 6, 4), "f4")
    row[0, 1, 1] = LassoState(*states).seen[0, 1] = 0

    def results(layer):
        messages, after = layer(row, None, states)
        found = [layer.graph(None, after), messages, layer.relay(sent, after)]
        return [ops.convert_to_numpy(part) for part in [*found, *after]]

    graph, *others = results(short)
    with sparse_edges(short, freezing.Constants()):
        for exported, usual in zip(results(short)[1:], others, strict=True):
            np.testing.assert_allclose(exported, usual, atol=1e-5)
    graph = spread_out(graph.transpose(1, 2, 0)).transpose(2, 0, 1)
    for ours, theirs in zip([graph, *others], results(dense), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_changing_graph_is_found_on_lists(listed):
    assert listed.model.candidates().sources.shape == (8, 16)
    graph = listed.graph(TABLE, start=1050)
    times = TABLE.index[1050:-1]
    assert gnl.graphs.average_precision(graph, SIMULATION, times) > 0.9
    assert listed.regimes(TABLE)["regime"].nunique() == 2


def test_the_tables_hold_the_candidate_pairs(listed):
    edges, stability = (
        listed.edges(TABLE),
        listed.stability(TABLE, num_refits=2),
    )
    assert len(edges) == 7 * 16 and pairs(edges) == pairs(stability)
    assert pairs(edges[edges["selected"]]) == pairs(listed.graph(TABLE))
    source, target = np.nonzero(SIMULATION.graphs.any(axis=0))
    truth = set(zip(TABLE.columns[source], TABLE.columns[target], strict=True))
    assert len(truth - pairs(edges.head(len(truth)))) <= 2
    assert len(truth - pairs(stability[stability["stability"] > 0])) <= 4
    assert listed.importance(TABLE, edges=edges[:1]).edges["rise"][0] > 0.02


def test_same_step_edges_are_listed_both_ways():
    table = noise(600, range(12))
    table[9] += table[2]
    forecaster = fit_start(table, settings={"num_candidates": 2})
    graph = forecaster.graph(table, start=599, kind="same_step")
    assert pairs(graph) == {(2, 9), (9, 2)}
    np.testing.assert_allclose(graph["weight"], 0.707, atol=0.05)
    edges = forecaster.edges(table, "same_step")
    assert pairs(edges.head(2)) == pairs(graph)
    assert pairs(edges) == {(b, a) for a, b in pairs(edges)}


@pytest.mark.slow
def test_a_file_and_an_export_keep_the_lists(listed, tmp_path, monkeypatch):
    # As in a large network, the export holds the edges in variables.
    monkeypatch.setattr(freezing, "LARGEST_CONSTANT", 100)
    listed.save(tmp_path / "model.keras")
    loaded = gnl.load(tmp_path / "model.keras")
    graph = listed.graph(TABLE, start=1190)
    pd.testing.assert_frame_equal(loaded.graph(TABLE, start=1190), graph)
    loaded.export(tmp_path / "served")
    with (
        gnl.serving.Server(tmp_path / "served") as server,
        gnl.serving.Client(server.address) as client,
    ):
        for served, local in [
            (client.graph(TABLE, start=1190), graph),
            (client.predict(TABLE), listed.predict(TABLE)),
            (
                client.backtest(TABLE, 1190),
                loaded.backtest(TABLE, 1190),
            ),
            (
                client.stream().update(TABLE[-30:]),
                loaded.stream().update(TABLE[-30:]),
            ),
        ]:
            pd.testing.assert_frame_equal(served, local, atol=1e-4)


def test_the_size_chooses_lists_and_older_files_have_none():
    usual = [Architecture.choose(n, 1).num_slots(n) for n in (1, 500, 501)]
    assert usual == [None, None, 24]
    config = gnl.models.GNL().get_config()
    del config["num_candidates"], config["architecture"]
    older = gnl.models.GNL.from_config(config)
    older.build((None, 4, 501, 1))
    assert older.candidates().complete
