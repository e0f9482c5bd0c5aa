"""Many clients at once, while new versions go live on `keras-gnl serve`."""

import argparse
import collections
import contextlib
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import keras_gnl as gnl
from keras_gnl.serving.versions import draft_version, publish

NUM_CLIENTS = 16
NUM_CHANGES = 5


@contextlib.contextmanager
def serve(base_path: Path) -> Iterator[tuple[str, int]]:
    """Runs `keras-gnl serve`, and yields its address and process number."""
    command = [sys.executable, "-m", "keras_gnl", "serve", "--port", "0"]
    with subprocess.Popen(
        [*command, str(base_path)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout
            address = process.stdout.readline().strip()
            assert address, "The server did not start."
            yield address, process.pid
        finally:
            process.terminate()


def add_version(folder: Path, base_path: Path) -> None:
    """Makes a copy of an export the next version."""
    with draft_version(base_path) as draft:
        publish(shutil.copytree(folder, draft))


@contextlib.contextmanager
def clients(
    address: str, table: pd.DataFrame, forecasts: list[pd.DataFrame]
) -> Iterator[collections.Counter]:
    """Keeps 16 clients asking, and yields the counts of their outcomes.

    An outcome is a place in `forecasts`, `"wrong"`, or an error's text.
    """
    counts: collections.Counter = collections.Counter()
    stop, lock = threading.Event(), threading.Lock()

    def outcome(client: gnl.serving.Client) -> int | str:
        try:
            found = client.predict(table)
        except (OSError, ValueError) as error:
            return str(error)
        for place, wanted in enumerate(forecasts):
            if found["node"].equals(wanted["node"]) and np.allclose(
                found["forecast"], wanted["forecast"], atol=1e-4
            ):
                return place
        return "wrong"

    def ask() -> None:
        with gnl.serving.Client(address) as client:
            while not stop.is_set():
                result = outcome(client)
                with lock:
                    counts[result] += 1

    with ThreadPoolExecutor(NUM_CLIENTS) as pool:
        running = [pool.submit(ask) for _ in range(NUM_CLIENTS)]
        try:
            yield counts
        finally:
            stop.set()
        for future in running:
            future.result()


def megabytes(process: int | str) -> int:
    """Returns a process's resident memory, on Linux."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) // 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    table = gnl.simulate.network(207, 600, "steady").table
    recent, folders, forecasts = table[-12:], [], []
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch, "served")
        # The second model has other weights, and its nodes in reverse.
        for known in (table, table.iloc[:500, ::-1]):
            forecaster = gnl.Forecaster(12, 12)
            forecaster.fit(known, max_minutes=0, verbose=0)
            folders.append(forecaster.export(Path(scratch, "made")))
            forecasts.append(forecaster.predict(recent))
            add_version(folders[-1], base)
        print("| Second | Version | Answers | Server, MB | Clients, MB |")
        print("|---|---|---|---|---|")
        with (
            serve(base) as (address, process),
            gnl.serving.Client(address) as observer,
            clients(address, recent, forecasts) as counts,
        ):
            began = time.monotonic()
            for change in range(NUM_CHANGES + 1):
                if change:
                    add_version(folders[(change + 1) % 2], base)
                time.sleep(seconds / (NUM_CHANGES + 1))
                cells = [
                    round(time.monotonic() - began),
                    observer.metadata()["version"],
                    counts.total(),
                    megabytes(process),
                    megabytes("self"),
                ]
                print("|", " | ".join(map(str, cells)), "|", flush=True)
    right = counts.pop(0, 0), counts.pop(1, 0)
    print(f"\nRight answers by model: {right}. Others: {counts.total()}.")
    sys.exit(str(counts) if counts or not all(right) else 0)


if __name__ == "__main__":
    main()
