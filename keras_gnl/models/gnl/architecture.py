"""The sizes of the default network, and the rules that choose them."""

import dataclasses
import math
from typing import Any

import numpy as np

from keras_gnl.data.windows import Windows
from keras_gnl.models.base import MAX_DENSE_NODES
from keras_gnl.switching_var.config import DEFAULT_LAGS

ALL_PAIRS_NODES, DEFAULT_CANDIDATES = 500, 23
"""Above so many series, a weight for every pair costs more than lists do."""

DEEP_NODES = 50
"""From here on, a table can teach a deeper and wider network.

Every hop crosses all pairs once for each learned channel, so it has only one.
"""

NODES_PER_SUMMARY, MAX_CONTEXT_RANK = 12, 12
"""Near full rank, the context could stand in for the graph."""

FULL_TRAINING_NODES = 1000
"""With more series, fewer passes teach the shared weights as much."""

MAX_COMBINED_NODES = 2000
"""With more series, a window too long to afford would be needed to gain."""

MAX_HEADS = 4
HEAD_SECONDS, VALUES_A_SECOND = 120, 50_000
"""Generous costs of a head: a fixed one, and one for each node of a window."""


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The sizes that a `GNL` is built with. Most are its arguments, resolved.

    Attributes:
        num_same_step: Graphs of same-step edges.
        num_static: Static features of each node.
        even: As for `LassoAttention`, like `num_products`, `num_learned` and
            `least_share`.
        attentive: Whether the hops see the window and attend to the context.
            Only files before format 3 hold plainer ones.
        combines: Whether there is a `Combination`.
    """

    num_candidates: int
    head_units: int
    num_hops: int
    context_rank: int
    num_heads: int = 1
    num_graphs: int = 4
    num_lags: int = DEFAULT_LAGS
    num_same_step: int = 0
    num_static: int = 0
    even: bool = False
    num_products: int = 0
    num_learned: int = 2
    least_share: float = 0.03
    attentive: bool = True
    combines: bool = False

    @classmethod
    def choose(cls, nodes: int, horizon: int, **given: Any) -> "Architecture":
        """Returns the usual sizes, but for those that are not `None` here."""
        units, hops, learned = (32, 3, 2) if nodes < DEEP_NODES else (48, 5, 1)
        rank = min(MAX_CONTEXT_RANK, nodes // NODES_PER_SUMMARY)
        usual = cls(
            nodes if nodes <= ALL_PAIRS_NODES else DEFAULT_CANDIDATES,
            units,
            # Influence crosses one more edge with each step ahead.
            min(hops, horizon),
            rank if rank > 1 else 0,
            num_learned=learned,
        )
        given = {name: size for name, size in given.items() if size is not None}
        return dataclasses.replace(usual, **given)

    def num_slots(self, nodes: int) -> int | None:
        """Returns the length of a target's list, or `None` for all nodes."""
        slots = min(nodes, 1 + self.num_candidates)
        if slots * nodes > MAX_DENSE_NODES**2:
            raise ValueError(
                f"With {nodes:,} series, `num_candidates` can be at most "
                f"{MAX_DENSE_NODES**2 // nodes - 1:,}. "
                f"Received: num_candidates={self.num_candidates}"
            )
        return slots if slots < nodes else None


def training_steps(windows: Windows) -> int:
    """Validation error stops falling after a few passes over a long table."""
    usual = np.clip(4500, 3 * len(windows), 10 * len(windows))
    share = min(1, FULL_TRAINING_NODES / windows.panel.values.shape[1])
    return math.ceil(share * usual)


def affordable_heads(windows: Windows, seconds: float) -> int:
    """Returns how many heads a slow core could train in a finite time."""
    if math.isinf(seconds):
        return 1
    nodes = windows.panel.values.shape[1]
    values = training_steps(windows) * windows.batch_size * nodes
    each = HEAD_SECONDS + values / VALUES_A_SECOND
    return int(np.clip(seconds // each, 1, MAX_HEADS))
