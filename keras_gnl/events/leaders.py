"""Finds the other nodes whose values come before a node's events."""

from typing import NamedTuple

import numpy as np

from keras_gnl.events.history import History
from keras_gnl.events.rates import Cases, Rates

NUM_LEADERS = 3
NUM_LAGS = 12
NEIGHBOUR_BONUS = 1.5


class Leaders(NamedTuple):
    """For each node, the few that best foretell its events.

    Attributes:
        sources: Array `(leaders, nodes)` of node numbers, best first.
        weights: Array `(lags, leaders, nodes)`: the correlation of the
            leader's standardised excess with what is unexpected in the label.
        center: Each node's mean excess.
        scale: Its standard deviation.
    """

    sources: np.ndarray
    weights: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(
        cls, history: History, cases: Cases, rates: Rates, linked: np.ndarray
    ) -> "Leaders":
        """Searches all pairs, and favours those whose `linked` is not 0."""
        latest = np.ma.masked_invalid(history.latest[cases.origins])
        center = latest.mean(0).filled(0).astype("f4")
        scale = np.maximum(latest.std(0).filled(1), 1e-3).astype("f4")
        found = cls(np.empty(0), np.empty(0), center, scale)
        surprise = _unexplained(
            cases.labels,
            rates.at(cases.phases),
            found.standard(history.latest[cases.origins]),
        )
        weights = np.array(
            [
                found.standard(history.lagged(cases.origins, lag)).T @ surprise
                for lag in range(NUM_LAGS)
            ]
        ) / np.float32(len(surprise) ** 0.5)
        strength = np.abs(weights).max(0) * np.where(linked, NEIGHBOUR_BONUS, 1)
        np.fill_diagonal(strength, -1)
        sources = np.argsort(-strength, axis=0, kind="stable")[:NUM_LEADERS]
        weights = np.take_along_axis(weights, sources[None], axis=1)
        return cls(sources, weights, center, scale)

    def standard(self, excess: np.ndarray) -> np.ndarray:
        """Standardises an array `(..., nodes)`, with 0 for NaN."""
        standard = (excess - self.center) / self.scale
        standard[np.isnan(standard)] = 0
        return standard


def _unexplained(labels: np.ndarray, *known: np.ndarray) -> np.ndarray:
    """Returns each node's residuals of a regression, at unit length."""
    seen = np.isfinite(labels)
    residual = np.nan_to_num(labels)
    basis: list[np.ndarray] = []
    for column in (np.float32(1), *known):
        column = column * seen
        for earlier in basis:
            column = column - earlier * (earlier * column).sum(0)
        basis.append(column / (np.linalg.norm(column, axis=0) + 1e-3))
        residual = residual - basis[-1] * (basis[-1] * residual).sum(0)
    return residual / (np.linalg.norm(residual, axis=0) + 1e-3)
