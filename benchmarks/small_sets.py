"""Default settings on small real tables, beside the naive forecasts.

Each table's last fifth is the test tail.
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd

import keras_gnl as gnl

FILES = {
    "nasdaq100": "nasdaq100/close.csv",
    "irish_wind": "irish_wind/wind.csv",
    "exchange_rate": "exchange_rate/exchange_rate.txt.gz",
    "chickenpox": "chickenpox/chickenpox.json",
    "los_loop": "los_loop/los_speed.csv",
}
STEPS = [1, 3, 5]


def read(path: Path) -> pd.DataFrame:
    if path.suffix == ".json":
        return pd.DataFrame(json.loads(path.read_text())["FX"])
    return gnl.read_table(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    flags = parser.parse_args()
    for name in flags.sets:
        table = read(flags.data / FILES[name])
        known = table.iloc[: round(0.8 * len(table))]
        forecaster = gnl.Forecaster(horizon=max(STEPS))
        began = time.monotonic()
        forecaster.fit(known, verbose=0)
        seconds = time.monotonic() - began
        scores = forecaster.evaluate(table, known.index[-1])
        mae, coverage = (
            scores.pivot(index="step", columns="method", values=column).loc[
                STEPS
            ]
            for column in ("mae", "coverage")
        )
        mae["model / last_value"] = mae["model"] / mae["last_value"]
        mae["coverage"] = coverage["model"]
        print(f"{name}: {table.shape}, fitted in {seconds:.0f} s")
        print(mae.round(4).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
