"""Where the nodes of a network go, as points `(nodes, 2)`."""

import networkx as nx
import numpy as np
import pandas as pd

from keras_gnl.data.tables import list_names, name_text
from keras_gnl.graphs import selection

MAX_NODES_IN_A_RING = 12
MAX_NODES_BY_DISTANCE = 400


def by_edges(num_nodes: int, edges: np.ndarray) -> np.ndarray:
    """Returns points that put linked nodes together, or a few on a ring.

    A layout's time grows with the square of its nodes. So among many, those
    without an edge get NaN.
    """
    few = num_nodes <= MAX_NODES_BY_DISTANCE
    graph = nx.empty_graph(num_nodes if few else 0)
    graph.add_edges_from(edges.tolist())
    if num_nodes <= MAX_NODES_IN_A_RING or not len(edges):
        found = nx.circular_layout(graph)
    elif few:
        hops = nx.floyd_warshall_numpy(graph)
        # Separate parts would otherwise be pushed infinitely far apart.
        hops = np.minimum(hops, max(4, 0.75 * hops[np.isfinite(hops)].max()))
        distances = {
            node: dict(enumerate(row)) for node, row in enumerate(hops)
        }
        found = nx.kamada_kawai_layout(graph, distances)
    else:
        found = nx.spring_layout(graph, seed=0)
    points = np.full((num_nodes, 2), np.nan)
    points[list(found)] = np.reshape(list(found.values()), (-1, 2))
    return points


def by_coordinates(
    coordinates: pd.DataFrame, nodes: list[str]
) -> tuple[np.ndarray, float]:
    """Returns the nodes' points, and the length of a unit of y over x's."""
    degrees, plane = ["longitude", "latitude"], ["x", "y"]
    selection.check_columns(pd.DataFrame(coordinates)[:0], degrees, plane)
    columns = degrees if set(degrees) <= set(coordinates) else plane
    if "node" in coordinates:
        coordinates = coordinates.set_index("node")
    points = coordinates[columns].rename(index=name_text)
    if points.index.has_duplicates:
        repeated = list_names(points.index[points.index.duplicated()])
        raise ValueError(f"`coordinates` lists {repeated} more than once.")
    points = points.reindex(nodes).astype(float)
    lacking = points.index[~np.isfinite(points).all(axis=1)]
    if len(lacking):
        raise ValueError(
            f"`coordinates` lacks the nodes {list_names(lacking)}."
        )
    if columns is plane or points.empty:
        return points.to_numpy(), 1.0
    shrink = np.cos(np.radians(points["latitude"].mean()))
    return points.to_numpy(), 1 / max(shrink, 0.1)


def spread(points: np.ndarray) -> np.ndarray:
    """Moves apart the points that lie too close for an arrow between them."""
    if len(points) < 2:
        return points
    room = 0.3 * (np.ptp(points, axis=0).max() or 1) / np.sqrt(len(points))
    # Points that coincide need a direction in which to part.
    nudge = 1e-6 * room * np.random.default_rng(0).normal(size=points.shape)
    for _ in range(50):
        apart = (points + nudge)[:, None] - (points + nudge)
        lengths = np.linalg.norm(apart, axis=-1, keepdims=True) + 1e-12 * room
        points = points + (apart * (room / lengths - 1).clip(0)).sum(axis=1) / 4
    return points
