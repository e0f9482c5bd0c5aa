"""The papers' models against the last value, after a short fit on a CPU.

The limit is processor time, so that a busy machine gives the same figures.
"""

import argparse
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import keras_gnl as gnl
from keras_gnl.models import MODELS

NAMES = ["gnl_paper", "mtgnn", "tpgnn", "gtrans", "graph_wavenet", "gman"]


def traffic(data: Path) -> pd.DataFrame:
    """The first 7,200 rows of the 25 METR-LA sensors nearest to the first."""
    places = pd.read_csv(data / "metr_la/locations.csv", index_col="node")
    near = ((places - places.iloc[0]) ** 2).sum(axis=1).nsmallest(25).index
    table = gnl.read_table(data / "metr_la/speed.parquet").rename(columns=int)
    return table[near].iloc[:7200].replace(0, np.nan)


def walks(data: Path) -> pd.DataFrame:
    random = np.random.default_rng(0)
    moves = random.normal(random.uniform(-0.1, 0.3, 12), 1, (2000, 12))
    return pd.DataFrame(100 + moves.cumsum(axis=0))


def wave(data: Path) -> pd.DataFrame:
    """A wave that goes round 12 nodes in 24 rows, with noise."""
    turns = np.arange(2000)[:, None] / 24 - np.arange(12) / 12
    noise = np.random.default_rng(0).normal(0, 0.2, turns.shape)
    return pd.DataFrame(np.sin(2 * np.pi * turns) + noise)


SETS = {"traffic": (traffic, 12), "walks": (walks, 3), "wave": (wave, 3)}
"""Each table and its horizon."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--set", choices=SETS, required=True)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=NAMES)
    flags = parser.parse_args()
    make, horizon = SETS[flags.set]
    table = make(flags.data)
    known = table.iloc[: round(0.8 * len(table))]
    for name in flags.models:
        began = time.process_time()
        forecaster = gnl.Forecaster(horizon, model=name)
        with mock.patch.object(time, "monotonic", time.process_time):
            forecaster.fit(known, max_minutes=flags.seconds / 60, verbose=0)
        seconds = time.process_time() - began
        scores = forecaster.evaluate(table, table.index[len(known)])
        mae = scores.groupby("method")["mae"].mean()
        ratio = mae["model"] / mae["last_value"]
        print(f"{name}: {ratio:.3f} of the last value's MAE in {seconds:.0f} s")


if __name__ == "__main__":
    main()
