"""Sparse graphs that take turns, and the steps that improve them."""

import dataclasses
import itertools

import numpy as np

from keras_gnl.switching_var.design import Design
from keras_gnl.switching_var.hmm import smooth
from keras_gnl.switching_var.scores import in_every_graph, promising_terms
from keras_gnl.switching_var.stepwise import (
    NO_FIT,
    Fit,
    doubtful_sources,
    fit_target,
)

LARGEST_SURPRISE = 16.0
"""Cap on one squared error, in noise units, so that no outlier decides."""

SHORTEST_SPELL = 50
"""Spells are taken to last at least this many rows on average."""

MAX_ROUNDS = 6


@dataclasses.dataclass(frozen=True)
class Mixture:
    """Each target's regression, with the graph that holds at each row.

    Attributes:
        design: The columns and their prices.
        fits: One for each target.
        shares: How far each graph holds, `(chains, graphs, rows)`. There is
            one chain for the whole network, or one for each target.
        gradual: Whether a graph fades into the next.
        costs: Twice the negative log-likelihood of each row given those before
            it, with a part of the prices, `(chains, rows)`; see `relabelled`.
    """

    design: Design
    fits: list[Fit]
    shares: np.ndarray
    gradual: bool = False
    costs: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(1))

    @classmethod
    def empty(cls, design: Design) -> "Mixture":
        """Returns one steady graph without a term."""
        num_nodes, num_rows = design.targets.shape
        shares = np.ones((1, 1, num_rows), "float32")
        return cls(design, [NO_FIT] * num_nodes, shares)

    @property
    def num_graphs(self) -> int:
        return self.shares.shape[1]

    @property
    def noise(self) -> np.ndarray:
        """Each target's residual standard deviation."""
        return np.sqrt([fit.variance for fit in self.fits], dtype="float32")

    @property
    def target_shares(self) -> np.ndarray:
        """The shares as `(nodes, graphs, rows)`."""
        shape = (len(self.fits), *self.shares.shape[1:])
        return np.broadcast_to(self.shares, shape)

    def errors_by_graph(self, targets: np.ndarray | None = None) -> np.ndarray:
        """Returns `(targets, graphs, rows)` in noise units; 0 if missing."""
        design = self.design
        which = np.arange(len(self.fits)) if targets is None else targets
        shape = (len(which), self.num_graphs, design.targets.shape[1])
        errors, noise = np.empty(shape, "float32"), self.noise
        for row, target in zip(errors, which, strict=True):
            predictions = self.fits[target].predictions(design, len(row))
            np.subtract(design.targets[target], predictions, row)
            row *= design.weights[target] / noise[target]
        return errors

    def errors(self, targets: np.ndarray | None = None) -> np.ndarray:
        """Returns `(targets, rows)` by the graphs that hold."""
        shares = self.target_shares[slice(None) if targets is None else targets]
        return np.einsum("nkr,nkr->nr", self.errors_by_graph(targets), shares)

    def unweighted(self) -> "Mixture":
        """Returns the mixture whose errors count stormy rows in full."""
        weights = np.sign(self.design.weights)
        design = dataclasses.replace(self.design, weights=weights)
        return dataclasses.replace(self, design=design)

    def fit_costs(self) -> np.ndarray:
        """Returns each target's cost apart from its errors in noise units."""
        costs = self.design.counts * 2 * np.log(self.noise)
        return costs + [fit.price for fit in self.fits]

    def taking(self, other: "Mixture", targets: np.ndarray) -> "Mixture":
        """Returns the mixture with `other`'s fits where `targets` is true."""
        pairs = zip(self.fits, other.fits, targets, strict=True)
        fits = [theirs if take else mine for mine, theirs, take in pairs]
        return dataclasses.replace(self, fits=fits)

    def links(self, changing: bool = False) -> np.ndarray:
        """Returns the edges `[slot, target]`, or those that change."""
        lists = self.design.candidates
        links = np.zeros(lists.sources.shape, bool)
        for target, fit in enumerate(self.fits):
            sources = fit.sources(self.design, changing)
            links[lists.slots(sources, target), target] = True
        return links & ~lists.own

    def refitted(self, columns: np.ndarray) -> "Mixture":
        """Refits each target on its own columns and its row of `columns`."""
        fits = []
        for target, fit in enumerate(self.fits):
            wanted = np.append(columns[target], fit.terms[:, 0])
            offered = in_every_graph(wanted, self.design, self.num_graphs)
            fits.append(self._fit(target, fit, offered))
        return dataclasses.replace(self, fits=fits)

    def searched(self, num_rounds: int = MAX_ROUNDS) -> "Mixture":
        """Offers each target the best of all terms, until it takes none."""
        mixture = dataclasses.replace(self, fits=list(self.fits))
        fits, active = mixture.fits, np.arange(len(self.fits))
        for target in active:
            fits[target] = self._fit(target, fits[target], NO_FIT.terms)
        for _ in range(num_rounds):
            before = [fits[target] for target in active]
            offers = promising_terms(
                self.design,
                active,
                before,
                mixture.errors(active),
                self.target_shares[active],
            )
            for target, offered in zip(active, offers, strict=True):
                fits[target] = self._fit(target, fits[target], offered)
            active = active[
                [
                    not np.array_equal(fit.terms, fits[target].terms)
                    for target, fit in zip(active, before, strict=True)
                ]
            ]
            if not len(active):
                break
        return mixture

    def checked(self) -> "Mixture":
        """Drops the edges that `doubtful_sources` names."""
        fits = []
        for target, fit in enumerate(self.fits):
            shares = self.target_shares[target]
            if doubts := doubtful_sources(self.design, target, shares, fit):
                fit = dataclasses.replace(fit, barred=(*fit.barred, *doubts))
                fit = self._fit(target, fit, NO_FIT.terms)
            fits.append(fit)
        return dataclasses.replace(self, fits=fits)

    def relabelled(self) -> "Mixture":
        """Estimates anew which graph holds when, and the costs.

        The old shares tell only how often it changes, so they may be those of
        other rows.
        """
        blends = blends_of(self.num_graphs, 4 if self.gradual else 1)
        alone = len(self.shares) > 1
        num_rows = self.design.targets.shape[1]
        misfit = np.zeros((len(self.shares), len(blends), num_rows), "f4")
        for target, errors in enumerate(self.errors_by_graph()):
            surprise = np.minimum((blends @ errors) ** 2, LARGEST_SURPRISE)
            misfit[target * alone] += surprise
        costs = self.fit_costs()[:, None] / num_rows
        if not alone:
            costs = costs.sum(keepdims=True)
        if self.num_graphs == 1:
            costs = costs + misfit[:, 0]
            shares = np.ones_like(misfit)
            return dataclasses.replace(self, shares=shares, costs=costs)
        moved = np.abs(np.diff(self.shares[..., ::10])).sum(axis=(1, 2)) / 2
        rates = (moved * (4 if self.gradual else 1) + 1) / self.shares.shape[2]
        rates = rates.clip(max=(2 if self.gradual else 1) / SHORTEST_SPELL)
        chances, cost = smooth(misfit.T, rates)
        return dataclasses.replace(
            self, shares=blends.T @ chances.T, costs=costs + cost.T
        )

    def _fit(
        self, target: int | np.intp, start: Fit, offered: np.ndarray
    ) -> Fit:
        shares = self.shares[target if len(self.shares) > 1 else 0]
        return fit_target(self.design, int(target), shares, start, offered)


def blends_of(num_graphs: int, parts: int) -> np.ndarray:
    """Returns the graphs, then the points that cut each pair in `parts`."""
    pure = np.eye(num_graphs, dtype="float32")
    between = [
        (first * part + second * (parts - part)) / parts
        for first, second in itertools.combinations(pure, 2)
        for part in range(1, parts)
    ]
    return np.array([*pure, *between])
