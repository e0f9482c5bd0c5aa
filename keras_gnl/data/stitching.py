"""Puts windows that were cut elsewhere together again, into a panel."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Features, Panel
from keras_gnl.data.tables import LARGEST_VALUE
from keras_gnl.data.windows import Inputs, Windows


class _Rows:
    """Holds each distinct row once, however many windows it is in."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def add(self, rows: np.ndarray) -> np.ndarray:
        """Returns the numbers `(batch, time)` of `(batch, time, width)`."""
        known, self._width = self._numbers, rows.shape[-1]
        numbers = [
            [known.setdefault(row.tobytes(), len(known)) for row in window]
            for window in rows
        ]
        return np.array(numbers, "int32")

    def lay_out(
        self, numbers: np.ndarray, starts: np.ndarray, length: int
    ) -> np.ndarray:
        """Returns `length` rows, with windows at `starts` and NaN elsewhere."""
        flat = np.frombuffer(b"".join(self._numbers), "float32")
        rows = flat.reshape(len(self._numbers), self._width)
        places = np.full(length, -1)
        places[starts[:, None] + np.arange(numbers.shape[1])] = numbers
        return np.where(places[:, None] < 0, np.nan, rows[places])


def stitch(batches: Iterable[tuple[Any, ...]], horizon: int) -> Windows:
    """Returns `Windows` that give the samples of `batches`, in their order.

    Samples that overlap become one run, in whatever order and at whatever
    stride they come. The batch size is that of the first batch.

    Args:
        batches: Inputs and targets as `Windows` makes them. The inputs may be
            just their `"values"`.
        horizon: Steps that the targets must hold.
    """
    ahead, behind, found = _Rows(), _Rows(), []
    for given, targets, *_ in batches:
        inputs, series = _checked(given, targets, horizon)
        count, window, nodes, _ = inputs["values"].shape
        empty = series[..., :0]
        future = inputs.get("future", empty).reshape(*series.shape[:2], -1)
        rows = np.dstack([series, future, inputs.get("phases", empty)])
        past = inputs["values"][..., 1:].reshape(count, window, -1)
        found.append(np.hstack([ahead.add(rows), behind.add(past)]))
    if not found:
        raise ValueError("The data holds no batch.")
    samples, length = np.concatenate(found), window + horizon
    # A sample that comes twice is no further evidence.
    kinds = pd.factorize(pd.Series([row.tobytes() for row in samples]))[0]
    distinct = samples[np.unique(kinds, return_index=True)[1]]
    numbers, past_numbers = np.hsplit(distinct, [length])
    starts, runs = _arrange(_successors(numbers, past_numbers), length, horizon)

    size = runs[-1].stop + horizon
    values, future, phases = np.hsplit(
        ahead.lay_out(numbers, starts, size), [nodes, nodes + future.shape[-1]]
    )
    features = (
        Features(
            values[:, :0], part.reshape(size, nodes, -1), np.ones(size, "?")
        )
        for part in (behind.lay_out(past_numbers, starts, size), future)
    )
    steps = np.arange(size)
    panel = Panel(
        values,
        pd.RangeIndex(size),
        steps,
        np.nan_to_num(phases),
        next(features),
        next(features),
        dict(enumerate(runs)),
        table=values,
        places=steps,
    )
    origins = starts[kinds] + window - 1
    return Windows(panel, window, horizon, len(found[0]), origins=origins)


def _checked(
    given: Any, targets: Any, horizon: int
) -> tuple[Inputs, np.ndarray]:
    """Returns named arrays, and the series over the window and the horizon."""
    inputs = given if isinstance(given, dict) else {"values": given}
    inputs = {name: np.asarray(part, "f4") for name, part in inputs.items()}
    values, targets = inputs["values"], np.asarray(targets, "float32")
    if values.ndim != 4 or not values.size:
        raise ValueError(
            "Series must be (batch, time, nodes, features). "
            f"Received: shape={values.shape}"
        )
    shape = (len(values), horizon, values.shape[2])
    if np.squeeze(targets).shape != tuple(n for n in shape if n > 1):
        raise ValueError(
            f"The model has horizon={horizon}, so targets must have the shape "
            f"{(*shape, 1)}. Received: shape={targets.shape}"
        )
    series = np.concatenate([values[..., 0], targets.reshape(shape)], axis=1)
    if (np.abs(series) > LARGEST_VALUE).any():
        raise ValueError("Values must be finite; use NaN for a missing one.")
    return inputs, series


def _successors(
    numbers: np.ndarray, past: np.ndarray
) -> dict[int, tuple[int, int]]:
    """Returns the sample that goes on from each, and by how many rows."""
    count, length = numbers.shape
    following: dict[int, tuple[int, int]] = {}
    # Each chain so far is known by its two ends.
    last_of = {sample: sample for sample in range(count)}
    first_of = dict(last_of)
    for shift in range(1, length):
        waiting: dict[bytes, deque[int]] = defaultdict(deque)
        for first in last_of:
            key = numbers[first, :-shift], past[first, :-shift]
            waiting[b"".join(key)].append(first)
        for last in sorted(first_of):
            key = numbers[last, shift:], past[last, shift:]
            firsts = waiting[b"".join(key)]
            own = first_of[last]
            first = next((f for f in firsts if f != own), -1)
            if first >= 0:
                firsts.remove(first)
                following[last] = first, shift
                end = last_of[own] = last_of.pop(first)
                first_of[end] = first_of.pop(last)
    return {sample: following.get(sample, (-1, 0)) for sample in range(count)}


def _arrange(
    following: dict[int, tuple[int, int]], length: int, gap: int
) -> tuple[np.ndarray, list[range]]:
    """Returns the first row of each sample, and the runs that they make."""
    starts, runs = np.zeros(len(following), int), []
    row = 0
    for sample in sorted(following.keys() - {s for s, _ in following.values()}):
        first = row
        while sample >= 0:
            starts[sample] = row
            sample, shift = following[sample]
            row += shift
        runs.append(range(first, row + length))
        row += length + gap
    return starts, runs
