"""From rows to the lagged graphs and the same-step graphs."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.design import (
    DEFAULT_LAGS,
    EVEN,
    FACTOR,
    LARGEST_DEVIATION,
    LINEAR,
    Design,
    same_step_design,
)
from keras_gnl.switching_var.model import Mixture
from keras_gnl.switching_var.regimes import blurred, find_regimes
from keras_gnl.switching_var.screening import shortlisted

NUM_BLOCKS = 20
SCALE_ROWS = 40
SMALL_NETWORK = 10
LARGE_NETWORK = 100

SAMPLE_CELLS = 600_000
"""Bound on the rows times nodes in which regimes are looked for."""

SAMPLE_ROWS = 3_000
"""So many rows are read, however many nodes there are."""

SAMPLE_STRETCHES = 8


def select(design: Design, most_graphs: int) -> Mixture:
    """Returns the graphs that `design` supports, and when each holds.

    In a long table, stretches of the rows tell the way of change and the
    graphs. All rows then add and drop edges.
    """
    rows = _sampled_rows(design)
    whole = bool(rows.all())
    rough = Mixture.empty(design.of_rows(rows)).searched(1)
    if not whole:
        rough = _carried(rough, design).searched(0)
    design = design.calmed(rough.errors())
    if len(rough.fits) > LARGE_NETWORK:
        design = design.without(_idle(rough))
    steady = select_steady(Mixture.empty(design.of_rows(rows)))
    found = find_regimes(steady, most_graphs, polish=whole)
    if not whole:
        found = _carried(found, design).searched(2)
    return _trimmed(found).checked()


def steady_costs(design: Design) -> np.ndarray:
    """Returns each target's cost for a row, under one steady graph.

    A large network keeps no products, which are what a long search finds.
    """
    empty = Mixture.empty(design.of_rows(_sampled_rows(design)))
    large = len(empty.fits) > LARGE_NETWORK
    steady = empty.searched(1) if large else select_steady(empty)
    return steady.fit_costs() / empty.design.counts.clip(1)


def _carried(mixture: Mixture, design: Design) -> Mixture:
    """Returns the same graphs on the rows of `design`."""
    return dataclasses.replace(mixture, design=design).relabelled()


def _sampled_rows(design: Design) -> np.ndarray:
    """Marks evenly spread stretches, which are all rows of a short table."""
    nodes, count = design.targets.shape
    most = max(SAMPLE_ROWS, SAMPLE_CELLS // max(nodes, 50))
    behind = np.arange(count)[::-1]
    return behind * SAMPLE_STRETCHES % count < most


def select_steady(empty: Mixture) -> Mixture:
    """Returns the best terms that two searches find; the shares stay fixed.

    In a smooth system a node's own past hides its drivers from a greedy
    search, so the second search begins with the last values alone.
    """
    design, direct = empty.design, empty.searched()
    if np.isinf(design.prices[design.kinds == FACTOR]).all():
        return direct
    first = dataclasses.replace(
        empty, design=design.without(design.lags > 0)
    ).searched()
    staged = dataclasses.replace(first, design=design).searched()
    better = staged.fit_costs() < direct.fit_costs()
    return direct.taking(staged, better)


def select_same_step(
    lagged: Mixture, most_graphs: int, candidates: Candidates | None = None
) -> Mixture:
    """Returns the graphs that link what the lagged graphs leave unexplained.

    Each node's errors count against their size at the time. A price's errors
    grow with its level, which changes weights but no correlation. By default,
    as many `candidates` are screened for as the lagged graphs have.
    """
    errors, observed = lagged.unweighted().errors(), lagged.design.observed
    squares = np.minimum(errors**2, LARGEST_DEVIATION**2)
    total, count = (
        blurred(values, SCALE_ROWS)
        for values in (squares, observed.astype("float32"))
    )
    errors /= np.sqrt((total + 0.01) / (count + 0.01))
    design = same_step_design(np.where(observed, errors, np.nan).T)
    wanted = candidates or len(lagged.design.candidates)
    return select(shortlisted(design, wanted), most_graphs)


def refit_halves(
    mixture: Mixture, count: int, seed: int
) -> Iterator[np.ndarray]:
    """Yields the edges that are selected anew on random halves of the rows.

    A half consists of whole blocks, since neighbouring rows are not
    independent. Which graph holds at each row is taken as known.
    """
    random = np.random.default_rng(seed)
    num_rows = mixture.shares.shape[2]
    blocks = np.arange(num_rows) * NUM_BLOCKS // num_rows
    for _ in range(count):
        rows = random.permutation(NUM_BLOCKS)[blocks] < NUM_BLOCKS // 2
        empty = Mixture.empty(mixture.design.of_rows(rows))
        empty = dataclasses.replace(empty, shares=mixture.shares[..., rows])
        yield select_steady(empty).checked().links()


def longest_lag(mixture: Mixture) -> int:
    """Returns how many past values the mixture reads."""
    lags = mixture.design.lags
    return 1 + max(int(lags[fit.terms[:, 0]].max()) for fit in mixture.fits)


def _trimmed(mixture: Mixture) -> Mixture:
    """Refits the mixture without its idle columns."""
    barred = _idle(mixture)
    design = mixture.design.without(barred)
    mixture = dataclasses.replace(mixture, design=design)
    used = any(barred[fit.terms[:, 0]].any() for fit in mixture.fits)
    return mixture.searched(2) if used else mixture


def _idle(mixture: Mixture) -> np.ndarray:
    """Marks long lags, even effects and products that add too little.

    Each of them costs every pair of nodes a weight in training, so the larger
    the network, the more of the gain they must bring. There, products and what
    else refines a plain edge count for little, since the hops can learn them.
    """
    design, nodes = mixture.design, len(mixture.fits)
    plain = (design.kinds == LINEAR) & (design.lags < DEFAULT_LAGS)
    gains = np.zeros(len(design.columns))
    for target, fit in enumerate(mixture.fits):
        column, owners = fit.terms[:, 0], design.sources[fit.terms[:, :2]]
        known = np.isin(owners, [-1, target, *owners[plain[column], 0]])
        refines = known.all(axis=1) | (design.kinds[column] == FACTOR)
        worth = np.where(refines, min(1, SMALL_NETWORK / nodes), 1)
        worth = np.where(plain[column], owners[:, 0] != target, worth)
        np.add.at(gains, column, fit.gains * worth)
    least = gains[1:].sum() * max(0.02, nodes / 1000)
    barred = np.isinf(design.prices)
    for kind in (EVEN, FACTOR):
        if gains[design.kinds == kind].sum() <= least:
            barred |= design.kinds == kind
    beyond = np.bincount(design.lags, gains * ~barred)[::-1].cumsum()[::-1]
    return barred | (design.lags >= max(DEFAULT_LAGS, (beyond > least).sum()))
