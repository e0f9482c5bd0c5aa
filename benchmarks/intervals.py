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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets = [*FILES, "metr_la"]
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    flags = parser.parse_args()
    for name in flags.sets:
        if name == "metr_la":
            table, known, roads = metr_la.read(flags.data)
            missing = 0.0
            forecaster = gnl.Forecaster(HORIZON, WINDOW, missing_value=missing)
            forecaster.fit(known, roads, max_minutes=30, verbose=0)
        else:
            table = read(flags.data / FILES[name])
            known, missing = table.iloc[: round(0.8 * len(table))], np.nan
            forecaster = gnl.Forecaster(max(STEPS)).fit(known, verbose=0)
        scores = measure(forecaster, table, known.index[-1], missing)
        print(name, scores.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
