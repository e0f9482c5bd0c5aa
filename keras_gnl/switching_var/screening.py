"""Screens all pairs of a large network once, for each target's candidates."""

import dataclasses

import numpy as np

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.design import FACTOR, Design
from keras_gnl.switching_var.model import Mixture

BLOCK = 256
"""Targets that are matched with all sources in one product."""


def shortlisted(design: Design, wanted: int | Candidates) -> Design:
    """Returns the design with these candidates, or with that many slots.

    Half of them best match what a target's own past leaves. The others match
    what the first half leaves, so that sources which resemble each other can't
    take all the slots (iterated sure screening; Fan and Lv, 2008). This is the
    only work that grows with the square of the nodes.
    """
    if isinstance(wanted, Candidates):
        # The search for products looks at all nodes.
        design = design.without(
            (design.kinds == FACTOR) & (not wanted.complete)
        )
        return dataclasses.replace(design, candidates=wanted)
    nodes = len(design.targets)
    if wanted >= nodes:
        return design
    trial = shortlisted(design.clipped(), Candidates.first(1, nodes))
    for rounds, size in enumerate([wanted // 2 + 1, wanted]):
        errors = Mixture.empty(trial).searched(rounds).errors()
        trial = shortlisted(trial, _extended(trial, errors, size))
    return shortlisted(design, trial.candidates)


def _extended(design: Design, errors: np.ndarray, size: int) -> Candidates:
    """Fills the lists up with the sources that are most worth their price."""
    places, columns, sizes = design.offered
    nodes = len(errors)
    prices = design.prices[places]
    full_prices = prices + design.edge_price
    scales = (1 / (sizes * full_prices)).astype("float32")
    discount = full_prices.min() / prices.min() - 1
    errors *= design.weights
    lists = []
    for start in range(0, nodes, BLOCK):
        targets = slice(start, start + BLOCK)
        worth = np.zeros((len(errors[targets]), nodes), "float32")
        for values, scale in zip(columns, scales, strict=True):
            match = errors[targets] @ values.T
            match *= match
            match *= scale
            np.maximum(worth, match, out=worth)
        if design.hint is not None:
            hinted = design.hint[targets].nonzero()
            worth[hinted] += discount * worth[hinted]
        listed = design.candidates.sources.T[targets]
        np.put_along_axis(worth, listed, np.inf, axis=1)
        lists.append(np.sort(worth.argpartition(-size)[:, -size:]))
    return Candidates(np.concatenate(lists).T)
