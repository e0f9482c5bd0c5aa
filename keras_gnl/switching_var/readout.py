"""Fits the linear part of the default model's forecast."""

import math

import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.data.sampling import thin
from keras_gnl.linalg import guarded_least_squares, trust
from keras_gnl.switching_var.decomposition import Decomposition
from keras_gnl.switching_var.lag_means import LagMeans
from keras_gnl.switching_var.least_deviations import (
    PENALTIES,
    choose_for_groups,
    gains_of,
    held_out_fits,
    ridge_path,
    surest,
)

POOLED_CELLS = 40_000
"""Bound on rows times nodes of a regression that nodes share."""

MAX_WORK = 4_000_000
"""Bound on rows times nodes times the regressions that each is part of."""

CHECK_WORK = 8
"""The checks on held-out rows count as this many more steps ahead."""

MIN_ROWS, AMPLE_ROWS = 100, 2500


def fit_readout(
    panel: Panel,
    parts: Decomposition,
    rows: np.ndarray,
    predictions: np.ndarray,
    horizon: int,
    history: int,
    reach: int,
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
        horizon: Steps to forecast.
        history: Deviations to weigh.
        reach: Own lags that the predictions hold, whatever the evidence.

    Returns:
        An array `(nodes, 2 + history, horizon)` of weights on 1, on the
        prediction and on the node's deviations, newest first.
    """
    num_nodes = predictions.shape[1]
    whole = np.flatnonzero(np.isin(rows, panel.origins(history, 1)))
    used = _sample_rows(whole, num_nodes, horizon, history)
    means = LagMeans.of(panel, history)
    readout = np.zeros((num_nodes, 2 + history, horizon), "float32")
    wanders, varies = parts.settings["pace"] > 0, parts.deviations.any(axis=0)
    for kind in (varies & ~wanders, varies & wanders):
        if kind.any():
            group = _Group(
                parts, kind, rows[used], predictions[used], means, reach
            )
            # Only the first step is one that the graphs were fitted for.
            bands = np.split(np.arange(1, horizon + 1), [1])[:horizon]
            readout[kind] = np.dstack(list(map(group.fit, bands)))
    return readout


def _sample_rows(
    rows: np.ndarray, num_nodes: int, horizon: int, history: int
) -> np.ndarray:
    """Draws rows at random, since evenly spaced ones could match a season."""
    work = num_nodes * (horizon + CHECK_WORK + history / 10)
    ample = max(AMPLE_ROWS, POOLED_CELLS // num_nodes)
    count = np.clip(int(MAX_WORK / work), MIN_ROWS, ample)
    return thin(rows, count)


def _staleness(deviations: np.ndarray) -> np.ndarray:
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
    """Nodes that all wander or all don't, in the units of their deviations.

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
        reach: int,
    ) -> None:
        self.rows, self.means = rows, means
        self.pace = parts.settings["pace"][nodes, None]
        self.steady = not self.pace.any()
        unit = parts.settings["unit"][nodes, None]
        self.deviations = parts.deviations.T[nodes]
        self.rest = (parts.rest.T[nodes] / unit).astype("float32")
        level = (parts.level.T[nodes] / unit).astype("float32")
        filled = np.where(
            np.isnan(self.rest), level + self.deviations, self.rest
        )
        # Skewed series have more in common about their medians.
        self.center = self.steady * np.median(self.deviations[:, rows], axis=1)
        shift = self.steady * _staleness(self.deviations[:, rows])
        self.base = level[:, rows] + self.center[:, None] - shift
        behind = filled[:, rows[:, None] - np.arange(means.history)]
        self.distances = np.nan_to_num(behind - self.base[..., None])
        self.prediction = predictions.T[nodes].astype("float32")
        self.mend = np.zeros((len(unit), 1 + reach))
        self._mend_predictions(shift, reach)

    def _mend_predictions(self, shift: np.ndarray, reach: int) -> None:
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
            share = trust(own, targets[:, None])
            weights = np.linalg.lstsq(own, self.prediction[node])[0]
            self.mend[node] = (share - 1) * weights
            self.prediction[node] += own @ self.mend[node]
            self.prediction[node] += share * weights[1:].sum() * shift[node]

    def fit(self, steps: np.ndarray) -> np.ndarray:
        """Returns the readout `(nodes, 2 + history, steps)`."""
        num_nodes = len(self.rest)
        # A few steps choose the rule and the penalties for all.
        probes = {0, len(steps) // 2, len(steps) - 1}
        drift = self._drift(steps)
        rules = self._rules(steps[0] == 1)
        weights = np.tile(rules[0], (len(steps), num_nodes, 1))

        def problem(at: int, pooled: bool) -> tuple[np.ndarray, np.ndarray]:
            return self._problem(steps[at], drift[:, at], weights[at], pooled)

        gains = [
            gains_of(features @ (rules[1:] - rules[0]).T, left)
            for features, left in (problem(at, True) for at in probes)
        ]
        weights[:] = rules[surest(np.sum(gains, axis=0))]
        for pooled in [True, False] if num_nodes > 1 else [True]:
            gains = [
                gains_of(held_out_fits(features, left), left)
                for features, left in (problem(at, pooled) for at in probes)
            ]
            choices = choose_for_groups(np.sum(gains, axis=0))
            if choices.any():
                penalties = PENALTIES[choices[:, None] - 1]
                for at in range(len(steps)):
                    found = ridge_path(*problem(at, pooled), penalties)[..., 0]
                    weights[at] += found * (choices[:, None] > 0)
        readout = np.dstack(list(map(self._on_deviations, steps, weights)))
        readout[:, 0] += drift
        return readout

    def _targets(self, step: int) -> np.ndarray:
        return self.rest[:, self.rows + step] - self.base

    def _drift(self, steps: np.ndarray) -> np.ndarray:
        """Returns each wandering node's clear drift, `(nodes, steps)`."""
        drift = np.zeros((len(self.rest), len(steps)), "float32")
        if not self.steady:
            ones = np.ones((len(self.rows), 1))
            for node, targets in enumerate(
                np.dstack(list(map(self._targets, steps)))
            ):
                # The errors of successive origins overlap.
                drift[node] = guarded_least_squares(ones, targets, steps)[0]
        return drift

    def _rules(self, first: bool) -> np.ndarray:
        """Returns weights `(rules, features)`; the first needs no evidence.

        A steady node may drift later, so it starts halfway from its mean to
        that of its window.
        """
        usual = [0, first, *self.means.rule(all=self.steady / 2)]
        # First come the level alone and the prediction alone.
        plain = np.pad(self.means.rules(), [(2, 0), (2, 0)])
        plain[1, 1] = 1
        return np.vstack([usual, plain], dtype="float32")

    def _problem(
        self, step: int, drift: np.ndarray, weights: np.ndarray, pooled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the features, and the errors of `weights` at a size of 1."""
        stride = math.ceil(self.base.size / POOLED_CELLS) if pooled else 1
        nodes = slice(None, None, stride)
        prediction = self.prediction[nodes]
        features = np.dstack(
            [
                np.full_like(prediction, self.steady),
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
        constant = self.steady * constant + self.center * (1 - on_lags.sum(1))
        if not self.steady:
            # Each deviation moved the level away from its own and older rows,
            # by the share that `LevelCell` gives a row at that place.
            mass = np.cumsum((1 - self.pace) ** np.arange(on_lags.shape[1]), 1)
            on_lags -= (np.cumsum(on_lags[:, ::-1], axis=1) / mass)[:, ::-1]
        mend = on_prediction[:, None] * self.mend
        on_lags[:, : mend.shape[1] - 1] += mend[:, 1:]
        return np.column_stack([constant + mend[:, 0], on_prediction, on_lags])
