"""Fits the linear part of the default model's forecast.

    value[t + h] - level[t] = c + b * prediction[t] + w @ past deviations

Each step h has its own weights: direct multi-step forecasts (Marcellino, Stock
and Watson, 2006), from the graphs' one-step prediction and a node's own past.
"""

import math

import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.data.sampling import thin
from keras_gnl.linalg import guarded_least_squares, shrinkage
from keras_gnl.switching_var.config import DEFAULT_LAGS, Config
from keras_gnl.switching_var.decomposition import Decomposition
from keras_gnl.switching_var.lag_means import LagMeans
from keras_gnl.switching_var.least_deviations import (
    PENALTIES,
    best_candidate,
    choose_for_groups,
    gains_of,
    held_out_fits,
    ridge_path,
)

CHECK_WORK = 8
"""The checks on held-out rows count as this many more steps ahead."""

MIN_ROWS, AMPLE_ROWS = 100, 2500


def fit_readout(
    panel: Panel,
    parts: Decomposition,
    rows: np.ndarray,
    predictions: np.ndarray,
    config: Config,
) -> np.ndarray:
    """Regresses each step's distance from the level on a node's own features.

    The fit is for the least absolute error. It starts from a simple rule. Then
    come weights that nodes share, and then each node's own. A stage is shrunk,
    or left out, by how it does on rows that it was not fitted on.

    Args:
        panel: The training rows.
        parts: Their decomposition.
        rows: The origins to fit on.
        predictions: The graphs' next deviations there, `(rows, nodes)`.
        config: Has the horizon and the history.

    Returns:
        An array `(nodes, 2 + history, horizon)` of weights on 1, on the
        prediction and on the node's deviations, newest first.
    """
    num_nodes = predictions.shape[1]
    horizon, history = config.horizon, config.history
    whole = np.flatnonzero(np.isin(rows, panel.origins(history, 1)))
    used = _sample_rows(whole, num_nodes, config)
    means = LagMeans.of(panel, history)
    readout = np.zeros((num_nodes, 2 + history, horizon), "float32")
    nonstationary = parts.settings["smoothing"] > 0
    varies = parts.deviations.any(axis=0)
    for kind in (varies & ~nonstationary, varies & nonstationary):
        if kind.any():
            group = _Group(
                parts, kind, rows[used], predictions[used], means, config
            )
            # Only the first step is one that the graphs were fitted for.
            bands = np.split(np.arange(1, horizon + 1), [1])[:horizon]
            readout[kind] = np.dstack(list(map(group.fit, bands)))
    if config.means:
        _toward_means(readout, parts, rows, predictions)
    return readout


def _toward_means(
    readout: np.ndarray,
    parts: Decomposition,
    rows: np.ndarray,
    predictions: np.ndarray,
) -> None:
    """Adds to `readout` the least-squares fit of the errors that it leaves."""
    _, width, horizon = readout.shape
    steps = np.arange(1, horizon + 1)
    behind = (rows[:, None] - np.arange(width - 2)).clip(0)
    for node, weights in enumerate(readout):
        ahead = parts.rest[rows[:, None] + steps, node]
        targets = ahead - parts.level[rows, node, None]
        targets /= parts.settings["scale"][node]
        own = [predictions[:, node], parts.deviations[behind, node]]
        features = np.column_stack([np.ones(len(rows)), *own])
        # The errors of successive origins overlap, a random walk's fully.
        overlap = steps if parts.settings["smoothing"][node] else np.sqrt(steps)
        for used in (1, 2 + DEFAULT_LAGS):
            weights[:used] += guarded_least_squares(
                features[:, :used], targets - features @ weights, overlap
            )


def _sample_rows(
    rows: np.ndarray, num_nodes: int, config: Config
) -> np.ndarray:
    """Draws rows at random, since evenly spaced ones could match a season."""
    work = num_nodes * (config.horizon + CHECK_WORK + config.history / 10)
    ample = max(AMPLE_ROWS, config.pooled_values // num_nodes)
    count = np.clip(int(config.readout_work / work), MIN_ROWS, ample)
    return thin(rows, count)


def _drift_allowance(deviations: np.ndarray) -> np.ndarray:
    """Returns shifts `(nodes, rows)` that double the slow moves of each node.

    If a level drifts, later rows lie about twice as far from its mean as the
    rows that gave that mean. If it doesn't, the shifts are next to nothing.
    """
    calm = deviations.clip(-2, 2)
    quarters = np.array_split(
        calm - calm.mean(axis=1, keepdims=True), min(4, calm.shape[1]), axis=1
    )
    return np.hstack([0 * q + q.mean(axis=1, keepdims=True) for q in quarters])


class _Group:
    """Nodes that are all stationary or all not, in units of their deviations.

    Their features are 1, the prediction, and means of their last values'
    distances from the level. Arrays are `(nodes, rows, ...)`.
    """

    def __init__(
        self,
        parts: Decomposition,
        nodes: np.ndarray,
        rows: np.ndarray,
        predictions: np.ndarray,
        means: LagMeans,
        config: Config,
    ) -> None:
        self.rows, self.means, self.config = rows, means, config
        reach = min(DEFAULT_LAGS, config.history)
        self.smoothing = parts.settings["smoothing"][nodes, None]
        self.stationary = not self.smoothing.any()
        scale = parts.settings["scale"][nodes, None]
        self.deviations = parts.deviations.T[nodes]
        self.rest = (parts.rest.T[nodes] / scale).astype("float32")
        level = (parts.level.T[nodes] / scale).astype("float32")
        filled = np.where(
            np.isnan(self.rest), level + self.deviations, self.rest
        )
        # Skewed series have more in common about their medians.
        self.center = self.stationary * np.median(
            self.deviations[:, rows], axis=1
        )
        shift = self.stationary * _drift_allowance(self.deviations[:, rows])
        self.base = level[:, rows] + self.center[:, None] - shift
        behind = filled.take(rows[:, None] - np.arange(means.history), axis=1)
        behind -= self.base[..., None]
        self.distances = np.nan_to_num(behind, copy=False)
        self.prediction = predictions.T[nodes].astype("float32")
        self.correction = np.zeros((len(scale), 1 + reach))
        self._debias_predictions(shift, reach)

    def _debias_predictions(self, shift: np.ndarray, reach: int) -> None:
        """Takes out of the predictions what own lags put in by chance.

        They were fitted on these very rows, so no check would expose that.
        What is left of the own lags' part moves with the `shift`.
        """
        behind = self.rows[:, None] - np.arange(reach)
        ahead = self._targets(1) + self.center[:, None] - shift
        for node, targets in enumerate(ahead):
            own = np.column_stack(
                [np.ones(len(behind)), self.deviations[node, behind]]
            )
            share = shrinkage(own, targets[:, None])
            weights = np.linalg.lstsq(own, self.prediction[node])[0]
            self.correction[node] = (share - 1) * weights
            self.prediction[node] += own @ self.correction[node]
            self.prediction[node] += share * weights[1:].sum() * shift[node]

    def fit(self, steps: np.ndarray) -> np.ndarray:
        """Returns the readout `(nodes, 2 + history, steps)`."""
        num_nodes = len(self.rest)
        # A few steps choose the rule and the penalties for all.
        probes = {0, len(steps) // 2, len(steps) - 1}
        drift = self._drift(steps)
        rules = self._rules(steps[0] == 1)
        weights = np.tile(rules[0], (len(steps), num_nodes, 1))

        def regression(at: int, pooled: bool) -> tuple[np.ndarray, np.ndarray]:
            return self._regression(
                steps[at], drift[:, at], weights[at], pooled
            )

        gains = [
            gains_of(features @ (rules[1:] - rules[0]).T, left)
            for features, left in (regression(at, True) for at in probes)
        ]
        weights[:] = rules[best_candidate(np.sum(gains, axis=0))]
        for pooled in [True, False] if num_nodes > 1 else [True]:
            gains = [
                gains_of(held_out_fits(features, left), left)
                for features, left in (regression(at, pooled) for at in probes)
            ]
            choices = choose_for_groups(np.sum(gains, axis=0))
            if choices.any():
                penalties = PENALTIES[choices[:, None] - 1]
                for at in range(len(steps)):
                    found = ridge_path(*regression(at, pooled), penalties)[
                        ..., 0
                    ]
                    weights[at] += found * (choices[:, None] > 0)
        readout = np.dstack(list(map(self._on_deviations, steps, weights)))
        readout[:, 0] += drift
        return readout

    def _targets(self, step: int) -> np.ndarray:
        return self.rest[:, self.rows + step] - self.base

    def _drift(self, steps: np.ndarray) -> np.ndarray:
        """Returns each non-stationary node's drift, `(nodes, steps)`."""
        drift = np.zeros((len(self.rest), len(steps)), "float32")
        if not self.stationary:
            ones = np.ones((len(self.rows), 1))
            for node, targets in enumerate(
                np.dstack(list(map(self._targets, steps)))
            ):
                # The errors of successive origins overlap.
                drift[node] = guarded_least_squares(ones, targets, steps)[0]
        return drift

    def _rules(self, first: bool) -> np.ndarray:
        """Returns weights `(rules, features)`; the first needs no evidence.

        A stationary node may drift later, so it starts halfway from its mean to
        that of its window.
        """
        usual = [0, first, *self.means.rule(all=self.stationary / 2)]
        # First come the level alone and the prediction alone.
        plain = np.pad(self.means.rules(), [(2, 0), (2, 0)])
        plain[1, 1] = 1
        return np.vstack([usual, plain], dtype="float32")

    def _regression(
        self, step: int, drift: np.ndarray, weights: np.ndarray, pooled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the features, and the errors of `weights` at a size of 1."""
        most = self.config.pooled_values
        stride = math.ceil(self.base.size / most) if pooled else 1
        nodes = slice(None, None, stride)
        prediction = self.prediction[nodes]
        features = np.dstack(
            [
                np.full_like(prediction, self.stationary),
                prediction,
                self.distances[nodes] @ self.means.weights(step),
            ]
        )
        left = self._targets(step)[nodes] - drift[nodes, None]
        left -= (features @ weights[nodes, :, None])[..., 0]
        size = np.ma.masked_invalid(np.abs(left)).mean(axis=1, keepdims=True)
        size = size.filled(1).clip(1e-3).astype("float32")
        features, left = features / size[..., None], left / size
        if pooled:
            features = features.swapaxes(0, 1).reshape(1, left.size, -1)
            return features, left.T.reshape(1, -1)
        return features, left

    def _on_deviations(self, step: int, weights: np.ndarray) -> np.ndarray:
        """Restates weights on the features as one step of the readout."""
        constant, on_prediction = weights[:, :2].T
        on_lags = weights[:, 2:] @ self.means.weights(step).T
        constant = self.stationary * constant + self.center * (
            1 - on_lags.sum(1)
        )
        if not self.stationary:
            # Each deviation moved the level away from its own and older rows,
            # by the share that `LevelCell` gives a row at that place.
            mass = np.cumsum(
                (1 - self.smoothing) ** np.arange(on_lags.shape[1]), 1
            )
            on_lags -= (np.cumsum(on_lags[:, ::-1], axis=1) / mass)[:, ::-1]
        correction = on_prediction[:, None] * self.correction
        on_lags[:, : correction.shape[1] - 1] += correction[:, 1:]
        return np.column_stack(
            [constant + correction[:, 0], on_prediction, on_lags]
        )
