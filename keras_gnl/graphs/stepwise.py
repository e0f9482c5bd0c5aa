"""One target's sparse regression, by adding and dropping single terms."""

import dataclasses

import numpy as np
import scipy.stats

from keras_gnl.graphs.design import FALSE_EDGES, Design

MOST_TERMS = 40
LEAST_VARIANCE = 1e-4
RIDGE = 1e-5

ALWAYS = 0
"""The graph number of a term that holds in every graph."""


@dataclasses.dataclass(frozen=True)
class Fit:
    """One target's regression.

    Attributes:
        terms: Integers `(count, 3)`: a column of the design, a second one that
            multiplies it (the constant, unless the term is a product), and the
            graph in which the term holds, counted from 1, or `ALWAYS`.
        weights: Each term's weight.
        gains: What each term adds to twice the log-likelihood.
        variance: The residual variance.
        price: The sum of the prices of the terms and edges.
        barred: Sources that `doubtful_sources` has ruled out.
    """

    terms: np.ndarray
    weights: np.ndarray
    gains: np.ndarray
    variance: float
    price: float
    barred: tuple[int, ...] = ()

    def predictions(self, design: Design, num_graphs: int) -> np.ndarray:
        """Returns the target by each graph, `(graphs, rows)`."""
        graph = self.terms[:, 2]
        holds = (graph == ALWAYS) | (graph == np.c_[1 : num_graphs + 1])
        weights = (holds * self.weights).astype("float32")
        return weights @ _values(design, self.terms, None)


NO_FIT = Fit(np.zeros((0, 3), int), np.zeros(0), np.zeros(0), 1.0, 0.0)


def entry_threshold(num_nodes: int, num_lags: int) -> float:
    """Returns the test statistic by which chance gives few false edges."""
    return float(scipy.stats.chi2.isf(FALSE_EDGES / num_nodes, num_lags))


def fit_target(
    design: Design,
    target: int,
    shares: np.ndarray,
    start: Fit,
    offered: np.ndarray,
) -> Fit:
    """Selects terms that are worth their price, and fits them unshrunk.

    Args:
        design: The columns and their prices.
        target: The node to explain.
        shares: How far each graph holds at each row, `(graphs, rows)`.
        start: The fit to start from.
        offered: Further terms to consider, laid out like `Fit.terms`.
    """
    given = np.flatnonzero(design.given & (design.sources == target))
    free = np.outer(np.append(0, given), [1, 0, 0])
    terms, places = np.unique(
        np.concatenate([free, start.terms, offered]),
        axis=0,
        return_inverse=True,
    )
    table = _Tableau(design, target, terms, shares, start.barred)
    table.begin(places[: len(free)], places[: len(free) + len(start.terms)])
    table.descend()
    # A weight for all graphs, less one for some, would leave no exact zero.
    others = design.sources[terms[:, 0]]
    others = (others != target) & (others >= 0) & (terms[:, 1] == 0)
    always = terms[:, 2] == ALWAYS
    while len(
        both := np.intersect1d(
            terms[table.chosen & others & always, 0],
            terms[table.chosen & others & ~always, 0],
        )
    ):
        split = others & np.isin(terms[:, 0], both)
        table.prices[split & always] = np.inf
        table.flip_all(split & (table.chosen == always))
        table.descend()
    return table.fit(terms, start.barred)


def doubtful_sources(
    design: Design, target: int, shares: np.ndarray, fit: Fit
) -> list[int]:
    """Returns the sources whose edges fail a sterner test.

    The test allows for noise whose size varies, which shared storms would turn
    into edges. It reads only rows at which the other strong terms were
    observed, since through their gaps a grandparent passes for a parent.
    """
    weights = design.weights[target].astype("float64")
    values = _values(design, fit.terms, shares) * weights
    targets = design.targets[target] * weights
    owners = design.sources[fit.terms[:, :2]]
    seen = design.seen[fit.terms[:, 0]] & design.seen[fit.terms[:, 1]]
    observed = weights > 0
    doubtful, tests = [], {}
    for source in np.setdiff1d(owners, [-1, target]):
        mine = (owners == source).any(axis=1)
        stronger = fit.gains > fit.gains[mine].max() / 4
        rows = observed & seen[stronger & ~mine].all(axis=0)
        if rows.sum() < 5 * len(values):
            rows = observed
        if (key := rows.tobytes()) not in tests:
            tests[key] = _sandwich(values[:, rows], targets[rows])
        found, spread = tests[key]
        statistic = found[mine] @ np.linalg.solve(
            spread[np.ix_(mine, mine)], found[mine]
        )
        price = design.prices[fit.terms[mine, 0]].min()
        price += design.edge_prices[source, target]
        share = rows.sum() / observed.sum()
        energy = np.square(values[mine]).sum(axis=0)
        in_gaps = energy[rows].sum() < 0.1 * share * energy.sum()
        if in_gaps or statistic < 0.6 * price * max(share, 0.5):
            doubtful.append(int(source))
    return doubtful


def _sandwich(
    values: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns least-squares weights, and their covariance by the jackknife."""
    gram = values @ values.T + RIDGE * len(targets) * np.eye(len(values))
    influence = np.linalg.inv(gram) @ values
    weights = influence @ targets
    leverage = np.einsum("tr,tr->r", influence, values)
    influence *= (targets - weights @ values) / (1 - leverage).clip(0.05)
    return weights, influence @ influence.T + 1e-12 * np.eye(len(values))


def _values(
    design: Design, terms: np.ndarray, shares: np.ndarray | None
) -> np.ndarray:
    column, factor, graph = terms.T
    values = design.columns[column]
    values[factor > 0] *= design.columns[factor[factor > 0]]
    if shares is not None:
        values[graph > 0] *= shares[graph[graph > 0] - 1]
    return values


class _Tableau:
    """The terms' and the target's Gram matrix, swept on the chosen terms."""

    def __init__(
        self,
        design: Design,
        target: int,
        terms: np.ndarray,
        shares: np.ndarray,
        barred: tuple[int, ...],
    ) -> None:
        values = np.vstack(
            [_values(design, terms, shares), design.targets[target]]
        )
        values *= design.weights[target]
        self.num_rows = int(np.count_nonzero(design.weights[target])) or 1
        self.gram = (values @ values.T).astype("float64")
        self.gram += RIDGE * self.num_rows * np.eye(len(values))
        self.chosen = np.zeros(len(terms), bool)
        self.prices = design.prices[terms[:, 0]] + (
            terms[:, 2] != ALWAYS
        ) * 2 * np.log(len(shares))
        owners = design.sources[terms[:, :2]]
        sources = np.unique(owners[owners >= 0])
        self.uses = (owners[:, :, None] == sources).any(axis=1).astype(float)
        edge_prices = design.edge_prices[sources, target]
        closed = np.isinf(edge_prices) | np.isin(sources, barred)
        self.prices[self.uses @ closed > 0] = np.inf
        self.edge_prices = np.where(closed, 0, edge_prices)

    def begin(self, free: np.ndarray, chosen: np.ndarray) -> None:
        self.free = np.isin(np.arange(len(self.chosen)), free)
        self.prices[free] = 0
        self.most = len(free) + min(MOST_TERMS, self.num_rows // 10)
        wanted = np.isin(np.arange(len(self.chosen)), chosen)
        self.flip_all(wanted & np.isfinite(self.prices))

    def flip_all(self, which: np.ndarray) -> None:
        for term in np.flatnonzero(which):
            self._flip(term)

    def descend(self) -> None:
        """Takes the best step, in or out, until none pays."""
        for _ in range(4 * len(self.chosen)):
            users = self.chosen @ self.uses
            edges = np.where(
                self.chosen,
                self.uses @ (self.edge_prices * (users == 1)),
                self.uses @ (self.edge_prices * (users == 0)),
            )
            worth = self._gains() - self.prices - edges
            worth[self.free] = 0
            # Dropping comes first, which keeps the fit small.
            if (drops := np.where(self.chosen, -worth, 0)).max() > 0:
                self._flip(drops.argmax())
                continue
            adds = np.where(self.chosen, 0, worth)
            if adds.max() <= 1e-6 or self.chosen.sum() >= self.most:
                return
            self._flip(adds.argmax())

    def fit(self, terms: np.ndarray, barred: tuple[int, ...]) -> Fit:
        chosen = self.chosen
        used = chosen @ self.uses > 0
        return Fit(
            terms[chosen],
            self.gram[:-1, -1][chosen],
            self._gains()[chosen],
            self._squares() / max(self.num_rows - chosen.sum(), 1),
            self.prices[chosen].sum() + self.edge_prices[used].sum(),
            barred,
        )

    def _squares(self) -> float:
        return max(self.gram[-1, -1], 0) + LEAST_VARIANCE * self.num_rows

    def _gains(self) -> np.ndarray:
        """Returns what each term adds, beside the other chosen ones."""
        change = -(self.gram[:-1, -1] ** 2) / self.gram.diagonal()[:-1]
        ratio = np.log1p((change / self._squares()).clip(-0.999999))
        return max(self.num_rows - self.chosen.sum(), 0) * np.abs(ratio)

    def _flip(self, term: np.intp) -> None:
        """Sweeps a term in, or out."""
        pivot, row = self.gram[term, term], self.gram[term].copy()
        self.gram -= np.outer(row, row / pivot)
        self.gram[term] = self.gram[:, term] = row / abs(pivot)
        self.gram[term, term] = -1 / pivot
        self.chosen[term] ^= True
