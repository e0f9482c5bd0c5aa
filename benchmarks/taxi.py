"""A real table of 900 series: error, edges, time and memory."""

import argparse
import time
from pathlib import Path

import pandas as pd

import keras_gnl as gnl
from benchmarks.scale import peak_memory

HORIZON = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--max-minutes", type=float)
    flags = parser.parse_args()
    table = gnl.read_table(flags.data / "nyc_taxi/flows.parquet")
    known = table[: len(table) * 4 // 5]
    rows: dict[str, dict[str, float]] = {}
    # The peak only rises, so the smaller model comes first.
    for model in ("linear", "gnl"):
        began = time.process_time()
        forecaster = gnl.Forecaster(HORIZON, model=model)
        forecaster.fit(known, max_minutes=flags.max_minutes, verbose=0)
        costs = {"fit s": time.process_time() - began, "GB": peak_memory()}
        scores = forecaster.evaluate(table, known.index[-1])
        means = scores.groupby("method")[["mae", "rmse", "coverage"]].mean()
        rows |= means.rename({"model": model}).to_dict("index")
        rows[model] |= costs
    rows["gnl"]["edges"] = forecaster.edges(known)["selected"].sum()
    print(pd.DataFrame(rows).T.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
