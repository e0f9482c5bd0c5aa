"""Measures how unusual a step's forecast errors are."""

from typing import NamedTuple

import numpy as np
import pandas as pd

SIDES = {"both": (-np.inf, np.inf), "high": (0, np.inf), "low": (-np.inf, 0)}
SHRINKAGE = 0.1


class Residuals(NamedTuple):
    """The usual residuals of one-step forecasts.

    Attributes:
        center: Each node's mean.
        scale: Its standard deviation, so that units don't matter.
        limits: What standardised residuals are clipped to, for one side.
        precision: The inverse of their shrunk second moments.
    """

    center: np.ndarray
    scale: np.ndarray
    limits: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, residuals: np.ndarray, side: str) -> "Residuals":
        """Takes an array `(rows, nodes)`, with NaN for missing values."""
        table = pd.DataFrame(residuals, dtype="float64")
        center, scale = table.mean().fillna(0), table.std(ddof=0)
        # A node that never varied has no scale of its own.
        scale = scale.where(scale > 0)
        scale = scale.fillna(scale.median()).fillna(1)
        clipped = ((table - center) / scale).clip(*SIDES[side])
        columns = (clipped / clipped.count() ** 0.5).fillna(0).to_numpy()
        moments = columns.T @ columns
        floor = max(np.trace(moments) / len(moments), 0.1)
        shrunk = (1 - SHRINKAGE) * moments
        shrunk[np.diag_indices_from(shrunk)] += SHRINKAGE * floor
        parts = (center, scale, SIDES[side], np.linalg.inv(shrunk))
        return cls(*map(np.array, parts))

    def scores(self, residuals: np.ndarray) -> list[np.ndarray]:
        """Returns each node's score, each row's, and each node's part in that.

        A row is measured by its observed nodes alone.
        """
        clipped = np.clip((residuals - self.center) / self.scale, *self.limits)
        missing = np.isnan(clipped)
        filled, count = np.where(missing, 0, clipped), (~missing).sum(axis=1)
        pulls = filled @ self.precision
        # Missing nodes at their expected values add nothing to the distance.
        for row in np.flatnonzero(missing.any(axis=1) & (count > 0)):
            lost = self.precision[missing[row]]
            pulls[row] -= lost.T @ np.linalg.solve(
                lost[:, missing[row]], pulls[row, missing[row]]
            )
        blame = filled * pulls
        squares = blame.sum(axis=1).clip(0) / np.where(count, count, np.nan)
        return [np.abs(clipped), np.sqrt(squares), blame]
