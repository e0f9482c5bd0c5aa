"""Simulated networks whose changing graph is known."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from keras_gnl.checks import check_choice, check_count, check_number

CHANGES = ("switch", "drift", "rewire", "steady")
EFFECTS = {
    "linear": lambda x: x,
    "saturating": lambda x: 1.5 * np.tanh(1.5 * x),
    "even": lambda x: 2.5 * (np.tanh(np.abs(x)) - 0.6),
}
LARGEST_VALUE = 100.0
"""A series beyond this many times its noise has exploded."""


@dataclasses.dataclass(frozen=True)
class Simulation:
    """A table and the graph that made it.

    Attributes:
        table: A wide table, with one row for each step.
        graphs: Weights `(graphs, source, target)`.
        mixture: Array `(time, graphs, target)`: the share of each graph in
            the incoming edges of each target, on the way into each row.
    """

    table: pd.DataFrame
    graphs: np.ndarray
    mixture: np.ndarray

    def weights(self, rows: np.ndarray | slice) -> np.ndarray:
        """Returns the weights `(time, source, target)` that made `rows`."""
        return np.einsum("tki,kji->tji", self.mixture[rows], self.graphs)


def network(
    num_nodes: int = 12,
    num_steps: int = 3000,
    change: str = "switch",
    effect: str = "linear",
    lag: int = 1,
    num_graphs: int = 3,
    dwell: int = 200,
    missing: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """Simulates an autoregression that moves among sparse random graphs.

    Each node has one or two parents in each graph, with weights of 0.35 to
    0.6 and either sign, and noise of standard deviation 1. Weights are scaled
    down where the series would otherwise explode.

    Args:
        num_nodes: From 3 to 5,000, since `graphs` holds every pair.
        num_steps: Rows of the table.
        change: `"switch"`: all nodes move to the next graph together.
            `"drift"`: each graph fades into the next. `"rewire"`: each node
            switches at times of its own. `"steady"`: one graph.
        effect: How a parent's value acts: `"linear"`, `"saturating"`, or
            `"even"`, which no correlation shows.
        lag: Steps that an effect takes.
        num_graphs: How many graphs take turns.
        dwell: Average rows for which a graph lasts.
        missing: Share of values to blank at random.
        seed: Seed of all random choices.

    Example:

    >>> simulation = network(num_nodes=5, num_steps=300)
    >>> simulation.table.shape, simulation.weights(slice(10)).shape
    ((300, 5), (10, 5, 5))
    """
    check_number("num_nodes", check_count("num_nodes", num_nodes, 3), 3, 5001)
    check_count("num_steps", num_steps)
    check_count("lag", lag)
    check_count("num_graphs", num_graphs)
    check_count("dwell", dwell, 2)
    check_number("missing", missing, below=1)
    check_choice("change", change, CHANGES)
    act = EFFECTS[check_choice("effect", effect, EFFECTS)]
    random = np.random.default_rng(seed)
    graphs = np.stack([_graph(num_nodes, random) for _ in range(num_graphs)])
    mixture = _mixture(
        change, (num_steps, num_graphs, num_nodes), dwell, random
    )
    noise = random.standard_normal((num_steps, num_nodes))
    # Each graph is stable, but nodes that rewire alone make up others.
    while (values := _run(noise, graphs, mixture, act, lag)) is None:
        graphs *= 0.9
    values[random.random(values.shape) < missing] = np.nan
    names = [f"v{node + 1}" for node in range(num_nodes)]
    return Simulation(pd.DataFrame(values, columns=names), graphs, mixture)


def figure_one(num_steps: int = 1500, seed: int = 0) -> Simulation:
    """Simulates the four stocks of Figure 1 in the GNL paper.

    In the first third, v1 goes with v2 and v3 with v4. In the second, v2, v3
    and v4 go together and v1 is alone. In the last, all four go together.
    The figure's links have no direction; here each runs both ways, one step
    late.
    """
    check_count("num_steps", num_steps, 3)
    groups = np.array([[0, 0, 1, 1], [0, 1, 1, 1], [0, 0, 0, 0]])
    linked = (groups[:, :, None] == groups[:, None, :]) & ~np.eye(4, dtype=bool)
    graphs = 0.85 * linked / np.maximum(linked.sum(axis=1, keepdims=True), 1)
    third = np.arange(num_steps) * 3 // num_steps
    values = np.random.default_rng(seed).standard_normal((num_steps, 4))
    for t in range(1, num_steps):
        values[t] += values[t - 1] @ graphs[third[t]]
    table = pd.DataFrame(100 + values, columns=["v1", "v2", "v3", "v4"])
    mixture = np.repeat(np.eye(3)[third][..., None], 4, axis=-1)
    return Simulation(table, graphs, mixture)


def replaced_edge(
    num_nodes: int = 8,
    num_steps: int = 3000,
    during: Sequence[int] = range(2700, 3000),
    seed: int = 0,
) -> Simulation:
    """Simulates a steady `network` in which one edge gives way to another.

    v1 drives v2 with a weight of 0.8, but v3 does so in the rows `during`.
    """
    old = network(num_nodes, 1, "steady", num_graphs=1, seed=seed).graphs[0]
    # With one parent and no child, v2 leaves both graphs stable.
    old[1] = old[:, 1] = 0
    graphs = np.stack([old, old])
    graphs[0, 0, 1] = graphs[1, 2, 1] = 0.8
    rows = np.arange(check_count("num_steps", num_steps))
    mixture = np.eye(2)[np.isin(rows, during).astype(int), :, None]
    mixture = np.broadcast_to(mixture, (num_steps, 2, num_nodes))
    noise = np.random.default_rng(seed).standard_normal((num_steps, num_nodes))
    values = _run(noise, graphs, mixture, EFFECTS["linear"], 1)
    names = [f"v{node + 1}" for node in range(num_nodes)]
    return Simulation(pd.DataFrame(values, columns=names), graphs, mixture)


def _run(
    noise: np.ndarray,
    graphs: np.ndarray,
    mixture: np.ndarray,
    act: Callable[[np.ndarray], np.ndarray],
    lag: int,
) -> np.ndarray | None:
    """Returns the series, or `None` if they explode."""
    values = noise.copy()
    for t in range(lag, len(values)):
        effects = act(values[t - lag]) @ graphs
        values[t] += 0.2 * values[t - 1] + (mixture[t] * effects).sum(axis=0)
        if np.abs(values[t]).max() > LARGEST_VALUE:
            return None
    return values


def _graph(num_nodes: int, random: np.random.Generator) -> np.ndarray:
    graph = np.zeros((num_nodes, num_nodes))
    for target in range(num_nodes):
        others = np.delete(np.arange(num_nodes), target)
        parents = random.choice(others, random.integers(1, 3), replace=False)
        signs = random.choice([-1, 1], len(parents))
        graph[parents, target] = signs * random.uniform(0.35, 0.6, len(parents))
    # With the own term of 0.2, a radius below 0.8 is stable at any lag.
    radius = np.abs(np.linalg.eigvals(graph)).max()
    return graph * min(1, 0.72 / max(radius, 1e-9))


def _mixture(
    change: str,
    shape: tuple[int, int, int],
    dwell: int,
    random: np.random.Generator,
) -> np.ndarray:
    num_steps, num_graphs, num_nodes = shape
    clocks = []
    for _ in range(num_nodes if change == "rewire" else 1):
        lengths = random.uniform(0.7, 1.3, 2 * num_steps // dwell + 3) * dwell
        ends = np.append(0, np.cumsum(lengths))
        clock = np.interp(np.arange(num_steps), ends, np.arange(len(ends)))
        clocks.append(clock + random.uniform(0, num_graphs))
    turn = np.stack(clocks, axis=-1) * (change != "steady")
    whole, part = np.divmod(turn, 1)
    part = part[..., None] * (change == "drift")
    current = np.eye(num_graphs)[whole.astype(int) % num_graphs]
    mixture = (1 - part) * current + part * np.roll(current, 1, axis=-1)
    return np.broadcast_to(mixture.transpose(0, 2, 1), shape)
