"""The simple rules that a warning has to beat, each in its best form."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from keras_gnl.events.rates import Rates
from keras_gnl.events.scores import ByScope, choose_threshold, score
from keras_gnl.events.task import SPANS, EventTask

type Form = Callable[[], np.ndarray]
type Forms = dict[str, tuple[list[Form], list[Form]]]
"""Each rule's ways to rank some origins, for the nodes and for the network."""


def rule_forms(
    task: EventTask,
    origins: np.ndarray,
    peak: np.ndarray,
    rates: Rates,
    network_rates: Rates,
) -> Forms:
    """Returns the forms of all rules. Files refer to both by their order.

    Args:
        task: The table.
        origins: The last rows that are read.
        peak: The forecasts' greatest excess, `(origins, nodes)`.
        rates: The nodes' usual rates of events.
        network_rates: Those of the network, taken as one node.
    """

    def mean(form: Form, among: np.ndarray) -> np.ndarray:
        ranks = form()
        among = among & np.isfinite(ranks)
        count = among.sum(axis=1)
        return ranks.sum(axis=1, where=among) / np.where(count, count, np.nan)

    def needed(form: Form, among: np.ndarray) -> np.ndarray:
        """Returns the rank of the node that would complete `min_nodes`."""
        falling = np.sort(np.where(among, -form(), np.nan), axis=1)
        return -falling[:, task.min_nodes - 1]

    def with_pooled(*forms: Form) -> tuple[list[Form], list[Form]]:
        return list(forms), [
            partial(pool, form, among)
            for form in forms
            for pool in (mean, needed)
            for among in (at_risk, task.levels.watched)
        ]

    phases, at_risk = task.panel.phases[origins], task.at_risk(origins)
    rules = {
        "forecast": with_pooled(lambda: peak),
        "persistence": with_pooled(
            lambda: task.latest[origins],
            lambda: np.sinh(task.latest[origins]) * task.levels.scale,
            *(
                partial(task.mean, signal, origins, span)
                for signal in ("excess", "peak", "extreme")
                for span in SPANS
            ),
        ),
        "seasonal": with_pooled(lambda: rates.at(phases)),
    }
    rules["seasonal"][1].append(lambda: network_rates.at(phases)[:, 0])
    return rules


class BaselineRules(NamedTuple):
    """Each rule's form and threshold, as arrays `(scopes, rules)`."""

    forms: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def fit(
        cls, rules: Forms, labels: ByScope, fpr: float | None
    ) -> "BaselineRules":
        """Chooses by average precision, on validation origins."""
        shape, offered = (len(labels), len(rules)), list(rules.values())
        best, thresholds = np.zeros(shape, int), np.zeros(shape)
        for scope, rule in np.ndindex(shape):
            forms, truth = offered[rule][scope], labels[scope]
            best[scope, rule] = chosen = np.argmax(
                [score(truth, f(), 0)["average_precision"] for f in forms]
            )
            ranks = forms[chosen]()
            thresholds[scope, rule] = choose_threshold(truth, ranks, fpr)
        return cls(best, thresholds)

    def apply(self, rules: Forms) -> dict[str, tuple]:
        """Returns each rule's ranks and thresholds, as `score_frame` takes."""
        return {
            name: (
                [forms[self.forms[n, rule]]() for n, forms in enumerate(both)],
                self.thresholds[:, rule],
            )
            for rule, (name, both) in enumerate(rules.items())
        }
