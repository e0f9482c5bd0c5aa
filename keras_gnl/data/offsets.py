"""Keeps the precision of series that lie far from zero for how they move.

Models compute in single precision, which near 2e9 knows only multiples of 128.
So such a series enters them less its offset, which is added to what comes out.
"""

from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.data.tables import name_text

DISTANCE = 16
"""A level is far from zero at so many median absolute deviations."""

RESOLUTION = 256
"""A usual move should be so many steps of single precision."""

_SAMPLED_ROWS = 64
"""So many rows rule most columns out."""


def find_offsets(table: pd.DataFrame) -> dict[str, float]:
    """Returns, by name, the medians of the columns that need an offset."""
    sample = table.iloc[:: len(table) // _SAMPLED_ROWS + 1].astype("float64")
    level = sample.median()
    is_near = level.abs() <= DISTANCE / 2 * (sample - level).abs().median()
    found = {
        name_text(table.columns[place]): _offset(table.iloc[:, place])
        for place in np.flatnonzero(~is_near)
    }
    return {name: offset for name, offset in found.items() if offset}


def _offset(column: pd.Series) -> float:
    values = column.dropna().to_numpy("float64")
    if not len(values):
        return 0
    # One of the values, so that whole numbers stay whole.
    level = np.quantile(values, 0.5, method="higher")
    if abs(level) <= DISTANCE * np.median(abs(values - level)):
        return 0
    # Second differences leave out a meter's steady rise. Some are rounding.
    moves = abs(np.diff(values, 2))
    moves = moves[moves > 1e-13 * abs(level)]
    needed = min(1, np.median(moves) / RESOLUTION) if len(moves) else 1
    return float(level) if np.spacing(abs(level), dtype="f4") > needed else 0


def add_offsets(outputs: dict[str, Any], offsets: np.ndarray) -> dict[str, Any]:
    """Moves a predictor's outputs, which are arrays or float64 tensors."""
    if not offsets.any():
        return outputs
    moved = dict(outputs)
    for name in outputs.keys() & {"forecast", "lower", "upper", "actual"}:
        moved[name] = outputs[name] + offsets
    if "parameters" in outputs:
        # The first is the mean. The last of a likelihood's flags a floor at 0,
        # which an offset puts in the wrong place.
        first, last = np.eye(outputs["parameters"].shape[-1])[[0, -1]]
        kept = 1 - np.outer(offsets != 0, last > first)
        means = np.outer(offsets, first)
        moved["parameters"] = outputs["parameters"] * kept + means
    return moved
