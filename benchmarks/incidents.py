"""Simulated incidents whose origin is known."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

NORMAL_ROWS = 1000


class Incident(NamedTuple):
    """A table that ends in a fault, with the arguments of `root_causes`."""

    table: pd.DataFrame
    start: object
    cause: str
    target: str | None = None


def cascade(
    seed: int, lag: int, fault: str, count: int = 20
) -> tuple[pd.DataFrame, pd.DataFrame, Iterator[Incident]]:
    """Returns normal rows, links and incidents of three chains of four series.

    Each link multiplies by 1.3 to 2, after `lag` rows, so the origin moves
    least. A `"spike"` is 8 times the origin's noise. A `"lasting"` fault is
    twice that noise for 60 rows.
    """
    random = np.random.default_rng(seed)
    gains = random.uniform(1.3, 2, 12) * (np.arange(12) % 4 > 0)
    names = [f"v{node}" for node in random.permutation(12)]

    def run(noise: np.ndarray) -> pd.DataFrame:
        values = noise.copy()
        for t in range(2, len(values)):
            values[t] += 0.3 * values[t - 1]
            for node in np.flatnonzero(gains):
                values[t, node] += gains[node] * values[t - lag, node - 1]
        return pd.DataFrame(values, columns=names)

    normal = random.standard_normal((NORMAL_ROWS, 12))

    def incidents() -> Iterator[Incident]:
        for _ in range(count):
            noise = random.standard_normal((80, 12))
            origin = random.choice([0, 1, 4, 5, 8, 9])
            size, rows = (8, 1) if fault == "spike" else (2, 60)
            noise[10 : 10 + rows, origin] += size * random.choice([-1, 1])
            table = run(np.vstack([normal, noise]))
            last = names[origin // 4 * 4 + 3]
            yield Incident(table, NORMAL_ROWS, names[origin], last)

    links = [(names[n - 1], names[n]) for n in np.flatnonzero(gains)]
    adjacency = pd.DataFrame(links, columns=["source", "target"])
    return run(normal), adjacency, incidents()


def services(
    seed: int, count: int = 40
) -> tuple[pd.DataFrame, pd.DataFrame, Iterator[Incident]]:
    """Returns the same for the delays of 30 services that call one another.

    Delay flows to the caller within a row. Noise has heavy tails, and sizes
    that differ a hundredfold. In an incident each link's weight is off by a
    factor of about 2, and a fifth of the services have drifted beforehand.
    """
    random = np.random.default_rng(seed)
    weights = np.zeros((30, 30))
    for callee in range(1, 30):
        callers = random.integers(callee, size=1 + (random.random() < 0.3))
        weights[callee, callers] = random.uniform(0.2, 1, len(callers))
    sizes = np.exp(random.normal(0, 1.2, 30))
    names = [f"s{node}" for node in range(30)]
    flow = np.linalg.inv(np.eye(30) - weights)

    def draw(rows: int) -> np.ndarray:
        return (random.standard_t(3, (rows, 30)) * sizes) @ flow

    normal = pd.DataFrame(draw(600), columns=names)
    spread = normal.std().to_numpy()

    def incidents() -> Iterator[Incident]:
        for _ in range(count):
            origin = random.integers(30)
            actual = weights * np.exp(random.normal(0, 0.7, weights.shape))
            effect = np.linalg.inv(np.eye(30) - actual)[origin]
            # It is an incident because the front end has noticed.
            effect *= spread[0] / effect[0] * np.exp(random.uniform(1.4, 3.5))
            drift = random.standard_t(2, 30) * 3 * (random.random(30) < 0.2)
            rows = draw(5) + (drift * sizes) @ flow
            rows += np.outer(
                random.uniform(0.5, 1, 5) * [0, 0, 1, 1, 1], effect
            )
            table = pd.DataFrame(np.vstack([normal, rows]), columns=names)
            yield Incident(table, 600, names[origin], names[0])

    links = np.array(names)[np.argwhere(weights)]
    return (
        normal,
        pd.DataFrame(links, columns=["source", "target"]),
        incidents(),
    )
