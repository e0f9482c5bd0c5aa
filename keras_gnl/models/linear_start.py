"""The sparse linear model from which the default model's training starts."""

import dataclasses

import numpy as np
import scipy.stats

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.regimes import Regimes, RegimeSearch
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
        readout: Array `(nodes, 2 + history, horizon)` of weights on 1, on the
            one-step prediction and on the node's deviations, newest first.
    """

    bank: np.ndarray
    own: np.ndarray
    noise: np.ndarray
    readout: np.ndarray


def fit_linear_start(
    panel: Panel,
    parts: Decomposition,
    horizon: int,
    history: int,
    num_lags: int,
    num_graphs: int | None,
    threshold: float,
    hint: np.ndarray | None,
) -> LinearStart:
    """Finds the regimes and their graphs, and a forecast for each step.

    Args:
        panel: The training rows.
        parts: Their decomposition.
        horizon: Steps to forecast.
        history: A node's own past values that its forecast weighs.
        num_lags: Past values that a source offers, if `history` allows.
        num_graphs: Graphs in the bank, or `None` to choose.
        threshold: The test statistic that an edge must pass.
        hint: Optional weights `[source, target]`. A pair that is linked in
            either direction needs less evidence.
    """
    num_nodes, reach = panel.values.shape[1], min(num_lags, history)
    seen = np.isfinite(parts.rest)
    rows = panel.origins(reach, 1)
    rows = rows[seen[rows + 1].any(axis=1)]
    rows = rows[-max(2000, MOST_CELLS // (num_nodes * reach)) :]
    behind = rows[:, None] - np.arange(reach)
    offered = parts.deviations[behind] * seen[behind].any(axis=1, keepdims=True)
    design = offered.swapaxes(1, 2).reshape(len(rows), -1)
    design = np.pad(design, [(0, 0), (0, 1)], constant_values=1)
    targets = np.where(seen[rows + 1], parts.deviations[rows + 1], np.nan)
    regimes = _find_regimes(design, targets, num_graphs, threshold, hint)

    weights = np.stack([graph.weights for graph in regimes.graphs], axis=1)
    predictions = np.empty_like(targets)
    for label in range(weights.shape[1]):
        chosen = regimes.labels == label
        predictions[chosen] = design[chosen] @ weights[:, label]
    # A bank that must be larger than the data calls for repeats its graphs.
    weights = weights[
        :, np.arange(num_graphs or weights.shape[1]) % weights.shape[1]
    ]
    bank = np.zeros((num_lags, num_nodes, *weights.shape[1:]), "float32")
    bank[:reach] = (
        weights[:-1].reshape(num_nodes, reach, -1, num_nodes).swapaxes(0, 1)
    )
    node = np.arange(num_nodes)
    own = np.dstack([weights[-1].T, bank[:, node, :, node].swapaxes(1, 2)])
    bank[:, node, :, node] = 0
    noise = np.mean([graph.variance for graph in regimes.graphs], axis=0) ** 0.5
    readout = _fit_readout(
        panel, parts, rows, predictions, horizon, history, reach
    )
    return LinearStart(bank, own, noise, readout)


def _find_regimes(
    design: np.ndarray,
    targets: np.ndarray,
    num_graphs: int | None,
    threshold: float,
    hint: np.ndarray | None,
) -> Regimes:
    design, targets = (
        values.clip(-LARGEST_DEVIATION, LARGEST_DEVIATION)
        for values in (design, targets)
    )
    num_nodes = targets.shape[1]
    own_lags = np.split(design[:, :-1], num_nodes, axis=1)
    reach = own_lags[0].shape[1]
    thresholds = np.full((num_nodes, num_nodes), threshold)
    if hint is not None:
        thresholds[(hint != 0) | (hint.T != 0)] *= scipy.stats.chi2.isf(
            0.01, reach
        ) / entry_threshold(num_nodes, reach)
    guess = [
        lags @ guarded_least_squares(lags, target[:, None])
        for lags, target in zip(own_lags, targets.T, strict=True)
    ]
    search = RegimeSearch(
        design, targets, thresholds, np.hstack(guess, dtype="float32")
    )
    if num_graphs is not None:
        return search.with_graphs(num_graphs)
    # Each graph costs a training step as much as a dense matrix does.
    least = 2 if num_nodes <= 1000 else 1
    return search.best(int(np.clip(120_000 // num_nodes**2, least, 6)))


def _fit_readout(
    panel: Panel,
    parts: Decomposition,
    rows: np.ndarray,
    predictions: np.ndarray,
    horizon: int,
    history: int,
    reach: int,
) -> np.ndarray:
    """Regresses each step's distance from the level on a node's own features.

    Each stage must earn its weights on what the simpler ones leave: a drift,
    then the prediction with `reach` deviations, then the whole history.
    """
    steps = np.arange(1, horizon + 1)
    behind = (rows[:, None] - np.arange(history)).clip(0)
    whole = np.isin(rows, panel.origins(history, 1))
    stages: list[tuple[int, slice | np.ndarray]] = [
        (1, slice(None)),
        (2 + reach, slice(None)),
        (2 + history, whole),
    ]
    readout = np.zeros((predictions.shape[1], 2 + history, horizon), "float32")
    for node, weights in enumerate(readout):
        ahead = parts.rest[:, node][rows[:, None] + steps]
        targets = (ahead - parts.level[rows, node, None]) / parts.settings[
            "unit"
        ][node]
        features = np.column_stack(
            [
                np.ones(len(rows)),
                predictions[:, node],
                parts.deviations[:, node][behind],
            ]
        )
        # The errors of successive origins overlap, a wandering series' fully.
        overlap = steps if parts.settings["pace"][node] else np.sqrt(steps)
        for width, used in stages:
            left = (targets - features @ weights)[used]
            weights[:width] += guarded_least_squares(
                features[used, :width], left, overlap
            )
    return readout
