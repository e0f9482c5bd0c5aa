"""Time to accuracy on METR-LA: the default fit against the peers.

Everyone has one thread, and the clock counts processor seconds. Ours runs from
the call of `fit`, with the estimate, compilation and its own checks. The peers'
counts only their training steps.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import keras
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import tensorflow as tf

import keras_gnl as gnl
from benchmarks.metr_la import (
    HORIZON,
    WINDOW,
    read,
    test_origins,
    validation_origins,
)
from benchmarks.peer_job import Job, run_peer
from keras_gnl.inference.predictor import Predictor

COLUMNS = ["seconds", "mae", "windows"]


def make_job(table: pd.DataFrame, known: int, seconds: float) -> Job:
    cut = known - known // 8
    day = (table.index - table.index.normalize()) / pd.Timedelta(days=1)
    return Job(
        table.where(table != 0).to_numpy("float32"),
        day.to_numpy("float32")[:, None],
        np.arange(WINDOW - 1, cut - HORIZON),
        validation_origins(known),
        test_origins(len(table)),
        WINDOW,
        HORIZON,
        seconds,
    )


class Curve(keras.callbacks.Callback):
    """Keeps the time and the weights at each check, to be scored later."""

    def __init__(self) -> None:
        super().__init__()
        self.began, self.num_windows = time.process_time(), 0
        self.points: list[tuple[float, list[np.ndarray], int]] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        nodes = self.model.scaling.center.shape[0]
        self.num_windows += self.model.suited_batch(WINDOW, nodes)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        seconds = time.process_time() - self.began
        weights = self.model.get_weights()
        self.points.append((seconds, weights, self.num_windows))


def our_curve(
    known: pd.DataFrame, roads: pd.DataFrame, job: Job
) -> tuple[pd.DataFrame, Any]:
    """Returns the curve of a default fit, and its model."""
    forecaster = gnl.Forecaster(HORIZON, WINDOW, missing_value=0)
    curve = Curve()
    forecaster.fit(known, roads, callbacks=[curve], verbose=0)
    # The fit may have gone on to a model with one more regime.
    schema = forecaster.predictor.schema
    predictor = Predictor(curve.model, schema, WINDOW, forecaster.settings)
    panel, rows = schema.encode(known, HORIZON), []
    for seconds, weights, num_windows in curve.points:
        curve.model.set_weights(weights)
        batches = predictor.forecasts(panel, job.validation)
        forecasts = np.concatenate([batch["forecast"] for _, batch in batches])
        rows.append((seconds, job.mae(job.validation, forecasts), num_windows))
    return pd.DataFrame(rows, columns=COLUMNS), curve.model


def training_flops(model: Any) -> float:
    """Counts the matrix products for one window; a gradient costs two more."""
    cell, (head,) = model.rnn.cell, model.networks
    channels, nodes, graphs, _ = cell.attention.bank.shape
    row = channels * graphs * nodes
    row += np.prod(cell.gate_kernel.shape) + 2 * np.prod(
        cell.update_kernel.shape
    )
    relay = cell.attention.num_learned * graphs * nodes * head.message_units
    layers = [head.enter, head.leave, head.doubt]
    for hop in head.hops:
        layers += [hop.message, hop.mix, hop.update]
    context = (
        2 * model.architecture.context_rank * (head.units + head.message_units)
    )
    dense = sum(np.prod(layer.kernel.shape) for layer in layers)
    hops = dense + len(head.hops) * (relay + context)
    return 2.0 * nodes * (row * (WINDOW + 2 * 2) + 3 * hops)


def peak_flops(size: int = 2048) -> float:
    """Times a large matrix product in single precision."""
    matrix, times = np.ones((size, size), "float32"), []
    for _ in range(5):
        began = time.process_time()
        np.matmul(matrix, matrix)
        times.append(time.process_time() - began)
    return 2 * size**3 / min(times)


def draw(curves: dict[str, pd.DataFrame], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(6, 3.2), layout="constrained")
    for name, curve in curves.items():
        axes.semilogx(curve["seconds"], curve["mae"], ".-", label=name)
    axes.set(xlabel="Seconds on one core", ylabel="Validation MAE, mph")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--python", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--mtgnn-minutes", type=float, default=30)
    parser.add_argument("--mixer-minutes", type=float, default=2)
    parser.add_argument("--picture", type=Path)
    flags = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    table, known, roads = read(flags.data)
    curves = {}
    for name, minutes, (peer, *arguments) in [
        ("MTGNN", flags.mtgnn_minutes, ["mtgnn"]),
        ("TSMixerx", flags.mixer_minutes, ["neuralforecast", "TSMixerx"]),
    ]:
        job = make_job(table, len(known), 60.0 * minutes)
        if not minutes:
            continue
        result = run_peer(peer, job, flags.python, flags.cache, *arguments)
        curves[name] = pd.DataFrame(result["curve"], columns=COLUMNS)
        errors = np.abs(job.targets(job.test) - result["forecasts"])
        print(name, "test MAE:", np.nanmean(errors, (0, 2))[[2, 5, 11]])
    ours, model = our_curve(known, roads, job)
    print(ours.round(3).to_string())
    rate = ours["windows"].iloc[-1] / ours["seconds"].iloc[-1]
    for name, curve in curves.items():
        (seconds, _, windows), best = curve.iloc[-1], curve["mae"].min()
        reached = ours["seconds"].where(ours["mae"] <= best).min()
        print(
            f"{name}: {best:.3f} in {seconds:.0f} s, reached after "
            f"{reached:.0f} s, {seconds / reached:.1f} times sooner; "
            f"{windows / seconds:.0f} windows a second against our {rate:.0f}"
        )
    done, limit = rate * training_flops(model) / 1e9, peak_flops() / 1e9
    print(f"{done:.0f} of {limit:.0f} GFLOP/s over the whole fit")
    if flags.picture:
        draw({"gnl": ours, **curves}, flags.picture)


if __name__ == "__main__":
    main()
