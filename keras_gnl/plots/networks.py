"""The graph as nodes and arrows."""

from collections.abc import Hashable, Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib.axes import Axes

from keras_gnl.checks import check_count
from keras_gnl.graphs import selection
from keras_gnl.plots import canvas, layouts
from keras_gnl.plots.snapshots import NO_EDGES, Snapshot, shown_nodes

SIGNS = {
    1: ("#c0392b", "positive"),
    -1: ("#2166ac", "negative"),
    0: ("0.35", "no sign"),
}
MOST_NAMES = 30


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
            lie on a ring, and more are placed by their edges.
        nodes: The nodes to draw; by default, all that have a row.
        most_edges: How many of the strongest edges to draw.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.
    """
    check_count("most_edges", most_edges)
    names = shown_nodes(table, nodes)
    table = selection.of_run(table, run)
    snapshot = Snapshot.of(table, names, time)
    directed = not selection.is_undirected(table)
    sizes = snapshot.sizes if directed else np.triu(snapshot.sizes)
    edges = _strongest(sizes, most_edges)
    few = len(names) <= MOST_NAMES
    if coordinates is None:
        points, aspect = layouts.by_edges(len(names), edges), 1.0
    else:
        points, aspect = layouts.by_coordinates(coordinates, names)
    if few:
        points = layouts.spread(points)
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

    for source, target in edges[::-1]:
        share = sizes[source, target] / sizes.max()
        both_ways = directed and sizes[target, source] > 0
        arrow = mpl.patches.FancyArrowPatch(
            points[source],
            points[target],
            arrowstyle="-|>" if directed else "-",
            connectionstyle=f"arc3,rad={0.15 * both_ways}",
            mutation_scale=(10 + 8 * share) if few else (5 + 4 * share),
            shrinkA=radius + few,
            shrinkB=radius + few,
            linewidth=0.4 + (3 if few else 1.6) * share,
            color=SIGNS[snapshot.signs[source, target]][0],
            alpha=0.45 + 0.5 * share,
        )
        ax.add_artist(arrow)
    _name_nodes(ax, snapshot, points, radius)
    _explain(ax, snapshot, edges, int(np.count_nonzero(sizes)))
    return ax


def _strongest(sizes: np.ndarray, count: int) -> np.ndarray:
    """Returns the `(source, target)` of the largest non-zero entries."""
    order = np.argsort(-sizes[sizes > 0], kind="stable")
    return np.argwhere(sizes > 0)[order[:count]]


def _name_nodes(
    ax: Axes, snapshot: Snapshot, points: np.ndarray, radius: float
) -> None:
    """Names all of a few nodes; of many, hubs that lie apart."""
    if not len(points):
        return
    spans = np.ptp(points, axis=0)
    scaled = (points - points.mean(axis=0)) / np.where(spans > 0, spans, 1)
    named = list(range(len(points)))
    if len(points) > MOST_NAMES:
        degrees, named = (snapshot.sizes + snapshot.sizes.T).sum(axis=0), []
        for node in np.argsort(-degrees):
            apart = np.abs(scaled[named] - scaled[node]) > (0.12, 0.06)
            if degrees[node] and apart.any(axis=1).all():
                named.append(node)
        named = named[: MOST_NAMES // 2]
    texts = [canvas.short(snapshot.nodes[node]) for node in named]
    style = canvas.literal(texts)
    halo = patheffects.withStroke(linewidth=2.5, foreground="white")
    for node, text in zip(named, texts, strict=True):
        # The name goes on the side that faces away from the nearest nodes.
        away = scaled[node] - scaled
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
            fontsize="medium" if len(points) <= MOST_NAMES else "small",
            path_effects=[halo],
            **style,
        )


def _explain(
    ax: Axes, snapshot: Snapshot, edges: np.ndarray, total: int
) -> None:
    """Says what the colours and widths mean, and how much is left out."""
    parts = [snapshot.title]
    if not total:
        parts.append(NO_EDGES)
    elif len(edges) < total:
        parts.append(f"the strongest {len(edges):,} of {total:,} edges")
    ax.set_title(", ".join(filter(None, parts)), fontsize="medium")
    if not total:
        return
    signs = set(snapshot.signs[tuple(edges.T)])
    keys = [SIGNS[sign] for sign in SIGNS if sign in signs and any(signs)]
    keys.append(("none", f"widest line: {snapshot.sizes.max():.2g}"))
    canvas.legend(
        ax,
        [mpl.lines.Line2D([], [], color=colour, lw=2) for colour, _ in keys],
        [text for _, text in keys],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=len(keys),
    )
