"""The regressors that each target may use, and the penalty on each.

    penalty(term) = chi2.isf(false_edge_rate * prior(kind) / lag^2)

An edge pays 2 log(series) once more, however many terms it has: the risk
inflation criterion of Foster and George (1994).
"""

import dataclasses
import functools

import numpy as np
import scipy.ndimage
import scipy.sparse
import scipy.stats

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.config import (
    DEFAULT_LAGS,
    MAX_DEVIATION,
    MAX_FACTOR,
    Config,
)

CONSTANT, LINEAR, EVEN, FACTOR = range(4)


@dataclasses.dataclass(frozen=True)
class Design:
    """Columns that sources offer, for the regression of every target.

    A penalty is what a choice must take off the deviance.

    Attributes:
        config: The policy of the selection.
        columns: Array `(columns, rows)` without NaN. Column 0 is a constant,
            and the others come in blocks with one column for each node.
        seen: Where each column was observed rather than filled in.
        sources: The node that offers each column; -1 for the constant.
        lags: Each column's lag, counted from 0.
        kinds: `CONSTANT`, `LINEAR`, `EVEN`, or `FACTOR` of a product.
        penalties: The penalty of a weight on each column; infinite if barred.
        given: Whether a column's own node gets it for free.
        targets: Array `(nodes, rows)`, 0 where missing.
        weights: A factor on each error: 0 where the target is missing, and
            below 1 in volatility clusters.
        candidates: The sources that each target may use.
        edge_penalty: The further penalty of an edge.
        own_penalty: That of a node's edge to itself.
        hint: A symmetric matrix of the pairs whose edges pay none.
    """

    config: Config
    columns: np.ndarray
    seen: np.ndarray
    sources: np.ndarray
    lags: np.ndarray
    kinds: np.ndarray
    penalties: np.ndarray
    given: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    candidates: Candidates
    edge_penalty: float
    own_penalty: float
    hint: scipy.sparse.csr_array | None = None

    @property
    def observed(self) -> np.ndarray:
        """Where the targets are not missing."""
        return self.weights > 0

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """How many rows each target has."""
        return self.observed.sum(axis=1)

    @functools.cached_property
    def edge_penalties(self) -> np.ndarray:
        """The further penalty of each edge `[slot, target]`."""
        penalties = np.full(self.candidates.sources.shape, self.edge_penalty)
        if self.hint is not None:
            penalties[self.candidates.look_up(self.hint)] = 0
        penalties[self.candidates.own] = self.own_penalty
        return penalties

    @functools.cached_property
    def offered(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The plain columns that are not barred: places, values and sizes.

        The first two axes of each are `(blocks, nodes)`.
        """
        plain = np.isfinite(self.penalties) & np.isin(
            self.kinds, [LINEAR, EVEN]
        )
        places = np.flatnonzero(plain)
        # Where none is skipped, a view saves the copy.
        whole = places[-1] == len(places)
        values = self.columns[slice(1, 1 + len(places)) if whole else places]
        usual = np.mean(self.weights**2, axis=0)
        sizes = np.array([(row * row) @ usual for row in values]) + 1e-6
        shape = (len(places) // len(self.targets), len(self.targets))
        return (
            places.reshape(shape),
            values.reshape(*shape, -1),
            sizes.reshape(shape),
        )

    def penalties_of_edges(
        self, sources: np.ndarray, target: int
    ) -> np.ndarray:
        """Returns the further penalties of some of a target's candidates."""
        return self.edge_penalties[
            self.candidates.slots(sources, target), target
        ]

    def variance_weighted(self, errors: np.ndarray) -> "Design":
        """Returns the design with weights for weighted least squares.

        Otherwise a few volatile rows would decide, and chance among them would
        pass for evidence. A row's own error has no say in its weight.

        Args:
            errors: A rough fit's errors `(nodes, rows)`, in noise units.
        """
        kernel = np.exp(-np.abs(np.arange(-24, 25), dtype="f4") / 8)
        kernel[24] = 0
        total, count = (
            scipy.ndimage.convolve1d(values, kernel)
            for values in (errors**2, self.weights)
        )
        local = (total + 0.01) / (count + 0.01)
        usual = np.median(local, axis=1, keepdims=True).clip(0.02)
        damping = np.minimum(1, np.sqrt(1.5 * usual / local))
        return dataclasses.replace(self, weights=self.weights * damping)

    def clipped(self) -> "Design":
        """Returns the design with its outliers clipped, for selection."""
        columns, targets = (
            values.clip(-MAX_DEVIATION, MAX_DEVIATION)
            for values in (self.columns, self.targets)
        )
        return dataclasses.replace(self, columns=columns, targets=targets)

    def of_rows(self, rows: np.ndarray) -> "Design":
        """Returns the design for the rows at which `rows` is true."""
        if rows.all():
            return self
        names = ("columns", "seen", "targets", "weights")
        parts = {name: getattr(self, name).compress(rows, 1) for name in names}
        return dataclasses.replace(self, **parts)

    def without(self, barred: np.ndarray) -> "Design":
        """Returns the design with the columns `barred` out of reach."""
        penalties = np.where(barred, np.inf, self.penalties)
        return dataclasses.replace(
            self, penalties=penalties, given=self.given & ~barred
        )

    def penalized(self) -> "Design":
        """Returns the design with the config's `penalty_scale` and `hint`."""
        scale, linked = self.config.penalty_scale, self.config.linked
        hint = self.config.hint if linked else None
        return dataclasses.replace(
            self,
            penalties=self.penalties * scale,
            edge_penalty=self.edge_penalty * scale if linked else np.inf,
            hint=None if hint is None else (hint != 0) + (hint != 0).T,
        )


def even(squashed: np.ndarray) -> np.ndarray:
    """Returns an even function of a standard normal value, standardised.

    Args:
        squashed: The value's hyperbolic tangent; an array or a tensor.
    """
    return (squashed * squashed - 0.394) / 0.312


def lagged_design(
    values: np.ndarray,
    seen: np.ndarray,
    rows: np.ndarray,
    num_lags: int,
    nonlinear: bool,
    config: Config,
) -> Design:
    """Returns the design that predicts the row after each of `rows`.

    Args:
        values: Array `(time, nodes)` of about unit variance, without NaN.
        seen: Where `values` was observed.
        rows: The rows to predict from; each has `num_lags` rows up to it.
        num_lags: Past values that a source offers.
        nonlinear: Whether it offers an even function of each as well, and its
            last value as a factor of products.
        config: The policy.
    """
    values = np.ascontiguousarray(values.T, "float32")
    seen = np.ascontiguousarray(seen.T)

    def lags_of(series: np.ndarray) -> np.ndarray:
        return np.stack([series.take(rows - n, 1) for n in range(num_lags)])

    known, linear = lags_of(seen), lags_of(values)
    linear *= known[:DEFAULT_LAGS].any(axis=0)
    priors = np.outer(config.priors, 1 / np.arange(1, num_lags + 1) ** 2)
    blocks = {LINEAR: (linear, priors[0])}
    if nonlinear:
        factors = linear[:1].clip(-MAX_FACTOR, MAX_FACTOR)
        blocks[EVEN] = (lags_of(even(np.tanh(values)) * seen), priors[1])
        blocks[FACTOR] = (factors, priors[2, :1])
    targets, observed = values.take(rows + 1, 1), seen.take(rows + 1, 1)
    return _design(config, blocks, known, targets, observed, 0.0)


def same_step_design(errors: np.ndarray, config: Config) -> Design:
    """Returns the design that explains each node's errors by the others'.

    Args:
        errors: Array `(rows, nodes)` of about unit variance, NaN if missing.
        config: The policy.
    """
    seen = np.isfinite(errors.T)
    values = np.ascontiguousarray(np.nan_to_num(errors.T), "float32")
    blocks = {LINEAR: (values[None], np.ones(1))}
    return _design(config, blocks, seen[None], values, seen, np.inf).clipped()


def _design(
    config: Config,
    blocks: dict[int, tuple[np.ndarray, np.ndarray]],
    known: np.ndarray,
    targets: np.ndarray,
    observed: np.ndarray,
    own_penalty: float,
) -> Design:
    """Joins blocks of columns `(lags, nodes, rows)`, each with its priors."""
    num_nodes, num_rows = targets.shape
    columns = [np.ones((1, num_rows), "float32")]
    seen = [np.ones((1, num_rows), bool)]
    facts = [np.array([[-1], [0], [CONSTANT]])]
    priors = [np.array([0.1])]
    for kind, (block, prior) in blocks.items():
        lags, sources = np.indices(block.shape[:2]).reshape(2, -1)
        columns.append(block.reshape(-1, num_rows))
        seen.append(known[: len(block)].reshape(-1, num_rows))
        facts.append(np.stack([sources, lags, np.full_like(lags, kind)]))
        priors.append(prior[lags])
    sources, lags, kinds = np.hstack(facts)
    rates = config.false_edge_rate * np.concatenate(priors)
    return Design(
        config,
        np.concatenate(columns, dtype="float32"),
        np.concatenate(seen),
        sources,
        lags,
        kinds,
        penalties=scipy.stats.chi2.isf(rates, 1),
        given=(kinds == LINEAR) & (lags < DEFAULT_LAGS) & (own_penalty == 0),
        targets=np.ascontiguousarray(targets * observed),
        weights=np.ascontiguousarray(observed, "float32"),
        candidates=Candidates.everyone(num_nodes),
        edge_penalty=2 * np.log(num_nodes),
        own_penalty=own_penalty,
    )
