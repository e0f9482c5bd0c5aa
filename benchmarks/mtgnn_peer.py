"""Our MTGNN against the PyTorch one on METR-LA, after the same batches."""

import argparse
import dataclasses
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

import keras_gnl as gnl
from benchmarks.metr_la import HORIZON, STEPS, WINDOW, test_origins
from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import DAY, Season
from keras_gnl.data.windows import Inputs
from keras_gnl.inference.evaluation import PooledScores
from keras_gnl.models.mtgnn.model import MTGNN

Batch = tuple[Inputs, np.ndarray]
Result = tuple[np.ndarray, np.ndarray]
"""The test forecasts, and the CPU seconds of each training step."""


def run_ours(
    model: MTGNN, windows: gnl.Windows, batches: list[Batch], test: Inputs
) -> Result:
    """Takes the steps as `Forecaster` does, but without the curriculum."""
    recipe, seconds = model.recipe(windows), []
    model.compile(recipe.optimizer, recipe.loss, jit_compile=True)
    for batch in batches:
        began = time.process_time()
        model.train_on_batch(*batch)
        seconds.append(time.process_time() - began)
    return model.predict(test, 16, verbose=0)[..., 0], np.array(seconds)


def run_peer(
    model: MTGNN, python: Path, batches: list[Batch], test: Inputs
) -> Result:
    """Gives the peer the scaled and filled channels that `model` reads."""

    def channels(inputs: Inputs) -> np.ndarray:
        series = model.series(model.standardize(inputs))
        return np.transpose(series[:, :, -WINDOW:], (1, 3, 0, 2))

    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            Path(folder, "job.npz"),
            inputs=[channels(inputs) for inputs, _ in batches],
            targets=[targets[..., 0] for _, targets in batches],
            test=channels(test),
            center=model.scaling.center.numpy()[:, 0],
            spread=model.scaling.spread.numpy()[:, 0],
        )
        command = ["-m", "benchmarks.mtgnn_torch", folder, str(model.seed)]
        subprocess.run([python, *command], check=True)
        with np.load(Path(folder, "result.npz")) as result:
            return result["forecasts"], result["seconds"]


def summarize(result: Result, targets: np.ndarray) -> dict[str, float]:
    forecasts, seconds = result
    scores = PooledScores(HORIZON)
    scores.add(targets[..., 0], forecasts)
    mae = scores.frame().set_index("step")["mae"]
    return {
        **{f"mae_{step}": mae[step] for step in STEPS},
        "mae_all": mae.mean(),
        "first_step_s": seconds[0],
        "step_s": float(np.median(seconds[1:])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer-python", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--test-stride", type=int, default=7)
    flags = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    table = gnl.read_table(flags.data / "metr_la/speed.parquet")
    schema = Schema.infer(table, 0, None, None, None)
    schema = dataclasses.replace(schema, seasons=[Season(DAY, 288, 1)])
    whole = gnl.Windows(schema.encode(table, HORIZON), WINDOW, HORIZON)
    test, targets = whole.cut(test_origins(len(table))[:: flags.test_stride])
    known = table.iloc[: round(0.7 * len(whole.origins)) + WINDOW + HORIZON - 1]

    rows = {}
    for seed in range(flags.seeds):
        windows = gnl.Windows(
            schema.encode(known, HORIZON),
            WINDOW,
            HORIZON,
            flags.batch_size,
            shuffle=True,
            seed=seed,
        )
        order = np.resize(windows.origins, (flags.steps, flags.batch_size))
        batches = [windows.cut(origins) for origins in order]
        model = MTGNN(HORIZON, harmonics=[1], seed=seed, as_published=True)
        model.prepare(windows)
        ours = run_ours(model, windows, batches, test)
        peer = run_peer(model, flags.peer_python, batches, test)
        rows["ours", seed] = summarize(ours, targets)
        rows["pytorch", seed] = summarize(peer, targets)
    frame = pd.DataFrame(rows).T.rename_axis(["side", "seed"]).sort_index()
    means = frame.groupby("side").mean()
    means.loc["ratio"] = means.loc["ours"] / means.loc["pytorch"]
    print(frame.round(3), means.round(3), sep="\n")


if __name__ == "__main__":
    main()
