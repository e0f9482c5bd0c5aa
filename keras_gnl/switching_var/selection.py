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
from keras_gnl.switching_var.screening import screened, screened_by_regime

NUM_BLOCKS = 20
SCALE_ROWS = 40


def select(design: Design) -> SwitchingVAR:
    """Returns the regimes that `design` supports, and when each holds."""
    rough = SwitchingVAR.empty(design).stepwise(1)
    design = _without_idle_products(rough).variance_weighted(rough.errors())
    found = find_regimes(select_steady(SwitchingVAR.empty(design)))
    if not isinstance(design.config.candidates, Candidates):
        found = screened_by_regime(found)
    return _trimmed(found).tested()


def steady_deviance(design: Design) -> np.ndarray:
    """Returns each target's deviance for a row, under one steady graph."""
    rough = SwitchingVAR.empty(design).sampled().stepwise(1)
    steady = select_steady(SwitchingVAR.empty(_without_idle_products(rough)))
    return steady.penalized_scales() / steady.design.counts.clip(1)


def _without_idle_products(rough: SwitchingVAR) -> Design:
    """Products triple the search, so a rough fit must already call for them."""
    return rough.design.without(_idle(rough) & (rough.design.kinds == FACTOR))


def select_steady(empty: SwitchingVAR) -> SwitchingVAR:
    """Returns the best terms that two searches find, for given regimes.

    In a smooth system a node's own past hides its drivers from a greedy
    search, so the second search begins with the last values alone.
    """
    design, direct = empty.design, empty.stepwise()
    no_products = np.isinf(design.penalties[design.kinds == FACTOR]).all()
    if no_products or design.config.is_late():
        return direct
    first = dataclasses.replace(
        empty, design=design.without(design.lags > 0)
    ).stepwise()
    staged = dataclasses.replace(first, design=design).stepwise()
    better = staged.penalized_scales() < direct.penalized_scales()
    return direct.taking(staged, better)


def select_same_step(
    lagged: SwitchingVAR,
    candidates: Candidates | None = None,
    left_out: np.ndarray | bool = False,
) -> SwitchingVAR:
    """Returns the graphs that link what the lagged graphs leave unexplained.

    Each node's errors count against their size at the time. A price's errors
    grow with its level, which changes weights but no correlation. By default,
    as many `candidates` are screened for as the lagged graphs have. The nodes
    `left_out` get no edge.
    """
    errors, observed = lagged.unweighted().errors(), lagged.design.observed
    squares = np.minimum(errors**2, MAX_DEVIATION**2)
    total, count = (
        blurred(values, SCALE_ROWS)
        for values in (squares, observed.astype("float32"))
    )
    errors /= np.sqrt((total + 0.01) / (count + 0.01))
    config = lagged.design.config
    if config.num_same_step:
        config = dataclasses.replace(config, num_graphs=config.num_same_step)
    observed = observed.T & ~np.asarray(left_out)
    design = same_step_design(np.where(observed, errors.T, np.nan), config)
    wanted = candidates or len(lagged.design.candidates)
    return select(screened(design, wanted))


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
    no_terms = SwitchingVAR.empty(var.design).fits
    for _ in range(count):
        rows = random.permutation(NUM_BLOCKS)[blocks] < NUM_BLOCKS // 2
        empty = dataclasses.replace(var, fits=no_terms).of_rows(rows)
        yield select_steady(empty).tested().links()


def _trimmed(var: SwitchingVAR) -> SwitchingVAR:
    """Refits the model without its idle columns."""
    barred = _idle(var)
    design = var.design.without(barred)
    var = dataclasses.replace(var, design=design)
    used = any(barred[fit.terms[:, 0]].any() for fit in var.fits)
    return var.stepwise(2) if used else var


def _idle(var: SwitchingVAR) -> np.ndarray:
    """Marks the long lags, even effects and products that add too little."""
    design, config = var.design, var.design.config
    share, refinement = config.kind_policy(len(var.fits))
    plain = (design.kinds == LINEAR) & (design.lags < DEFAULT_LAGS)
    reductions, strong = np.zeros((2, len(design.columns)))
    for target, fit in enumerate(var.fits):
        column, owners = fit.terms[:, 0], design.sources[fit.terms[:, :2]]
        known = np.isin(owners, [-1, target, *owners[plain[column], 0]])
        refines = known.all(axis=1) | (design.kinds[column] == FACTOR)
        weights = np.where(refines, refinement, 1)
        weights = np.where(plain[column], owners[:, 0] != target, weights)
        np.add.at(reductions, column, fit.reductions * weights)
        # Twice its penalty is more than chance gives any pair of the network.
        needed = np.maximum(
            config.strong_edge * design.counts[target],
            2 * (design.penalties[column] + design.edge_penalty),
        )
        strong[column[~refines & (fit.reductions > needed)]] = 1

    def idle(columns: np.ndarray) -> bool:
        least = share * reductions[1:].sum()
        return reductions[columns].sum() <= least and not strong[columns].any()

    barred = np.isinf(design.penalties)
    for kind in (EVEN, FACTOR):
        barred |= (design.kinds == kind) & idle(design.kinds == kind)
    for lag in range(DEFAULT_LAGS, design.lags.max() + 1):
        if idle(~barred & (design.lags >= lag)):
            return barred | (design.lags >= lag)
    return barred
