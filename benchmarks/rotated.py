"""False edges and changes on real series between which no link is left.

Each column is rotated by an offset of its own. That keeps its tails, bursts,
cycles and drift, and parts it from the others.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import keras_gnl as gnl

TABLES = ("it_mom_1", "it_mom_2", "it_web_1", "it_web_2")


def score(table: pd.DataFrame, seed: int, max_minutes: float | None) -> dict:
    """Fits four fifths of a rotated table, and counts what is reported."""
    random = np.random.default_rng(seed)
    table = table.apply(lambda s: np.roll(s, random.integers(len(s))))
    known = table[: len(table) * 4 // 5]
    forecaster = gnl.Forecaster().fit(known, max_minutes=max_minutes, verbose=0)
    result = {}
    for kind in ("lagged", "same_step"):
        edges = forecaster.edges(known, kind)
        linked = edges.groupby("target")["selected"].any()
        result[f"{kind}: targets with an edge"] = linked.mean()
        result[f"{kind}: p under 0.05"] = (edges["p_value"] < 0.05).mean()
    changes = forecaster.changes(table).query("source != target")
    return {
        **result,
        "tables with several regimes": len(forecaster.regimes(known)) > 1,
        "tables with a changed edge": len(changes) > 0,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument(
        "--max-minutes", type=float, help="0 leaves gnl at its initial estimate"
    )
    flags, rows = parser.parse_args(), {}
    for name in flags.tables:
        table = pd.read_parquet(flags.data / f"it_monitoring/{name}.parquet")
        for seed in flags.seeds:
            rows[name, seed] = score(table, seed, flags.max_minutes)
            print(name, seed, rows[name, seed], file=sys.stderr, flush=True)
    results = pd.DataFrame(rows).T.astype(float)
    means = results.groupby(level=0).mean().T.assign(mean=results.mean())
    print(means.round(3).to_string())


if __name__ == "__main__":
    main()
