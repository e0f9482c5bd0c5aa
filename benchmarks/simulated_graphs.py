"""Average precision of changing graphs on unseen steps, beside the peers."""

import argparse
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import sklearn.metrics

import keras_gnl as gnl
from benchmarks.graph_peers import CHANGING, STATIC
from benchmarks.graph_scores import add_flags, as_array, print_means

NETWORKS: dict[str, dict[str, Any]] = {
    "switch": {},
    "drift": {"change": "drift"},
    "rewire": {"change": "rewire"},
    "saturating": {"effect": "saturating"},
    "even": {"effect": "even"},
    "lag_3": {"lag": 3},
    "lag_8": {"lag": 8},
    "missing_20": {"missing": 0.2},
}


def score(
    name: str, nodes: int, seed: int, flags: argparse.Namespace
) -> list[dict]:
    """Returns each method's average precision and processor time."""
    simulation = gnl.simulate.network(nodes, seed=seed, **NETWORKS[name])
    table = simulation.table
    # TVGL is fitted anew for each scored step, which is slow with many nodes.
    stride = max(5, nodes * 3 // 5)
    cut = round(0.8 * len(table))
    rows, values = np.arange(cut - 1, len(table) - 1, stride), table.to_numpy()

    def ours() -> np.ndarray:
        forecaster = gnl.Forecaster(seed=seed)
        forecaster.fit(table[:cut], max_minutes=flags.max_minutes, verbose=0)
        graph = forecaster.graph(table, rows[0], rows[-1], stride)
        return as_array(graph, "weight", table.columns, pd.Index(rows))

    methods: dict[str, Callable[[], np.ndarray]] = {
        "gnl": ours,
        "lasso_var": lambda: STATIC["lasso_var"]([values[:cut]]),
        **{
            name: functools.partial(peer, [values], rows)
            for name, peer in CHANGING.items()
        },
    }
    if nodes <= flags.pcmci_nodes:
        methods["pcmci"] = lambda: STATIC["pcmci"]([values[:cut]])
    truth = simulation.weights(rows + 1) != 0
    pairs, results = ~np.eye(nodes, dtype=bool), []
    for method, estimate in methods.items():
        began = time.process_time()
        scores = np.broadcast_to(np.abs(estimate()), truth.shape)
        seconds = time.process_time() - began
        precision = sklearn.metrics.average_precision_score(
            truth[:, pairs].ravel(), scores[:, pairs].ravel()
        )
        case = f"{name}, {nodes} nodes"
        results.append(
            {
                "case": case,
                "method": method,
                "score": precision,
                "seconds": seconds,
            }
        )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS)
    )
    parser.add_argument("--nodes", nargs="+", type=int, default=[10, 30, 100])
    add_flags(parser)
    flags = parser.parse_args()
    print_means(
        result
        for nodes in flags.nodes
        for name in flags.networks
        for seed in flags.seeds
        for result in score(name, nodes, seed, flags)
    )


if __name__ == "__main__":
    main()
