"""The switching VAR, and the steps of the EM algorithm that fits it.

    deviance = -2 log p(rows) + sum of the penalties

The E step finds the regimes' probabilities, given the regressions. The M step
selects and fits each regression, given those (Hamilton, 1990).
"""

import dataclasses
import itertools
from collections.abc import Iterable

import numpy as np
import threadpoolctl

from keras_gnl.switching_var.config import MAX_SQUARED_ERROR
from keras_gnl.switching_var.design import Design
from keras_gnl.switching_var.edge_tests import EdgeTests
from keras_gnl.switching_var.hmm import forward_backward
from keras_gnl.switching_var.scores import in_every_regime, promising_terms
from keras_gnl.switching_var.stepwise import (
    NO_TERMS,
    NodeRegression,
    fit_target,
)

MAX_ROUNDS = 6

one_thread = threadpoolctl.ThreadpoolController().wrap(limits=1)
"""One target's products are so small that more threads take longer."""


@dataclasses.dataclass(frozen=True)
class SwitchingVAR:
    """Each target's regression, with the regime that holds at each row.

    Attributes:
        design: The columns and their penalties.
        fits: One regression for each target.
        probs: The regimes' probabilities, `(chains, regimes, rows)`. There
            is one chain for the whole network, or one for each target.
        gradual: Whether a regime fades into the next.
        deviance: That of each row given those before it, with its part of the
            penalties, `(chains, rows)`. `e_step` sets it.
    """

    design: Design
    fits: list[NodeRegression]
    probs: np.ndarray
    gradual: bool = False
    deviance: np.ndarray = dataclasses.field(
        default_factory=lambda: np.zeros(1)
    )

    @classmethod
    def empty(cls, design: Design) -> "SwitchingVAR":
        """Returns one steady regime without a term."""
        num_nodes, num_rows = design.targets.shape
        probs = np.ones((1, 1, num_rows), "float32")
        return cls(design, [NO_TERMS] * num_nodes, probs)

    @property
    def num_regimes(self) -> int:
        return self.probs.shape[1]

    @property
    def noise(self) -> np.ndarray:
        """Each target's residual standard deviation."""
        return np.sqrt([fit.variance for fit in self.fits], dtype="float32")

    @property
    def target_probs(self) -> np.ndarray:
        """The probabilities as `(nodes, regimes, rows)`."""
        shape = (len(self.fits), *self.probs.shape[1:])
        return np.broadcast_to(self.probs, shape)

    def errors_by_regime(self, targets: np.ndarray | None = None) -> np.ndarray:
        """Returns `(targets, regimes, rows)` in noise units; 0 if missing."""
        design = self.design
        which = np.arange(len(self.fits)) if targets is None else targets
        shape = (len(which), self.num_regimes, design.targets.shape[1])
        errors, noise = np.empty(shape, "float32"), self.noise
        for row, target in zip(errors, which, strict=True):
            predictions = self.fits[target].predictions(design, len(row))
            np.subtract(design.targets[target], predictions, row)
            row *= design.weights[target] / noise[target]
        return errors

    def errors(self, targets: np.ndarray | None = None) -> np.ndarray:
        """Returns `(targets, rows)` by the regimes that hold."""
        probs = self.target_probs[slice(None) if targets is None else targets]
        return np.einsum("nkr,nkr->nr", self.errors_by_regime(targets), probs)

    def unweighted(self) -> "SwitchingVAR":
        """Returns the model whose errors count volatile rows in full."""
        weights = np.sign(self.design.weights)
        design = dataclasses.replace(self.design, weights=weights)
        return dataclasses.replace(self, design=design)

    def of_rows(self, rows: np.ndarray) -> "SwitchingVAR":
        """Returns the model on the rows at which `rows` is true."""
        design, probs = self.design.of_rows(rows), self.probs[..., rows]
        return dataclasses.replace(self, design=design, probs=probs)

    def sampled(self) -> "SwitchingVAR":
        """Returns the model on as many rows as a search can afford.

        They are drawn from the whole table, with about as many for a rare
        regime as for a common one.
        """
        config, num_rows = self.design.config, self.probs.shape[2]
        most = max(
            config.min_search_rows, config.search_values // len(self.fits)
        )
        if num_rows <= most:
            return self
        rarity = self.probs / (self.probs.mean(axis=2, keepdims=True) + 1e-6)
        keys = np.random.default_rng(0).random(num_rows) / rarity.sum((0, 1))
        return self.of_rows(keys < np.partition(keys, most)[most])

    def penalized_scales(self) -> np.ndarray:
        """Returns each target's deviance, but for the squared residuals."""
        deviance = self.design.counts * 2 * np.log(self.noise)
        return deviance + [fit.penalty for fit in self.fits]

    def taking(
        self, other: "SwitchingVAR", targets: np.ndarray
    ) -> "SwitchingVAR":
        """Returns the model with `other`'s fits where `targets` is true."""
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

    def longest_lag(self) -> int:
        """Returns how many past values the regressions read."""
        columns = np.concatenate([fit.terms[:, 0] for fit in self.fits])
        return 1 + int(self.design.lags[columns].max())

    def m_step(
        self, columns: np.ndarray, targets: np.ndarray
    ) -> "SwitchingVAR":
        """Refits `targets`, each on its terms and its row of `columns`."""
        offers = (
            in_every_regime(
                np.append(columns[target], self.fits[target].terms[:, 0]),
                self.design,
                self.num_regimes,
            )
            for target in targets
        )
        return self._refitted(targets, offers)

    def stepwise(self, num_rounds: int = MAX_ROUNDS) -> "SwitchingVAR":
        """Offers each target the best of all terms, until it takes none."""
        active = np.arange(len(self.fits))
        var = self._refitted(active, [NO_TERMS.terms] * len(active))
        for _ in range(num_rounds):
            before = [var.fits[target] for target in active]
            offers = promising_terms(
                self.design,
                active,
                before,
                var.errors(active),
                self.target_probs[active],
            )
            var = var._refitted(active, offers)
            active = active[
                [
                    not np.array_equal(fit.terms, var.fits[target].terms)
                    for target, fit in zip(active, before, strict=True)
                ]
            ]
            if not len(active) or self.design.config.is_late():
                break
        return var

    @one_thread
    def tested(self) -> "SwitchingVAR":
        """Drops the edges that fail their `EdgeTests`."""
        fits = []
        for target, fit in enumerate(self.fits):
            probs = self.target_probs[target]
            if rejected := EdgeTests(
                self.design, target, probs, fit
            ).rejected():
                fit = dataclasses.replace(fit, barred=(*fit.barred, *rejected))
                fit = self._fit(target, fit, NO_TERMS.terms)
            fits.append(fit)
        return dataclasses.replace(self, fits=fits)

    def e_step(self) -> "SwitchingVAR":
        """Estimates anew which regime holds when, and the deviance.

        The old probabilities tell only how often it changes.
        """
        blends = blends_of(self.num_regimes, 4 if self.gradual else 1)
        alone = len(self.probs) > 1
        num_rows = self.design.targets.shape[1]
        squares = np.zeros((len(self.probs), len(blends), num_rows), "f4")
        for target, errors in enumerate(self.errors_by_regime()):
            squared = np.minimum((blends @ errors) ** 2, MAX_SQUARED_ERROR)
            squares[target * alone] += squared
        del errors  # It is a view, which keeps all targets' errors alive.
        deviance = self.penalized_scales()[:, None] / num_rows
        if not alone:
            deviance = deviance.sum(keepdims=True)
        if self.num_regimes == 1:
            deviance = deviance + squares[:, 0]
            probs = np.ones_like(squares)
            return dataclasses.replace(self, probs=probs, deviance=deviance)
        moved = np.abs(np.diff(self.probs[..., ::10])).sum(axis=(1, 2)) / 2
        rates = (moved * (4 if self.gradual else 1) + 1) / self.probs.shape[2]
        duration = self.design.config.min_duration
        rates = rates.clip(max=(2 if self.gradual else 1) / duration)
        posterior, by_row = forward_backward(squares.T, rates)
        del squares
        return dataclasses.replace(
            self, probs=blends.T @ posterior.T, deviance=deviance + by_row.T
        )

    @one_thread
    def _refitted(
        self, targets: np.ndarray, offers: Iterable[np.ndarray]
    ) -> "SwitchingVAR":
        fits = list(self.fits)
        for target, offered in zip(targets, offers, strict=True):
            fits[target] = self._fit(target, fits[target], offered)
        return dataclasses.replace(self, fits=fits)

    def _fit(
        self, target: int | np.intp, start: NodeRegression, offered: np.ndarray
    ) -> NodeRegression:
        probs = self.probs[target if len(self.probs) > 1 else 0]
        return fit_target(self.design, int(target), probs, start, offered)


def blends_of(num_regimes: int, parts: int) -> np.ndarray:
    """Returns the regimes, then the points that cut each pair in `parts`."""
    pure = np.eye(num_regimes, dtype="float32")
    between = [
        (first * part + second * (parts - part)) / parts
        for first, second in itertools.combinations(pure, 2)
        for part in range(1, parts)
    ]
    return np.array([*pure, *between])
