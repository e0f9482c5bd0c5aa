"""Says which values are extreme."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_gnl.checks import check_number
from keras_gnl.data.tables import LARGEST_VALUE, list_names

type Level = float | Mapping[Hashable, float] | pd.Series | None
type Quantiles = float | Sequence[float] | None


class Levels(NamedTuple):
    """Each node's levels, NaN where it has none, and its usual values.

    Attributes:
        above: A greater value is extreme.
        below: A smaller value is extreme.
        center: The mean.
        scale: About the distance from the mean to the level.
    """

    above: np.ndarray
    below: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        nodes: Sequence[Hashable],
        offset: np.ndarray,
        highs: dict[str, float],
        lows: dict[str, float],
        quantiles: list[float],
    ) -> "Levels":
        """Takes training rows less `offset`, and what `check_levels` gives."""
        table = pd.DataFrame(values, dtype="float64")
        above, below = (_per_node(at, nodes) - offset for at in (highs, lows))
        for share in quantiles:
            level = table.quantile(share).to_numpy()
            above, below = (level, below) if share > 0.5 else (above, level)
        center = table.mean().fillna(0).to_numpy()
        reach = np.nan_to_num(np.fmin(above - center, center - below))
        scale = np.hypot(table.std(ddof=0).fillna(0).to_numpy(), reach)
        parts = [above, below, center, np.where(scale > 0, scale, 1)]
        return cls(*np.array(parts, "float32"))

    @property
    def watched(self) -> np.ndarray:
        """Whether each node has a level."""
        return ~(np.isnan(self.above) & np.isnan(self.below))

    def passed(self, values: np.ndarray) -> np.ndarray:
        """Tells which of the values `(..., nodes)` are extreme."""
        return (values > self.above) | (values < self.below)

    def excess(self, values: np.ndarray) -> np.ndarray:
        """Returns how far values lie past the level: 0 at it, -1 as usual.

        A node without a level is measured from its mean. Far values are
        drawn in.
        """
        above = np.where(self.watched, self.above, self.center)
        gap = np.fmax(values - above, self.below - values)
        return np.arcsinh(gap / self.scale)


def check_levels(
    nodes: Sequence[Hashable], above: Level, below: Level, quantile: Quantiles
) -> dict[str, Any]:
    """Returns the three arguments as JSON values, with levels by node."""
    shares = [] if quantile is None else np.ravel(quantile).tolist()
    shares = [check_number("quantile", share, 1e-9, 1) for share in shares]
    highs = _by_name("above", above, nodes)
    lows = _by_name("below", below, nodes)
    sides = [share > 0.5 for share in shares]
    sides += [True] * bool(highs) + [False] * bool(lows)
    if not sides or len(set(sides)) < len(sides) or 0.5 in shares:
        raise ValueError(
            "Say what is extreme, once for high values (`above`, or a "
            "`quantile` over 0.5), once for low ones (`below`, or a `quantile` "
            "under 0.5), or once for each."
        )
    if (_per_node(lows, nodes) > _per_node(highs, nodes)).any():
        raise ValueError(
            "`below` must not exceed `above`, or every value is extreme."
        )
    return {"above": highs, "below": lows, "quantile": shares}


def _by_name(
    name: str, level: Level, nodes: Sequence[Hashable]
) -> dict[str, float]:
    if not isinstance(level, Mapping | pd.Series):
        level = {} if level is None else dict.fromkeys(nodes, level)
    levels = {
        str(node): check_number(name, value, -LARGEST_VALUE, LARGEST_VALUE)
        for node, value in level.items()
    }
    if unknown := sorted(set(levels) - set(map(str, nodes))):
        raise ValueError(
            f"`{name}` names {list_names(unknown)}, which the table lacks."
        )
    return levels


def _per_node(
    levels: dict[str, float], nodes: Sequence[Hashable]
) -> np.ndarray:
    return np.array([levels.get(str(node), math.nan) for node in nodes])
