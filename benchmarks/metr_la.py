"""METR-LA under the protocol of Li et al. (2018): 12 steps in, 12 out."""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd

import keras_gnl as gnl
from keras_gnl.forecasting.evaluation import PooledScores

WINDOW = HORIZON = 12
STEPS = [3, 6, 12]
PUBLISHED_LAST_READING = [
    [4.017, 8.69, 9.39],
    [5.094, 11.13, 12.21],
    [6.795, 14.21, 16.71],
]
"""MAE, RMSE and MAPE of repeating the last reading, zeros included."""


def test_origins(num_rows: int) -> np.ndarray:
    """Returns the last fifth of the windows, by the row at which each ends."""
    origins = np.arange(WINDOW - 1, num_rows - HORIZON)
    return origins[-round(0.2 * len(origins)) :]


def check_pipeline(table: pd.DataFrame) -> pd.DataFrame:
    """Scores the last reading through our windows, mask and pooling."""
    whole = gnl.Windows(table, WINDOW, HORIZON, missing_value=0)
    scores = PooledScores(HORIZON)
    for inputs, targets in whole.in_order(test_origins(len(table)), 256):
        scores.add(
            targets[..., 0], np.nan_to_num(inputs["values"][:, -1:, :, 0])
        )
    found = scores.frame().set_index("step").loc[STEPS, ["mae", "rmse", "mape"]]
    np.testing.assert_allclose(found, PUBLISHED_LAST_READING, atol=0.006)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--max-minutes", type=float, default=10)
    parser.add_argument("--model", default="gnl")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    table = gnl.read_table(flags.data / "metr_la/speed.parquet")
    roads = gnl.read_adjacency(flags.data / "metr_la/edges.csv")
    print("Last reading, as published:", check_pipeline(table), sep="\n")

    # No test target is fitted. The last eighth of this is the protocol's
    # validation tenth, to within a few rows.
    origins = test_origins(len(table))
    known = table.iloc[: origins[0] + 1]
    forecaster = gnl.Forecaster(
        HORIZON, WINDOW, flags.model, missing_value=0, seed=flags.seed
    )
    began = time.monotonic()
    forecaster.fit(known, adjacency=roads, max_minutes=flags.max_minutes)
    seconds = time.monotonic() - began

    rows = forecaster.backtest(table, known.index[-1], STEPS)
    rows = rows[rows["origin"] <= table.index[origins[-1]]]
    shape = (len(origins), len(STEPS), -1)
    actual, forecast, upper = (
        rows[name].to_numpy().reshape(shape)
        for name in ("actual", "forecast", "upper")
    )
    scores = PooledScores(len(STEPS))
    scores.add(actual, forecast, upper - forecast)
    print(scores.frame().assign(step=STEPS).round(3).to_string(index=False))
    edges = forecaster.edges(table)["selected"].sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"fit: {seconds:.0f} s; peak memory: {peak:.2f} GB; edges: {edges}")


if __name__ == "__main__":
    main()
