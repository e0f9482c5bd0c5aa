"""A forecasting task, as it is handed to a peer in its own environment."""

import dataclasses
from pathlib import Path

import numpy as np


@dataclasses.dataclass(frozen=True)
class Job:
    """The same table, split and time for every peer.

    Attributes:
        values: `(rows, nodes)` in their own units, NaN where missing.
        clock: `(rows, count)`: where each row lies in its seasons, in [0, 1).
        training: Origins to train on. An origin is a window's last row.
        validation: Origins that choose the weights.
        test: Origins to forecast from.
        window: Rows that a forecast reads.
        horizon: Rows that it predicts.
        seconds: CPU time to train for, on one thread.
    """

    values: np.ndarray
    clock: np.ndarray
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    window: int
    horizon: int
    seconds: float

    def targets(self, origins: np.ndarray) -> np.ndarray:
        """Returns `(origins, horizon, nodes)`."""
        return self.values[origins[:, None] + np.arange(1, self.horizon + 1)]

    def mae(self, origins: np.ndarray, forecasts: np.ndarray) -> float:
        """Pools all steps and all observed targets."""
        return float(np.nanmean(np.abs(self.targets(origins) - forecasts)))

    def save(self, path: Path) -> None:
        np.savez(path, **dataclasses.asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Job":
        with np.load(path) as arrays:
            return cls(**{name: arrays[name][()] for name in arrays})
