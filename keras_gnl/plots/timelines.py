"""Edge weights and regimes along time."""

from collections.abc import Hashable, Iterable

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from keras_gnl.data.tables import Tables, as_time_index, name_text
from keras_gnl.graphs import selection
from keras_gnl.plots import canvas
from keras_gnl.plots.snapshots import ENDS, NO_EDGES, places, shown_nodes

DEFAULT_EDGES = 6
MAX_LANE_NAMES = 25
REGIME_COLUMNS = ["start", "end", "regime"]


def edge_weights(
    graph: pd.DataFrame,
    pairs: Iterable[tuple[Hashable, Hashable]] | None = None,
    times: Iterable | None = None,
    run: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws the weights of a few edges over time, as zero where one is off.

    Args:
        graph: A result of `graph`.
        pairs: The `(source, target)` of each edge; by default, the six with
            the greatest mean absolute weight.
        times: All times at which the graph was computed. A time with no edge
            at all has no row; without `times`, lines break at long stretches
            of them.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.

    Example:

    >>> graph = pd.DataFrame(
    ...     {"time": [0, 1], "source": "a", "target": "b", "weight": [1.0, 2.0]}
    ... )
    >>> edge_weights(graph).lines[0].get_ydata().tolist()
    [1.0, 2.0]
    """
    selection.check_columns(graph, selection.GRAPH_COLUMNS)
    nodes = shown_nodes(graph, None)
    graph = selection.of_run(graph, run)
    undirected = selection.is_undirected(graph)
    source, target = (places(graph[end], nodes) for end in ENDS)
    if pairs is None:
        once = source < target if undirected else slice(None)
        totals = (
            graph["weight"].abs()[once].groupby([source[once], target[once]])
        )
        chosen = list(totals.sum().nlargest(DEFAULT_EDGES).index)
    else:
        chosen = [_pair_places(pair, nodes) for pair in pairs]
    steps = _steps(graph, times)
    ax = canvas.axes(ax, 10, 3.8)
    lines, texts = [], []
    for j, i in chosen:
        rows = graph[(source == j) & (target == i)].set_index("time")
        weights = rows["weight"].reindex(steps, fill_value=0)
        if times is None:
            weights = _broken_at_gaps(weights)
        unsigned = "sign" in rows and len(rows) and not rows["sign"].any()
        lines += ax.plot(weights, linewidth=1.4, marker="." * (len(steps) < 30))
        link = " – " if undirected else " → "
        text = canvas.short(nodes[j]) + link + canvas.short(nodes[i])
        texts.append(text + " (no sign)" * bool(unsigned))
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    ax.set_ylabel("weight")
    if lines:
        canvas.time_axis(ax, steps)
        canvas.legend(ax, lines, texts)
    else:
        canvas.note(ax, NO_EDGES)
    return ax


def regimes(
    spells: pd.DataFrame,
    table: Tables | None = None,
    run: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws each episode of a regime as a band in that regime's colour.

    Args:
        spells: The episodes, as `start, end, regime[, run]`.
        table: Series to draw over the bands of one run. Without them, each
            regime has a lane; with several runs, each run has.
        run: The one run to draw.
        ax: The axes to draw on; by default, those of a new figure.

    Example:

    >>> episodes = {"start": [0, 5], "end": [4, 9], "regime": [0, 1]}
    >>> len(regimes(pd.DataFrame(episodes)).patches)
    2
    """
    selection.check_columns(spells, REGIME_COLUMNS)
    numbers = sorted(spells["regime"].unique().tolist())
    palette = mpl.colormaps["tab10" if len(numbers) <= 10 else "tab20"]
    colour = {k: palette(n % palette.N) for n, k in enumerate(numbers)}
    series = None if table is None else canvas.wide_run(table, run)
    if series is not None or run is not None:
        spells = selection.of_run(spells, run)
    by = "run" if "run" in spells and spells["run"].nunique() > 1 else "regime"
    lanes = spells["run"].unique().tolist() if by == "run" else numbers
    height = 3.8 if series is not None else min(1.3 + 0.3 * len(lanes), 8)
    ax = canvas.axes(ax, 10, height)
    lines = [] if series is None else canvas.draw_series(ax, series)
    alpha = 1 if series is None else 0.22
    for band in _joined(spells).to_dict("records"):
        bottom, top = 0.0, 1.0
        if series is None:
            top = 1 - (lanes.index(band[by]) + 0.1) / len(lanes)
            bottom = top - 0.8 / len(lanes)
        ax.axvspan(
            band["start"], band["end"], bottom, top,
            color=colour[band["regime"]], alpha=alpha, lw=0, zorder=0,
        )  # fmt: skip
    if spells.empty:
        canvas.note(ax, "no episodes listed")
        return ax
    canvas.time_axis(ax, pd.Index(spells["start"]))
    if series is None:
        ticks = range(0, len(lanes), 1 + len(lanes) // MAX_LANE_NAMES)
        texts = [canvas.short(lanes[tick]) for tick in ticks]
        ax.set_yticks(ticks, texts, **canvas.literal(texts))
        ax.set(ylabel=by, ylim=(len(lanes) - 0.5, -0.5))
    if series is not None or by == "run":
        bands = [
            mpl.patches.Patch(color=colour[k], alpha=alpha, label=f"regime {k}")
            for k in numbers
        ]
        handles = bands + lines
        canvas.legend(ax, handles, [str(h.get_label()) for h in handles])
    return ax


def _pair_places(pair: object, nodes: list[str]) -> tuple[int, int]:
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
        raise ValueError(
            f"`pairs` must hold (source, target) pairs. Received: {pair!r}"
        )
    for name in pair:
        if name_text(name) not in nodes:
            raise ValueError(f"The graph has no edge at the node {name!r}.")
    return nodes.index(name_text(pair[0])), nodes.index(name_text(pair[1]))


def _steps(graph: pd.DataFrame, times: Iterable | None) -> pd.Index:
    """Returns the times to draw, in order."""
    listed = pd.Index(graph["time"].unique()).sort_values()
    if times is None:
        return listed
    steps = as_time_index(times).unique().sort_values()
    if len(listed) and not listed.isin(steps).any():
        raise ValueError(
            f"`times` holds none of the graph's times, such as {listed[0]}."
        )
    return steps


def _broken_at_gaps(weights: pd.Series) -> pd.Series:
    """Adds a NaN in each gap that is far longer than a weekend among days."""
    gaps = weights.index.to_series().diff().shift(-1)
    long = gaps[gaps > 5 * gaps.median()] if len(gaps) > 1 else gaps[:0]
    if long.empty:
        return weights
    return weights.reindex(weights.index.union(long.index + long / 2))


def _joined(episodes: pd.DataFrame) -> pd.DataFrame:
    """Stretches each episode to the next one's start, as its last row does."""
    episodes = episodes.sort_values("start")
    runs = episodes["run"] if "run" in episodes else np.zeros(len(episodes))
    following = episodes.groupby(runs, observed=True)["start"].shift(-1)
    return episodes.assign(end=following.fillna(episodes["end"]))
