"""Says who drives whom, and picks the edges that the page holds."""

from typing import Any

import numpy as np

from keras_gnl.report.network import Network
from keras_gnl.report.section import Section, counted, number, pack

MAX_WEIGHTS = 1_400_000
"""Edges times times in the page, a byte each: about 1.9 MB."""

NUM_LISTED = 6
"""Rows of a list of edges."""

MAX_NEIGHBOURS = 20
NUM_PARTNERS = 4
NO_GRAPH = Section(
    "No graph",
    "Unknown: this model has no graph. It forecasts each series alone.",
)


def drivers_section(
    lagged: Network | None,
    same_step: Network | None,
    shown: np.ndarray,
    needed: list[int],
) -> tuple[Section, np.ndarray]:
    """Answers who drives whom, and returns the nodes that its chart names.

    Args:
        lagged: The graph, or `None` for a model without one.
        same_step: Likewise, the same-step graph.
        shown: The series that can be picked.
        needed: Edges that another section draws.
    """
    if lagged is None:
        return NO_GRAPH, shown
    verdict = "No lagged edge"
    answer = "The model found no series whose past helps predict another."
    if lagged:
        verdict = f"{lagged.name(0, 'drives')} most"
        answer = (
            f"The strongest of {counted(len(lagged), 'edge')} is "
            f"{lagged.name(0)}, with a mean absolute weight of "
            f"{number(lagged.strength[0], 2)}."
        )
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
        "ends": pack(network.ends[:, kept], "<i4"),
        "units": pack(units),
        "weights": pack(np.round(weights / units[:, None]), "i1"),
        "needed": np.searchsorted(kept, needed).tolist(),
        "listed": NUM_LISTED,
    }
    note = (
        "An arrow runs from a series to one whose next values it helps "
        "predict. Blue raises the target and orange lowers it; a wider arrow "
        "has more weight. Click a blue name to pick its series."
    )
    if len(kept) < len(network):
        note += (
            f" The page holds {len(kept):,} of the {len(network):,} edges, "
            f"with each series' {most} strongest drivers and followers."
        )
    if stride > 1:
        note += f" The slider has {len(times)} of {len(network.times)} times."
    return chart, note, network.ends[:, kept].ravel()
