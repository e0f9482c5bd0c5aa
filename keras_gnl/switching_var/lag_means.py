"""Sums a long window up in a few means, and names simple rules on them.

    mean[block] = average of value[t - l] over the block's lags l

Older rows share a weight, as in the HAR model of Corsi (2009).
"""

import dataclasses
import itertools

import numpy as np

from keras_gnl.data.panel import Panel

BLOCK_STARTS = (0, 1, 2, 3, 4, 6, 8, 12, 24, 48, 96)
"""The older the rows, the more of them share a weight."""


@dataclasses.dataclass(frozen=True)
class LagMeans:
    """Means of blocks of rows, and of rows whole seasons before a target.

    Attributes:
        history: Rows to draw on. Lag 0 is the origin.
        periods: The seasons that fit into them, in rows.
    """

    history: int
    periods: tuple[int, ...]

    @classmethod
    def of(cls, panel: Panel, history: int) -> "LagMeans":
        """Reads the periods off the rows at which the phases start again."""
        starts = (np.flatnonzero(np.diff(p) < 0) for p in panel.phases.T)
        periods = [round(np.median(np.diff(s))) for s in starts if len(s) > 1]
        return cls(history, tuple(p for p in periods if p <= history))

    def weights(self, step: int) -> np.ndarray:
        """Returns `(lags, means)` for a target `step` rows ahead.

        A mean of no rows is zero, so that all steps have as many.
        """
        sets = self._sets(step).values()
        members = np.column_stack(
            [np.isin(np.arange(self.history), lags) for lags in sets]
        )
        return (members / members.sum(axis=0).clip(1)).astype("float32")

    def rule(self, **weights: float) -> np.ndarray:
        """Returns the weights of all means, given those of some by name."""
        return np.array([weights.get(name, 0) for name in self._sets(1)])

    def rules(self) -> np.ndarray:
        """Returns simple forecasts, as weights `(rules, means)`.

        They are each mean alone, and the value a season before the target
        plus the change over a season, of the last row or of a season's rows.
        """
        rules = [{name: 1} for name in self._sets(1)]
        for p in self.periods:
            if p < self.history:
                rules.append({f"echo_{p}": 1, "lag_0": 1, f"origin_{p}": -1})
            if 2 * p <= self.history:
                rules.append({f"echo_{p}": 1, f"last_{p}": 1, f"older_{p}": -1})
        return np.stack([self.rule(**rule) for rule in rules])

    def _sets(self, step: int) -> dict[str, np.ndarray]:
        end = self.history
        starts = [start for start in BLOCK_STARTS if start < end]
        sets = {"all": np.arange(end)}
        for start, stop in itertools.pairwise([*starts, end]):
            sets[f"lag_{start}"] = np.arange(start, stop)
        for p in self.periods:
            echoes = np.arange(-step % p, end, p)
            sets |= {
                f"echo_{p}": echoes[:1],
                f"second_echo_{p}": echoes[1:2],
                f"echoes_{p}": echoes,
                f"beside_echoes_{p}": echoes[:, None] + [-1, 1],
                f"origin_{p}": np.array([p]),
                f"origins_{p}": np.arange(p, end, p),
                f"before_origin_{p}": np.arange(p + 1, p + 4),
                f"last_{p}": np.arange(p),
                f"older_{p}": np.arange(p, 2 * p),
            }
        return sets
