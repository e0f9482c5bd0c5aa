"""Screens all pairs of a large network, for each target's candidates.

    score(j -> i) = max over j's columns of (score statistic / penalty)

The best sources stay: the sure independence screening of Fan and Lv (2008).
"""

import dataclasses

import numpy as np
import scipy.stats

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.config import MAX_DEVIATION
from keras_gnl.switching_var.design import FACTOR, Design, even
from keras_gnl.switching_var.model import SwitchingVAR

BLOCK = 256
"""Targets that are matched with all sources in one product."""


def screened(design: Design, wanted: int | Candidates | None) -> Design:
    """Returns the design with these candidates, or with that many slots.

    Half of them best match what a target's own past leaves. The others match
    what the first half leaves, so that sources which resemble each other can't
    take all the slots (iterated screening). Only screening does work that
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
        lists = _extended([(trial, errors)], trial.candidates.sources, size)
        trial = screened(trial, lists)
    return screened(design, trial.candidates)


def screened_by_regime(var: SwitchingVAR) -> SwitchingVAR:
    """Gives the unused slots to the sources that one regime calls for.

    An edge that holds in a third of the rows is faint in all of them.
    """
    design, lists = var.design, var.design.candidates
    if lists.complete or var.num_regimes == 1 or len(var.probs) > 1:
        return var
    labels, errors = var.probs[0].argmax(axis=0), var.errors()
    parts = [
        (design.of_rows(labels == label), errors[:, labels == label])
        for label in np.unique(labels)
    ]
    kept = np.where(var.links(), lists.sources, np.arange(len(errors)))
    design = screened(design, _extended(parts, kept, len(lists)))
    return dataclasses.replace(var, design=design).stepwise(2)


def omitted_terms(
    design: Design,
    values: np.ndarray,
    seen: np.ndarray,
    rows: np.ndarray,
    num_lags: int,
) -> tuple[int, bool]:
    """Returns the lags that a linear design needs, and if even effects too.

    This is a score test for omitted variables, with Bonferroni's bound over
    all pairs. The further arguments are those of `lagged_design`.
    """
    config, nodes = design.config, len(design.targets)
    targets = np.arange(0, nodes, 1 + nodes**2 // config.tested_pairs)
    errors = SwitchingVAR.empty(design.clipped()).stepwise(1).errors(targets)
    linear = values.T.clip(-MAX_DEVIATION, MAX_DEVIATION).astype("f4", "C")
    curved = even(np.tanh(linear)) * seen.T

    def matters(series: np.ndarray, prior: float, lag: int) -> bool:
        columns = series.take(rows + 1 - lag, axis=1)
        columns /= np.linalg.norm(columns, axis=1, keepdims=True) + 1e-3
        scores = errors @ columns.T
        scores[np.arange(len(targets)), targets] = 0
        rate = config.false_edge_rate * prior / lag**2 / scores.size
        return np.abs(scores).max() ** 2 > scipy.stats.chi2.isf(rate, 1)

    held, lags = int(design.lags.max()) + 1, range(1, num_lags + 1)
    priors = config.priors
    long = [lag for lag in lags[held:] if matters(linear, priors[0], lag)]
    evens = [n for n in lags if config.even and matters(curved, priors[1], n)]
    return max([held, *long, *evens]), bool(evens)


def _extended(
    parts: list[tuple[Design, np.ndarray]], kept: np.ndarray, size: int
) -> Candidates:
    """Fills lists up with the sources of the highest scores.

    Args:
        parts: Designs on some rows each, with the errors `(nodes, rows)` there.
        kept: The sources `[slot, target]` that stay.
        size: The slots of each list.
    """
    design = parts[0][0]
    penalties = design.penalties[design.offered[0]]
    full_penalties = penalties + design.edge_penalty
    discount = full_penalties.min() / penalties.min() - 1
    nodes, lists = kept.shape[1], []
    for start in range(0, nodes, BLOCK):
        targets = slice(start, start + BLOCK)
        score = np.zeros((len(kept.T[targets]), nodes), "float32")
        for part, errors in parts:
            _, columns, sizes = part.offered
            scales = (1 / (sizes * full_penalties)).astype("float32")
            weighted = errors[targets] * part.weights[targets]
            for values, scale in zip(columns, scales, strict=True):
                match = weighted @ values.T
                match *= match
                match *= scale
                np.maximum(score, match, out=score)
        if design.hint is not None:
            hinted = design.hint[targets].nonzero()
            score[hinted] += discount * score[hinted]
        np.put_along_axis(score, kept.T[targets], np.inf, axis=1)
        lists.append(np.sort(score.argpartition(-size)[:, -size:]))
    return Candidates(np.concatenate(lists).T)
