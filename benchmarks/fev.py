"""Tasks of fev-bench (Shchur et al., 2025), beside its published scores.

A task's last rows form back-to-back test windows. There is one default fit
before the first, and an update without gradients before each later one. Skill
is 1 less the geometric mean, over tasks, of a score over the seasonal naive
forecast's.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import keras_gnl as gnl

LEVELS = np.arange(1, 10) / 10
NAIVE = "Seasonal Naive"
PEERS = ["Chronos-2", "Chronos-Bolt"]


class Task(NamedTuple):
    """A wide table, and how it is scored."""

    table: pd.DataFrame
    horizon: int
    num_windows: int
    seasonality: int

    def windows(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """Yields the rows before each window, and the window's values."""
        first = len(self.table) - self.num_windows * self.horizon
        for end in range(first, len(self.table), self.horizon):
            actual = self.table.iloc[end : end + self.horizon]
            yield self.table.iloc[:end], actual.to_numpy(float)


def scaled_mean(losses: np.ndarray, known: pd.DataFrame, lag: int) -> float:
    """Averages `(steps, nodes)` in units of each mean seasonal difference."""
    scale = known.astype(float).diff(lag).abs().mean()
    return float(np.nanmean(losses / scale.where(scale > 0).to_numpy()))


def quantile_loss(quantiles: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Returns twice the mean pinball loss of `(steps, nodes, LEVELS)`."""
    errors = actual[..., None] - quantiles
    return 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=-1)


def score(task: Task, max_minutes: float) -> pd.Series:
    """Returns the means over the windows, and the CPU time of all."""
    began, forecaster, rows = time.process_time(), None, []
    for known, actual in task.windows():
        if forecaster is None:
            forecaster = gnl.Forecaster(task.horizon)
            forecaster.fit(known, max_minutes=max_minutes, verbose=0)
        else:
            forecaster.update(known, max_minutes=0, verbose=0)
        frame = forecaster.predict(known)
        forecast, lower, upper = (
            frame[name].to_numpy().reshape(actual.shape)
            for name in ("forecast", "lower", "upper")
        )
        levels = forecaster.distribution(known).quantiles(LEVELS.tolist())
        quantiles = levels["quantile"].to_numpy().reshape(*actual.shape, -1)
        season = known.ffill().to_numpy()[-task.seasonality :]
        losses = {
            "MASE": np.abs(forecast - actual),
            "SQL": quantile_loss(quantiles, actual),
            "naive_MASE": np.abs(np.resize(season, actual.shape) - actual),
        }
        inside = (lower <= actual) & (actual <= upper)
        rows.append(
            {
                name: scaled_mean(loss, known, task.seasonality)
                for name, loss in losses.items()
            }
            | {"coverage": inside[np.isfinite(actual)].mean()}
        )
    scores = pd.DataFrame(rows).mean()
    scores["seconds"] = time.process_time() - began
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", help="By default, all.")
    parser.add_argument("--max-minutes", type=float, default=2.0)
    flags = parser.parse_args()
    folder = flags.data / "fev_bench"
    published = pd.read_csv(folder / "scores.csv", index_col=[1, 0])
    naive, ours = published.loc[NAIVE], {}
    for name in flags.tasks or naive.index:
        sizes = naive.loc[name, list(Task._fields[1:])].astype(int)
        task = Task(pd.read_parquet(folder / f"{name}.parquet"), *sizes)
        ours[name] = score(task, flags.max_minutes)
        print(name, ours[name].round(4).to_dict(), flush=True)
        # The protocol is the benchmark's only if the naive scores agree.
        np.testing.assert_allclose(
            ours[name]["naive_MASE"], naive.loc[name, "MASE"], rtol=1e-3
        )
    scores = {"gnl": pd.DataFrame(ours).T}
    scores |= {peer: published.loc[peer].loc[list(ours)] for peer in PEERS}
    for name, found in scores.items():
        ratios = (found[["MASE", "SQL"]] / naive[["MASE", "SQL"]]).dropna()
        skill = 100 * (1 - np.exp(np.log(ratios).mean()))
        print(f"Skill of {name}: {skill.round(1).to_dict()}")


if __name__ == "__main__":
    main()
