"""The sparse linear model from which the default model's training starts."""

import dataclasses

import numpy as np
import scipy.stats

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.regimes import RegimeSearch
from keras_gnl.graphs.stepwise import entry_threshold
from keras_gnl.models.decomposition import Decomposition
from keras_gnl.models.least_squares import guarded_least_squares

LARGEST_DEVIATION = 5.0
"""Selection clips deviations here, so that one shared outlier is no edge."""

MOST_CELLS = 12_000_000
"""Bound on rows times columns of the regression; the latest rows are kept."""


@dataclasses.dataclass(frozen=True)
class LinearStart:
    """Weights in the layout of `LassoAttention`.

    Attributes:
        bank: Array `(lags, source, graph, target)` with a zero diagonal.
        own: Array `(nodes, graph, 1 + lags)`: a constant, then the lags.
        noise: Each node's one-step error.
        readout: Array `(nodes, 1 + lags, horizon)` of weights on the one-step
            prediction, then on the lags.
    """

    bank: np.ndarray
    own: np.ndarray
    noise: np.ndarray
    readout: np.ndarray


def fit_linear_start(
    panel: Panel,
    parts: Decomposition,
    horizon: int,
    num_lags: int,
    num_graphs: int | None,
    hint: np.ndarray | None,
) -> LinearStart:
    """Finds the regimes and their graphs, and a forecast for each step.

    Args:
        panel: The training rows.
        parts: Their decomposition.
        horizon: Steps to forecast.
        num_lags: Past values that a source offers.
        num_graphs: Graphs in the bank, or `None` to choose.
        hint: Optional weights `[source, target]`. A pair that is linked in
            either direction needs less evidence.
    """
    num_nodes = panel.values.shape[1]
    rows = panel.origins(num_lags, 1)
    seen = np.isfinite(parts.rest)
    rows = rows[seen[rows + 1].any(axis=1)] if seen[rows + 1].any() else rows
    rows = rows[-max(2000, MOST_CELLS // (num_nodes * num_lags)) :]
    behind = rows[:, None] - np.arange(num_lags)
    deviations = parts.deviations.clip(-LARGEST_DEVIATION, LARGEST_DEVIATION)
    lags = deviations[behind].transpose(0, 2, 1)
    offered = lags * seen[behind].any(axis=1)[..., None]
    design = np.pad(
        offered.reshape(len(rows), -1), [(0, 0), (0, 1)], constant_values=1
    )
    targets = np.where(seen[rows + 1], deviations[rows + 1], np.nan)

    thresholds = np.full(
        (num_nodes, num_nodes), entry_threshold(num_nodes, num_lags)
    )
    if hint is not None:
        thresholds[(hint != 0) | (hint.T != 0)] = scipy.stats.chi2.isf(
            0.01, num_lags
        )
    guess = np.hstack(
        [
            lags[:, node]
            @ guarded_least_squares(lags[:, node], targets[:, [node]])
            for node in range(num_nodes)
        ]
    )
    search = RegimeSearch(design, targets, thresholds, guess.astype("float32"))
    if num_graphs is None:
        # Each graph costs a training step as much as a dense matrix does.
        regimes = search.best(
            int(np.clip(150_000 // num_nodes**2, 1 + (num_nodes <= 1000), 6))
        )
    else:
        regimes = search.with_graphs(num_graphs)

    graphs = np.resize(
        np.arange(len(regimes.graphs)), num_graphs or len(regimes.graphs)
    )
    weights = np.stack([regimes.graphs[k].weights for k in graphs], axis=1)
    bank = (
        weights[:-1].reshape(num_nodes, num_lags, -1, num_nodes).swapaxes(0, 1)
    )
    node = np.arange(num_nodes)
    own = np.dstack([weights[-1].T, bank[:, node, :, node].swapaxes(1, 2)])
    bank[:, node, :, node] = 0
    noise = np.sqrt(
        np.mean([graph.variance for graph in regimes.graphs], axis=0)
    )
    features = np.dstack([regimes.predictions, lags])
    return LinearStart(
        bank, own, noise, _fit_readout(panel, parts, rows, features, horizon)
    )


def _fit_readout(
    panel: Panel,
    parts: Decomposition,
    rows: np.ndarray,
    features: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """Regresses each step's distance from the level on a node's features."""
    steps = np.arange(1, horizon + 1)
    ahead = rows[:, None] + steps
    readout = []
    for node, unit in enumerate(parts.settings["unit"]):
        level = parts.level[rows, node, None]
        targets = (parts.rest[:, node][ahead] - level) / unit
        # The errors of a wandering series add up, and so overlap.
        overlap = steps if parts.settings["pace"][node] else np.sqrt(steps)
        readout.append(
            guarded_least_squares(features[:, node], targets, overlap)
        )
    return np.stack(readout)
