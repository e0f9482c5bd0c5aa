"""Scores an estimated graph against a simulation's true one."""

import numpy as np
import pandas as pd
import sklearn.metrics

from keras_gnl.data.simulate import Simulation


def average_precision(
    graph: pd.DataFrame, simulation: Simulation, times: pd.Index
) -> float:
    """Returns how well `abs(weight)` ranks the true edges, pooled over time.

    The graph at a time is scored against the edges that make the next row.
    Self-links are left out. 1 is perfect; chance is the share of true edges.

    Args:
        graph: A result of `Forecaster.graph` on the simulation's table.
        simulation: The simulation.
        times: The times to score. The table's last time has no next row.
    """
    nodes = simulation.table.columns
    truth = simulation.weights(simulation.table.index.get_indexer(times) + 1)
    graph = graph[graph["time"].isin(times)]
    estimate = np.zeros(truth.shape)
    estimate[
        times.get_indexer(graph["time"]),
        nodes.get_indexer(graph["source"]),
        nodes.get_indexer(graph["target"]),
    ] = graph["weight"].abs()
    pairs = ~np.eye(len(nodes), dtype=bool)
    return float(
        sklearn.metrics.average_precision_score(
            truth[:, pairs].ravel() != 0, estimate[:, pairs].ravel()
        )
    )
