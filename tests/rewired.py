"""A network in which `c` takes the place of `a` as the driver of `b`."""

import numpy as np
import pandas as pd

import keras_gnl as gnl


def rewired(num_rows, during=(), num_nodes=8, seed=0):
    """Returns hourly series with noise of size 1; `c` drives `during` rows."""
    old = gnl.simulate.network(num_nodes, 1, "steady", seed=seed).graphs[0]
    old[1] = old[:, 1] = 0  # With no loop through `b`, both are stable.
    new = old.copy()
    old[0, 1] = new[2, 1] = 0.8
    values = np.random.default_rng(seed).normal(size=(num_rows, num_nodes))
    for row in range(1, num_rows):
        graph = new if row in during else old
        values[row] += 0.2 * values[row - 1] + values[row - 1] @ graph
    names = [*"abcdefgh", *(f"v{n}" for n in range(8, num_nodes))]
    hours = pd.date_range("2024-01-01", periods=num_rows, freq="h")
    return pd.DataFrame(50 + values, hours, names[:num_nodes])


def last_drivers(forecaster, table, target="b"):
    """Returns the weights above 0.2 that reach `target` in the last graph."""
    graph = forecaster.graph(table, start=table.index[-1])
    edges = graph[(graph.target == target) & (graph.weight.abs() > 0.2)]
    return dict(zip(edges.source, edges.weight, strict=True))


def error(forecaster, table, first, node="b"):
    """Returns the one-step RMSE from the row `first` on."""
    frame = forecaster.backtest(table, table.index[first - 1], steps=1)
    frame = frame[frame.node == node]
    return float(np.sqrt(np.mean((frame.forecast - frame.actual) ** 2)))
