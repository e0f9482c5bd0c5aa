"""Says who drives whom and when that changed, with the edges to draw."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import fclusterdata

from keras_gnl.report.data import Graphs
from keras_gnl.report.section import (
    Section,
    counted,
    number,
    pack,
    percent,
    quoted,
    time_texts,
)

MAX_WEIGHTS = 1_400_000
"""Edges times times in the page, a byte each: about 1.9 MB."""

NUM_LISTED = 6
"""Rows of a list of edges."""

FAINT_SHARE = 0.01
"""Edges under this share of the largest weight are not drawn or listed."""

MAX_NEIGHBOURS = 20
NUM_PARTNERS = 4
NO_GRAPH = Section(
    "No graph",
    "Unknown: this model has no graph. It forecasts each series alone.",
)
NUM_DRAWN = 16
NUM_SEARCHED = 2000
"""The search for the main change reads the edges that vary most."""

STEADY_SHARE = 0.1
"""A graph is steady when no edge moves by this share of the largest weight."""

SHARP_SHARE = 0.25
"""A change is sharp when this share of the graph's weight moves at once."""

STEADY = "It is steady"
NUM_NAMED = 3
"""Changes that a sentence lists."""


class Network:
    """The pairs that have an edge at some time, the strongest first.

    Attributes:
        nodes: The names of all nodes.
        times: The times at which the graph was read, as text.
        latest: For each time, the last one with data, or else the first.
        ends: The places in `nodes` of each edge's source and target, shaped
            `(2, edges)`.
        weights: Sparse array `(edges, times)`.
        strength: Each edge's mean absolute weight.
    """

    def __init__(self, graphs: Graphs, nodes: pd.Index) -> None:
        self.nodes, self.times = nodes, time_texts(graphs.times)
        places = pd.Series(range(len(self.times)), dtype=float)
        for gap in graphs.gaps:
            self.times[gap] += " (no data)"
            places[gap] = np.nan
        self.latest = places.ffill().bfill().to_numpy(int)
        source, target = (
            _places(nodes, graphs.edges[end]) for end in ("source", "target")
        )
        edge, pairs = pd.factorize(source * len(nodes) + target)
        weight = graphs.edges["weight"].to_numpy(float)
        strength = np.bincount(edge, np.abs(weight)) / len(self.times)
        order = np.argsort(-strength, kind="stable")
        self.strength = strength[order]
        self.ends = np.array(np.divmod(pairs[order], len(nodes)))
        self.weights = sparse.csr_array(
            (weight, (np.argsort(order)[edge], graphs.places())),
            (len(pairs), len(self.times)),
        )

    def __len__(self) -> int:
        return len(self.strength)

    def name(self, edge: int, joint: str = "→") -> str:
        """Returns an edge as text, source first."""
        return f" {joint} ".join(map(quoted, self.nodes[self.ends[:, edge]]))

    def holding(self, changes: pd.DataFrame | None) -> np.ndarray:
        """Returns the edges of the last graph that `changes` leave standing."""
        last = abs(self.weights[:, self.latest[-1:]]).toarray()[:, 0]
        holds = last > STEADY_SHARE * self.strength
        if changes is not None:
            ends = [
                _places(self.nodes, changes[e]) for e in ("source", "target")
            ]
            pairs = pd.MultiIndex.from_arrays(self.ends)
            holds &= ~pairs.isin(pd.MultiIndex.from_arrays(ends))
        return np.flatnonzero(holds)

    def ranked_nodes(self) -> np.ndarray:
        """Returns the nodes that have an edge, by their strongest one."""
        return pd.unique(self.ends.T.ravel())

    def strongest(self, end: int, nodes: np.ndarray, most: int) -> np.ndarray:
        """Returns the strongest edges that leave (0) or reach (1) each node."""
        edges = np.flatnonzero(np.isin(self.ends[end], nodes))
        return pd.Series(edges).groupby(self.ends[end, edges]).head(most).values

    def leaders(self, most: int) -> np.ndarray:
        """Returns the edges that are among the strongest at some time."""
        columns = abs(self.weights).tocsc()
        found = []
        for time in range(len(self.times)):
            part = slice(*columns.indptr[time : time + 2])
            sizes = pd.Series(columns.data[part], columns.indices[part])
            found.append(sizes.nlargest(most).index)
        return np.unique(np.concatenate(found))


def _places(nodes: pd.Index, names: pd.Series) -> np.ndarray:
    """Looks each distinct name up once, which is much faster for text."""
    codes, distinct = names.factorize()
    return nodes.get_indexer(distinct)[codes]


def drivers_section(
    lagged: Network | None,
    same_step: Network | None,
    shown: np.ndarray,
    needed: list[int],
    changes: pd.DataFrame | None,
) -> tuple[Section, np.ndarray]:
    """Answers who drives whom, and returns the nodes that its chart names.

    Args:
        lagged: The graph, or `None` for a model without one.
        same_step: Likewise, the same-step graph.
        shown: The series that can be picked.
        needed: Edges that another section draws.
        changes: As in `ReportData`.
    """
    if lagged is None:
        return NO_GRAPH, shown
    verdict = "No lagged edge"
    answer = "The model found no series whose past helps predict another."
    if lagged:
        holding = lagged.holding(changes)
        verdict = "No edge holds now"
        answer = (
            f"The strongest of {counted(len(lagged), 'edge')} is "
            f"{lagged.name(0)}, with a mean absolute weight of "
            f"{number(lagged.strength[0], 2)}."
        )
        if 0 not in holding:
            answer += " The last rows don't bear it out."
        if len(holding):
            verdict = f"{lagged.name(holding[0], 'drives')} most"
        if len(holding) and holding[0]:
            answer += f" The strongest that holds is {lagged.name(holding[0])}."
    elif not same_step:
        return Section(verdict, answer), shown
    chart, note, linked = _edges(lagged, shown, needed)
    if same_step:
        kept = same_step.strongest(1, shown, NUM_PARTNERS)
        linked = np.append(linked, same_step.ends[0, kept])
        chart["partners"] = {
            "ends": pack(same_step.ends[:, kept], "<i4"),
            "weights": pack(same_step.weights[kept].mean(axis=1)),
        }
        answer += (
            f" Within one step, {same_step.name(0, 'and')} move together most."
        )
        note += (
            " “Moves with” gives partial correlations within a step, averaged "
            f"over {counted(len(same_step.times), 'time')}."
        )
    return Section(verdict, answer, note, chart), linked


def _edges(
    network: Network, shown: np.ndarray, needed: list[int]
) -> tuple[dict[str, Any], str, np.ndarray]:
    """Returns the edges that fit the page, a note on them, and their nodes."""
    times = np.arange(len(network.times))
    room = MAX_WEIGHTS // (2 * len(shown) * len(times))
    most = np.clip(room, NUM_LISTED, MAX_NEIGHBOURS)
    parts = [network.strongest(end, shown, most) for end in (0, 1)]
    parts += [network.leaders(NUM_LISTED), np.array(needed, int)]
    kept = np.unique(np.concatenate(parts))
    stride = 1 + len(kept) * len(times) // MAX_WEIGHTS
    times = times[::-stride][::-1]
    weights = network.weights[kept].toarray()[:, times]
    units = np.abs(weights).max(axis=1, initial=1e-30) / 127
    chart = {
        "times": [network.times[time] for time in times],
        "places": times.tolist(),
        "gaps": (network.latest[times] != times).tolist(),
        "ends": pack(network.ends[:, kept], "<i4"),
        "units": pack(units),
        "weights": pack(np.round(weights / units[:, None]), "i1"),
        "needed": np.searchsorted(kept, needed).tolist(),
        "listed": NUM_LISTED,
        "faint": FAINT_SHARE,
    }
    note = (
        "An arrow runs from a series to one whose next values it helps "
        "predict. Red raises the target and blue lowers it; a wider arrow "
        f"has more weight. Those under {percent(FAINT_SHARE)} of the largest "
        "weight are left out, as are the weaker ones between other series. "
        "Click a blue name to pick its series."
    )
    if len(kept) < len(network):
        note += (
            f" The page holds {len(kept):,} of the {len(network):,} edges, "
            f"with each series' {most} strongest drivers and followers."
        )
    if stride > 1:
        note += f" The slider has {len(times)} of {len(network.times)} times."
    return chart, note, network.ends[:, kept].ravel()


def change_section(network: Network | None) -> Section:
    """Answers when the graph changed. The chart names the `edges` to draw."""
    if not network:
        return Section("No edge to change", "There is no edge to change.")
    if len(network.times) == 1:
        return Section("Unknown", "Unknown: the graph was read at one time.")
    weights = network.weights[:, network.latest]
    sizes = abs(weights).sum(axis=0)
    moved = abs(weights[:, 1:] - weights[:, :-1]).sum(axis=0)
    moved /= np.maximum(sizes[1:] + sizes[:-1], 1e-30)
    variance = weights.power(2).mean(axis=1) - weights.mean(axis=1) ** 2
    movers = np.argsort(-variance, kind="stable")[:NUM_SEARCHED]
    swing = (weights.max(axis=1) - weights.min(axis=1)).max()
    if swing < STEADY_SHARE * abs(weights).max():
        drawn, which = np.arange(min(NUM_DRAWN, len(network))), "are strongest"
        verdict = STEADY
        answer = (
            "The graph is steady: no edge moves by as much as "
            f"{percent(STEADY_SHARE)} of the largest weight."
        )
    else:
        verdict, answer, edge = _describe(network, movers, moved)
        drawn, which = np.union1d(movers[:NUM_DRAWN], edge), "vary most"
    note = (
        "The bars give the share of the graph's weight that moved since the "
        f"time before. The rows are the edges that {which}. Click a time to "
        f"see its graph. It was read at {len(network.times)} evenly spaced "
        "times, so briefer changes can be missed. Times at which most series "
        "have no data count as no change, but an edge can vanish while one of "
        "its series has none."
    )
    chart = {
        "times": network.times,
        "moved": pack(moved),
        "edges": drawn.tolist(),
        "rows": NUM_DRAWN,
    }
    return Section(verdict, answer, note, chart)


def with_changes(section: Section, changes: pd.DataFrame | None) -> Section:
    """Lets what the rows say overrule what the model's graph does."""
    if changes is None:
        if section.verdict != STEADY:
            return section
        return section._replace(
            verdict="Steady, but untested",
            answer=f"{section.answer} Whether the rows agree was not tested.",
        )
    changes = changes.sort_values("p_value")
    is_edge = changes["source"] != changes["target"]
    if is_edge.any():
        section = section._replace(
            verdict="The graph no longer holds",
            answer="The graph no longer holds for "
            f"{changes['target'][is_edge].nunique():,} series: "
            f"{_listed(changes[is_edge])}. The charts show what the model has "
            "learned, and an update would let it learn this.",
            warns=True,
        )
    if is_edge.all():
        return section
    unusual = f"Out of their usual range: {_listed(changes[~is_edge])}."
    return section._replace(answer=f"{section.answer} {unusual}")


def _listed(changes: pd.DataFrame) -> str:
    named = changes[:NUM_NAMED]
    texts = [
        f"the {row.change} of {quoted(row.target)} from {time} on"
        if row.source == row.target
        else f"{quoted(row.source)} → {quoted(row.target)} {row.change} "
        f"at {time}"
        for row, time in zip(named.itertuples(), time_texts(named), strict=True)
    ]
    more = len(changes) - len(named)
    return "; ".join(texts) + f"; and {more:,} more" * bool(more)


def _describe(
    network: Network, movers: np.ndarray, moved: np.ndarray
) -> tuple[str, str, int]:
    """Returns the verdict, the answer and the edge that it names."""
    weights = network.weights[movers].toarray().T[network.latest]
    times = network.times
    centered = weights - weights.mean(axis=0)
    # The sum of squares that each split explains by a mean on either side.
    before = np.arange(1, len(weights))
    explained = np.square(centered.cumsum(axis=0)[:-1]).sum(axis=1) * (
        1 / before + 1 / before[::-1]
    )
    # A change that spans several times counts once.
    sharp = np.diff(np.r_[0, moved >= SHARP_SHARE, 0])
    starts, ends = np.flatnonzero(sharp > 0), np.flatnonzero(sharp < 0)
    # It did not last if it went back and forth for much of its way.
    way = np.r_[0, np.abs(np.diff(weights, axis=0)).sum(axis=1).cumsum()]
    net = np.abs(weights[ends] - weights[starts]).sum(axis=1)
    lasts = net > (way[ends] - way[starts]) / 2
    flips = np.c_[starts, ends][~lasts]
    starts, ends = starts[lasts], ends[lasts]
    if explained.max() > np.square(centered).sum() / 2:
        first = int(explained.argmax())
        last = first + 1
        old, new = weights[:last].mean(axis=0), weights[last:].mean(axis=0)
        verdict, opening = f"It shifted by {times[last]}", "A lasting shift"
    else:
        if len(starts):
            first, last = starts[-1], ends[-1]
            verdict = counted(len(starts), "sharp change")
            kinds = _count_graphs(np.split(weights, ends))
            among = f", among {kinds} recurring graphs"
            opening = (
                f"There {'was' if len(starts) == 1 else 'were'} {verdict}"
                f"{among if 1 < kinds <= len(starts) / 2 + 1 else ''}. The last"
            )
        else:
            first = int(np.square(np.diff(weights, axis=0)).sum(1).argmax())
            last, verdict = first + 1, "No lasting change"
            opening = "Edges move, but no sharp change lasts. The largest jump"
        old, new = weights[first], weights[last]
    column = np.abs(new - old).argmax()
    edge = int(movers[column])
    first = network.latest[first]
    answer = (
        f"{opening} came between {times[first]} and {times[last]}, when "
        f"{network.name(edge)} went from {number(old[column], 2)} to "
        f"{number(new[column], 2)}."
    )
    if len(flips):
        since, until = (times[place] for place in flips[-1])
        answer += f" From {since} to {until} the graph went back and forth."
    return verdict, answer, edge


def _count_graphs(segments: list[np.ndarray]) -> int:
    """Counts the segments' graphs, taking as one those that differ little."""
    usual = np.array([np.median(part, axis=0) for part in segments])
    # With a column for each sign, this distance is the share that moved.
    parts = np.hstack([usual, -usual]).clip(1e-30)
    return int(fclusterdata(parts, SHARP_SHARE, "distance", "braycurtis").max())
