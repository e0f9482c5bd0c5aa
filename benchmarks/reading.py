"""Time and memory of `read_table` on large CSV files, beside other readers."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

from keras_gnl import read_table
from keras_gnl.cli.output import write_csv

SIZES = ("207x34272", "10000x2000", "100000x300", "long:1000x5000")
READERS: dict[str, Callable[[Path], object]] = {
    "read_table": read_table,
    "pandas": lambda path: pd.read_csv(path, parse_dates=["time"]),
    # Its default block holds too few lines of a very wide file.
    "pyarrow": lambda path: pyarrow.csv.read_csv(
        path, pyarrow.csv.ReadOptions(block_size=1 << 26)
    ).to_pandas(),
}


def write_file(path: Path, size: str) -> None:
    """Writes five-minute readings with three decimals."""
    nodes, rows = map(int, size.removeprefix("long:").split("x"))
    rng = np.random.default_rng(0)
    times = pd.date_range("2020", periods=rows, freq="5min")
    names = [f"v{node}" for node in range(nodes)]
    values = rng.normal(50, 10, 50_000).round(3)
    if size.startswith("long:"):
        index = pd.MultiIndex.from_product([times, names])
        frame = index.to_frame(index=False, name=["time", "node"])
        write_csv(frame.assign(value=rng.choice(values, len(frame))), path)
        return
    texts = values.astype(str).astype(object)
    with path.open("w") as file:
        print(",".join(["time", *names]), file=file)
        for moment in times:
            print(
                moment, ",".join(rng.choice(texts, nodes)), sep=",", file=file
            )


def measure(reader: str, path: Path) -> tuple[float, float]:
    """Returns processor seconds, and the megabytes added at the peak."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    began = time.process_time()
    READERS[reader](path)
    after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - began, (after - before) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, help="NODESxROWS")
    # Each job has its own process, so that none inherits another's memory.
    pool = multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1)
    with pool, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for size in parser.parse_args().sizes:
            pool.apply(write_file, (path, size))
            found = pd.DataFrame(
                {name: pool.apply(measure, (name, path)) for name in READERS},
                ["seconds", "megabytes"],
            )
            for peer in ("pandas", "pyarrow"):
                found[f"over {peer}"] = found["read_table"] / found[peer]
            print(size, found.round(2), sep="\n", flush=True)


if __name__ == "__main__":
    main()
