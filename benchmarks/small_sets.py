"""Default settings on small real tables, beside peers and simple forecasts.

Each table's last fifth is the test tail. All methods get the same window,
training rows, validation rows and origins.
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd

import keras_gnl as gnl
from benchmarks.peer_job import run_peer
from benchmarks.trial import Trial

FILES = {
    "irish_wind": "irish_wind/wind.csv",
    "chickenpox": "chickenpox/chickenpox.json",
    "exchange_rate": "exchange_rate/exchange_rate.txt.gz",
    "nasdaq100": "nasdaq100/close.csv",
}
HORIZON = 5
STEPS = [1, 3, 5]


def read(path: Path) -> pd.DataFrame:
    if path.suffix == ".json":
        return pd.DataFrame(json.loads(path.read_text())["FX"])
    return gnl.read_table(path)


def compare(table: pd.DataFrame, flags: argparse.Namespace) -> pd.DataFrame:
    """Returns each method's MAE over the last value's, by step and pooled."""
    began = time.process_time()
    trial = Trial(table, HORIZON, flags.max_minutes)
    print(f"Fitted in {time.process_time() - began:.0f} s of CPU time")
    job = trial.job(flags.peer_seconds)
    forecasts = {"gnl": trial.forecasts(), **trial.simple_forecasts()}
    for peer in ("mtgnn", "neuralforecast") if flags.python else ():
        result = run_peer(peer, job, flags.python, flags.cache)
        forecasts[str(result.get("model", peer))] = result["forecasts"]
    errors = trial.errors(forecasts)
    errors = errors[STEPS].assign(all=errors.mean(axis=1))
    errors.loc["best_other"] = errors.drop("gnl").min()
    ratios = errors / errors.loc["last_value"]
    ratios.loc["gnl / best_other"] = (
        errors.loc["gnl"] / errors.loc["best_other"]
    )
    return ratios.drop("best_other")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--max-minutes", type=float, help="Limits our fit.")
    parser.add_argument("--python", type=Path, help="That of the peers.")
    parser.add_argument("--peer-seconds", type=float, default=20.0)
    parser.add_argument("--cache", type=Path, default=Path("build/peers"))
    flags = parser.parse_args()
    for name in flags.sets:
        table = read(flags.data / FILES[name])
        print(f"{name}: {table.shape}")
        scores = compare(table, flags).round(3)
        print(scores.to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
