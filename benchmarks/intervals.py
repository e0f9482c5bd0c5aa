"""Coverage and width of the default 90% intervals, on each table's last fifth.

The rivals are conformal intervals round the last value, sized on the rows that
validated the model: with one width for each step, or for each step and node.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import keras_gnl as gnl
from benchmarks import metr_la
from benchmarks.metr_la import HORIZON, WINDOW
from benchmarks.small_sets import FILES, STEPS, read

MAX_CELLS = 1_000_000
NUM_PATHS, MAX_DRAWS = 200, 20_000_000
SUMS = {"over steps": 1, "over nodes": 2, "over both": (1, 2)}


def measure(
    forecaster: gnl.Forecaster,
    table: pd.DataFrame,
    start: Any,
    missing_value: float = np.nan,
) -> pd.DataFrame:
    """Returns the coverage and mean width by step, and the rivals' too.

    Args:
        forecaster: Fitted to the rows up to `start`.
        table: A wide table without skipped rows.
        start: The first origin that is scored.
        missing_value: The forecaster's.
    """
    known = table.index.get_loc(start) + 1
    series = table.mask(table == missing_value)
    found = {}
    every = forecaster.backtest(table, start).dropna()
    for step, rows in every.groupby("step"):
        misses = (series - series.ffill().shift(step)).abs().to_numpy()
        sizing = misses[known - known // 8 + step - 1 : known]
        scored = misses[known + step - 1 :]
        seen = np.isfinite(scored)
        inside = rows["actual"].between(rows["lower"], rows["upper"])
        found[step] = {
            "coverage": inside.mean(),
            "width": (rows["upper"] - rows["lower"]).mean(),
        }
        for rival, axis in [("one", None), ("by_node", 0)]:
            half = np.nanquantile(sizing, forecaster.coverage, axis=axis)
            half = np.broadcast_to(half, scored.shape)[seen]
            found[step] |= {
                f"{rival}_coverage": np.mean(scored[seen] <= half),
                f"over_{rival}": found[step]["width"] / (2 * half.mean()),
            }
    return pd.DataFrame(found).T.rename_axis("step")


def by_series(
    forecaster: gnl.Forecaster, table: pd.DataFrame, start: Any
) -> dict[str, float]:
    """Returns the share of series covered to 85%, and the coverage if blanked.

    For that, every tenth series is missing from all windows at once.
    """
    stride = 1 + table.size // MAX_CELLS
    rows = forecaster.backtest(table, start, stride=stride)
    blanked = table.astype(float)
    blanked.iloc[:, ::10] = np.nan
    blind = forecaster.backtest(blanked, start, stride=stride)
    blind = blind.assign(actual=rows["actual"])[
        rows["node"].isin(table.columns[::10])
    ]
    seen, unseen = (
        found.dropna()
        .eval("lower <= actual <= upper")
        .groupby(found["node"])
        .mean()
        for found in (rows, blind)
    )
    return {
        "series_covered": (seen >= 0.85).mean(),
        "blanked_mean": unseen.mean(),
        "blanked_covered": (unseen >= 0.85).mean(),
        "blanked_least": unseen.min(),
    }


def of_paths(
    forecaster: gnl.Forecaster, table: pd.DataFrame, start: Any
) -> dict[str, float]:
    """Returns the coverage of quantiles, and of sums of sample paths.

    Shuffled draws have the same marginals, but no dependence.
    """
    shape = (-1, forecaster.horizon, table.shape[1])
    draws = table.loc[start:].size * forecaster.horizon * NUM_PATHS
    ahead = forecaster.distribution(table, start, stride=1 + draws // MAX_DRAWS)
    steps = ahead.frame.groupby("origin")["step"].transform("max")
    whole = (steps == forecaster.horizon).to_numpy()
    actual = ahead.frame["actual"].to_numpy()[whole].reshape(shape)
    paths = ahead.sample(NUM_PATHS)["value"].to_numpy().reshape(-1, NUM_PATHS)
    paths = paths[whole].reshape(*actual.shape, NUM_PATHS)
    seen = np.isfinite(actual + paths[..., 0])
    paths = np.nan_to_num(paths) * seen[..., None]
    actual = np.nan_to_num(actual)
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
    files = {**FILES, "nyc_taxi": "nyc_taxi/flows.parquet"}
    sets = [*files, "metr_la"]
    parser.add_argument("--max-minutes", type=float, help="Limits each fit.")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    flags = parser.parse_args()
    for name in flags.sets:
        if name == "metr_la":
            table, known, roads = metr_la.read(flags.data)
            missing = 0.0
            forecaster = gnl.Forecaster(HORIZON, WINDOW, missing_value=missing)
            forecaster.fit(
                known, roads, max_minutes=flags.max_minutes, verbose=0
            )
        else:
            table = read(flags.data / files[name])
            known, missing = table.iloc[: round(0.8 * len(table))], np.nan
            forecaster = gnl.Forecaster(max(STEPS))
            forecaster.fit(known, max_minutes=flags.max_minutes, verbose=0)
        scores = measure(forecaster, table, known.index[-1], missing)
        print(name, scores.round(3).to_string(), sep="\n")
        for scorer in (by_series, of_paths):
            found = pd.Series(scorer(forecaster, table, known.index[-1]))
            print(found.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
