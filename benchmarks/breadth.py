"""Processor seconds of every common job, by Python, command and gRPC."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import keras_gnl as gnl
from benchmarks.serving_load import serve

SIZES = ("10x3000", "10x30000", "207x3000", "207x30000", "2000x3000")
HORIZON = 12
BLOCK_NODES = 250
BACKTEST_ORIGINS = 200
GRAPH_TIMES = 20
STREAMED_ROWS = 100
REAL_TABLES = {
    "wind": "irish_wind/wind.csv",
    "taxi": "nyc_taxi/flows.parquet",
}


class Clock:
    """Collects the processor seconds of jobs, with their child processes'."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextlib.contextmanager
    def __call__(self, job: str) -> Iterator[None]:
        began = self._now()
        yield
        self.seconds[job] = self._now() - began
        print(f"{job}: {self.seconds[job]:.2f} s", file=sys.stderr, flush=True)

    @staticmethod
    def _now() -> float:
        return time.process_time() + sum(os.times()[2:4])

    def run(self, job: str, *arguments: object) -> None:
        """Times a new Python process."""
        command = [sys.executable, *map(str, arguments)]
        with self(job):
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def make_table(nodes: int, rows: int) -> pd.DataFrame:
    """Returns hourly rows of switching networks, side by side."""
    blocks = [
        gnl.simulate.network(min(nodes, BLOCK_NODES), rows, seed=seed).table
        for seed in range(0, nodes, BLOCK_NODES)
    ]
    table = pd.concat(blocks, axis=1, ignore_index=True).iloc[:, :nodes]
    table.index = pd.date_range("2020", periods=rows, freq="h", name="time")
    return table.add_prefix("v").round(3)


def time_imports() -> dict[str, float]:
    """Times what does not depend on a table."""
    clock = Clock()
    clock.run("--help", "-m", "keras_gnl", "--help")
    clock.run("import read_table", "-c", "from keras_gnl import read_table")
    clock.run("import Forecaster", "-c", "from keras_gnl import Forecaster")
    clock.run("import keras", "-c", "import keras")
    return clock.seconds


def time_python(clock: Clock, data: Path, minutes: float | None) -> None:
    """Times each call once, as a user would first make it."""
    forecaster, saved = gnl.Forecaster(HORIZON), data.with_suffix(".keras")
    with clock("pandas.read_csv"):
        pd.read_csv(data, index_col=0, parse_dates=True)
    with clock("read_table"):
        table = gnl.read_table(data)
    start = table.index[-1 - BACKTEST_ORIGINS]
    with clock("fit"):
        forecaster.fit(table, max_minutes=minutes, verbose=0)
    with clock("save"):
        forecaster.save(saved)
    with clock("load"):
        forecaster = gnl.load(saved)
    with clock("predict"):
        forecaster.predict(table)
    with clock("predict again"):
        forecaster.predict(table[:-1])
    with clock("backtest"):
        forecaster.backtest(table, start)
    with clock("graph"):
        forecaster.graph(table, table.index[-GRAPH_TIMES])
    with clock("edges"):
        forecaster.edges(table)
    with clock("export"):
        forecaster.export(data.parent / "exported")
    with clock("report"):
        gnl.Report(forecaster, table)
    time_questions(clock, forecaster, table)
    with (
        serve(data.parent / "exported") as (address, _),
        gnl.serving.Client(address) as client,
    ):
        stream = client.stream()
        with clock(f"gRPC client, {STREAMED_ROWS} streamed rows"):
            for row in range(STREAMED_ROWS):
                stream.update(table[row : row + 1])


def time_questions(
    clock: Clock, forecaster: gnl.Forecaster, table: pd.DataFrame
) -> None:
    """Times second calls on the last rows, beside forecasts from those."""
    table = table[-forecaster.window - BACKTEST_ORIGINS :]
    start, scenario = table.index[-BACKTEST_ORIGINS], table.iloc[-1:, :1] + 1
    scenario.index = forecaster.predict(table)["time"][:1]
    calls = {
        "predict": lambda: forecaster.predict(table),
        "explain": lambda: forecaster.explain(table),
        "what_if": lambda: forecaster.what_if(table, scenario),
        "backtest": lambda: forecaster.backtest(table, start),
        "root_causes": lambda: forecaster.root_causes(table, start),
        "changes": lambda: forecaster.changes(table, start),
    }
    for name, call in calls.items():
        call()
        with clock(f"{name}, on recent rows"):
            call()


def time_commands(
    clock: Clock, data: Path, times: pd.Index, minutes: float | None
) -> None:
    """Times each command, imports included."""
    out = data.parent / "out"
    saved = out / "model.keras"
    fitting: list[object] = ["--horizon", HORIZON, "--verbose", 0]
    if minutes is not None:
        fitting += ["--max-minutes", minutes]
    commands: dict[str, list[object]] = {
        "fit": [data, "--out", out, *fitting],
        "predict": [saved, data],
        "evaluate": [saved, data, "--start", times[-1 - BACKTEST_ORIGINS]],
        "graph": [saved, data, "--start", times[-GRAPH_TIMES]],
        "export": [saved, out / "exported"],
    }
    for name, arguments in commands.items():
        clock.run(f"keras-gnl {name}", "-m", "keras_gnl", name, *arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes",
        nargs="+",
        default=SIZES,
        help=f"each as NODESxROWS, or one of {', '.join(REAL_TABLES)}",
    )
    parser.add_argument("--data", type=Path, help="for the real tables")
    parser.add_argument(
        "--command-sizes",
        nargs="*",
        help="those that the command line runs too (default: all)",
    )
    parser.add_argument(
        "--max-minutes", type=float, help="0 takes no gradient step"
    )
    flags = parser.parse_args()
    print(pd.Series(time_imports()).round(2).to_string(), end="\n\n")
    columns = {}
    for size in flags.sizes:
        clock = Clock()
        if size in REAL_TABLES:
            table = gnl.read_table(flags.data / REAL_TABLES[size])
        else:
            table = make_table(*map(int, size.split("x")))
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "table.csv")
            table.to_csv(data)
            time_python(clock, data, flags.max_minutes)
            if flags.command_sizes is None or size in flags.command_sizes:
                time_commands(clock, data, table.index, flags.max_minutes)
        columns[size] = clock.seconds
    print(pd.DataFrame(columns).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
