"""The sparse model, fitted without gradients, from which training starts."""

import dataclasses

import numpy as np
import scipy.sparse

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.bank import Bank, lay_out
from keras_gnl.switching_var.decomposition import Decomposition
from keras_gnl.switching_var.design import (
    DEFAULT_LAGS,
    EVEN,
    FACTOR,
    Design,
    lagged_design,
)
from keras_gnl.switching_var.mean_readout import toward_means
from keras_gnl.switching_var.readout import fit_readout
from keras_gnl.switching_var.screening import shortlisted
from keras_gnl.switching_var.selection import (
    longest_lag,
    select,
    select_same_step,
    steady_costs,
)

MAX_CELLS = 3_000_000
"""Bound on rows times nodes of the regression; the latest rows are kept."""

MAX_PRODUCTS = 6
LONGEST_LAG = 12
WIDE_SEARCH_NODES = 300
"""Larger networks are searched for linear effects at the usual lags only."""

LONGEST_HISTORY = 192
"""The linear readout weighs a node's own window, up to this many rows."""


@dataclasses.dataclass(frozen=True)
class Search:
    """What the start may choose from.

    Attributes:
        window: Rows that a forecast reads.
        candidates: The sources of each target, or how many slots to fill.
        num_lags: Past values that a source offers, or `None` to choose.
        num_graphs: Graphs in the bank, or `None` to choose.
        strictness: A factor on the evidence that a lagged edge needs.
        hint: Optional weights `[source, target]` of pairs that need less.
        num_same_step: Same-step graphs, or `None` to choose.
        even: Whether even effects may be chosen.
        most_products: The most channels that products may take.
        means: Whether the forecast is a mean. Otherwise it is a median.
    """

    window: int
    candidates: int | Candidates
    num_lags: int | None = None
    num_graphs: int | None = None
    strictness: float = 1.0
    hint: scipy.sparse.csr_array | None = None
    num_same_step: int | None = None
    even: bool = True
    most_products: int = MAX_PRODUCTS
    means: bool = False

    def design(
        self, panel: Panel, parts: Decomposition
    ) -> tuple[Design, np.ndarray]:
        """Returns the lagged design, and the row that each of its rows ends."""
        nodes = panel.values.shape[1]
        wide = nodes <= WIDE_SEARCH_NODES
        longest = min(self.window // 2, LONGEST_LAG) if wide else 0
        reach = min(self.num_lags or max(DEFAULT_LAGS, longest), self.window)
        seen = np.isfinite(parts.rest)
        rows = panel.origins(reach, 1)
        rows = rows[seen[rows + 1].any(axis=1)]
        rows = rows[-max(2000, MAX_CELLS // max(nodes, 50)) :]
        design = lagged_design(parts.deviations, seen, rows, reach, wide)
        barred = (design.kinds == EVEN) & (not self.even)
        barred |= (design.kinds == FACTOR) & (not self.most_products)
        design = design.without(barred).priced(self.strictness, self.hint)
        return shortlisted(design, self.candidates), rows

    def misfit(self, panel: Panel, parts: Decomposition) -> float:
        """Returns the mean log of the squared errors of one steady graph."""
        design, _ = self.design(panel, parts)
        costs = steady_costs(design.clipped())
        return float(np.mean(costs + 2 * np.log(parts.settings["unit"])))

    def most_graphs(self, design: Design) -> int:
        """Each graph costs a training step a weight for every slot."""
        slots, nodes = design.candidates.sources.shape
        least = 2 if slots * nodes <= 1_000_000 else 1
        return self.num_graphs or int(np.clip(120_000 // nodes**2, least, 12))


@dataclasses.dataclass(frozen=True)
class LinearStart:
    """The starting weights of the default model.

    Attributes:
        lagged: The graphs of `LassoAttention`.
        same_step: The graphs of `SameStepCell`.
        readout: Array `(nodes, 2 + history, horizon)` of weights on 1, on the
            one-step prediction and on the node's deviations, newest first.
    """

    lagged: Bank
    same_step: Bank
    readout: np.ndarray


def fit_linear_start(
    panel: Panel, parts: Decomposition, horizon: int, search: Search
) -> LinearStart:
    """Finds the regimes and their graphs, and a forecast for each step.

    Args:
        panel: The training rows.
        parts: Their decomposition.
        horizon: Steps to forecast.
        search: What may be chosen.
    """
    design, rows = search.design(panel, parts)
    most = search.most_graphs(design)
    mixture = select(design.clipped(), most)
    num_lags = search.num_lags or max(DEFAULT_LAGS, longest_lag(mixture))
    lagged = lay_out(
        mixture,
        num_lags,
        most,
        search.window,
        search.num_graphs,
        search.most_products,
    )
    shares = lagged.blends.swapaxes(1, 2) @ lagged.shares
    predictions = np.column_stack(
        [
            (fit.predictions(design, mixture.num_graphs) * share).sum(axis=0)
            for fit, share in zip(mixture.fits, shares, strict=True)
        ]
    )
    del design  # The mixture has a copy, and the next search is as large.
    linked = select_same_step(mixture, most)
    same_step = lay_out(
        linked,
        1,
        search.num_same_step or most,
        search.window,
        search.num_same_step,
    )
    history = min(search.window, LONGEST_HISTORY)
    reach = min(DEFAULT_LAGS, history)
    readout = fit_readout(
        panel, parts, rows, predictions, horizon, history, reach
    )
    if search.means:
        readout = toward_means(readout, parts, rows, predictions)
    return LinearStart(lagged, same_step, readout)
