"""Which sources may drive each target: all nodes, or a short list."""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.sparse

GATHERED_VALUES = 500_000
"""Values that are gathered at once; so many stay in the cache."""


class Pairs(NamedTuple):
    """Pairs of different nodes, in the order of source and then target.

    Attributes:
        source: Each pair's source.
        target: Its target.
        places: Its place in a flattened array `[slot, target]`, or -1.
        back: The place of the reverse pair, or -1, if reverses are listed.
    """

    source: np.ndarray
    target: np.ndarray
    places: np.ndarray
    back: np.ndarray

    def take(self, values: np.ndarray) -> np.ndarray:
        """Returns `(..., slots, targets)` as `(..., pairs)`; 0 if unlisted."""
        flat = values.reshape(*values.shape[:-2], -1)
        return flat.take(self.places, -1) * (self.places >= 0)

    def mutual(self, values: np.ndarray) -> np.ndarray:
        """As `take`, for a quantity that both ends of a pair estimate.

        Their mean is weighted by their size, since one may not have found it.
        """
        ends = self.take(values), self._replace(places=self.back).take(values)
        total = sum(end * np.abs(end) for end in ends)
        return total / np.maximum(sum(map(np.abs, ends)), np.float32(1e-30))


@dataclasses.dataclass(frozen=True)
class Candidates:
    """The nodes that each target may have an edge from.

    What belongs to a pair of nodes is held in arrays `[slot, target]`. Where
    every node is a candidate, those are the usual `[source, target]`.

    Attributes:
        sources: Integers `[slot, target]`: the node in each slot. A target's
            nodes rise, and it is among them itself.
    """

    sources: np.ndarray

    @classmethod
    def first(cls, num_slots: int, num_nodes: int) -> "Candidates":
        """Returns lists of each target and the first others."""
        nodes = np.arange(num_nodes)
        sources = np.broadcast_to(np.c_[:num_slots], (num_slots, num_nodes))
        if num_slots < num_nodes:
            sources = np.vstack([sources[:-1], nodes.clip(num_slots - 1)])
        return cls(sources)

    @classmethod
    def everyone(cls, num_nodes: int) -> "Candidates":
        """Returns the lists of all nodes, which take no memory."""
        return cls.first(num_nodes, num_nodes)

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def complete(self) -> bool:
        """Whether every node is a candidate."""
        return len(self) == self.sources.shape[1]

    @property
    def own(self) -> np.ndarray:
        """Marks the slot that holds the target itself."""
        return self.sources == np.arange(self.sources.shape[1])

    def slots(self, sources: np.ndarray, target: int) -> np.ndarray:
        """Returns the slots of some of a target's candidates."""
        if self.complete:
            return sources
        return self.sources[:, target].searchsorted(sources)

    def including(self, wanted: np.ndarray) -> "Candidates":
        """Returns lists as long, in which `wanted[:, target]` come first.

        Negative entries stand for none.
        """
        if self.complete:
            return self
        offered = np.vstack([np.arange(wanted.shape[1]), wanted, self.sources])
        lists = [list(dict.fromkeys(n[n >= 0]))[: len(self)] for n in offered.T]
        return Candidates(np.sort(lists).T)

    def look_up(self, matrix: scipy.sparse.csr_array) -> np.ndarray:
        """Returns a matrix `[source, target]` as `[slot, target]`."""
        targets = np.indices(self.sources.shape)[1]
        found = matrix[self.sources.ravel(), targets.ravel()]
        return found.reshape(targets.shape)

    def pairs(self, both_ways: bool = False) -> Pairs:
        """Returns the listed pairs and, if asked, their reverses."""
        nodes = self.sources.shape[1]
        places = np.flatnonzero(~self.own)
        keys = self.sources.ravel()[places] * nodes + places % nodes
        order = keys.argsort(kind="stable")
        listed, places = keys[order], places[order]

        def find(keys: np.ndarray) -> np.ndarray:
            at = listed.searchsorted(keys) % max(len(listed), 1)
            return np.where(listed[at] == keys, places[at], -1)

        if not both_ways:
            return Pairs(listed // nodes, listed % nodes, places, places[:0])
        keys = np.union1d(listed, listed % nodes * nodes + listed // nodes)
        source, target = np.divmod(keys, nodes)
        return Pairs(source, target, find(keys), find(target * nodes + source))

    def inner(
        self,
        of_targets: np.ndarray,
        of_sources: np.ndarray,
        targets: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        """Returns the inner products of targets' series with their sources'.

        Args:
            of_targets: Array `(targets, some, rows)`.
            of_sources: Array `(others, nodes, rows)`.
            targets: The nodes that `of_targets` is of.

        Returns:
            An array `(targets, some, others, slots)`.
        """
        others, _, rows = of_sources.shape
        shape = (*of_targets.shape[:2], others, len(self))
        if self.complete:
            left, right = (
                a.reshape(-1, rows) for a in (of_targets, of_sources)
            )
            return (left @ right.T).reshape(shape)
        products = np.empty(shape, of_targets.dtype)
        lists = self.sources.T[targets]
        size = max(1, GATHERED_VALUES // (others * len(self) * rows))
        for start in range(0, len(lists), size):
            part = slice(start, start + size)
            found = of_sources[:, lists[part]] @ of_targets[part].swapaxes(1, 2)
            products[part] = found.transpose(1, 3, 0, 2)
        return products
