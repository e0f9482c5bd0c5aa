"""The simple rules that a warning has to beat, each in its best form."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from keras_gnl.events.history import SPANS, History
from keras_gnl.events.rates import Rates
from keras_gnl.events.scores import SCOPES, choose_threshold, score

METHODS = ("forecast", "persistence", "seasonal")
Form = Callable[[], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Forms:
    """The ways in which simple rules can rank some origins.

    Attributes:
        history: The table.
        origins: The last rows that are read.
        peak: The forecasts' greatest excess, `(origins, nodes)`.
        at_risk: Where an event can begin, `(origins, nodes)`.
        rates: The nodes' usual rates of events.
        network_rates: Those of the network, taken as one node.
        min_nodes: Nodes with an event that make one of the network.
    """

    history: History
    origins: np.ndarray
    peak: np.ndarray
    at_risk: np.ndarray
    rates: Rates
    network_rates: Rates
    min_nodes: int

    def of(self, scope: str, method: str) -> list[Form]:
        """Returns a rule's forms. Files refer to them by their order."""
        history, origins = self.history, self.origins
        phases = history.panel.phases[origins]
        forms: dict[str, list[Form]] = {
            "forecast": [lambda: self.peak],
            "seasonal": [lambda: self.rates.at(phases)],
            "persistence": [
                lambda: history.latest[origins],
                lambda: np.sinh(history.latest[origins]) * history.levels.scale,
                *(
                    partial(history.mean, signal, origins, span)
                    for signal in ("excess", "peak", "extreme")
                    for span in SPANS
                ),
            ],
        }
        if scope == "node":
            return forms[method]
        pooled: list[Form] = [
            partial(pool, form, among)
            for form in forms[method]
            for pool in (self._mean, self._needed)
            for among in (self.at_risk, history.levels.watched)
        ]
        if method == "seasonal":
            pooled.append(lambda: self.network_rates.at(phases)[:, 0])
        return pooled

    def _mean(self, form: Form, among: np.ndarray) -> np.ndarray:
        ranks = form()
        among = among & np.isfinite(ranks)
        count = among.sum(axis=1)
        return ranks.sum(axis=1, where=among) / np.where(count, count, np.nan)

    def _needed(self, form: Form, among: np.ndarray) -> np.ndarray:
        """Returns the rank of the node that would complete `min_nodes`."""
        falling = np.sort(np.where(among, -form(), np.nan), axis=1)
        return -falling[:, self.min_nodes - 1]


class Rules(NamedTuple):
    """Each rule's form and threshold, as arrays `(scopes, methods)`."""

    forms: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def fit(
        cls, forms: Forms, labels: dict[str, np.ndarray], fpr: float | None
    ) -> "Rules":
        """Chooses by average precision, on validation origins."""
        shape = (len(SCOPES), len(METHODS))
        rules = cls(np.zeros(shape, int), np.zeros(shape))
        for at, (scope, method) in enumerate(
            itertools.product(SCOPES, METHODS)
        ):
            offered, truth = forms.of(scope, method), labels[scope]
            best = np.argmax(
                [score(truth, f(), 0)["average_precision"] for f in offered]
            )
            rules.forms.flat[at] = best
            rules.thresholds.flat[at] = choose_threshold(
                truth, offered[best](), fpr
            )
        return rules

    def apply(
        self, forms: Forms, scope: str
    ) -> Iterator[tuple[str, tuple[np.ndarray, float]]]:
        """Yields each method with its ranks and its threshold."""
        row = SCOPES.index(scope)
        for method, form, threshold in zip(
            METHODS, self.forms[row], self.thresholds[row], strict=True
        ):
            yield method, (forms.of(scope, method)[form](), threshold)
