"""Regimes that are known beforehand, so that a refit needs no search.

They are those of a fitted bank, and a new one where `find_changes` calls for
it. The M step of `SwitchingVAR` then does the rest.
"""

import dataclasses

import numpy as np
from scipy.spatial.distance import pdist, squareform

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.changes import MAX_TERMS, MIN_WINDOW, Change
from keras_gnl.switching_var.config import MAX_DEVIATION
from keras_gnl.switching_var.design import Design
from keras_gnl.switching_var.hindsight import Hindsight
from keras_gnl.switching_var.model import SwitchingVAR, blends_of
from keras_gnl.switching_var.selection import select_steady

MIN_EPISODE = 120
"""Rows that a change which is already over must have held, to be learned."""

MIN_SHARE = 0.15
"""A change that explains less of its target's error is left to the refit. A
real network always has some, and each graph slows every forecast."""

ALIKE = 0.01
"""Graphs are alike if their predictions differ by this share of the noise."""


@dataclasses.dataclass(frozen=True)
class KnownRegimes:
    """The regimes of each target, and when each holds.

    Attributes:
        blends: The regimes that make up each graph, `(target, graph, regime)`.
        probs: Their probabilities, `(target, regime, rows)`.
        rows: The rows that those are for.
    """

    blends: np.ndarray
    probs: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, known: Hindsight) -> "KnownRegimes":
        """Reads the regimes off a bank, in which some graphs may be alike."""
        blends = np.stack(
            [
                _as_blends(np.hstack([own, *known.edges[..., target].mT]))
                for target, own in enumerate(known.own)
            ]
        )
        counts = blends.any(axis=1).sum(axis=1)
        if known.together:  # Then a steady target may prove to switch too.
            blends[counts == 1] = blends[counts.argmax()]
        blends = blends[..., : counts.max()]
        return cls(blends, blends.mT @ known.probs, known.rows)

    @classmethod
    def steady(cls, rows: np.ndarray) -> "KnownRegimes":
        """Returns one regime, which holds for all targets."""
        probs = np.ones((1, 1, len(rows)), "float32")
        return cls(probs[..., :1], probs, rows)

    @property
    def held(self) -> np.ndarray:
        """Marks the graphs `(target, graph)` that the rows can estimate."""
        rare = self.probs.sum(axis=2) < MIN_WINDOW
        rare &= self.probs.mean(axis=2) < 0.5
        return ~(self.blends * rare[:, None]).any(axis=2)

    def with_new(
        self, during: np.ndarray, graphs: np.ndarray, taken: np.ndarray
    ) -> "KnownRegimes":
        """Adds a regime that holds `during[target, row]`.

        `graphs` and `taken` are the result of `make_room`.
        """
        blends = np.pad(self.blends, [(0, 0), (0, 0), (0, 1)])
        blends = np.take_along_axis(blends, graphs[..., None], axis=1)
        blends[taken] = np.eye(blends.shape[2])[-1]
        probs = [self.probs * ~during[:, None], during[:, None]]
        return KnownRegimes(blends, np.hstack(probs), self.rows)

    def select(self, design: Design, rows: np.ndarray) -> SwitchingVAR:
        """Selects terms on the design of `rows`, with no search or test."""
        probs = self.probs[..., self.rows.searchsorted(rows)]
        rough = dataclasses.replace(SwitchingVAR.empty(design), probs=probs)
        design = design.variance_weighted(rough.stepwise(1).errors())
        return select_steady(dataclasses.replace(rough, design=design))


def new_regime(known: Hindsight, changes: list[Change]) -> np.ndarray:
    """Returns when `changes` call for a new regime, `(target, rows)`.

    If most targets have changed, the others are taken to have done so too.
    """
    during, count = np.zeros(known.observed.shape, bool), len(known.rows)
    for change in sorted(changes, key=lambda c: (c.stop, -c.p_value)):
        least = MIN_WINDOW if change.stop == count else MIN_EPISODE
        matters = change.kind != "spread" and change.share >= MIN_SHARE
        if matters and change.stop - change.start >= least:
            during[change.target] = False
            during[change.target, change.start : change.stop] = True
    if np.sum(during.mean(axis=0) > 0.5) >= MIN_WINDOW:
        during[:] = during[during.any(axis=1)].mean(axis=0) > 0.5
    return during


def make_room(
    known: Hindsight, changed: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Lays out a bank of at most `most` graphs, with one more regime for some.

    Where targets switch together and only some have `changed`, each graph gets
    a copy. Where they switch alone, the bank grows only if one of those has no
    repeated graph to spare. In a full bank, the graph most like another goes.

    Returns:
        Two arrays `(target, graph)`: the old graph in each place, and whether
        the new regime takes that place.
    """
    errors = known.errors_by_graph.clip(-MAX_DEVIATION, MAX_DEVIATION)
    nodes, count, num_rows = errors.shape
    apart = np.stack([squareform(pdist(e, "sqeuclidean")) for e in errors])
    apart = apart / num_rows + np.diag(np.full(count, np.inf))
    use = known.probs[..., -MIN_EPISODE:].mean(axis=2)
    if changed.all() or (known.together and count > 1):
        num_added = 1 if changed.all() else min(count, max(1, most // 2))
        added = np.argsort(-use.sum(axis=0), kind="stable")[:num_added]
        kept, apart = list(range(count)), apart.sum(axis=0)
        while len(kept) + num_added > most:
            kept.pop(apart[np.ix_(kept, kept)].min(axis=1).argmin())
        graphs = np.tile(np.r_[kept, added].astype(int), (nodes, 1))
        is_new = np.arange(graphs.shape[1]) >= len(kept)
        return graphs, changed[:, None] & is_new
    graphs, nearest = np.tile(np.arange(count), (nodes, 1)), apart.min(axis=2)
    places = nearest.argmin(axis=1)
    if count < most and nearest[changed].min(axis=1).max() > ALIKE:
        graphs = np.column_stack([graphs, use.argmax(axis=1)])
        places[:] = count
    is_new = np.arange(graphs.shape[1]) == places[:, None]
    return graphs, changed[:, None] & is_new


def with_sources(known: Hindsight, changes: list[Change]) -> Candidates:
    """Returns the lists with the changes' sources in their weakest slots."""
    sizes = np.abs(known.edges).sum(axis=(0, 2))
    listed = np.take_along_axis(
        known.candidates.sources, (-sizes).argsort(0), 0
    )
    found = np.full((MAX_TERMS + 2, listed.shape[1]), -1)
    for change in changes:
        found[found[:, change.target].argmin(), change.target] = change.source
    return known.candidates.including(np.vstack([found, listed]))


def _as_blends(graphs: np.ndarray) -> np.ndarray:
    """Returns a target's graphs as regimes, repeats and points between two."""
    blends, regimes = np.zeros((len(graphs),) * 2, "float32"), [0]
    blends[0, 0] = 1
    for number in range(1, len(graphs)):
        options = blends_of(len(regimes), 2)
        misfit = np.abs(options @ graphs[regimes] - graphs[number]).max(axis=1)
        if misfit.min() < 1e-5:
            blends[number, : len(regimes)] = options[misfit.argmin()]
        else:
            blends[number, len(regimes)] = 1
            regimes.append(number)
    return blends
