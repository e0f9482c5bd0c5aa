"""A network in which `c` takes the place of `a` as the driver of `b`."""

import numpy as np
import pandas as pd

import keras_gnl as gnl


def rewired(num_rows, during=(), num_nodes=8, seed=0):
    """Returns hourly series with noise of size 1; `c` drives `during` rows."""
    table = gnl.simulate.replaced_edge(num_nodes, num_rows, during, seed).table
    names = [*"abcdefgh", *(f"v{n}" for n in range(8, num_nodes))]
    hours = pd.date_range("2024-01-01", periods=num_rows, freq="h")
    return pd.DataFrame(50 + table.to_numpy(), hours, names[:num_nodes])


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
