"""A warm-started path of `beta` against cold fits at the same ten values."""

import argparse
import time
from pathlib import Path

import pandas as pd

import keras_gnl as gnl
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.trainer import Trainer
from keras_gnl.tuning.trials import as_data


def cold_loss(
    table: pd.DataFrame, epochs: int | None, **settings: object
) -> float:
    """Returns the validation loss of a trial that starts afresh."""
    data = as_data(table, settings)
    trainer = Trainer(data, data.predictor(data.prepared_model()))
    steps = trainer.num_steps(epochs)
    return trainer.train(steps, float("inf"), [], ProgressBar(False)).val_loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="gnl")
    parser.add_argument("--window", type=int)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--plot", type=Path, help="a file for the path's plot")
    flags = parser.parse_args()
    table = gnl.simulate.network(num_nodes=8, num_steps=1200, seed=1).table
    settings = {"model": flags.model, "window": flags.window}
    follow_path = gnl.tuning.beta_path  # Loads TensorFlow, off the clock.

    began = time.process_time()
    trials = follow_path(
        table, epochs=flags.epochs, verbose=0, **settings
    ).trials
    warm_seconds = time.process_time() - began
    if flags.plot:
        gnl.tuning.plot_path(trials).savefig(flags.plot, dpi=80)
    began = time.process_time()
    trials["cold_loss"] = cold = pd.Series(
        cold_loss(table, flags.epochs, beta=beta, **settings)
        for beta in trials["beta"]
    )
    cold_seconds = time.process_time() - began

    print(trials.to_string(index=False))
    for name, row in [
        ("path", trials["val_loss"].idxmin()),
        ("cold", cold.idxmin()),
    ]:
        beta = trials["beta"][row]
        print(f"{name}: beta {beta:.3g}, whose cold fit scores {cold[row]:.5f}")
    print(
        f"processor time: path {warm_seconds:.0f} s, cold {cold_seconds:.0f} "
        f"s, ratio {warm_seconds / cold_seconds:.2f}"
    )


if __name__ == "__main__":
    main()
