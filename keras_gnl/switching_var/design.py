"""What each target may be regressed on, and what each choice costs."""

import dataclasses
import functools

import numpy as np
import scipy.ndimage
import scipy.sparse
import scipy.stats

from keras_gnl.graphs.candidates import Candidates

LARGEST_DEVIATION = 5.0
"""Selection clips values here, so that one shared outlier is no edge."""

LARGEST_FACTOR = 3.0
"""The factors of a product are clipped here, so that it can't explode."""

FALSE_EDGES = 0.01
"""Roughly the share of targets that get a false edge by chance."""

DEFAULT_LAGS = 4
CONSTANT, LINEAR, EVEN, FACTOR = range(4)


@dataclasses.dataclass(frozen=True)
class Design:
    """Columns that sources offer, for the regression of every target.

    A price is what a choice must add to twice the log-likelihood.

    Attributes:
        columns: Array `(columns, rows)` without NaN. Column 0 is a constant,
            and the others come in blocks with one column for each node.
        seen: Where each column was observed rather than filled in.
        sources: The node that offers each column; -1 for the constant.
        lags: Each column's lag, counted from 0.
        kinds: `CONSTANT`, `LINEAR`, `EVEN`, or `FACTOR` of a product.
        prices: The price of a weight on each column; infinite if barred.
        given: Whether a column's own node gets it for free.
        targets: Array `(nodes, rows)`, 0 where missing.
        weights: A factor on each error: 0 where the target is missing, and
            below 1 in stormy spells.
        candidates: The sources that each target may use.
        edge_price: The further price of an edge.
        own_price: That of a node's edge to itself.
        hint: A symmetric matrix of the pairs whose edges pay none.
    """

    columns: np.ndarray
    seen: np.ndarray
    sources: np.ndarray
    lags: np.ndarray
    kinds: np.ndarray
    prices: np.ndarray
    given: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    candidates: Candidates
    edge_price: float
    own_price: float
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
    def edge_prices(self) -> np.ndarray:
        """The further price of each edge `[slot, target]`."""
        prices = np.full(self.candidates.sources.shape, self.edge_price)
        if self.hint is not None:
            prices[self.candidates.look_up(self.hint)] = 0
        prices[self.candidates.own] = self.own_price
        return prices

    @functools.cached_property
    def offered(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The plain columns that are not barred: places, values and sizes.

        The first two axes of each are `(blocks, nodes)`.
        """
        plain = np.isfinite(self.prices) & np.isin(self.kinds, [LINEAR, EVEN])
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

    def prices_of_edges(self, sources: np.ndarray, target: int) -> np.ndarray:
        """Returns the further prices of some of a target's candidates."""
        return self.edge_prices[self.candidates.slots(sources, target), target]

    def calmed(self, errors: np.ndarray) -> "Design":
        """Returns the design with less weight on spells of large errors.

        Otherwise a few stormy rows would decide, and chance among them would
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
        calm = np.minimum(1, np.sqrt(1.5 * usual / local))
        return dataclasses.replace(self, weights=self.weights * calm)

    def clipped(self) -> "Design":
        """Returns the design with its outliers clipped, for selection."""
        columns, targets = (
            values.clip(-LARGEST_DEVIATION, LARGEST_DEVIATION)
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
        prices = np.where(barred, np.inf, self.prices)
        return dataclasses.replace(
            self, prices=prices, given=self.given & ~barred
        )

    def priced(
        self, scale: float, hint: scipy.sparse.csr_array | None
    ) -> "Design":
        """Returns the design with all prices scaled.

        A pair that `hint` links, in either direction, pays no edge price.
        """
        return dataclasses.replace(
            self,
            prices=self.prices * scale,
            edge_price=self.edge_price * scale,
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
) -> Design:
    """Returns the design that predicts the row after each of `rows`.

    Args:
        values: Array `(time, nodes)` of about unit variance, without NaN.
        seen: Where `values` was observed.
        rows: The rows to predict from; each has `num_lags` rows up to it.
        num_lags: Past values that a source offers.
        nonlinear: Whether it offers an even function of each as well, and its
            last value as a factor of products.
    """
    values = np.ascontiguousarray(values.T, "float32")
    seen = np.ascontiguousarray(seen.T)

    def lags_of(series: np.ndarray) -> np.ndarray:
        return np.stack([series.take(rows - n, 1) for n in range(num_lags)])

    known, linear = lags_of(seen), lags_of(values)
    linear *= known[:DEFAULT_LAGS].any(axis=0)
    # Short lags are likelier than long ones, and linear effects than others.
    chances = 1 / np.arange(1, num_lags + 1) ** 2
    blocks = {LINEAR: (linear, 0.6 * chances)}
    if nonlinear:
        factors = linear[:1].clip(-LARGEST_FACTOR, LARGEST_FACTOR)
        blocks[EVEN] = (lags_of(even(np.tanh(values)) * seen), 0.1 * chances)
        blocks[FACTOR] = (factors, 0.01 * chances[:1])
    targets, observed = values.take(rows + 1, 1), seen.take(rows + 1, 1)
    return _design(blocks, known, targets, observed, 0.0)


def same_step_design(errors: np.ndarray) -> Design:
    """Returns the design that explains each node's errors by the others'.

    Args:
        errors: Array `(rows, nodes)` of about unit variance, NaN if missing.
    """
    seen = np.isfinite(errors.T)
    values = np.ascontiguousarray(np.nan_to_num(errors.T), "float32")
    blocks = {LINEAR: (values[None], np.ones(1))}
    return _design(blocks, seen[None], values, seen, np.inf).clipped()


def _design(
    blocks: dict[int, tuple[np.ndarray, np.ndarray]],
    known: np.ndarray,
    targets: np.ndarray,
    observed: np.ndarray,
    own_price: float,
) -> Design:
    """Joins blocks of columns `(lags, nodes, rows)`, each with its chances."""
    num_nodes, num_rows = targets.shape
    columns = [np.ones((1, num_rows), "float32")]
    seen = [np.ones((1, num_rows), bool)]
    facts = [np.array([[-1], [0], [CONSTANT]])]
    chances = [np.array([0.1])]
    for kind, (block, chance) in blocks.items():
        lags, sources = np.indices(block.shape[:2]).reshape(2, -1)
        columns.append(block.reshape(-1, num_rows))
        seen.append(known[: len(block)].reshape(-1, num_rows))
        facts.append(np.stack([sources, lags, np.full_like(lags, kind)]))
        chances.append(chance[lags])
    sources, lags, kinds = np.hstack(facts)
    return Design(
        np.concatenate(columns, dtype="float32"),
        np.concatenate(seen),
        sources,
        lags,
        kinds,
        prices=scipy.stats.chi2.isf(FALSE_EDGES * np.concatenate(chances), 1),
        given=(kinds == LINEAR) & (lags < DEFAULT_LAGS) & (own_price == 0),
        targets=np.ascontiguousarray(targets * observed),
        weights=np.ascontiguousarray(observed, "float32"),
        candidates=Candidates.everyone(num_nodes),
        edge_price=2 * np.log(num_nodes),
        own_price=own_price,
    )
