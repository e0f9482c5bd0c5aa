"""Heat maps of a graph, alone or under the series."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from keras_gnl.data.tables import Tables
from keras_gnl.graphs import selection
from keras_gnl.plots import canvas
from keras_gnl.plots.snapshots import NO_EDGES, Snapshot, shown_nodes

MAX_MAPS = 8
LABELS_PER_INCH = 6
MIN_NODES_FOR_DOTS = 60
MAX_NODES_FOR_CELLS = 1000
"""Past this, the dots hide their cells, so that the dots alone are drawn."""


def heat_map(
    table: pd.DataFrame,
    time: Any = None,
    nodes: Iterable[Hashable] | None = None,
    run: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws a graph with a row for each source and a column for each target.

    Red is a positive weight, blue a negative one, and grey one with no sign.

    Args:
        table: A result of `graph`, or of `edges` for its selected pairs.
        time: The time to draw; by default, the mean over the listed times.
        nodes: The nodes to draw, in order; by default, all that have a row.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.

    Example:

    >>> graph = pd.DataFrame(
    ...     {"time": [0, 1], "source": "a", "target": "b", "weight": [1.0, 2.0]}
    ... )
    >>> heat_map(graph).get_title()
    'mean of 2 times'
    """
    names = shown_nodes(table, nodes)
    snapshot = Snapshot.of(selection.of_run(table, run), names, time)
    width, height = (6.5, 5) if len(names) <= 25 else (10, 8)
    ax = canvas.axes(ax, width, height, "compressed")
    _draw([ax], [snapshot], not selection.is_undirected(table))
    return ax


def heat_maps(
    table: Tables,
    graph: pd.DataFrame,
    times: Iterable | None = None,
    run: Hashable = None,
    ax: Axes | None = None,
) -> list[Axes]:
    """Draws the series, and under them the graph at a few times.

    Args:
        table: The series. Only the edges among its nodes are drawn.
        graph: A result of `graph`.
        times: Up to eight labels of the table; by default, a few evenly
            spaced times of the graph.
        run: The run to draw, if there are several.
        ax: The axes whose place to fill; by default, those of a new figure.

    Returns:
        The axes of the series, then those of each heat map. The maps share
        one colour scale.

    Example:

    >>> graph = pd.DataFrame(
    ...     {"time": [0, 1], "source": "a", "target": "b", "weight": [1.0, 2.0]}
    ... )
    >>> table = pd.DataFrame({"a": [1, 2], "b": [2, 4]})
    >>> series, below = heat_maps(table, graph, times=[1])
    """
    series = canvas.wide_run(table, run)
    selection.check_columns(graph, selection.GRAPH_COLUMNS)
    names = shown_nodes(graph, series.columns)
    if "run" in graph and run is not None:
        graph = graph[graph["run"] == run]  # A run may have no edge at all.
    graph = selection.of_run(graph, run)
    few = len(names) < MIN_NODES_FOR_DOTS
    labels = _labels(times, series.index, graph, 5 if len(names) <= 8 else 3)
    snapshots = [Snapshot.of(graph, names, t, series.index) for t in labels]

    side = min((12 if few else 14) / len(labels), 4.5)
    ax = canvas.axes(ax, max(side * len(labels), 8), side + 3.4)
    place = ax.get_subplotspec()
    if place is None:
        box = ax.get_position()
        place = ax.figure.add_gridspec(
            left=box.x0, right=box.x1, bottom=box.y0, top=box.y1
        )[0]
    rows = place.subgridspec(2, 1, height_ratios=[2.2, side])
    ax.set_subplotspec(rows[0])
    cells = rows[1].subgridspec(1, len(labels))
    maps = [ax.figure.add_subplot(cells[n]) for n in range(len(labels))]
    lines = canvas.draw_series(ax, series)
    canvas.legend(ax, lines, [str(line.get_label()) for line in lines])
    _draw(maps, snapshots, not selection.is_undirected(graph))
    for letter, label, below in zip("abcdefgh", labels, maps, strict=False):
        ax.axvline(label, color="k", linewidth=1, linestyle="--")
        ax.annotate(
            letter,
            (label, 1.02),
            xycoords=("data", "axes fraction"),
            ha="center",
            weight="bold",
        )
        # Squares in a tight row would push their labels off the figure.
        below.set_aspect("auto" if len(maps) > 2 else "equal")
        below.title.set_text(f"({letter}) {below.get_title()}")
    return [ax, *maps]


def _labels(
    times: Iterable | None, steps: pd.Index, graph: pd.DataFrame, usual: int
) -> list:
    """Returns the times to draw as labels of `steps`."""
    if times is None:
        listed = steps[steps.isin(graph["time"])] if len(graph) else steps
        if listed.empty:
            raise ValueError(
                f"The graph has no time from the table's {steps[0]} to "
                f"{steps[-1]}. Its first is {graph['time'].min()}."
            )
        middles = (np.arange(usual) + 0.5) * len(listed) / usual
        return list(listed[np.unique(middles.astype(int))])
    given = times if pd.api.types.is_list_like(times) else [times]
    labels = [selection.as_label(time, steps) for time in given]
    if not 1 <= len(labels) <= MAX_MAPS:
        raise ValueError(
            f"`times` must hold 1 to {MAX_MAPS} times. Received: {len(labels)}"
        )
    for label in labels:
        if label not in steps:
            raise ValueError(
                f"The table has no row at {label}. It runs from {steps[0]} to "
                f"{steps[-1]}."
            )
    return labels


def _draw(
    maps: Sequence[Axes], snapshots: Sequence[Snapshot], directed: bool
) -> None:
    """Draws heat maps on one scale, with a colour bar beside the last."""
    sizes = np.concatenate([s.sizes for s in snapshots])
    signs = np.concatenate([s.signs for s in snapshots])
    # Among many edges, a few strong ones would make all others pale.
    share = 1 if len(sizes) <= 300 else 0.95
    top = np.quantile(sizes, share) if len(sizes) else 1
    signed, plain = (
        mpl.cm.ScalarMappable(mpl.colors.Normalize(low, top), colours)
        for low, colours in ((-top, "RdBu_r"), (0, "Greys"))
    )
    for ax, snapshot in zip(maps, snapshots, strict=True):
        colours = np.where(
            snapshot.signs[..., None] != 0,
            signed.to_rgba(snapshot.sizes * snapshot.signs),
            plain.to_rgba(snapshot.sizes),
        )
        _draw_cells(ax, snapshot, colours)
        _name_nodes(ax, snapshot.nodes, first=ax is maps[0])
        ax.set_title(snapshot.title, fontsize="medium")
        ax.set_xlabel("target" if directed else "")
    maps[0].set_ylabel("source" if directed else "")
    label, clipped = snapshots[0].quantity, "both" if signs.any() else "max"
    if signs.any() and not signs.all():
        label += " (grey: no sign)"
    maps[-1].figure.colorbar(
        signed if signs.any() else plain,
        cax=maps[-1].inset_axes((1.05, 0, 0.04, 1)),
        label=label,
        extend=clipped if share < 1 else "neither",
    )


def _draw_cells(ax: Axes, snapshot: Snapshot, colours: np.ndarray) -> None:
    count, (source, target) = len(snapshot.nodes), snapshot.ends.T
    image = np.ones((1, 1, 4))
    if count <= MAX_NODES_FOR_CELLS:
        image = np.ones((count, count, 4))
        image[source, target] = colours
    if count:
        far = count - 0.5
        ax.imshow(image, interpolation="nearest", extent=(-0.5, far, far, -0.5))
    if count >= MIN_NODES_FOR_DOTS:
        # A lone cell would be a pixel or less.
        order = np.argsort(snapshot.sizes)
        ax.scatter(
            target[order], source[order], 6, colours[order], marker="s", lw=0
        )
    elif count:
        lines = np.arange(count - 1) + 0.5
        for draw in (ax.hlines, ax.vlines):
            draw(lines, -0.5, count - 0.5, "0.88", linewidth=0.5)
    if not snapshot.sizes.any():
        canvas.note(ax, NO_EDGES)


def _name_nodes(ax: Axes, nodes: list[str], first: bool) -> None:
    """Labels as many rows and columns as there is room for."""
    room = max(LABELS_PER_INCH * min(ax.bbox.size) / ax.figure.dpi, 8)
    ticks = range(0, len(nodes), 1 + int(max(len(nodes) - 1, 0) // room))
    texts = [canvas.short(nodes[tick]) for tick in ticks]
    style = {"fontsize": "small", **canvas.literal(texts)}
    upright = sum(len(text) + 1 for text in texts) <= 2 * room
    ax.set_xticks(ticks, texts, rotation=0 if upright else 90, **style)
    ax.set_yticks(ticks, texts, **style)
    ax.tick_params(length=2, labelleft=first)
