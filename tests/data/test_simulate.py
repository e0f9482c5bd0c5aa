import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.data.simulate import CHANGES, EFFECTS


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("effect", EFFECTS)
def test_the_stated_graph_leaves_only_unit_noise(change, effect):
    simulation = gnl.simulate.network(6, 3000, change, effect, lag=2)
    values, weights = (
        simulation.table.to_numpy(),
        simulation.weights(slice(2, None)),
    )
    effects = np.einsum("tj,tji->ti", EFFECTS[effect](values[:-2]), weights)
    assert (values[2:] - 0.2 * values[1:-1] - effects).std() == pytest.approx(
        1, abs=0.02
    )
    assert not np.einsum("tii->ti", weights).any()
    assert (weights != weights[0]).any() == (change != "steady")


def test_rewiring_into_an_unstable_graph_is_tamed():
    simulation = gnl.simulate.network(6, change="rewire", seed=13)
    values, weights = (
        simulation.table.values,
        simulation.weights(slice(1, None)),
    )
    left = values[1:] - 0.2 * values[:-1]
    left -= np.einsum("tj,tji->ti", values[:-1], weights)
    assert np.abs(values).max() < 100
    assert left.std() == pytest.approx(1, abs=0.02)


def test_figure_one_has_the_papers_three_graphs():
    first, second, third = gnl.simulate.figure_one(30).weights([0, 10, 20]) > 0
    assert np.argwhere(np.triu(first)).tolist() == [[0, 1], [2, 3]]
    assert np.argwhere(np.triu(second)).tolist() == [[1, 2], [1, 3], [2, 3]]
    assert third.sum() == 12


def test_average_precision_minds_direction_and_time():
    simulation = gnl.simulate.network(8, 300, dwell=3)
    nodes, times = simulation.table.columns, simulation.table.index[:-1]
    row, source, target = np.nonzero(simulation.weights(slice(1, None)))
    graph = pd.DataFrame(
        {
            "time": row,
            "source": nodes[source],
            "target": nodes[target],
            "weight": -1,
        }
    )
    turned = graph.rename(columns={"source": "target", "target": "source"})
    right, backwards, late = (
        gnl.graphs.average_precision(edges, simulation, times)
        for edges in (graph, turned, graph.assign(time=row + 1))
    )
    assert right == 1 and backwards < 0.4 and late < 0.8
