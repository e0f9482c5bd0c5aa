"""One target's sparse regression, by adding and dropping single terms.

    minimise  rows * log(residual sum of squares) + sum of the penalties

This is Efroymson's (1960) stepwise selection on an information criterion.
"""

import dataclasses

import numpy as np

from keras_gnl.switching_var.design import Design
from keras_gnl.switching_var.sweep import SweepOperator

ALWAYS = 0
"""The regime number of a term that holds in every regime."""


@dataclasses.dataclass(frozen=True)
class NodeRegression:
    """One target's regression.

    Attributes:
        terms: Integers `(count, 3)`: a column of the design, a second one that
            multiplies it (the constant, unless the term is a product), and the
            regime in which the term holds, counted from 1, or `ALWAYS`.
        weights: Each term's weight.
        reductions: What each term takes off the deviance.
        variance: The residual variance.
        penalty: The sum of the penalties of the terms and edges.
        barred: Sources that `EdgeTests` has ruled out.
    """

    terms: np.ndarray
    weights: np.ndarray
    reductions: np.ndarray
    variance: float
    penalty: float
    barred: tuple[int, ...] = ()

    def sources(self, design: Design, changing: bool = False) -> np.ndarray:
        """Returns the nodes in the terms, or in those that change."""
        terms = (
            self.terms[self.terms[:, 2] != ALWAYS] if changing else self.terms
        )
        owners = design.sources[terms[:, :2]]
        return owners[owners >= 0]

    def predictions(self, design: Design, num_regimes: int) -> np.ndarray:
        """Returns the target by each regime, `(regimes, rows)`."""
        regime = self.terms[:, 2]
        holds = (regime == ALWAYS) | (regime == np.c_[1 : num_regimes + 1])
        weights = (holds * self.weights).astype("float32")
        return weights @ _values(design, self.terms)


NO_TERMS = NodeRegression(
    np.zeros((0, 3), int), np.zeros(0), np.zeros(0), 1.0, 0.0
)


def fit_target(
    design: Design,
    target: int,
    probs: np.ndarray,
    start: NodeRegression,
    offered: np.ndarray,
) -> NodeRegression:
    """Selects terms that outweigh their penalty, and fits them unshrunk.

    Args:
        design: The columns and their penalties.
        target: The node to explain.
        probs: The regimes' probabilities at each row, `(regimes, rows)`.
        start: The fit to start from.
        offered: Further terms to consider, laid out like its `terms`.
    """
    own = np.arange(1 + target, len(design.columns), len(design.targets))
    free = np.append(0, own[design.given[own]])[:, None] * [1, 0, 0]
    listed = np.concatenate([free, start.terms, offered])
    shape = (len(design.columns), len(design.columns), len(probs) + 1)
    keys = np.ravel_multi_index(tuple(listed.T), shape)
    keys, places = np.unique(keys, return_index=True)
    terms = listed[places]
    column, factor, regime = terms.T
    always = regime == ALWAYS
    owners = design.sources[terms[:, :2]]
    sources = np.unique(owners)[1:]  # The first is the constant's.
    uses = (owners[:, :1] == sources) | (owners[:, 1:] == sources)
    edge_penalties = design.penalties_of_edges(sources, target)
    closed = np.isinf(edge_penalties) | (sources[:, None] == start.barred).any(
        1
    )
    penalties = design.penalties[column] + ~always * (2 * np.log(len(probs)))
    penalties[uses @ closed] = np.inf
    penalties[places < len(free)] = 0
    num_rows = int(design.counts[target]) or 1
    swept = SweepOperator(
        _gram(design, target, terms, keys, probs),
        num_rows,
        penalties,
        uses.astype(float),
        np.where(closed, 0, edge_penalties),
        (places < len(free) + len(start.terms)) & np.isfinite(penalties),
    )
    config = design.config
    most = len(free) + min(config.max_terms, num_rows // config.rows_per_term)
    swept.select(most)
    # A weight for all regimes, less one for some, would leave no exact zero.
    others = (owners[:, 0] != target) & (column > 0) & (factor == 0)
    while len(probs) > 1:
        held = swept.chosen & others
        both = set(column[held & always]) & set(column[held & ~always])
        if not both:
            break
        split = others & (column[:, None] == list(both)).any(axis=1)
        swept.penalties[split & always] = np.inf
        for term in np.flatnonzero(split & (swept.chosen == always)):
            swept.flip(term)
        swept.select(most)
    return NodeRegression(
        terms[swept.chosen],
        swept.weights(),
        swept.reductions()[swept.chosen],
        swept.variance(),
        swept.penalty(),
        start.barred,
    )


def _values(design: Design, terms: np.ndarray) -> np.ndarray:
    """Returns the terms' values, as if each held in every regime."""
    values = design.columns[terms[:, 0]]
    for place in np.flatnonzero(terms[:, 1]):
        values[place] *= design.columns[terms[place, 1]]
    return values


def weighted_values(
    design: Design, target: int, terms: np.ndarray, probs: np.ndarray
) -> np.ndarray:
    """Returns the terms' values and then the target's, times the weights."""
    weights, columns = design.weights[target], design.columns
    scales = [weights, *(probs * weights)]
    values = np.empty((len(terms) + 1, len(weights)), "float32")
    for row, (column, factor, regime) in enumerate(terms.tolist()):
        np.multiply(columns[column], scales[regime], values[row])
        if factor:
            values[row] *= columns[factor]
    np.multiply(design.targets[target], weights, values[-1])
    return values


def _gram(
    design: Design,
    target: int,
    terms: np.ndarray,
    keys: np.ndarray,
    probs: np.ndarray,
) -> np.ndarray:
    """Returns the Gram matrix of the sorted terms and the target.

    A term of all regimes that is followed by itself in each is their sum.
    """
    count = len(probs)
    whole = np.flatnonzero(
        (keys[count:] - keys[:-count] == count) & (terms[:-count, 2] == ALWAYS)
    )
    own = np.ones(len(terms) + 1, bool)
    own[whole] = False
    values = weighted_values(design, target, terms[own[:-1]], probs)
    gram = values @ values.T
    if not len(whole):
        return gram
    sums = np.eye(len(own))
    sums[whole[:, None], whole[:, None] + np.arange(1, count + 1)] = 1
    return sums[:, own] @ gram @ sums[:, own].T
