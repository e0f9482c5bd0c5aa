"""From a design to the regimes and their graphs.

    steady fit -> regimes -> lag order and kinds of term -> robust tests

Each step lowers the penalised deviance, or drops what it can't vouch for. The
same-step graphs are neighbourhood selections (Meinshausen and Bühlmann, 2006)
on the lagged model's residuals.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.config import DEFAULT_LAGS, MAX_DEVIATION
from keras_gnl.switching_var.design import (
    EVEN,
    FACTOR,
    LINEAR,
    Design,
    same_step_design,
)
from keras_gnl.switching_var.model import SwitchingVAR
from keras_gnl.switching_var.regimes import blurred, find_regimes
from keras_gnl.switching_var.screening import screened

NUM_BLOCKS = 20
SCALE_ROWS = 40
SMALL_NETWORK = 10
LARGE_NETWORK = 100

SAMPLE_CELLS = 600_000
"""Bound on the rows times nodes in which regimes are looked for."""

SAMPLE_ROWS = 3_000
"""So many rows are read, however many nodes there are."""

SAMPLE_STRETCHES = 8


def select(design: Design, max_regimes: int) -> SwitchingVAR:
    """Returns the regimes that `design` supports, and when each holds.

    In a long table, stretches of the rows tell the way of change and the
    regimes. All rows then add and drop edges.
    """
    rows = _sampled_rows(design)
    whole = bool(rows.all())
    rough = SwitchingVAR.empty(design.of_rows(rows)).stepwise(1)
    if not whole:
        rough = _carried(rough, design).stepwise(0)
    design = design.variance_weighted(rough.errors())
    if len(rough.fits) > LARGE_NETWORK:
        design = design.without(_idle(rough))
    steady = select_steady(SwitchingVAR.empty(design.of_rows(rows)))
    found = find_regimes(steady, max_regimes, polish=whole)
    if not whole:
        found = _carried(found, design).stepwise(2)
    return _trimmed(found).tested()


def steady_deviance(design: Design) -> np.ndarray:
    """Returns each target's cost for a row, under one steady regime.

    A large network keeps no products, which are what a long search finds.
    """
    empty = SwitchingVAR.empty(design.of_rows(_sampled_rows(design)))
    large = len(empty.fits) > LARGE_NETWORK
    steady = empty.stepwise(1) if large else select_steady(empty)
    return steady.penalized_scales() / empty.design.counts.clip(1)


def _carried(var: SwitchingVAR, design: Design) -> SwitchingVAR:
    """Returns the same regimes on the rows of `design`."""
    return dataclasses.replace(var, design=design).e_step()


def _sampled_rows(design: Design) -> np.ndarray:
    """Marks evenly spread stretches, which are all rows of a short table."""
    nodes, count = design.targets.shape
    most = max(SAMPLE_ROWS, SAMPLE_CELLS // max(nodes, 50))
    behind = np.arange(count)[::-1]
    return behind * SAMPLE_STRETCHES % count < most


def select_steady(empty: SwitchingVAR) -> SwitchingVAR:
    """Returns the best terms that two searches find, for given regimes.

    In a smooth system a node's own past hides its drivers from a greedy
    search, so the second search begins with the last values alone.
    """
    design, direct = empty.design, empty.stepwise()
    if np.isinf(design.penalties[design.kinds == FACTOR]).all():
        return direct
    first = dataclasses.replace(
        empty, design=design.without(design.lags > 0)
    ).stepwise()
    staged = dataclasses.replace(first, design=design).stepwise()
    better = staged.penalized_scales() < direct.penalized_scales()
    return direct.taking(staged, better)


def select_same_step(
    lagged: SwitchingVAR, max_regimes: int, candidates: Candidates | None = None
) -> SwitchingVAR:
    """Returns the regimes that link what the lagged regimes leave unexplained.

    Each node's errors count against their size at the time. A price's errors
    grow with its level, which changes weights but no correlation. By default,
    as many `candidates` are screened for as the lagged regimes have.
    """
    errors, observed = lagged.unweighted().errors(), lagged.design.observed
    squares = np.minimum(errors**2, MAX_DEVIATION**2)
    total, count = (
        blurred(values, SCALE_ROWS)
        for values in (squares, observed.astype("float32"))
    )
    errors /= np.sqrt((total + 0.01) / (count + 0.01))
    design = same_step_design(
        np.where(observed, errors, np.nan).T, lagged.design.config
    )
    wanted = candidates or len(lagged.design.candidates)
    return select(screened(design, wanted), max_regimes)


def subsampled_links(
    var: SwitchingVAR, count: int, seed: int
) -> Iterator[np.ndarray]:
    """Yields the edges that are selected anew on random halves of the rows.

    A half consists of whole blocks, since neighbouring rows are not
    independent. Which regime holds at each row is taken as known.
    """
    random = np.random.default_rng(seed)
    num_rows = var.probs.shape[2]
    blocks = np.arange(num_rows) * NUM_BLOCKS // num_rows
    for _ in range(count):
        rows = random.permutation(NUM_BLOCKS)[blocks] < NUM_BLOCKS // 2
        empty = SwitchingVAR.empty(var.design.of_rows(rows))
        empty = dataclasses.replace(empty, probs=var.probs[..., rows])
        yield select_steady(empty).tested().links()


def _trimmed(var: SwitchingVAR) -> SwitchingVAR:
    """Refits the model without its idle columns."""
    barred = _idle(var)
    design = var.design.without(barred)
    var = dataclasses.replace(var, design=design)
    used = any(barred[fit.terms[:, 0]].any() for fit in var.fits)
    return var.stepwise(2) if used else var


def _idle(var: SwitchingVAR) -> np.ndarray:
    """Marks long lags, even effects and products that add too little.

    Each of them costs every pair of nodes a weight in training, so the larger
    the network, the more of the gain they must bring. There, products and what
    else refines a plain edge count for little, since the hops can learn them.
    """
    design, nodes = var.design, len(var.fits)
    plain = (design.kinds == LINEAR) & (design.lags < DEFAULT_LAGS)
    reductions = np.zeros(len(design.columns))
    for target, fit in enumerate(var.fits):
        column, owners = fit.terms[:, 0], design.sources[fit.terms[:, :2]]
        known = np.isin(owners, [-1, target, *owners[plain[column], 0]])
        refines = known.all(axis=1) | (design.kinds[column] == FACTOR)
        score = np.where(refines, min(1, SMALL_NETWORK / nodes), 1)
        score = np.where(plain[column], owners[:, 0] != target, score)
        np.add.at(reductions, column, fit.reductions * score)
    least = reductions[1:].sum() * max(
        design.config.min_kind_share, nodes / 1000
    )
    barred = np.isinf(design.penalties)
    for kind in (EVEN, FACTOR):
        if reductions[design.kinds == kind].sum() <= least:
            barred |= design.kinds == kind
    beyond = np.bincount(design.lags, reductions * ~barred)[::-1].cumsum()[::-1]
    return barred | (design.lags >= max(DEFAULT_LAGS, (beyond > least).sum()))
