"""How soon and how well a fitted model follows a network that changes."""

import argparse
import copy

import pandas as pd

import keras_gnl as gnl

FITTED, CHANGE, NOW, RETURN, END = 2400, 2700, 3000, 3400, 3800
"""Rows: v3 drives v2 in place of v1 from `CHANGE` to `RETURN`."""

DELAY, QUIET_ROWS = 120, 2000


def rmse(forecaster: gnl.Forecaster, table: pd.DataFrame, start: int) -> float:
    """Returns that of v2, whose noise is 1."""
    scores = forecaster.evaluate(table, start, by="node")
    return scores.query("method == 'model' and node == 'v2'")["rmse"].item()


def simulated(nodes: int, seed: int, minutes: float | None) -> dict[str, float]:
    """Returns the scores on one network with a replaced edge."""
    during = range(CHANGE, RETURN)
    table = gnl.simulate.replaced_edge(nodes, END, during, seed).table
    quiet = gnl.simulate.replaced_edge(nodes, FITTED + QUIET_ROWS, (), seed)
    first = gnl.Forecaster().fit(table[:FITTED], max_minutes=minutes, verbose=0)
    found = first.changes(table[: CHANGE + DELAY])
    onset = found.query("source == 'v3' and target == 'v2'")["time"]
    scores = {
        "false alarm": float(not first.changes(quiet.table).empty),
        "named": float(len(onset)),
        "rows off": (onset - CHANGE).abs().max(),
    }
    for name, model in {
        "fit": gnl.Forecaster().fit(table[:NOW], None, None, minutes, None, 0),
        "history": copy.copy(first).update(table[:NOW], minutes, 0),
        "recent": copy.copy(first).update(table[FITTED:NOW], minutes, 0),
    }.items():
        edges = model.graph(table[:NOW], NOW - 1).query("target == 'v2'")
        strongest = edges.nlargest(1, "weight")["source"].tolist()
        scores[f"{name}: last graph"] = float(strongest == ["v3"])
        scores[f"{name}: RMSE"] = rmse(model, table[:RETURN], NOW)
        scores[f"{name}: RMSE on return"] = rmse(model, table, RETURN + 40)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="*", default=[8, 200])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--max-minutes", type=float, help="Limits each fit.")
    flags = parser.parse_args()
    for nodes in flags.nodes:
        scores = pd.DataFrame(
            simulated(nodes, seed, flags.max_minutes)
            for seed in range(flags.seeds)
        )
        summary = scores.agg(["min", "mean", "max"]).T.round(3)
        print(f"{nodes} series\n{summary}\n", flush=True)


if __name__ == "__main__":
    main()
