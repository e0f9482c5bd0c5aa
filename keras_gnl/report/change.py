"""Finds the times at which the graph changed."""

import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from keras_gnl.report.network import Network
from keras_gnl.report.section import Section, counted, number, pack, percent

NUM_DRAWN = 16
NUM_SEARCHED = 2000
"""The search for the main change reads the edges that vary most."""

STEADY_SHARE = 0.1
"""A graph is steady when no edge moves by this share of the largest weight."""

SHARP_SHARE = 0.25
"""A change is sharp when this share of the graph's weight moves at once."""


def change_section(network: Network | None) -> Section:
    """Answers when the graph changed. The chart names the `edges` to draw."""
    if not network:
        return Section("No edge to change", "There is no edge to change.")
    if len(network.times) == 1:
        return Section("Unknown", "Unknown: the graph was read at one time.")
    weights = network.weights
    sizes = abs(weights).sum(axis=0)
    moved = abs(weights[:, 1:] - weights[:, :-1]).sum(axis=0)
    moved /= np.maximum(sizes[1:] + sizes[:-1], 1e-30)
    variance = weights.power(2).mean(axis=1) - weights.mean(axis=1) ** 2
    movers = np.argsort(-variance, kind="stable")[:NUM_SEARCHED]
    swing = (weights.max(axis=1) - weights.min(axis=1)).max()
    if swing < STEADY_SHARE * abs(weights).max():
        drawn, which = np.arange(min(NUM_DRAWN, len(network))), "are strongest"
        verdict = "It is steady"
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
        "times, so briefer changes can be missed. An edge can also vanish "
        "while one of its series has no values."
    )
    chart = {
        "times": network.times,
        "moved": pack(moved),
        "edges": drawn.tolist(),
        "rows": NUM_DRAWN,
    }
    return Section(verdict, answer, note, chart)


def _describe(
    network: Network, movers: np.ndarray, moved: np.ndarray
) -> tuple[str, str, int]:
    """Returns the verdict, the answer and the edge that it names."""
    weights, times = network.weights[movers].toarray().T, network.times
    centered = weights - weights.mean(axis=0)
    # The sum of squares that each split explains by a mean on either side.
    before = np.arange(1, len(weights))
    explained = np.square(centered.cumsum(axis=0)[:-1]).sum(axis=1) * (
        1 / before + 1 / before[::-1]
    )
    # A change that spans several times counts once.
    sharp = np.diff(np.r_[0, moved >= SHARP_SHARE, 0])
    starts, ends = np.flatnonzero(sharp > 0), np.flatnonzero(sharp < 0)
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
            last, verdict = first + 1, "No sharp change"
            opening = (
                "Edges move, but most of the graph holds. Its largest jump"
            )
        old, new = weights[first], weights[last]
    column = np.abs(new - old).argmax()
    edge = int(movers[column])
    answer = (
        f"{opening} came between {times[first]} and {times[last]}, when "
        f"{network.name(edge)} went from {number(old[column], 2)} to "
        f"{number(new[column], 2)}."
    )
    return verdict, answer, edge


def _count_graphs(spells: list[np.ndarray]) -> int:
    """Counts the spells' graphs, taking as one those that differ little."""
    usual = np.array([np.median(spell, axis=0) for spell in spells])
    # With a column for each sign, this distance is the share that moved.
    parts = np.hstack([usual, -usual]).clip(1e-30)
    return int(fclusterdata(parts, SHARP_SHARE, "distance", "braycurtis").max())
