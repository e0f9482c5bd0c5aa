"""Screens all pairs of a large network, for each target's candidates.

    score(j -> i) = max over j's columns of (score statistic / penalty)

The best sources stay: the sure independence screening of Fan and Lv (2008).
"""

import dataclasses

import numpy as np

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.design import FACTOR, Design
from keras_gnl.switching_var.model import SwitchingVAR

BLOCK = 256
"""Targets that are matched with all sources in one product."""


def screened(design: Design, wanted: int | Candidates | None) -> Design:
    """Returns the design with these candidates, or with that many slots.

    Half of them best match what a target's own past leaves. The others match
    what the first half leaves, so that sources which resemble each other can't
    take all the slots (iterated screening). This is the only work that
    grows with the square of the nodes.
    """
    if isinstance(wanted, Candidates):
        # The search for products looks at all nodes.
        design = design.without(
            (design.kinds == FACTOR) & (not wanted.complete)
        )
        return dataclasses.replace(design, candidates=wanted)
    nodes = len(design.targets)
    if wanted is None or wanted >= nodes:
        return design
    trial = screened(design.clipped(), Candidates.first(1, nodes))
    for rounds, size in enumerate([wanted // 2 + 1, wanted]):
        errors = SwitchingVAR.empty(trial).stepwise(rounds).errors()
        trial = screened(trial, _extended(trial, errors, size))
    return screened(design, trial.candidates)


def _extended(design: Design, errors: np.ndarray, size: int) -> Candidates:
    """Fills the lists up with the sources of the highest scores."""
    places, columns, sizes = design.offered
    nodes = len(errors)
    penalties = design.penalties[places]
    full_penalties = penalties + design.edge_penalty
    scales = (1 / (sizes * full_penalties)).astype("float32")
    discount = full_penalties.min() / penalties.min() - 1
    errors *= design.weights
    lists = []
    for start in range(0, nodes, BLOCK):
        targets = slice(start, start + BLOCK)
        score = np.zeros((len(errors[targets]), nodes), "float32")
        for values, scale in zip(columns, scales, strict=True):
            match = errors[targets] @ values.T
            match *= match
            match *= scale
            np.maximum(score, match, out=score)
        if design.hint is not None:
            hinted = design.hint[targets].nonzero()
            score[hinted] += discount * score[hinted]
        listed = design.candidates.sources.T[targets]
        np.put_along_axis(score, listed, np.inf, axis=1)
        lists.append(np.sort(score.argpartition(-size)[:, -size:]))
    return Candidates(np.concatenate(lists).T)
