"""Finds the strongest edges of the graph and the time when they changed."""

import numpy as np
import pandas as pd

from keras_gnl.report.section import Section, axis_values, number, pack, percent

# Sources and targets in the heat map: about 1.7 MB at 200 times.
MAX_SIDE = 40
NUM_LISTED = 10
NUM_LINES = 6
# The search for a change reads this many of the edges that move most.
NUM_SEARCHED = 2000
# A graph is steady when no edge moves by this share of the largest weight.
STEADY_SHARE = 0.1


class Edges:
    """A long table of edges, each numbered `source * num_nodes + target`.

    Attributes:
        rows: The `time` position, `edge` number, `weight` and absolute
            `strength` of each row of the graph.
        strength: Mean absolute weight of each edge, largest first.
        swing: Range of each edge's weight over time, largest first.
    """

    def __init__(
        self, graph: pd.DataFrame, times: pd.Index, nodes: pd.Index
    ) -> None:
        self.nodes = nodes
        self.times = axis_values(times)
        weight = graph["weight"].to_numpy(float)
        self.rows = pd.DataFrame(
            {
                "time": times.get_indexer(graph["time"]),
                "edge": nodes.get_indexer(graph["source"]) * len(nodes)
                + nodes.get_indexer(graph["target"]),
                "weight": weight,
                "strength": np.abs(weight),
            }
        )
        groups = self.rows.groupby("edge")
        strength = groups["strength"].sum() / len(times)
        # An edge weighs zero at the times when it has no row.
        always = groups.size() == len(times)
        low, high = groups["weight"].min(), groups["weight"].max()
        swing = high.where(always, high.clip(lower=0)) - low.where(
            always, low.clip(upper=0)
        )
        self.strength = strength.sort_values(ascending=False, kind="stable")
        self.swing = swing.sort_values(ascending=False, kind="stable")

    def weights(self, edges: np.ndarray) -> np.ndarray:
        """Returns the weights of distinct `edges`, shaped `(times, edges)`."""
        rows = self.rows[self.rows["edge"].isin(edges)]
        dense = np.zeros((len(self.times), len(edges)))
        columns = pd.Index(edges).get_indexer(rows["edge"])
        dense[rows["time"], columns] = rows["weight"]
        return dense

    def name(self, edge: int) -> str:
        """Returns the edge as text, source first."""
        source, target = divmod(edge, len(self.nodes))
        return f"“{self.nodes[source]}” → “{self.nodes[target]}”"


def drivers_section(edges: Edges) -> Section:
    """Answers who drives whom."""
    if edges.rows.empty:
        return Section("The model found no edge between the series.", "", None)
    num_nodes = len(edges.nodes)
    ranked = edges.strength.index.to_numpy()
    note = (
        "An edge means that the source's past helps predict the target; it "
        "isn't proof of cause. The size of a weight ranks the influence and "
        "its sign is that of the effect."
    )
    sources = targets = np.arange(num_nodes)
    if num_nodes > MAX_SIDE:
        sources, targets = (
            np.sort(pd.unique(ends)[:MAX_SIDE])
            for ends in np.divmod(ranked, num_nodes)
        )
        note += (
            f" Of {num_nodes:,} series, the map holds the {len(sources)} "
            f"sources and {len(targets)} targets of the edges that are "
            "strongest on average. The list covers all series."
        )
    listed: list[list[list[int | str]]] = [[] for _ in edges.times]
    for time, rows in edges.rows.groupby("time"):
        top = rows.nlargest(NUM_LISTED, "strength")
        listed[time] = [
            [*divmod(edge, num_nodes), number(weight, 3)]
            for edge, weight in zip(top["edge"], top["weight"], strict=True)
        ]
    cells = edges.weights((sources[:, None] * num_nodes + targets).ravel())
    chart = {
        "times": edges.times,
        "sources": sources.tolist(),
        "targets": targets.tolist(),
        "weights": pack(cells),
        "limit": np.abs(cells).max(),
        "listed": listed,
    }
    answer = (
        f"The strongest influence is {edges.name(ranked[0])}, with a mean "
        f"absolute weight of {number(edges.strength.iloc[0], 3)}."
    )
    return Section(answer, note, chart)


def change_section(edges: Edges) -> Section:
    """Answers when the graph changed."""
    if edges.rows.empty:
        return Section("The graph is empty, so nothing changed.", "", None)
    if len(edges.times) == 1:
        return Section("Unknown: the graph was read at one time.", "", None)
    lines = edges.strength.index[:NUM_LINES].tolist()
    note = (
        f"Shows the strongest {len(lines)} of {len(edges.strength):,} edges "
        f"at {len(edges.times)} evenly spaced times; changes between those "
        "times are not seen."
    )
    marked = []
    if edges.swing.iloc[0] < STEADY_SHARE * edges.rows["strength"].max():
        answer = (
            "The graph is steady: no edge moves by as much as "
            f"{percent(STEADY_SHARE)} of the largest weight."
        )
    else:
        answer, edge, time = _main_change(edges)
        marked = edges.times[time - 1 : time + 1]
        if edge not in lines:
            lines.append(edge)
            note += " The edge named above is drawn too."
        if len(edges.swing) > NUM_SEARCHED:
            note += f" The {NUM_SEARCHED:,} edges that move most set the time."
    chart = {
        "times": edges.times,
        "edges": [divmod(edge, len(edges.nodes)) for edge in lines],
        "weights": pack(edges.weights(np.array(lines)).T),
        "marked": marked,
    }
    return Section(answer, note, chart)


def _main_change(edges: Edges) -> tuple[str, int, int]:
    """Returns a sentence, its edge and the first time after the change."""
    movers = edges.swing.index[:NUM_SEARCHED].to_numpy()
    weights = edges.weights(movers)
    centered = weights - weights.mean(axis=0)
    # The sum of squares that each split explains by a mean on either side.
    before = np.arange(1, len(weights))
    explained = np.square(centered.cumsum(axis=0)[:-1]).sum(axis=1) * (
        1 / before + 1 / before[::-1]
    )
    if explained.max() > np.square(centered).sum() / 2:
        time = int(explained.argmax()) + 1
        old, new = weights[:time].mean(axis=0), weights[time:].mean(axis=0)
        opening, verb = "The clearest shift came", "went on average"
    else:
        jumps = np.square(np.diff(weights, axis=0)).sum(axis=1)
        time = int(jumps.argmax()) + 1
        old, new = weights[time - 1], weights[time]
        opening = "No single lasting shift stands out; the largest jump came"
        verb = "went"
    column = np.abs(new - old).argmax()
    edge = int(movers[column])
    answer = (
        f"{opening} between {edges.times[time - 1]} and {edges.times[time]}, "
        f"when {edges.name(edge)} {verb} from {number(old[column], 3)} to "
        f"{number(new[column], 3)}."
    )
    return answer, edge, time
