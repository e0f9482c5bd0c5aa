"""The model behind a warning: its parts, how they are fitted and run."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from keras_gnl.events.classifier import Classifier, calibrate, probability
from keras_gnl.events.features import features
from keras_gnl.events.history import History
from keras_gnl.events.leaders import Leaders
from keras_gnl.events.levels import Levels
from keras_gnl.events.rates import Cases, Rates
from keras_gnl.events.rules import Forms, Rules
from keras_gnl.events.scores import SCOPES, Thresholds, choose_threshold

NUM_FOLDS = 4
MIN_CASES = 5
MAX_CASES = (300_000, 100_000)
"""Cases without and with an event that the classifier is fitted to."""


class Blends(NamedTuple):
    """The results of `calibrate`, for a node and for the network."""

    node: np.ndarray
    network: np.ndarray


class Outlook(NamedTuple):
    """All that a `Warner` learns.

    Attributes:
        links: The given graph's weights `[source, target]`, or zeros.
    """

    levels: Levels
    links: np.ndarray
    rates: Rates
    network_rates: Rates
    leaders: Leaders
    classifier: Classifier
    blends: Blends
    thresholds: Thresholds
    rules: Rules


@dataclasses.dataclass(frozen=True)
class Question:
    """Asks of a table whether events will come.

    Attributes:
        history: The table.
        forecasts: Yields batches of the given origins with their forecasts.
        within: As for `Warner`, like the attributes after it.
    """

    history: History
    forecasts: Callable[[np.ndarray], Iterator[tuple[np.ndarray, np.ndarray]]]
    within: int
    calm: int
    min_nodes: int

    def labels(self, origins: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the true answers by scope: 1, 0 or NaN."""
        labels = self.history.labels(origins, self.within, self.calm)
        enough = np.nansum(labels, axis=1) >= self.min_nodes
        unknown = np.isnan(labels).all(axis=1)
        return {"node": labels, "network": np.where(unknown, np.nan, enough)}

    def describe(
        self,
        origins: np.ndarray,
        rates: Rates,
        leaders: Leaders,
        links: np.ndarray,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yields places in `origins`, their features and their forecasts."""
        for batch, forecast in self.forecasts(origins):
            found = features(
                self.history, batch, forecast, rates, leaders, links
            )
            yield np.searchsorted(origins, batch), found, forecast

    def answer(
        self, origins: np.ndarray, outlook: Outlook
    ) -> tuple[dict[str, np.ndarray], Forms]:
        """Returns the probabilities by scope, and what simple rules say."""
        logits, forms = self._logits(origins, *outlook[1:6])
        nodes = probability(logits, outlook.blends.node)
        network = probability(self._pool(nodes), outlook.blends.network)
        return {"node": nodes, "network": network}, forms

    def fit(
        self,
        training: np.ndarray,
        validation: np.ndarray,
        links: np.ndarray,
        fpr: float | None,
        seed: int,
    ) -> Outlook:
        """Fits to the training origins, and calibrates on the others."""
        phases = self.history.panel.phases
        taught, labels = self.labels(training), self.labels(validation)
        _refuse_few("training", taught["node"], MIN_CASES)
        _refuse_few("validation", labels["node"], 1)
        (cases, checks), (network_cases, network_checks) = (
            [
                Cases(rows, phases[rows], truth[scope].reshape(len(rows), -1))
                for rows, truth in [(training, taught), (validation, labels)]
            ]
            for scope in SCOPES
        )
        rates, leaders = self._study(cases, checks, links)
        parts = (
            links,
            rates,
            Rates.fit(network_cases, network_checks),
            leaders,
            self._fit_classifier(cases, checks, links, seed),
        )
        logits, forms = self._logits(validation, *parts)
        blends, chances = [], []
        for truth in labels.values():
            blends.append(calibrate(logits, truth))
            chances.append(probability(logits, blends[-1]))
            logits = self._pool(chances[0])
        thresholds = (
            np.array(choose_threshold(truth, chance, fpr))
            for truth, chance in zip(labels.values(), chances, strict=True)
        )
        return Outlook(
            self.history.levels,
            *parts,
            Blends(*blends),
            Thresholds(*thresholds),
            Rules.fit(forms, labels, fpr),
        )

    def _study(
        self, cases: Cases, checks: Cases, links: np.ndarray
    ) -> tuple[Rates, Leaders]:
        rates = Rates.fit(cases, checks)
        return rates, Leaders.fit(self.history, cases, rates, links + links.T)

    def _fit_classifier(
        self, cases: Cases, checks: Cases, links: np.ndarray, seed: int
    ) -> Classifier:
        labels = cases.labels
        others, events = (
            min(1, most / np.sum(labels == label))
            for label, most in enumerate(MAX_CASES)
        )
        draws = np.random.default_rng(seed).random(labels.shape, "float32")
        chosen = np.isfinite(labels) & (
            draws < np.where(labels, events, others)
        )
        # Rates and leaders fit their own rows too well. So each fold is
        # described by those of the other folds, as later rows will be.
        folds = np.arange(len(labels)) * NUM_FOLDS // len(labels)
        sample = []
        for inside in (folds == fold for fold in range(NUM_FOLDS)):
            known = self._study(cases.take(~inside), checks, links)
            wanted = chosen[inside]
            batches = self.describe(cases.origins[inside], *known, links)
            sample += [found[:, wanted[rows]].T for rows, found, _ in batches]
        offset = np.log(others / events)
        return Classifier.fit(np.vstack(sample), labels[chosen], offset, seed)

    def _logits(
        self,
        origins: np.ndarray,
        links: np.ndarray,
        rates: Rates,
        network_rates: Rates,
        leaders: Leaders,
        classifier: Classifier,
    ) -> tuple[np.ndarray, Forms]:
        """Returns `(origins, nodes, 2)`, with NaN for nodes not at risk."""
        history = self.history
        at_risk = history.at_risk(origins, self.calm)
        logits = np.empty((*at_risk.shape, 2), "float32")
        peak = np.empty(at_risk.shape, "float32")
        batches = self.describe(origins, rates, leaders, links)
        for rows, found, forecast in batches:
            cases = found.reshape(len(found), -1).T
            logits[rows] = classifier.logits(cases).reshape(len(rows), -1, 2)
            peak[rows] = history.levels.excess(forecast).max(axis=1)
        logits[~at_risk] = np.nan
        return logits, Forms(
            history,
            origins,
            peak,
            at_risk,
            rates,
            network_rates,
            self.min_nodes,
        )

    def _pool(self, chances: np.ndarray) -> np.ndarray:
        """Returns the network's log-odds, as if nodes were independent."""
        hazard = -np.nansum(np.log1p(-chances.clip(max=1 - 1e-9)), axis=1)
        hazard = np.maximum(hazard / self.min_nodes, 1e-12)[:, None]
        return hazard + np.log(-np.expm1(-hazard))


def _refuse_few(what: str, labels: np.ndarray, least: int) -> None:
    events, others = np.sum(labels == 1), np.sum(labels == 0)
    if min(events, others) < least:
        raise ValueError(
            f"The {what} rows hold {events:,} cases with an event and "
            f"{others:,} without, and need at least {least} of each. Change "
            "what is extreme, or pass more rows; the last eighth validates."
        )
