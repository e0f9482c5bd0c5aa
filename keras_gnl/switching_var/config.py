"""The estimator's settings, and the numbers that set its policy.

A term enters a target's regression if it lowers the deviance by more than

    chi2.isf(false_edge_rate * prior(term)) + 2 log(series) [for a new edge],

which is the risk inflation criterion of Foster and George (1994), with a
weighted Bonferroni bound over lags and kinds of term.
"""

import dataclasses
import math
import time

import numpy as np
import scipy.sparse
import scipy.stats

from keras_gnl.graphs.candidates import Candidates

# The layers repeat the estimator's arithmetic, so these are not settings.
DEFAULT_LAGS = 4
"""Lags that every model has. A target's own are always in its regression."""

MAX_DEVIATION = 5.0
"""Selection clips values here, so that one shared outlier is no edge."""

MAX_FACTOR = 3.0
"""The factors of a product are clipped here, so that it can't explode."""

MAX_SQUARED_ERROR = 16.0
"""Cap on one squared standardised residual, so that no outlier decides."""

MAX_HISTORY = 192
"""The linear readout weighs a node's own window, up to this many rows."""


@dataclasses.dataclass(frozen=True)
class Config:
    """What a fit is asked for, then its policy, then its rules by size.

    Attributes:
        window: Rows that a forecast reads.
        horizon: Steps to forecast.
        candidates: The sources of each target, or how many slots to screen
            for. `None` is all series.
        num_lags: Past values that a source offers, or `None` to choose.
        num_graphs: Lagged graphs in the bank, or `None` to choose.
        num_same_step: Same-step graphs, or `None` to choose.
        even: Whether even effects may be chosen.
        max_products: The most channels that products may take.
        seasonal: Whether the baseline may hold the seasons.
        linked: Whether there may be lagged edges.
        penalty_scale: A factor on the evidence that a lagged edge needs.
        hint: Weights `[source, target]` of pairs that pay no edge penalty.
        means: Whether the forecast is a mean. Otherwise it is a median.
        deadline: The `time.monotonic()` after which nothing more is refined:
            no further regime is sought, and a regression gets one offer.
    """

    window: int = 24
    horizon: int = 1
    candidates: int | Candidates | None = None
    num_lags: int | None = None
    num_graphs: int | None = None
    num_same_step: int | None = None
    even: bool = True
    max_products: int = 6
    seasonal: bool = True
    penalty_scale: float = 1.0
    hint: scipy.sparse.csr_array | None = None
    means: bool = False
    deadline: float = math.inf
    linked: bool = True

    #: Roughly the share of targets that get a false edge by chance.
    false_edge_rate: float = 0.01
    #: Priors of a linear term, an even one and a product. They fall with the
    #: square of the lag, since short lags and linear effects are likelier.
    priors: tuple[float, float, float] = (0.6, 0.1, 0.01)
    #: Lags are sought up to here, or to half the window, whose other half
    #: tells the regime.
    max_lag: int = 12
    #: Terms of one target beside its own lags: a sparse graph needs no more.
    max_terms: int = 40
    #: Each term needs so many rows, lest a short table be fitted exactly.
    rows_per_term: int = 10
    #: Share of its penalty that an edge's robust Wald statistic must reach. It
    #: is below 1, since the jackknife errs on the safe side.
    robust_share: float = 0.6
    #: Shares that its score statistic must reach, of the penalty of the edge
    #: with one term, and of those of its further terms.
    score_shares: tuple[float, float] = (0.8, 0.6)
    #: Long lags, even effects or products stay if an edge that only they show
    #: takes this much off its target's deviance in each row: about that share
    #: of its variance. Otherwise see `kind_shares`.
    strong_edge: float = 0.05
    #: Each further regime takes another round of the whole search.
    max_regimes: int = 6
    #: The bank may also hold blends of regimes, up to so many graphs in all.
    max_graphs: int = 12
    #: Rows that a regime needs, for its coefficients to be estimated.
    rows_per_regime: int = 60
    #: Regimes are taken to last this long on average, or noise would pass
    #: for switching.
    min_duration: int = 50
    #: A series is non-stationary if the means of long stretches hold this
    #: share of its variance, which a stationary one's all but never do.
    nonstationary_share: float = 0.4
    #: Selection allows for a drift that is a polynomial in time of this degree,
    #: which follows a thousandfold exponential growth.
    drift_degree: int = 6
    #: A change in the one-step squared error counts from this share on, when
    #: deciding whether seasons go into the baseline.
    season_tolerance: float = 0.1

    #: The regression reads the latest rows that hold so many values, which
    #: bounds its time and memory, but no fewer or more rows than `row_limits`.
    max_values: int = 3_000_000
    row_limits: tuple[int, int] = (2_000, 60_000)
    #: While regimes are sought, the M step draws rows that hold so many values,
    #: but at least `min_search_rows`. The E step and the last fit read all.
    search_values: int = 600_000
    min_search_rows: int = 3_000
    #: Among over four times so many targets, regimes are first sought in those
    #: whose weights seem to change most. If they have none, the search ends.
    num_suspects: int = 64
    #: Long lags, even effects and products each cost every candidate pair a
    #: weight in training. So they must bring a share of all that edges do:
    #: the first of these in a small network, rising to the second at 100
    #: series. What only refines an edge, which the hops can learn too, counts
    #: in full at first, and then falls to a tenth.
    kind_shares: tuple[float, float] = (0.02, 0.1)
    #: So does each regime after the second. It must take pairs / 1,000,000 off
    #: the deviance of each value, but no more than this. The second figure is
    #: for targets that switch alone, whose own curvature can pass for regimes.
    max_regime_costs: tuple[float, float] = (0.02, 0.05)
    #: Pairs on which a large network is tested for omitted kinds of term. That
    #: is all pairs up to 4,472 series, and a sample of the targets beyond.
    tested_pairs: int = 20_000_000
    #: From so many values on, the network learns seasons better than a fixed
    #: profile does.
    values_to_learn_seasons: int = 1_000_000
    #: Three gating parameters need no more errors than these to be chosen.
    gating_values: int = 60_000
    #: Nor do the weights of the readout that nodes share.
    pooled_values: int = 40_000
    #: The readout's rows, times nodes, times regressions: this bounds its time.
    readout_work: int = 4_000_000

    @property
    def history(self) -> int:
        """Rows of a node's own window that the readout weighs."""
        return min(self.window, MAX_HISTORY)

    def is_late(self) -> bool:
        """Tells whether the `deadline` has passed."""
        return time.monotonic() > self.deadline

    def num_rows(self, num_nodes: int) -> int:
        """Returns how many of the latest rows the regression reads."""
        return int(np.clip(self.max_values // num_nodes, *self.row_limits))

    def kind_policy(self, num_nodes: int) -> tuple[float, float]:
        """Returns the share that a kind must bring, and a refinement weight."""
        share = float(np.clip(num_nodes / 1000, *self.kind_shares))
        return share, float(np.clip(10 / num_nodes, 0.1, 1))

    def regime_cost(self, num_pairs: int, by_node: bool) -> float:
        """Returns the deviance for each value that a third regime must save."""
        return min(num_pairs / 1_000_000, self.max_regime_costs[by_node])

    def edge_threshold(self, num_nodes: int, num_weights: int) -> float:
        """Returns the test statistic by which chance gives few false edges."""
        rate = self.false_edge_rate / num_nodes
        return float(scipy.stats.chi2.isf(rate, num_weights))
