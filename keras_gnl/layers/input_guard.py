"""Keeps what training never saw from reaching a model."""

from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd
from keras import ops

from keras_gnl.cleaning.faults import ABSURD, MEDIAN_ROWS
from keras_gnl.migrations import load_leading
from keras_gnl.tensors import Shape, Tensor, fixed, split_missing

WILD = 5.0
"""One value is a fault or a shift if so many times the largest in training."""

MARGIN = 1.25
"""A factor on the largest departure in training, and on any excess over it."""

MIN_THRESHOLD = 12.0
"""The least CUSUM that is a shift, in standard deviations times rows."""


class Guarded(NamedTuple):
    """What `InputGuard` makes of rows, each `(batch, rows, nodes)`.

    Attributes:
        cleaned: For the model: without wild values, and with shifts taken out.
        trusted: The raw values, without the wild ones.
        offset: The shift that has lasted up to this row, to add to a forecast.
        excess: By how much the last value may be wrong, or the level new.
    """

    cleaned: Tensor
    trusted: Tensor
    offset: Tensor
    excess: Tensor


class InputGuard(keras.layers.Layer):
    """A cell that hides a lone wild value, and takes a level shift out.

    It follows the mean departure of the present excursion from an anchor: the
    series' mean in training or, if it wanders, its last ordinary value. That
    mean is a shift if Page's (1954) CUSUM, `rows * (|mean| - slack)`, passes
    what training saw, or if it is wild by itself. A model then reads the series
    at its old level, so no neighbour suffers, whether or not it follows.

    The input is `(batch, nodes, 1)` in raw units, and the output's last axis is
    that of `Guarded`. Until it is adapted, the cell changes nothing.
    """

    state_size = (1, 1, 1, 1)
    output_size = len(Guarded._fields)

    def build(self, input_shape: Shape) -> None:
        def add(name: str, start: float) -> keras.Variable:
            shape = (input_shape[1], 1)
            initial = fixed(np.full(shape, start))
            return self.add_weight(shape, initial, trainable=False, name=name)

        self.center, self.bound = add("center", 0), add("bound", 0)
        self.wanders = add("wanders", 0)
        self.reach, self.slack = add("reach", np.inf), add("slack", np.inf)
        self.threshold = add("threshold", np.inf)

    def adapt(self, series: np.ndarray) -> None:
        """Learns what is ordinary from the training rows `(rows, nodes)`."""
        frame = pd.DataFrame(series, dtype="float64")
        centered, moves = frame - frame.mean(), frame.ffill().diff()
        spread, wanders = frame.std(), _wanders(centered, moves)
        reach = moves.abs().max().where(wanders, centered.abs().max())
        threshold = np.fmax(
            1.5 * _usual_cusum(centered / spread), MIN_THRESHOLD
        )
        for weight, values in [
            (self.center, frame.mean()),
            (self.bound, 2 * WILD * centered.abs().max()),
            (self.wanders, wanders),
            (self.reach, reach),
            (self.slack, spread.mask(wanders, WILD * reach)),
            (self.threshold, spread * threshold),
        ]:
            weight.assign(values.fillna(0).to_numpy("float32")[:, None])

    def extend(self, series: np.ndarray, shift: np.ndarray) -> None:
        """Takes further rows for ordinary too, and moves by `shift`."""
        before = self.get_weights()
        self.adapt(series)
        for weight, old in zip(self.weights, before, strict=True):
            if weight is self.center:
                weight.assign(old + shift[:, None])
            else:
                kept = weight is self.wanders
                weight.assign(old if kept else np.maximum(old, weight.numpy()))

    def get_initial_state(self, batch_size: Any = None) -> list[Tensor]:
        zeros = ops.zeros((batch_size, *self.center.shape), self.compute_dtype)
        return [zeros + self.center, zeros, zeros, zeros]

    def call(
        self, inputs: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        anchor, mean, rows, lasted = states
        value, observed = split_missing(inputs)
        wanders, reach = self.wanders > 0, self.reach
        first = ops.clip(value - self.center, -self.bound, self.bound.value)
        anchor = ops.where(wanders & (rows == 0), self.center + first, anchor)
        departure = value - anchor
        goes_on = (
            (ops.abs(mean) > self.slack)
            & (ops.abs(departure - mean) < MARGIN * reach)
            & (departure * ops.sign(mean) > -self.slack / 2)
        )
        rows = ops.where(goes_on, rows + 1, 1.0)
        mean = ops.where(goes_on, mean + (departure - mean) / rows, departure)
        shifted = (ops.abs(mean) > WILD * reach) | (
            goes_on & (rows * (ops.abs(mean) - self.slack) > self.threshold)
        )
        cleaned = ops.where(shifted, anchor + (departure - mean), inputs)
        anchor = ops.where(wanders & ~shifted, value, anchor)
        lasted = ops.where(shifted, lasted + 1, 0.0)
        states = [
            ops.where(observed > 0, new, old)
            for new, old in zip(
                [anchor, mean, rows, lasted], states, strict=True
            )
        ]
        _, mean, rows, lasted = states
        # It takes a second row to tell a shift from a fault.
        confirmed = lasted * rows > 1
        lone = (lasted > 0) & ~confirmed
        most = ops.where(reach > 0, ABSURD * reach, np.inf)
        excess = ops.clip(ops.abs(mean) - reach, 0.0, most)
        excess /= ops.maximum(rows, 1.0) ** 3
        outputs = Guarded(
            cleaned=ops.where(lone | (observed == 0), np.nan, cleaned),
            trusted=ops.where(lone, np.nan, inputs),
            offset=ops.where(confirmed, mean, 0.0),
            # A series that never moved in training has no usual size of move.
            excess=MARGIN * excess * ops.cast((reach > 0) | lone, "float32"),
        )
        return ops.concatenate(outputs, axis=-1), states

    def plausible(self, rows: Tensor) -> Tensor:
        """Hides what training never saw in rows `(batch, rows, nodes)`.

        That is quicker than the cell, and will do for the distant past.
        """
        most = ops.where(self.wanders > 0, self.bound / 2, MARGIN * self.reach)
        beyond = ops.abs(rows - self.center[:, 0]) > most[:, 0]
        return ops.where(beyond, np.nan, rows)

    def is_lost(self, trusted: Tensor) -> Tensor:
        """Tells of which series a window `(batch, rows, nodes)` says nothing.

        They have no value in it, and no level of their own to return to.
        """
        empty = ops.all(ops.isnan(trusted), axis=1, keepdims=True)
        return empty & (ops.transpose(self.wanders) > 0)

    def load_own_variables(self, store: Any) -> None:
        load_leading(self, store)


def _wanders(centered: pd.DataFrame, moves: pd.DataFrame) -> pd.Series:
    """Tells which series have a trend, move like a random walk, or are empty.

    The means of long stretches hold most of their variance. A random walk's
    variance is also about that of its moves, times a sixth of its rows.
    """
    stretches = np.arange(len(centered)) * 8 // len(centered)
    between = (
        centered.groupby(stretches).transform("mean").where(centered.notna())
    )
    share = between.var() / centered.var()
    slow = centered.var() > moves.var() * centered.count() / 50
    return (share > 0.75) | (share > 0.4) & slow | (centered.count() == 0)


def _usual_cusum(standard: pd.DataFrame) -> pd.Series:
    """Returns the peak, but for the last rows, where a shift may have begun."""
    earlier = standard.dropna(how="all").iloc[: -MEDIAN_ROWS // 4]
    peaks = []
    for sign in (-1, 1):
        sums = (sign * earlier - 1).fillna(0).cumsum()
        peaks.append((sums - sums.cummin().clip(upper=0)).max())
    return np.fmax(*peaks)
