"""Average precision of the graph on the unseen last fifth of simulations."""

import argparse
import time
from typing import Any

import keras_gnl as gnl

NETWORKS: dict[str, dict[str, Any]] = {
    "switch": {},
    "drift": {"change": "drift"},
    "rewire": {"change": "rewire"},
    "saturating": {"effect": "saturating"},
    "even": {"effect": "even"},
    "lag_3": {"lag": 3},
    "missing_20": {"missing": 0.2},
    "nodes_100": {"num_nodes": 100},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS)
    )
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    for name in flags.networks:
        simulation = gnl.simulate.network(seed=flags.seed, **NETWORKS[name])
        table = simulation.table
        cut = round(0.8 * len(table))
        forecaster = gnl.Forecaster()
        began = time.monotonic()
        forecaster.fit(table.iloc[:cut], verbose=0)
        seconds = time.monotonic() - began
        graph = forecaster.graph(table, start=cut - 1)
        times = table.index[cut - 1 : -1]
        precision = gnl.graphs.average_precision(graph, simulation, times)
        print(
            f"{name:12} average precision {precision:.3f}, "
            f"{forecaster.model.num_graphs} graphs, {seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
