"""How time and memory grow with nodes and rows, on planted sparse graphs."""

import argparse
import concurrent.futures
import contextlib
import math
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import scipy.sparse
from matplotlib.figure import Figure

import keras_gnl as gnl
from keras_gnl.switching_var import screening

# After the package, whose settings for TensorFlow must come first.
from keras.callbacks import Callback  # isort: skip

TIMED_STEPS = 20


def planted(nodes: int, rows: int) -> tuple[pd.DataFrame, pd.MultiIndex]:
    """Returns a table and its edges: each node has one to three parents.

    An edge has a lag of 1 to 3, either sign, and a weight of 0.2 to 0.4.
    """
    random = np.random.default_rng(0)
    target = np.repeat(np.arange(nodes), random.integers(1, 4, nodes))
    source = (target + random.integers(1, nodes, len(target))) % nodes
    lag = random.integers(3, size=len(target))
    weight = random.uniform(0.2, 0.4, len(target))
    weight *= random.choice([-1, 1], len(target))
    effects = scipy.sparse.csr_array(
        (weight, (target, (2 - lag) * nodes + source)), (nodes, 3 * nodes)
    )
    values = random.standard_normal((rows, nodes), "float32")
    for row in range(3, rows):
        values[row] += 0.2 * values[row - 1]
        values[row] += effects @ values[row - 3 : row].ravel()
    edges = pd.MultiIndex.from_arrays([source, target]).unique()
    return pd.DataFrame(values, copy=False), edges


class Stopwatch(Callback):
    """Times the steps after the first, and may end training soon after."""

    def __init__(self, most_steps: float) -> None:
        super().__init__()
        self.most_steps = most_steps
        self.seconds: list[float] = []

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.began = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.seconds.append(time.monotonic() - self.began)
        self.model.stop_training = len(self.seconds) > self.most_steps


@contextlib.contextmanager
def timing(owner: Any, name: str) -> Iterator[list[tuple[float, Any]]]:
    """Yields the seconds and arguments of the calls of a function."""
    calls, function = [], getattr(owner, name)

    def timed(*arguments: Any) -> Any:
        began = time.monotonic()
        result = function(*arguments)
        calls.append((time.monotonic() - began, arguments))
        return result

    with mock.patch.object(owner, name, timed):
        yield calls


def measure(nodes: int, rows: int, whole: bool) -> dict[str, float]:
    """Fits with default settings, to the end if `whole`."""
    table, truth = planted(nodes, rows)
    forecaster = gnl.Forecaster(horizon=12)
    steps = Stopwatch(math.inf if whole else TIMED_STEPS)
    with (
        timing(screening, "_extended") as screenings,
        timing(gnl.models.GNL, "prepare") as estimates,
    ):
        began = time.monotonic()
        forecaster.fit(table, callbacks=[steps], verbose=0)
    [(estimated, (_, windows, *_))] = estimates
    screened = sum(seconds for seconds, _ in screenings)
    facts = {
        "fit s": time.monotonic() - began,
        "screening s": screened,
        "rest of estimate s": estimated - screened,
        "steps": len(steps.seconds),
        "graphs": forecaster.model.architecture.num_graphs,
        "epoch s": np.median(steps.seconds[1:]) * len(windows),
        "fit GB": peak_memory(),
    }
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        calls: dict[str, Callable[[], Any]] = {
            "edges": lambda: forecaster.edges(table),
            "graph": lambda: forecaster.graph(table, stride=rows // 10),
            "export": lambda: forecaster.export(folder),
        }
        for name, call in calls.items():
            began = time.monotonic()
            results[name] = call()
            facts[f"{name} s"] = time.monotonic() - began
    edges = results["edges"].set_index(["source", "target"])
    found = edges.index[edges["selected"]]
    facts["found"] = truth.isin(found).mean()
    facts["right"] = found.isin(truth).mean()
    return {**facts, "all GB": peak_memory()}


def peak_memory() -> float:
    """Returns this process's peak resident memory in GB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def draw(frame: pd.DataFrame, path: str) -> None:
    """Draws the sizes that have as many rows as the first."""
    sizes = np.array([size.split("x") for size in frame], int)
    alike = sizes[:, 1] == sizes[0, 1]
    curves = frame.T[alike].set_axis(sizes[alike, 0]).rename_axis("series")
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    times, memory = figure.subplots(1, 2)
    parts = curves[["epoch s", "rest of estimate s", "screening s"]]
    parts.plot(ax=times, loglog=True, marker="o", ylabel="seconds")
    curves["fit GB"].plot(ax=memory, marker="o", ylabel="peak GB", ylim=0)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="+", help="such as 1000x2000")
    parser.add_argument(
        "--whole", nargs="*", default=[], help="sizes to train to the end"
    )
    parser.add_argument("--picture", help="a file for the curves")
    flags = parser.parse_args()
    results, fresh = {}, multiprocessing.get_context("spawn")
    for size in flags.sizes:
        nodes, rows = map(int, size.split("x"))
        with concurrent.futures.ProcessPoolExecutor(1, fresh) as process:
            job = process.submit(measure, nodes, rows, size in flags.whole)
            results[size] = job.result()
    frame = pd.DataFrame(results)
    print(frame.round(3).to_string())
    ratios = frame.div(frame.iloc[:, 0], axis=0).loc[["epoch s", "fit GB"]]
    print("Over the first size:", ratios.round(2).to_string(), sep="\n")
    if flags.picture:
        draw(frame, flags.picture)


if __name__ == "__main__":
    main()
