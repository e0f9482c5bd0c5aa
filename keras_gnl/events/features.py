"""What a warning is computed from. None of it lies after the origin."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from keras_gnl.events.rates import Cases, Rates
from keras_gnl.events.task import SPANS, EventTask

NUM_OWN_LAGS = 4
PRIOR_EVENTS = 0.25
NUM_LEADERS = 3
NUM_LAGS = 12
NEIGHBOUR_BONUS = 1.5
POOLED = ("now", "trend", "peak", "usual", "peak 4", "peak 16", "rate 64")
"""The features that are also averaged over neighbours and the network."""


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
        cls, task: EventTask, cases: Cases, rates: Rates, links: np.ndarray
    ) -> "Leaders":
        """Searches all pairs, and favours those that `links` joins."""
        latest = np.ma.masked_invalid(task.latest[cases.origins])
        center = latest.mean(0).filled(0).astype("f4")
        scale = np.maximum(latest.std(0).filled(1), 1e-3).astype("f4")
        found = cls(np.empty(0), np.empty(0), center, scale)
        residuals = _unexplained(
            cases.labels,
            rates.at(cases.phases),
            found.standard(task.latest[cases.origins]),
        )
        weights = np.array(
            [
                found.standard(task.lagged(cases.origins, lag)).T @ residuals
                for lag in range(NUM_LAGS)
            ]
        ) / np.float32(len(residuals) ** 0.5)
        bonus = np.where(links + links.T, NEIGHBOUR_BONUS, 1)
        strength = np.abs(weights).max(0) * bonus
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


def feature_batches(
    task: EventTask,
    origins: np.ndarray,
    rates: Rates,
    leaders: Leaders,
    links: np.ndarray,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields places in `origins`, their features and their forecasts.

    Features are `(origins, nodes, features)`, with NaN for unknown. Forecasts
    are `(origins, steps, nodes)`, for the steps to warn of.

    Args:
        task: The table.
        origins: The last rows that are read.
        rates: The usual rates of events.
        leaders: The nodes that foretell each node's events.
        links: Weights `[source, target]` of the given graph, or zeros.
    """
    for rows, outputs in task.predictor.forecasts(task.panel, origins):
        forecast = outputs["forecast"][:, : task.within]
        panel, ahead = task.panel, task.levels.excess(forecast)
        phases, now = panel.phases[rows], task.latest[rows]
        peak, usual = ahead.max(1), rates.at(phases)
        trend = now - task.lagged(rows, 2)
        shared = {
            "now": now,
            "trend": trend,
            "peak": peak,
            "usual": np.log(usual),
            **dict(_recent(task, rows, rates.base)),
        }
        columns = [
            *shared.values(),
            *(now - task.lagged(rows, n) for n in range(1, NUM_OWN_LAGS)),
            task.total("seen", rows, 1),
            task.total("extreme", rows, 1),
            *(part - now for part in (ahead[:, 0], ahead[:, -1], peak)),
            np.log(rates.base),
            *np.sin(2 * np.pi * phases.T[..., None]),
            *np.cos(2 * np.pi * phases.T[..., None]),
            *_of_leaders(task, rows, leaders, [now, trend, peak]),
            *_covariates(task, rows, forecast.shape[1]),
        ]
        for name in POOLED:
            columns += _means(shared[name], links)
        stacked = np.stack(np.broadcast_arrays(*columns), dtype="float32")
        found = np.moveaxis(stacked, 0, -1)
        yield np.searchsorted(origins, rows), found, forecast


def _recent(
    task: EventTask, origins: np.ndarray, base: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    for span in SPANS:
        events = task.total("extreme", origins, span) + PRIOR_EVENTS
        expected = task.total("seen", origins, span) * base + PRIOR_EVENTS
        yield f"rate {span}", np.log(events / expected)
        yield f"mean {span}", task.mean("excess", origins, span)
        yield f"peak {span}", np.log(task.mean("peak", origins, span) + 1e-3)
        change = task.mean("change", origins, span)
        yield f"change {span}", np.log(change + 0.01)


def _of_leaders(
    task: EventTask,
    origins: np.ndarray,
    leaders: Leaders,
    signals: list[np.ndarray],
) -> Iterator[np.ndarray]:
    excess = np.array([task.lagged(origins, n) for n in range(NUM_LAGS)])
    lagged = leaders.standard(excess)
    nodes = np.arange(lagged.shape[-1])
    for rank, sources in enumerate(leaders.sources):
        weights = leaders.weights[:, rank]
        best = np.abs(weights).argmax(0)
        weight = weights[best, nodes]
        strong = np.sign(weights) * (np.abs(weights) > 0.7 * np.abs(weight))
        values = lagged[:, :, sources] * strong[:, None]
        yield np.abs(weight)
        yield values[best, :, nodes].T
        yield values.max(0) * np.abs(weight)
        yield excess[best, :, sources].T > 0
        yield from (signal[:, sources] for signal in signals)


def _covariates(
    task: EventTask, origins: np.ndarray, steps: int
) -> Iterator[np.ndarray]:
    panel = task.panel
    ahead = panel.future.take(origins[:, None] + np.arange(1, steps + 1))
    for part in (panel.past.take(origins), ahead.mean(1)):
        yield from np.moveaxis(part, -1, 0)


def _means(signal: np.ndarray, links: np.ndarray) -> list[np.ndarray]:
    """Returns means over the network, and over each node's neighbours."""
    seen = np.isfinite(signal).astype("float32")
    signal = np.where(seen, signal, 0)
    graphs = [np.ones((len(links), 1), "float32")]
    if links.any():
        graphs += [links] if (links == links.T).all() else [links, links.T]
    with np.errstate(invalid="ignore"):
        return [signal @ graph / (seen @ graph) for graph in graphs]
