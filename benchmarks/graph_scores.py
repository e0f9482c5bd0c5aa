"""What the graph benchmarks share."""

import argparse
import sys
from collections.abc import Iterable

import numpy as np
import pandas as pd


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that bound a graph benchmark's time."""
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument(
        "--max-minutes", type=float, help="0 leaves gnl at its initial estimate"
    )
    parser.add_argument(
        "--pcmci-nodes", type=int, default=15, help="most nodes for PCMCI"
    )


def as_array(
    frame: pd.DataFrame,
    column: str,
    nodes: pd.Index,
    times: pd.Index | None = None,
) -> np.ndarray:
    """Returns a table of pairs as an array `(times, source, target)`."""
    array = np.zeros(
        (1 if times is None else len(times), len(nodes), len(nodes))
    )
    when = 0 if times is None else times.get_indexer(frame["time"])
    source, target = (
        nodes.get_indexer(frame[end]) for end in ("source", "target")
    )
    array[when, source, target] = frame[column]
    return array


def print_means(results: Iterable[dict]) -> None:
    """Logs each result as it comes, then prints the means."""
    rows = []
    for result in results:
        print(result, file=sys.stderr, flush=True)
        rows.append(result)
    means = pd.DataFrame(rows).groupby(["case", "method"], sort=False).mean()
    for column, digits in [("score", 3), ("seconds", 1)]:
        table = means[column].unstack(sort=False).round(digits)
        print(table.rename_axis(columns=column).to_string(), end="\n\n")
