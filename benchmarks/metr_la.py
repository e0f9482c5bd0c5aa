"""METR-LA under the protocol of Li et al. (2018): 12 steps in, 12 out."""

import argparse
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import keras_gnl as gnl
from keras_gnl.inference.evaluation import PooledScores

WINDOW = HORIZON = 12
WEEK = 2016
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


def validation_origins(num_known: int) -> np.ndarray:
    """Returns every fourth origin whose targets all validate."""
    return np.arange(num_known - num_known // 8 - 1, num_known - HORIZON, 4)


def read(data: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Returns the table, its rows before any test target, and the roads.

    The last eighth of those rows is the protocol's validation tenth, to within
    a few rows.
    """
    table = gnl.read_table(data / "metr_la/speed.parquet")
    known = table.iloc[: test_origins(len(table))[0] + 1]
    return table, known, gnl.read_adjacency(data / "metr_la/edges.csv")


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


def errors(
    forecaster: gnl.Forecaster, table: pd.DataFrame, origins: np.ndarray
) -> pd.Series:
    """Returns the MAE at `STEPS`, and its mean over all steps."""
    predictor, scores = forecaster.predictor, PooledScores(HORIZON)
    panel = predictor.schema.encode(table, HORIZON)
    for _, batch in predictor.forecasts(panel, origins):
        scores.add(batch["actual"], batch["forecast"])
    mae = scores.frame().set_index("step")["mae"]
    return pd.Series({**mae[STEPS], "all": mae.mean()})


def describe_graph(
    forecaster: gnl.Forecaster, table: pd.DataFrame, first: int
) -> None:
    """Prints the graph's size and worth, and its changes in each test week."""
    print("selected pairs:", forecaster.edges(table)["selected"].sum())
    for row in range(first, len(table) - WEEK, WEEK):
        week = table.iloc[row - WINDOW : row + WEEK]
        changes = forecaster.changes(week).query("source != target")
        segments = forecaster.regimes(week)
        print(f"a week: {len(segments)} segments, {len(changes)} changed edges")
    none = pd.DataFrame(columns=["source", "target"])
    print(
        "worth:", forecaster.importance(table, table.index[first], none).graph
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--max-minutes", type=float)
    parser.add_argument("--window", type=int, default=WINDOW)
    parser.add_argument("--model", default="gnl")
    parser.add_argument("--num-candidates", type=int, help="forces edge lists")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a file for the forecaster")
    parser.add_argument("--graph", action="store_true", help="describes it too")
    parser.add_argument(
        "--updates",
        type=int,
        default=0,
        help="then fits without so many last weeks, and updates with each",
    )
    flags = parser.parse_args()
    table, known, roads = read(flags.data)
    print("Last reading, as published:", check_pipeline(table), sep="\n")

    options = {"seed": flags.seed}
    if flags.num_candidates:
        options["num_candidates"] = flags.num_candidates
    forecaster = gnl.Forecaster(
        HORIZON, flags.window, flags.model, missing_value=0, **options
    )

    def learn(title: str, method: Callable, weeks_left: int = 0) -> None:
        began = time.monotonic()
        rows = known[: len(known) - weeks_left * WEEK]
        method(rows, max_minutes=flags.max_minutes)
        seconds = time.monotonic() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        scores = errors(forecaster, table, test_origins(len(table)))
        print(f"{title}: {seconds:.0f} s; peak memory: {peak:.2f} GB")
        print("test", scores.round(4).to_dict())

    fit = partial(forecaster.fit, adjacency=roads)
    learn("fit", fit)
    if flags.save:
        forecaster.save(flags.save)
    if flags.graph:
        describe_graph(forecaster, table, len(known))
    if flags.updates:
        learn("earlier fit", fit, flags.updates)
    for left in reversed(range(flags.updates)):
        learn("update", forecaster.update, left)


if __name__ == "__main__":
    main()
