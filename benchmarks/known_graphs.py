"""AUROC of `edges` on public series with a known graph, beside the peers."""

import argparse
import functools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.metrics

import keras_gnl as gnl
from benchmarks.graph_peers import STATIC
from benchmarks.graph_scores import add_flags, as_array, print_means

SETS = (
    "lorenz96_f10",
    "lorenz96_f40",
    "netsim_sim3",
    "dream3_ecoli1",
    "dream3_ecoli2",
    "dream3_yeast1",
    "dream3_yeast2",
    "dream3_yeast3",
)
NUM_SUBJECTS = 10


def cases(
    name: str, series: np.ndarray, seeds: list[int]
) -> list[tuple[list, int]]:
    """Returns runs and a seed for each fit.

    DREAM3's runs belong together, and are fitted with each seed. The other
    sets' are fitted one at a time, and the seeds take turns.
    """
    if name.startswith("dream3"):
        return [(list(series), seed) for seed in seeds]
    return [
        ([run], seeds[number % len(seeds)])
        for number, run in enumerate(series[:NUM_SUBJECTS])
    ]


def score(name: str, flags: argparse.Namespace) -> Iterator[dict]:
    """Yields each method's AUROC and processor time, without self-links."""
    file = np.load(flags.data / "known_graphs" / f"{name}.npz")
    truth = file["adjacency"] != 0
    nodes, pairs = pd.RangeIndex(len(truth)), ~np.eye(len(truth), dtype=bool)

    def result(
        method: str, scores: np.ndarray, began: float, both: bool
    ) -> dict:
        known = truth | truth.T if both else truth
        return {
            "case": name + ", undirected" * both,
            "method": method,
            "score": sklearn.metrics.roc_auc_score(known[pairs], scores[pairs]),
            "seconds": time.process_time() - began,
        }

    undirected = name.startswith("netsim")
    for runs, seed in cases(name, file["series"], flags.seeds):
        tables, began = list(map(pd.DataFrame, runs)), time.process_time()
        forecaster = gnl.Forecaster(seed=seed)
        forecaster.fit(tables, max_minutes=flags.max_minutes, verbose=0)
        strengths = functools.partial(as_array, column="strength", nodes=nodes)
        yield result(
            "gnl", strengths(forecaster.edges(tables))[0], began, False
        )
        if undirected:
            edges = forecaster.edges(tables, "same_step")
            yield result("gnl", strengths(edges)[0], began, True)
        for method, peer in STATIC.items():
            if method != "pcmci" or len(nodes) <= flags.pcmci_nodes:
                began = time.process_time()
                scores = peer(runs)
                yield result(method, scores, began, False)
                if undirected:
                    yield result(method, scores + scores.T, began, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    add_flags(parser)
    flags = parser.parse_args()
    print_means(result for name in flags.sets for result in score(name, flags))


if __name__ == "__main__":
    main()
