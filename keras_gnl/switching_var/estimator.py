"""The estimator's entry: from a panel to its regimes, graphs and forecasts.

    values -> deviations -> switching VAR -> same-step graphs, and readout

The package's docstring has the model, after Krolzig (1997).
"""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.aggregates import aggregates
from keras_gnl.switching_var.bank import Bank, lay_out
from keras_gnl.switching_var.config import DEFAULT_LAGS, Config
from keras_gnl.switching_var.decomposition import (
    Decomposition,
    StandardPanel,
    decompose,
)
from keras_gnl.switching_var.design import EVEN, FACTOR, Design, lagged_design
from keras_gnl.switching_var.known_regimes import KnownRegimes
from keras_gnl.switching_var.model import SwitchingVAR
from keras_gnl.switching_var.p_values import edge_evidence
from keras_gnl.switching_var.readout import fit_readout
from keras_gnl.switching_var.screening import omitted_terms, screened
from keras_gnl.switching_var.selection import (
    select,
    select_same_step,
    steady_deviance,
    subsampled_links,
)


@dataclasses.dataclass(frozen=True)
class Result:
    """A fitted model, laid out as the weights of the default network.

    Attributes:
        baseline: Weights `(nodes, regressors)` on the seasonal terms and the
            future covariates.
        levels: The weights of `LevelCell` by name, each `(nodes,)`.
        lagged: The graphs of `LassoAttention`.
        same_step: The graphs of `SameStepCell`.
        readout: Array `(nodes, 2 + history, horizon)` of weights on 1, on the
            one-step prediction and on the node's deviations, newest first.
        summary: What was chosen, as plain values.
    """

    baseline: np.ndarray
    levels: dict[str, np.ndarray]
    lagged: Bank
    same_step: Bank
    readout: np.ndarray
    summary: dict[str, int | str]


def fit(
    panel: StandardPanel, config: Config, known: KnownRegimes | None = None
) -> Result:
    """Finds the regimes and their graphs, and a forecast for each step.

    With `known` regimes, nothing is searched for but the edges.
    """
    deviance = functools.partial(_steady_deviance, panel, config)
    parts = decompose(panel, config, None if known else deviance)
    var, lagged, readout = fit_lagged(panel, config, parts, known)
    same_step = select_same_step(var, None, aggregates(panel.values))
    return Result(
        parts.baseline,
        parts.settings,
        lagged,
        lay_out(same_step, 1, config.num_same_step),
        readout,
        _summary(panel, parts, var),
    )


def fit_lagged(
    panel: StandardPanel,
    config: Config,
    parts: Decomposition,
    known: KnownRegimes | None = None,
) -> tuple[SwitchingVAR, Bank, np.ndarray]:
    """Returns the lagged model of given `parts`, its bank and its readout."""
    design, rows = _design(panel, config, parts)
    if known:
        var = known.select(design.clipped(), rows).tested()
        blends = known.blends
    else:
        var, blends = select(design.clipped()), None
    num_lags = config.num_lags or max(DEFAULT_LAGS, var.longest_lag())
    lagged = lay_out(
        var, num_lags, config.num_graphs, config.max_products, blends
    )
    if parts.settings["smoothing"].any():
        # The network reads the deviations as they are.
        columns = design.lags.max() + 1, EVEN in design.kinds
        seen = np.isfinite(parts.rest)
        design = lagged_design(parts.deviations, seen, rows, *columns, config)
    weights = lagged.blends.swapaxes(1, 2) @ lagged.attention
    predictions = np.column_stack(
        [
            (fit.predictions(design, var.num_regimes) * weight).sum(axis=0)
            for fit, weight in zip(var.fits, weights, strict=True)
        ]
    )
    del design  # The model has a copy.
    return var, lagged, fit_readout(panel, parts, rows, predictions, config)


def refit_halves(
    panel: StandardPanel,
    config: Config,
    count: int,
    seed: int,
    same_step: Candidates | None = None,
) -> Iterator[np.ndarray]:
    """Yields the edges `[slot, target]` found on `count` halves of the rows.

    They are the lagged ones, unless `same_step` lists candidates for those.
    """
    design = _design(panel, config, decompose(panel, config))[0].clipped()
    var = select(design)
    if same_step:
        var = select_same_step(var, same_step, aggregates(panel.values))
    return subsampled_links(var, count, seed)


def pair_evidence(
    panel: StandardPanel,
    config: Config,
    known: KnownRegimes | None = None,
    same_step: Candidates | None = None,
) -> np.ndarray:
    """Returns `-log(p)` for each pair `[slot, target]`, given the regimes.

    The pairs are lagged ones, unless `same_step` lists candidates for those.
    """
    design, rows = _design(panel, config, decompose(panel, config))
    known = known or KnownRegimes.steady(rows)
    var = known.select(design.clipped(), rows)
    if same_step:
        var = select_same_step(var, same_step, aggregates(panel.values))
    return edge_evidence(var)


def _design(
    panel: Panel, config: Config, parts: Decomposition
) -> tuple[Design, np.ndarray]:
    """Returns the lagged design, and the row that each of its rows ends."""
    nodes = panel.values.shape[1]
    longest = max(DEFAULT_LAGS, min(config.window // 2, config.max_lag))
    reach = min(config.num_lags or longest, config.window)
    values, seen = parts.stationary(config), np.isfinite(parts.rest)
    rows = panel.origins(reach, 1)
    rows = rows[seen[rows + 1].any(axis=1)][-config.num_rows(nodes) :]

    def design_of(num_lags: int, nonlinear: bool) -> Design:
        design = lagged_design(values, seen, rows, num_lags, nonlinear, config)
        barred = (design.kinds == EVEN) & (not config.even)
        barred |= (design.kinds == FACTOR) & (not config.max_products)
        return screened(design.without(barred).penalized(), config.candidates)

    wanted = config.candidates or nodes
    if (wanted if isinstance(wanted, int) else len(wanted)) >= nodes:
        return design_of(reach, True), rows
    # With lists, a test of all pairs tells which further columns to build.
    plain = min(config.num_lags or DEFAULT_LAGS, reach), False
    design = design_of(*plain)
    needed = omitted_terms(design, values, seen, rows, reach)
    return design if needed == plain else design_of(*needed), rows


def _steady_deviance(
    panel: Panel, config: Config, parts: Decomposition
) -> float:
    """Returns the mean log of the squared errors of one steady graph."""
    deviance = steady_deviance(_design(panel, config, parts)[0].clipped())
    return float(np.mean(deviance + 2 * np.log(parts.settings["scale"])))


def _summary(
    panel: StandardPanel, parts: Decomposition, var: SwitchingVAR
) -> dict[str, int | str]:
    switching = "gradual" if var.gradual else "together"
    if len(var.probs) > 1:
        switching = "by_node"
    seasonal = parts.baseline[:, : panel.terms.shape[1]].any(axis=1)
    return {
        "num_rows": var.probs.shape[2],
        "num_seasonal": int(seasonal.sum()),
        "num_nonstationary": int(np.sum(parts.settings["smoothing"] > 0)),
        "num_regimes": var.num_regimes,
        "switching": switching if var.num_regimes > 1 else "none",
        "num_edges": int(var.links().sum()),
    }
