"""The half-width of a forecast's interval."""

from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import ops

from keras_gnl.tensors import Shape, Tensor, split_missing

PRIOR_ROWS = 4
"""Rows of usual movement mixed into a window, so that no width is zero."""

LEAST_SCORES = 500
"""With fewer errors than this at some step, all steps share one factor."""


class IntervalWidth(keras.layers.Layer):
    """Turns raw windows `(batch, window, nodes)` into half-widths.

    A half-width is the product of how much the node moves within the window,
    the node's usual error at that step for such movement, and a conformal
    factor for the step. The output is `(batch, horizon, nodes)`.
    """

    def __init__(self, horizon: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.horizon = horizon

    def build(self, input_shape: Shape) -> None:
        nodes = input_shape[-1]
        self.usual_move, self.usual_error, self.factor = (
            self.add_weight(shape, "ones", trainable=False, name=name)
            for name, shape in [
                ("usual_move", (nodes,)),
                ("usual_error", (self.horizon, nodes)),
                ("factor", (self.horizon, 1)),
            ]
        )

    def call(self, values: Tensor) -> Tensor:
        moves, observed = split_missing(values[:, 1:] - values[:, :-1])
        total = ops.sum(ops.abs(moves), axis=1) / self.usual_move
        liveliness = (total + PRIOR_ROWS) / (ops.sum(observed, 1) + PRIOR_ROWS)
        return liveliness[:, None] * self.usual_error * self.factor

    def adapt_moves(self, values: np.ndarray) -> None:
        """Fits the usual movement to training rows `(rows, nodes)`."""
        moves = pd.DataFrame(values).diff().abs().mean()
        self.usual_move.assign(moves.where(moves > 0, 1.0).to_numpy("float32"))

    def adapt_errors(self, scores: np.ndarray) -> None:
        """Fits the usual errors to training windows.

        Args:
            scores: Absolute errors over the present half-widths, as
                `(windows, horizon, nodes)`, with NaN where missing.
        """
        floor = 1e-3 * self.usual_move.numpy()
        usual = np.ma.masked_invalid(scores).mean(axis=0).filled(1.0)
        self.usual_error.assign(
            np.maximum(self.usual_error.numpy() * usual, floor)
        )

    def calibrate(self, scores: np.ndarray, coverage: float) -> None:
        """Renews the factors from such `scores` of windows not trained on."""
        by_step = [s[np.isfinite(s)] for s in scores.swapaxes(0, 1)]
        if min(map(len, by_step)) < LEAST_SCORES:
            by_step = [np.concatenate(by_step)]
        if not len(by_step[0]):
            raise ValueError("No observed value follows a whole window.")
        quantiles = [
            np.quantile(s, min(1, coverage * (1 + 1 / len(s))), method="higher")
            for s in by_step
        ]
        factor = self.factor.numpy() * np.array(quantiles)[:, None]
        self.factor.assign(np.maximum(factor, 1e-3))
