"""The model behind a warning: its parts, how they are fitted and run."""

from typing import NamedTuple

import numpy as np

from keras_gnl.events.classifier import Classifier, calibrate, probability
from keras_gnl.events.features import Leaders, feature_batches
from keras_gnl.events.levels import Levels
from keras_gnl.events.rates import Cases, Rates
from keras_gnl.events.rules import BaselineRules, Forms, rule_forms
from keras_gnl.events.scores import ByScope, choose_threshold
from keras_gnl.events.task import EventTask

NUM_FOLDS = 4
MIN_CASES = 5
MAX_CASES = (300_000, 100_000)
"""Cases without and with an event that the classifier is fitted to."""


class WarningModel(NamedTuple):
    """All that a `Warner` learns.

    Attributes:
        links: The given graph's weights `[source, target]`, or zeros.
        blends: The results of `calibrate`.
    """

    levels: Levels
    links: np.ndarray
    rates: Rates
    network_rates: Rates
    leaders: Leaders
    classifier: Classifier
    blends: ByScope
    thresholds: ByScope
    rules: BaselineRules

    @classmethod
    def fit(
        cls,
        task: EventTask,
        training: np.ndarray,
        validation: np.ndarray,
        links: np.ndarray,
    ) -> "WarningModel":
        """Fits to the training origins, and calibrates on the others."""
        cases, network_cases = _cases(task, training, "training", MIN_CASES)
        checks, network_checks = _cases(task, validation, "validation", 1)
        rates = Rates.fit(cases, checks)
        network_rates = Rates.fit(network_cases, network_checks)
        leaders = Leaders.fit(task, cases, rates, links)
        classifier = _fit_classifier(task, cases, checks, links)
        known = (rates, leaders, links)
        logits, peak = _logits(task, validation, classifier, known)
        labels = ByScope(checks.labels, network_checks.labels[:, 0])
        blend = calibrate(logits, labels.node)
        nodes = probability(logits, blend)
        pooled = _pool(nodes, task.min_nodes)
        blends = ByScope(blend, calibrate(pooled, labels.network))
        chances = (nodes, probability(pooled, blends.network))
        thresholds = (
            np.array(choose_threshold(truth, chance, task.fpr))
            for truth, chance in zip(labels, chances, strict=True)
        )
        forms = rule_forms(task, validation, peak, rates, network_rates)
        return cls(
            task.levels,
            links,
            rates,
            network_rates,
            leaders,
            classifier,
            blends,
            ByScope(*thresholds),
            BaselineRules.fit(forms, labels, task.fpr),
        )

    def predict(
        self, task: EventTask, origins: np.ndarray
    ) -> tuple[ByScope, Forms]:
        """Returns the probabilities, and what simple rules say."""
        known = (self.rates, self.leaders, self.links)
        logits, peak = _logits(task, origins, self.classifier, known)
        nodes = probability(logits, self.blends.node)
        network = probability(_pool(nodes, task.min_nodes), self.blends.network)
        forms = rule_forms(task, origins, peak, self.rates, self.network_rates)
        return ByScope(nodes, network), forms


def _cases(
    task: EventTask, origins: np.ndarray, what: str, least: int
) -> tuple[Cases, Cases]:
    """Returns the nodes' cases and the network's, unless they are too few."""
    nodes, network = task.labels(origins)
    events, others = np.sum(nodes == 1), np.sum(nodes == 0)
    if min(events, others) < least:
        raise ValueError(
            f"The {what} rows hold {events:,} cases with an event and "
            f"{others:,} without, and need at least {least} of each. Change "
            "what is extreme, or pass more rows; the last eighth validates."
        )
    cases = Cases(origins, task.panel.phases[origins], nodes)
    return cases, cases._replace(labels=network[:, None])


def _fit_classifier(
    task: EventTask, cases: Cases, checks: Cases, links: np.ndarray
) -> Classifier:
    labels, seed = cases.labels, task.predictor.settings["seed"]
    others, events = (
        min(1, most / np.sum(labels == label))
        for label, most in enumerate(MAX_CASES)
    )
    draws = np.random.default_rng(seed).random(labels.shape, "float32")
    chosen = np.isfinite(labels) & (draws < np.where(labels, events, others))
    # Rates and leaders fit their own rows too well. So each fold is described
    # by those of the other folds, as later rows will be.
    folds = np.arange(len(labels)) * NUM_FOLDS // len(labels)
    sample = []
    for inside in (folds == fold for fold in range(NUM_FOLDS)):
        rest = Cases(*(part[~inside] for part in cases))
        rates = Rates.fit(rest, checks)
        leaders = Leaders.fit(task, rest, rates, links)
        origins, wanted = cases.origins[inside], chosen[inside]
        batches = feature_batches(task, origins, rates, leaders, links)
        sample += [found[wanted[rows]] for rows, found, _ in batches]
    offset = np.log(others / events)
    return Classifier.fit(np.vstack(sample), labels[chosen], offset, seed)


def _logits(
    task: EventTask,
    origins: np.ndarray,
    classifier: Classifier,
    known: tuple[Rates, Leaders, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Returns log-odds `(origins, nodes, 2)`, and the forecasts' peak excess.

    The log-odds are NaN for nodes not at risk.
    """
    at_risk = task.at_risk(origins)
    logits = np.empty((*at_risk.shape, 2), "float32")
    peak = np.empty(at_risk.shape, "float32")
    for rows, found, forecast in feature_batches(task, origins, *known):
        cases = found.reshape(-1, found.shape[-1])
        logits[rows] = classifier.logits(cases).reshape(len(rows), -1, 2)
        peak[rows] = task.levels.excess(forecast).max(axis=1)
    logits[~at_risk] = np.nan
    return logits, peak


def _pool(chances: np.ndarray, min_nodes: int) -> np.ndarray:
    """Returns the network's log-odds, as if nodes were independent."""
    hazard = -np.nansum(np.log1p(-chances.clip(max=1 - 1e-9)), axis=1)
    hazard = np.maximum(hazard / min_nodes, 1e-12)[:, None]
    return hazard + np.log(-np.expm1(-hazard))
