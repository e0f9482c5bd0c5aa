"""Latency and throughput of an export, in process and over gRPC."""

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2
from tensorflow_serving.apis.prediction_service_pb2_grpc import (
    PredictionServiceStub,
)

import keras_gnl as gnl
from benchmarks.metr_la import HORIZON, WINDOW, read
from benchmarks.serving_load import serve
from keras_gnl.serving.client import MAX_BATCH, RemotePredictor
from keras_gnl.serving.connection import Connection

SECONDS = 2.0
"""How long each measurement runs."""

NUM_CALLERS = 4
ROUNDS, CALLS = 10, 30

Call = Callable[[], object]


def metr_la(data: Path) -> tuple[gnl.Forecaster, pd.DataFrame]:
    """Returns a model of the size that the METR-LA benchmark trains."""
    table, known, roads = read(data)
    forecaster = gnl.Forecaster(HORIZON, WINDOW, missing_value=0)
    return forecaster.fit(known, roads, max_minutes=0, verbose=0), table


def simulated(nodes: int) -> tuple[gnl.Forecaster, pd.DataFrame]:
    table = gnl.simulate.network(nodes, 400, "steady", num_graphs=1).table
    forecaster = gnl.Forecaster(HORIZON, WINDOW)
    return forecaster.fit(table, max_minutes=0, verbose=0), table


def fill_zeros(forecaster: gnl.Forecaster) -> None:
    """Fills weights that start at zero, so that no optimiser drops them."""
    random = np.random.default_rng(0)
    for weight in forecaster.model.trainable_weights:
        if not weight.numpy().any():
            weight.assign(random.normal(0, 0.01, weight.shape))


def timed(call: Call) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def repeat(call: Call) -> list[float]:
    """Returns the seconds of each call, for as many as fit into `SECONDS`."""
    end, seconds = time.perf_counter() + SECONDS, []
    while time.perf_counter() < end:
        seconds.append(timed(call))
    return seconds


def measure(label: str, call: Call, batch: int = 1) -> None:
    """Prints one caller's latency, and the throughput of several."""
    call()
    seconds = repeat(call)
    p50, p99 = 1000 * np.percentile(seconds, [50, 99])
    with ThreadPoolExecutor(NUM_CALLERS) as pool:
        began = time.perf_counter()
        calls = sum(map(len, pool.map(repeat, [call] * NUM_CALLERS)))
        rate = batch * calls / (time.perf_counter() - began)
    print(
        f"| {label} | {len(seconds):,} | {p50:.2f} | {p99:.2f} | {rate:,.0f} |",
        flush=True,
    )


def measure_model(
    forecaster: gnl.Forecaster, table: pd.DataFrame, base: Path
) -> dict[str, Call]:
    """Prints a model's rows, and returns its calls in process."""
    fill_zeros(forecaster)
    runtime = gnl.serving.Runtime(forecaster.export(base))
    nodes, recent = f"{table.shape[1]:,}", table[-WINDOW - MAX_BATCH :]
    with serve(base) as (address, _), gnl.serving.Client(address) as client:
        connection = Connection(address, "gnl", 60, None)
        about = RemotePredictor(connection, None).description
        panel = about.schema.encode(recent, HORIZON)
        origins = panel.origins(WINDOW, 1)
        window = about.request(panel, origins[:1], WINDOW)
        step = about.request(panel, origins[:1], 1)
        step["state"] = np.zeros((1, about.state_size), "float32")
        step["state"] = runtime.run("step", step)["state"]
        requests = {
            "window": ("serving_default", window),
            "step": ("step", step),
            f"{MAX_BATCH} windows": (
                "serving_default",
                about.request(panel, origins, WINDOW),
            ),
        }
        paths: dict[str, Callable] = {
            "in process": runtime.run,
            "gRPC": partial(connection.call, version=None),
        }
        for path, run in paths.items():
            for name, (signature, inputs) in requests.items():
                call = partial(run, signature, inputs)
                size = len(inputs["values"])
                measure(f"{nodes} | {name} | {path}", call, size)
        bare = predict_pb2.PredictRequest()
        bare.model_spec.name, bare.model_spec.signature_name = "gnl", "step"
        for name, array in step.items():
            bare.inputs[name].CopyFrom(tf.make_tensor_proto(array))
        stub = PredictionServiceStub(connection.channel)
        measure(f"{nodes} | step | bare stub", partial(stub.Predict, bare))
        call = partial(client.predict, recent[-WINDOW:])
        measure(f"{nodes} | window | `Client.predict`", call)
    return {k: partial(runtime.run, *requests[k]) for k in ("window", "step")}


@contextlib.contextmanager
def peer(python: Path, nodes: int) -> Iterator[Callable[[int], list[float]]]:
    """Yields a function that has the peer time its calls on some threads."""
    sizes = map(str, (nodes, WINDOW, HORIZON))
    with subprocess.Popen(
        [str(python), "-m", "benchmarks.serving_peer", *sizes],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def time_calls(threads: int) -> list[float]:
            assert process.stdin and process.stdout
            print(threads, CALLS, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield time_calls


def compare(calls: dict[str, Call], python: Path, nodes: int) -> None:
    """Prints our times beside the peer's. They take turns, to share noise."""
    peers = {f"PyTorch MTGNN, threads={n}": n for n in (1, os.cpu_count() or 1)}
    seconds: dict[str, list[float]] = {key: [] for key in (*peers, *calls)}
    with peer(python, nodes) as time_calls:
        time_calls(1)
        for _ in range(ROUNDS):
            for key, threads in peers.items():
                seconds[key] += time_calls(threads)
            time.sleep(0.3)  # The peer's threads spin for a while.
            for key, call in calls.items():
                seconds[key] += [timed(call) for _ in range(CALLS)]
    best = min(np.median(seconds[key]) for key in peers)
    print(
        "\n| Batch 1, in process | p50, ms | p99, ms | Over the faster peer |"
    )
    print("|---|---|---|---|")
    for key, times in seconds.items():
        p50, p99 = 1000 * np.percentile(times, [50, 99])
        print(f"| {key} | {p50:.2f} | {p99:.2f} | {p50 / 1000 / best:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer-python", type=Path)
    flags = parser.parse_args()
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # As the servers do.
    print("| Nodes | Request | Path | Calls | p50, ms | p99, ms | A second |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        calls = measure_model(*metr_la(flags.data), Path(scratch, "small"))
        measure_model(*simulated(2000), Path(scratch, "large"))
    if flags.peer_python:
        compare(calls, flags.peer_python, 207)


if __name__ == "__main__":
    main()
