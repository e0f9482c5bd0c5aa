"""What missing, stale and wild inputs add to a forecast's error."""

from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import ops

from keras_gnl.migrations import load_leading
from keras_gnl.tensors import Shape, Tensor, fixed

NUM_DRIVERS = 3
"""The other series whose errors a series' interval allows for."""

SEARCH_WORK, ROW_LIMITS = 2e11, (200, 5000)
"""Drivers are sought on the rows that so many products allow."""

BLOCK = 512


class InputErrors(keras.layers.Layer):
    """Gives half-widths `(batch, horizon, nodes)` to add in quadrature.

        width[h, i]^2 = sum_j (response[h, j, i] * doubt[j])^2

    This is the propagation of errors from each series' last value, with its
    responses from local projections (Jordà, 2005), so it serves any model. The
    doubt is the usual move over the rows for which the series has been missing
    or stale, and any `excess`. Until it is adapted, the layer gives 0.

    Call arguments:
        values: Raw windows `(batch, window, nodes)`, with NaN where missing.
        excess: From `InputGuard`, `(batch, 1, nodes)`.
    """

    def __init__(self, horizon: int, **kwargs: Any) -> None:
        super().__init__(trainable=False, **kwargs)
        self.horizon = horizon

    def build(self, values_shape: Shape) -> None:
        _, self.window, nodes = values_shape

        def add(name: str, start: float, *shape: int) -> keras.Variable:
            initial = fixed(np.full((*shape, nodes), start))
            return self.add_weight((*shape, nodes), initial, name=name)

        self.unit, self.repeats = add("unit", 1), add("repeats", np.inf)
        self.move, self.growth = add("move", 0), add("growth", 1)
        self.spread = add("spread", 0)
        self.drivers = add("drivers", 0, NUM_DRIVERS)
        self.responses = add("responses", 0, 1 + NUM_DRIVERS, self.horizon)

    def call(self, values: Tensor, excess: Tensor) -> Tensor:
        stale = self.stale_rows(values)
        age = ops.maximum(stale, self._rows_since(~ops.isnan(values)))
        doubt = ops.minimum(
            self.move * age**self.growth.value, self.spread.value
        )
        blind = ops.where(
            age >= self.window - ops.sign(stale), self.spread.value, 0.0
        )
        excess = ops.square(ops.minimum(excess / self.unit.value, 1e15))
        doubt = ops.square(ops.maximum(doubt, blind))
        own, *others = ops.unstack(ops.square(self.responses.value))
        total = own * doubt + ops.square(blind) + excess
        drivers = ops.unstack(ops.cast(self.drivers.value, "int32"))
        for response, driver in zip(others, drivers, strict=True):
            total += response * ops.take(doubt + excess, driver, axis=-1)
        return self.unit * ops.sqrt(total)

    def stale_rows(self, values: Tensor) -> Tensor:
        """Returns for how long a value has stood, if longer than is usual."""
        same = ops.pad(
            values[:, 1:] == values[:, :-1], [(0, 0), (1, 0), (0, 0)]
        )
        repeats = self._rows_since(~same)
        return ops.where(repeats > self.repeats.value, repeats, 0.0)

    def _rows_since(self, marks: Tensor) -> Tensor:
        numbers = np.arange(1, self.window + 1, dtype="float32")[:, None]
        marked = ops.cast(marks, "float32") * numbers
        return self.window - ops.max(marked, axis=1, keepdims=True)

    def adapt(
        self, series: np.ndarray, terms: np.ndarray, coverage: float
    ) -> None:
        """Learns from rows `(rows, nodes)`, and their seasonal terms."""
        standard, found = np.empty(series.shape, "float32"), []
        # In blocks, lest a large table be copied ten times over.
        for first in range(0, series.shape[1], BLOCK):
            frame = pd.DataFrame(series[:, first : first + BLOCK])
            unit = frame.astype("float64").std().where(lambda s: s > 0, 1.0)
            frame = ((frame - frame.median()) / unit).astype("float32")
            standard[:, first : first + BLOCK] = frame
            found.append(_habits(frame, coverage).assign(unit=unit))
        for name, values in pd.concat(found).items():
            getattr(self, str(name)).assign(values.to_numpy("float32"))
        frame = pd.DataFrame(standard, copy=False)
        drivers, responses = _local_projections(frame, terms, self.horizon)
        self.drivers.assign(drivers)
        self.responses.assign(responses)

    def load_own_variables(self, store: Any) -> None:
        load_leading(self, store)


def _habits(frame: pd.DataFrame, coverage: float) -> pd.DataFrame:
    """Returns how each standardised series moves, by the layer's weights."""
    filled = frame.ffill()
    one, four, spread = (
        (frame - before).abs().quantile(coverage).fillna(0)
        for before in (filled.shift(1), filled.shift(4), 0)
    )
    growth = np.log((four + 1e-6) / (one + 1e-6)) / np.log(4)
    same = frame.diff().eq(0)
    count = same.cumsum()
    repeats = (count - count.mask(same, 0).cummax()).max()
    return pd.DataFrame(
        {
            "repeats": 1.5 * repeats + 2,
            "move": one,
            "growth": growth.clip(0.3, 1),
            # A model that carries a value forward errs by more than the mean.
            "spread": 1.2 * spread,
        }
    )


def _local_projections(
    frame: pd.DataFrame, terms: np.ndarray, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each node's drivers, and its responses to itself and to them.

    A response is the slope of what a node's last value leaves unexplained some
    steps later, on a driver's innovation. It is 0 unless chance gives it to no
    pair of the network.
    """
    nodes, probes = frame.shape[1], 2 ** np.arange(horizon.bit_length())
    count = int(np.clip(SEARCH_WORK / nodes**2 / len(probes), *ROW_LIMITS))
    seen = frame.notna().to_numpy()
    used = slice(0, 1 + np.flatnonzero(seen.any(axis=1))[-1])
    values = (frame - frame.mean()).fillna(0).to_numpy()[used][-count:]
    seen, terms = seen[used][-count:], terms[used][-count:]
    values = (values - terms @ np.linalg.lstsq(terms, values)[0]) * seen

    def beyond_own(step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns own slopes, standard residuals by origin, and their size."""
        both = seen[:-step] & seen[step:]
        now, later = values[:-step] * both, values[step:] * both
        slope = (now * later).sum(axis=0) / ((now * now).sum(axis=0) + 1e-6)
        left = np.pad(later - slope * now, [(0, min(step, len(seen))), (0, 0)])
        size = np.sqrt((left * left).sum(axis=0) / both.sum(axis=0).clip(1))
        size = size.clip(1e-6).astype("float32")
        return slope, (left / size).clip(-5, 5), size

    _, innovations, sizes = beyond_own(1)
    innovations = np.roll(innovations, 1, axis=0)
    energy = np.square(innovations).sum(axis=0) + 1
    drivers = np.zeros((nodes, NUM_DRIVERS), int)
    residuals = [beyond_own(int(step))[1] for step in probes]
    for targets in np.array_split(np.arange(nodes), 1 + nodes // BLOCK):
        scores = (
            np.max(
                [np.square(r[:, targets].T @ innovations) for r in residuals], 0
            )
            / energy
        )
        scores[range(len(targets)), targets] = 0
        scores = np.pad(scores, [(0, 0), (0, NUM_DRIVERS)], constant_values=-1)
        drivers[targets] = scores.argpartition(-NUM_DRIVERS)[:, -NUM_DRIVERS:]
    real = (nodes > drivers.T) & (np.arange(nodes) != drivers.T)
    drivers = drivers.T * real
    responses = np.zeros((1 + NUM_DRIVERS, horizon, nodes))
    least = 2 * np.log(100 * nodes**2)
    for step in range(horizon):
        responses[0, step], left, size = beyond_own(step + 1)
        sums = np.array(
            [(innovations[:, d] * left).sum(axis=0) for d in drivers]
        )
        clear = real & (sums**2 / energy[drivers] > least)
        responses[1:, step] = (
            clear * sums / energy[drivers] * size / sizes[drivers]
        )
    return drivers, responses
