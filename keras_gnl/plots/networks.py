"""The graph as nodes and arrows."""

from collections.abc import Hashable, Iterable
from typing import Any

import matplotlib as mpl
import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib.axes import Axes

from keras_gnl.checks import check_count
from keras_gnl.data.tables import list_names, name_text
from keras_gnl.graphs import selection
from keras_gnl.plots import canvas
from keras_gnl.plots.snapshots import NO_EDGES, Snapshot, shown_nodes

SIGNS = {
    1: ("#c0392b", "positive"),
    -1: ("#2166ac", "negative"),
    0: ("0.35", "no sign"),
}
MAX_NAMES = 30
MAX_NODES_IN_A_RING = 12
MAX_NODES_BY_DISTANCE = 400


def network(
    table: pd.DataFrame,
    time: Any = None,
    coordinates: pd.DataFrame | None = None,
    nodes: Iterable[Hashable] | None = None,
    most_edges: int = 300,
    run: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws an arrow from each source to its target, as wide as its weight.

    Edges that are all listed both ways with equal weights are plain lines.
    Red is a positive weight, blue a negative one, and grey one with no sign.
    Among more than 30 nodes, only the most connected are named.

    Args:
        table: A result of `graph`, or of `edges` for its selected pairs.
        time: The time to draw; by default, the mean over the listed times.
        coordinates: The columns `longitude, latitude` or `x, y`, with the
            nodes as the index or in a column `node`. Among up to 30 nodes,
            those that would overlap are moved apart. By default, a few nodes
            lie on a ring, and more are placed by their edges. Past 400, only
            those at a drawn edge get a place.
        nodes: The nodes to draw; by default, all that have a row.
        most_edges: How many of the strongest edges to draw.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.

    Example:

    >>> graph = pd.DataFrame(
    ...     {"time": [0, 1], "source": "a", "target": "b", "weight": [1.0, 2.0]}
    ... )
    >>> [name.get_text() for name in network(graph, time=1).texts]
    ['a', 'b']
    """
    check_count("most_edges", most_edges)
    names = shown_nodes(table, nodes)
    table = selection.of_run(table, run)
    snapshot = Snapshot.of(table, names, time)
    directed = not selection.is_undirected(table)
    if not directed:
        snapshot = snapshot.take(np.less_equal(*snapshot.ends.T))
    drawn = snapshot.take(
        np.argsort(-snapshot.sizes, kind="stable")[:most_edges]
    )
    few = len(names) <= MAX_NAMES
    if coordinates is None:
        points, aspect = place_by_edges(len(names), drawn.ends), 1.0
    else:
        points, aspect = place_by_coordinates(coordinates, names)
    if few:
        points = spread(points)
    ax = canvas.axes(ax, *((6.5, 5.5) if few else (11, 8.5)))
    radius = 7 if few else 2
    ax.scatter(
        points[:, 0],
        points[:, 1],
        (2 * radius) ** 2,
        "0.93",
        edgecolors="0.3",
        lw=radius / 7,
    )
    ax.margins(0.12 if few else 0.04)
    ax.set_aspect(aspect, adjustable="datalim")
    ax.set_axis_off()

    answered = np.isin(
        drawn.ends @ (1, len(names)), snapshot.ends @ (len(names), 1)
    )
    for edge in reversed(range(len(drawn.ends))):
        source, target = drawn.ends[edge]
        share = drawn.sizes[edge] / drawn.sizes[0]
        both_ways = directed and answered[edge]
        arrow = mpl.patches.FancyArrowPatch(
            points[source],
            points[target],
            arrowstyle="-|>" if directed else "-",
            connectionstyle=f"arc3,rad={0.15 * both_ways}",
            mutation_scale=(10 + 8 * share) if few else (5 + 4 * share),
            shrinkA=radius + few,
            shrinkB=radius + few,
            linewidth=0.4 + (3 if few else 1.6) * share,
            color=SIGNS[drawn.signs[edge]][0],
            alpha=0.45 + 0.5 * share,
        )
        ax.add_artist(arrow)
    _name_nodes(ax, snapshot, points, radius)
    _explain(ax, drawn, len(snapshot.ends))
    return ax


def place_by_edges(num_nodes: int, edges: np.ndarray) -> np.ndarray:
    """Returns points `(nodes, 2)`: linked nodes together, a few on a ring.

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


def place_by_coordinates(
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


def _name_nodes(
    ax: Axes, snapshot: Snapshot, points: np.ndarray, radius: float
) -> None:
    """Names all of a few nodes; of many, hubs that lie apart."""
    placed = np.isfinite(points[:, 0])
    if not placed.any():
        return
    spans = np.ptp(points[placed], axis=0)
    scaled = points / np.where(spans > 0, spans, 1)
    named = list(range(len(points)))
    if len(points) > MAX_NAMES:
        named = _hubs(snapshot, scaled)
    texts = [canvas.short(snapshot.nodes[node]) for node in named]
    style = canvas.literal(texts)
    halo = patheffects.withStroke(linewidth=2.5, foreground="white")
    for node, text in zip(named, texts, strict=True):
        # The name goes on the side that faces away from the nearest nodes.
        away = scaled[node] - scaled[placed]
        away = (away.T / (1e-9 + (away**2).sum(axis=1) ** 1.5)).sum(axis=1)
        angle = np.arctan2(away[1], away[0])
        x, y = np.round([np.cos(angle), np.sin(angle)]).astype(int)
        ax.annotate(
            text,
            points[node],
            (radius + 3) * np.array([x, y]) / np.hypot(x, y),
            textcoords="offset points",
            ha=("right", "center", "left")[x + 1],
            va=("top", "center", "bottom")[y + 1],
            fontsize="medium" if len(points) <= MAX_NAMES else "small",
            path_effects=[halo],
            **style,
        )


def _hubs(snapshot: Snapshot, scaled: np.ndarray) -> list[int]:
    """Returns the most connected nodes that have room for a name."""
    degrees = np.bincount(
        snapshot.ends.ravel(), snapshot.sizes.repeat(2), len(scaled)
    )
    free = (degrees > 0) & np.isfinite(scaled[:, 0])
    hubs: list[int] = []
    while free.any() and len(hubs) < MAX_NAMES // 2:
        hub = int(np.argmax(degrees * free))
        hubs.append(hub)
        free &= (np.abs(scaled - scaled[hub]) > (0.12, 0.06)).any(axis=1)
    return hubs


def _explain(ax: Axes, drawn: Snapshot, total: int) -> None:
    """Says what the colours and widths mean, and how much is left out."""
    parts = [drawn.title]
    if not total:
        parts.append(NO_EDGES)
    elif len(drawn.ends) < total:
        parts.append(f"the strongest {len(drawn.ends):,} of {total:,} edges")
    ax.set_title(", ".join(filter(None, parts)), fontsize="medium")
    if not total:
        return
    signs = set(drawn.signs)
    keys = [SIGNS[sign] for sign in SIGNS if sign in signs and any(signs)]
    keys.append(("none", f"widest line: {drawn.sizes.max():.2g}"))
    canvas.legend(
        ax,
        [mpl.lines.Line2D([], [], color=colour, lw=2) for colour, _ in keys],
        [text for _, text in keys],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=len(keys),
    )
