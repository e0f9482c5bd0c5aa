"""Coverage of sums of sample paths, and of quantiles, on each last fifth.

Shuffled draws have the same marginals, but no dependence.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import keras_gnl as gnl
from benchmarks import metr_la
from benchmarks.small_sets import FILES, HORIZON, read

NUM_PATHS, MAX_DRAWS = 200, 20_000_000
SUMS = {"over steps": 1, "over nodes": 2, "over both": (1, 2)}


def measure(
    forecaster: gnl.Forecaster, table: pd.DataFrame, start: object
) -> dict[str, float]:
    """Returns the coverage of 90% intervals, from the origin `start` on."""
    shape = (-1, forecaster.horizon, table.shape[1])
    draws = table.loc[start:].size * forecaster.horizon * NUM_PATHS
    ahead = forecaster.distribution(table, start, stride=1 + draws // MAX_DRAWS)
    steps = ahead.frame.groupby("origin")["step"].transform("max")
    whole = (steps == forecaster.horizon).to_numpy()
    actual = ahead.frame["actual"].to_numpy()[whole].reshape(shape)
    paths = ahead.sample(NUM_PATHS)["value"].to_numpy().reshape(-1, NUM_PATHS)
    paths = paths[whole].reshape(*actual.shape, NUM_PATHS)
    seen = np.isfinite(actual + paths[..., 0])
    paths, actual = (
        np.nan_to_num(paths) * seen[..., None],
        np.nan_to_num(actual),
    )
    shuffled = np.random.default_rng(0).permuted(paths, axis=-1)
    found = {
        f"{level:.0%} of each": np.average(
            scores["coverage"], weights=scores["count"]
        )
        for level in (0.5, 0.9, 0.98)
        for scores in [ahead.scores([(1 - level) / 2, (1 + level) / 2])]
    }
    for kind, values in [("", paths), (", shuffled", shuffled)]:
        for name, axes in SUMS.items():
            low, high = np.quantile(
                values.sum(axis=axes), [0.05, 0.95], axis=-1, method="weibull"
            )
            total = (actual * seen).sum(axis=axes)
            inside = (low <= total) & (total <= high)
            found[name + kind] = inside[seen.any(axis=axes)].mean()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets, found = [*FILES, "metr_la"], {}
    parser.add_argument("--max-minutes", type=float, help="Limits each fit.")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    flags = parser.parse_args()
    for name in flags.sets:
        if name == "metr_la":
            table, known, links = metr_la.read(flags.data)
            sizes = metr_la.HORIZON, metr_la.WINDOW
            forecaster = gnl.Forecaster(*sizes, missing_value=0)
        else:
            table, links = read(flags.data / FILES[name]), None
            known = table.iloc[: round(0.8 * len(table))]
            forecaster = gnl.Forecaster(HORIZON)
        forecaster.fit(known, links, max_minutes=flags.max_minutes, verbose=0)
        found[name] = measure(forecaster, table, known.index[-1])
    print(pd.DataFrame(found).round(3).to_string())


if __name__ == "__main__":
    main()
