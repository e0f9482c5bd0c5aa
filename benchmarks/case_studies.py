"""The GNL paper's two case studies: six stocks, and a junction at 5 pm."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import keras_gnl as gnl

STOCKS = ["AMGN", "BIIB", "CERN", "ILMN", "LULU", "MNST"]
JUNCTION = (34.1539, -118.3751)
"""Where US 101, SR 134 and SR 170 meet, as latitude and longitude."""

JUNCTION_SENSORS = 10
EVENING = "2012-06-26 17:00"
STRONGEST = (100, 500, 1515)


def stocks(data: Path, out: Path) -> None:
    """Draws the same-step graph of the paper's six stocks over time."""
    table = gnl.read_table(data / "nasdaq100/close.csv")
    whole = gnl.Forecaster().fit(table, verbose=0)
    for kind in ("lagged", "same_step"):
        edges = whole.edges(table, kind).query("selected")
        episodes = whole.regimes(table, kind)
        print(
            f"All stocks, {kind}: {len(edges)} edges, {len(episodes)} episodes"
        )
    print(edges[edges["source"] < edges["target"]].head(8).to_string())

    table = table[STOCKS]
    forecaster = gnl.Forecaster().fit(table, verbose=0)
    print(forecaster.regimes(table, "same_step").to_string())
    print(forecaster.stability(table, "same_step").head(12).to_string())
    graph = forecaster.graph(table, kind="same_step")
    series, *_ = gnl.plots.heat_maps(table, graph)
    series.figure.savefig(out / "stocks.png", dpi=80)


def junction(data: Path, out: Path, max_minutes: float) -> None:
    """Draws the edges round a junction, learned with no graph given."""
    table = gnl.read_table(data / "metr_la/speed.parquet")
    known = table[: round(0.8 * len(table))]
    forecaster = gnl.Forecaster(12, 12, missing_value=0)
    forecaster.fit(known, max_minutes=max_minutes)
    roads = pd.read_csv(data / "metr_la/edges.csv", dtype=str)
    links = set(zip(roads["source"], roads["target"], strict=True))
    edges = forecaster.edges(known)
    pairs = zip(edges["source"], edges["target"], strict=True)
    found = np.array([p in links or p[::-1] in links for p in pairs])
    for count in (*STRONGEST, len(found)):
        print(f"Road links among {count} pairs: {found[:count].mean():.3f}")
    places = pd.read_csv(data / "metr_la/locations.csv", dtype={"node": str})
    places = places.set_index("node")
    away = np.hypot(
        *(places[["latitude", "longitude"]].to_numpy() - JUNCTION).T
    )
    near = places.iloc[np.argsort(away)[:JUNCTION_SENSORS]]
    graph = forecaster.graph(table, EVENING, EVENING)
    graph = graph[graph[["source", "target"]].isin(near.index).all(axis=1)]
    figure, (left, right) = plt.subplots(
        1, 2, figsize=(12, 5.5), layout="constrained"
    )
    gnl.plots.network(graph, EVENING, near, near.index, most_edges=20, ax=left)
    gnl.plots.heat_map(graph, EVENING, near.index, ax=right)
    figure.savefig(out / "junction.png", dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["stocks", "junction"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("docs"))
    parser.add_argument("--max-minutes", type=float, default=3)
    flags = parser.parse_args()
    if flags.study == "stocks":
        stocks(flags.data, flags.out)
    else:
        junction(flags.data, flags.out, flags.max_minutes)


if __name__ == "__main__":
    main()
