"""The default model beside Chronos-2, on samples of three real networks.

Both get the same series, and forecast from the same origins in the last fifth
of the rows. `gnl` is fitted on the rows before those. Times are CPU seconds.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import keras_gnl as gnl
from benchmarks.peer_job import Job, run_peer
from keras_gnl.data.sampling import thin

SETS = {
    "metr_la": ("metr_la/speed.parquet", 12),
    "irish_wind": ("irish_wind/wind.csv", 5),
    "nyc_taxi": ("nyc_taxi/flows.parquet", 12),
}
CONTEXT = 1024
"""Rows that Chronos-2 reads."""


def sample(name: str, flags: argparse.Namespace) -> pd.DataFrame:
    """Returns the last rows of evenly spaced series."""
    table = gnl.read_table(flags.data / SETS[name][0])
    columns = np.linspace(0, table.shape[1] - 1, flags.series).astype(int)
    table = table.iloc[-flags.rows :, np.unique(columns)].astype("float32")
    return table.mask(table == 0) if name == "metr_la" else table


def compare(name: str, flags: argparse.Namespace) -> pd.DataFrame:
    """Returns each method's error, the coverage and width at 90%, and times."""
    table, horizon = sample(name, flags), SETS[name][1]
    known, none = round(0.8 * len(table)), np.arange(0)
    origins = thin(np.arange(known - 1, len(table) - horizon), flags.origins)
    job = Job(table.to_numpy(), none, none, none, origins, CONTEXT, horizon, 0)

    began = time.process_time()
    forecaster = gnl.Forecaster(horizon)
    forecaster.fit(table[:known], max_minutes=flags.max_minutes, verbose=0)
    fitted = time.process_time()
    frame = pd.concat(forecaster.predict(table[: end + 1]) for end in origins)
    ours: dict[str, Any] = {"seconds": time.process_time() - fitted}
    ours["fit"] = fitted - began
    for column in ("forecast", "lower", "upper"):
        ours[column] = frame[column].values.reshape(len(origins), horizon, -1)
    results: dict[str, dict[str, Any]] = {
        "gnl": ours,
        "chronos-2": run_peer("chronos", job, flags.python, flags.cache),
    }

    actual = job.targets(origins)
    naive = np.abs(job.latest()[origins, None] - actual)
    seen = np.isfinite(
        naive + sum(found["forecast"] for found in results.values())
    )
    rows = {}
    for method, found in results.items():
        error = np.abs(found["forecast"] - actual)[seen].mean()
        inside = (found["lower"] <= actual) & (actual <= found["upper"])
        rows[method] = {
            "mae": error,
            "over_last_value": error / naive[seen].mean(),
            "coverage": inside[seen].mean(),
            "width": (found["upper"] - found["lower"])[seen].mean(),
            "fit_seconds": found.get("fit", 0.0),
            "seconds_a_forecast": found["seconds"] / len(origins),
        }
    return pd.DataFrame(rows).T.astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--python", type=Path, required=True, help="The peers'."
    )
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--series", type=int, default=12)
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--origins", type=int, default=24)
    parser.add_argument("--max-minutes", type=float, help="Limits our fit.")
    parser.add_argument("--cache", type=Path, default=Path("build/peers"))
    flags = parser.parse_args()
    for name in flags.sets:
        scores = compare(name, flags).round(3)
        print(name, scores.to_string(), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
