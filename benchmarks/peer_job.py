"""A forecasting task, as it is handed to a peer in its own environment."""

import dataclasses
import hashlib
import subprocess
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

    def latest(self) -> np.ndarray:
        """Returns the values, with the last observed one in each gap."""
        rows, nodes = np.indices(self.values.shape)
        last_seen = np.maximum.accumulate(rows * np.isfinite(self.values))
        return self.values[last_seen, nodes]

    def mae(self, origins: np.ndarray, forecasts: np.ndarray) -> float:
        """Pools all steps and all observed targets."""
        return float(np.nanmean(np.abs(self.targets(origins) - forecasts)))

    def save(self, path: Path) -> None:
        np.savez(path, **dataclasses.asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Job":
        with np.load(path) as arrays:
            return cls(**{name: arrays[name][()] for name in arrays})


def run_peer(
    peer: str, job: Job, python: Path, cache: Path, *arguments: str
) -> dict[str, np.ndarray]:
    """Returns a peer's `curve` and `forecasts`; see `peer_training.train`.

    Args:
        peer: `"mtgnn"` or `"neuralforecast"`; or `"chronos"`, which returns
            `forecast`, `lower`, `upper` and `seconds` instead.
        job: What to do.
        python: The interpreter of the peers' environment.
        cache: A folder. A result that it holds for an equal job is reused.
        *arguments: Further arguments of the peer's script.
    """
    parts = b"".join(np.asarray(p).tobytes() for p in dataclasses.astuple(job))
    stem = hashlib.sha256(parts).hexdigest()[:16]
    given = cache / f"{stem}.npz"
    out = cache / f"{'-'.join([stem, peer, *arguments])}.npz"
    if not out.exists():
        cache.mkdir(parents=True, exist_ok=True)
        job.save(given)
        script = f"benchmarks.peer_{peer}"
        subprocess.run(
            [python, "-m", script, given, out, *arguments], check=True
        )
    with np.load(out) as arrays:
        return dict(arrays)
