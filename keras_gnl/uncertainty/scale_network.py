"""How far a forecast may be off, told from the window."""

from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import ops

from keras_gnl.tensors import Shape, Tensor, split_missing

PRIOR_ROWS = 4
"""Rows of usual movement mixed into a window, so that no scale is zero."""

NUM_FEATURES, UNITS = 11, 32
LARGEST_LOG = 8.0


def network(
    enter: Tensor, leave: Tensor, features: Tensor, offsets: Tensor
) -> Tensor:
    """Applies one hidden layer to each column of `features`."""
    return ops.matmul(leave, ops.relu(ops.matmul(enter, features) + offsets))


class ScaleNetwork(keras.layers.Layer):
    """Gives positive numbers `(batch, outputs, horizon, nodes)`.

        scale = usual * volatility**power * exp(network + bias)

    The local volatility is how much the node moves within the window, over
    its usual move. The network reads the node, the season, the forecast's
    level, and the shape of the window and the forecast, but not the size of
    the moves. So it can't unlearn to follow them. As built, it gives 0.

    Args:
        horizon: Steps that are forecast.
        num_outputs: Numbers for each step and node.
        num_terms: The width of the seasonal terms.

    Call arguments:
        values: Raw windows `(batch, window, nodes)`, with NaN where missing.
        forecast: Raw forecasts `(batch, horizon, nodes)`.
        terms: The seasonal terms at the origin, `(batch, num_terms)`.
    """

    def __init__(
        self, horizon: int, num_outputs: int, num_terms: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.horizon, self.num_outputs = horizon, num_outputs
        self.num_terms = num_terms

    def build(self, values_shape: Shape) -> None:
        _, self.window, nodes = values_shape
        shape = (self.num_outputs, self.horizon, nodes)

        def add(
            name: str, shape: Shape, start: Any = "zeros", trained: bool = True
        ) -> keras.Variable:
            return self.add_weight(shape, start, trainable=trained, name=name)

        self.usual_move = add("usual_move", (nodes,), "ones", False)
        self.usual = add("usual", shape, "ones", False)
        self.center = add("center", (nodes,), "zeros", False)
        self.deviation = add("deviation", (nodes,), "ones", False)
        self.power = add("power", (self.num_outputs, 1, 1), "ones")
        self.bias = add("bias", shape)
        self.enter = add(
            "enter",
            (UNITS, NUM_FEATURES + self.num_terms),
            keras.initializers.RandomNormal(stddev=0.5, seed=0),
        )
        self.node_bias = add("node_bias", (UNITS, nodes))
        self.leave = add("leave", (self.num_outputs * self.horizon, UNITS))

    def call(self, values: Tensor, forecast: Tensor, terms: Tensor) -> Tensor:
        volatility, features = self.read(values, forecast)
        enter, offsets = self.enter[:, :NUM_FEATURES], self.node_bias
        if self.num_terms:
            seasonal = ops.transpose(self.enter[:, NUM_FEATURES:])
            offsets = offsets + ops.matmul(terms, seasonal)[..., None]
        logs = network(enter, self.leave, features, offsets)
        logs = ops.reshape(logs, (-1, *self.bias.shape)) + self.bias
        logs = ops.clip(logs, -LARGEST_LOG, LARGEST_LOG)
        return self.usual * ops.exp(logs) * volatility[:, None] ** self.power

    def read(self, values: Tensor, forecast: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the local volatility, and the network's features.

        They are `(batch, 1, nodes)` and `(batch, NUM_FEATURES, nodes)`.
        """
        moves, seen = split_missing(values[:, 1:] - values[:, :-1])
        total, count = (
            ops.sum(part, axis=1, keepdims=True)
            for part in (ops.abs(moves), seen)
        )
        volatility = (total / self.usual_move + PRIOR_ROWS) / (
            count + PRIOR_ROWS
        )
        window, horizon = self.window, self.horizon
        behind = np.array([0, window // 2, window - 3, window - 2, window - 1])
        ahead = window + np.array([0, horizon // 2, horizon - 1])
        path = ops.concatenate([values, forecast], axis=1)
        path = ops.take(path, np.append(behind.clip(0), ahead), axis=1)
        shape = (path - forecast[:, :1]) / (volatility * (4 * self.usual_move))
        level = (path[:, len(behind) :] - self.center) / (2 * self.deviation)
        features = ops.concatenate([split_missing(shape)[0], level], axis=1)
        return volatility, ops.tanh(features)

    def move(self, shift: np.ndarray, ratio: np.ndarray) -> None:
        """Follows a change of each node's mean and spread."""
        self.center.assign(self.center.numpy() + shift)
        for weight in (self.usual_move, self.usual, self.deviation):
            weight.assign(weight.numpy() * ratio)

    def adapt(self, series: np.ndarray) -> None:
        """Starts afresh, in the units of the training rows `(rows, nodes)`."""
        frame = pd.DataFrame(series, dtype="float64")
        self.center.assign(frame.mean().fillna(0).to_numpy())
        for weight, size in [
            (self.usual_move, frame.diff().abs().mean()),
            (self.deviation, frame.std()),
        ]:
            weight.assign(size.where(size > 0, 1.0).to_numpy())
        for weight, start in [(self.power, 1), (self.bias, 0), (self.leave, 0)]:
            weight.assign(np.full(weight.shape, start))
