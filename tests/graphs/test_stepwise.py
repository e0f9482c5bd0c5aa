import numpy as np

import keras_gnl as gnl
from keras_gnl.graphs.regimes import RegimeSearch
from keras_gnl.graphs.stepwise import entry_threshold, fit_sparse_var
from tests.tables import noise


def problem(table):
    values = table.to_numpy("float32")
    design = np.column_stack(
        [np.nan_to_num(values[:-1]), np.ones(len(values) - 1)]
    )
    nodes = values.shape[1]
    return (
        design,
        values[1:],
        np.full((nodes, nodes), entry_threshold(nodes, 1)),
    )


def test_a_chain_has_no_shortcut_and_unshrunk_weights():
    table = noise(2000)
    table["a"] = table["a"].ewm(alpha=0.2).mean() * 3
    table["b"] += 0.9 * table["a"].shift(fill_value=0)
    table["c"] += 0.9 * table["b"].shift(fill_value=0)
    design, targets, thresholds = problem(table)
    for start in (None, np.ones((3, 3), bool)):
        fitted = fit_sparse_var(design, targets, thresholds, start)
        assert fitted.edges.tolist() == [[1, 1, 0], [0, 1, 1], [0, 0, 1]]
    expected = np.linalg.lstsq(design[:, 1:], targets[:, 2])[0]
    np.testing.assert_allclose(fitted.weights[1:, 2], expected, atol=1e-3)


def test_regimes_are_counted_and_dated():
    simulation = gnl.simulate.network(8, 1800, seed=1)
    design, targets, thresholds = problem(simulation.table)
    regimes = RegimeSearch(design, targets, thresholds, 0 * targets).best(6)
    assert len(regimes.graphs) == 3
    truth = simulation.mixture[1:, :, 0].argmax(axis=1)
    for label, graph in enumerate(regimes.graphs):
        counts = np.bincount(truth[regimes.labels == label])
        assert counts.max() > 0.95 * counts.sum()
        expected = (simulation.graphs[counts.argmax()] != 0) | np.eye(
            8, dtype=bool
        )
        assert (graph.edges != expected).sum() <= 1


def test_a_steady_network_with_gaps_gets_one_graph():
    table = gnl.simulate.network(8, 1800, "steady", missing=0.1).table
    design, targets, thresholds = problem(table)
    search = RegimeSearch(design, targets, thresholds, np.zeros_like(targets))
    assert len(search.best(6).graphs) == 1
