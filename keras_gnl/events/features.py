"""What a warning is computed from. None of it lies after the origin."""

from collections.abc import Iterator

import numpy as np

from keras_gnl.events.history import SPANS, History
from keras_gnl.events.leaders import NUM_LAGS, Leaders
from keras_gnl.events.rates import Rates

NUM_OWN_LAGS = 4
PRIOR_EVENTS = 0.25


def features(
    history: History,
    origins: np.ndarray,
    forecast: np.ndarray,
    rates: Rates,
    leaders: Leaders,
    links: np.ndarray,
) -> np.ndarray:
    """Returns the array `(features, origins, nodes)`, with NaN for unknown.

    Args:
        history: The table.
        origins: The last rows that are read.
        forecast: The forecasts `(origins, steps, nodes)` of the steps to warn
            of.
        rates: The usual rates of events.
        leaders: The nodes that foretell each node's events.
        links: Weights `[source, target]` of the given graph, or zeros.
    """
    panel, ahead = history.panel, history.levels.excess(forecast)
    phases, now = panel.phases[origins], history.latest[origins]
    peak, usual = ahead.max(1), rates.at(phases)
    trend = now - history.lagged(origins, 2)
    shared = {
        "now": now,
        "trend": trend,
        "peak": peak,
        "usual": np.log(usual),
        **dict(_recent(history, origins, rates.base)),
    }
    columns = [
        *shared.values(),
        *(now - history.lagged(origins, n) for n in range(1, NUM_OWN_LAGS)),
        history.total("seen", origins, 1),
        history.total("extreme", origins, 1),
        *(part - now for part in (ahead[:, 0], ahead[:, -1], peak)),
        np.log(rates.base),
        *np.sin(2 * np.pi * phases.T[..., None]),
        *np.cos(2 * np.pi * phases.T[..., None]),
        *_of_leaders(history, origins, leaders, [now, trend, peak]),
        *_covariates(history, origins, forecast.shape[1]),
    ]
    pooled = ("now", "trend", "peak", "usual", "peak 4", "peak 16", "rate 64")
    for name in pooled:
        columns += _means(shared[name], links)
    return np.stack(np.broadcast_arrays(*columns), dtype="float32")


def _recent(
    history: History, origins: np.ndarray, base: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    for span in SPANS:
        events = history.total("extreme", origins, span) + PRIOR_EVENTS
        expected = history.total("seen", origins, span) * base + PRIOR_EVENTS
        yield f"rate {span}", np.log(events / expected)
        yield f"mean {span}", history.mean("excess", origins, span)
        yield f"peak {span}", np.log(history.mean("peak", origins, span) + 1e-3)
        change = history.mean("change", origins, span)
        yield f"change {span}", np.log(change + 0.01)


def _of_leaders(
    history: History,
    origins: np.ndarray,
    leaders: Leaders,
    signals: list[np.ndarray],
) -> Iterator[np.ndarray]:
    excess = np.array([history.lagged(origins, n) for n in range(NUM_LAGS)])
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
    history: History, origins: np.ndarray, steps: int
) -> Iterator[np.ndarray]:
    panel = history.panel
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
