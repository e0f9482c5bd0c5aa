"""MTGNN on the exchange rates, under its paper's single-step protocol."""

import argparse
import math
import time
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from keras_gnl.metrics import MaskedCORR, MaskedMetric, MaskedRSE
from keras_gnl.models.mtgnn.model import MTGNN
from keras_gnl.optimizers.coupled_adam import CoupledAdam

WINDOW, BATCH_SIZE = 168, 4
PUBLISHED = {
    3: (0.0194, 0.9786),
    6: (0.0259, 0.9708),
    12: (0.0349, 0.9551),
    24: (0.0456, 0.9372),
}
"""RSE and CORR by horizon: Wu et al. (2020), Table 2."""

Pairs = tuple[np.ndarray, np.ndarray]


def split(values: np.ndarray, ahead: int) -> list[Pairs]:
    """Returns windows and the rows `ahead` of them, 60/20/20 by target."""
    windows = sliding_window_view(values[:-ahead], WINDOW, axis=0)
    windows = windows.swapaxes(1, 2)[..., None]
    first = WINDOW + ahead - 1
    targets = values[first:, None, :, None]
    cuts = [int(share * len(values)) - first for share in (0.6, 0.8)]
    return list(
        zip(np.split(windows, cuts), np.split(targets, cuts), strict=True)
    )


def make_metrics(num_nodes: int) -> list[MaskedMetric]:
    return [MaskedRSE(), MaskedCORR(num_nodes)]


def score(targets: np.ndarray, forecasts: np.ndarray) -> list[float]:
    return [
        float(m(targets, forecasts)) for m in make_metrics(targets.shape[2])
    ]


def train(
    training: Pairs, validation: Pairs, flags: argparse.Namespace
) -> MTGNN:
    """Returns the model of the epoch with the best validation RSE."""
    keras.utils.set_random_seed(flags.seed)
    # Whole batches only: a smaller one would be compiled anew.
    windows, targets = (part[len(part) % BATCH_SIZE :] for part in training)
    rate = flags.learning_rate
    if flags.anneal:
        num_steps = flags.epochs * len(windows) // BATCH_SIZE
        rate = keras.optimizers.schedules.CosineDecay(rate, num_steps)
    model = MTGNN(
        units=16,
        skip_units=32,
        head_units=64,
        num_layers=5,
        dilation_growth=2,
        norm_affine=False,
        seed=flags.seed,
        as_published=True,
    )
    model.build(windows.shape)
    model.scaling.spread.assign(np.abs(windows).max(axis=(0, 1)))
    model.compile(
        CoupledAdam(rate, l2=1e-5),
        keras.losses.MeanAbsoluteError(reduction="sum"),
        metrics=make_metrics(windows.shape[2]),
        jit_compile=True,
    )
    best = keras.callbacks.EarlyStopping(
        "val_rse", patience=flags.epochs, restore_best_weights=True
    )
    deadline = time.monotonic() + 60 * flags.minutes
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: setattr(
            model, "stop_training", time.monotonic() > deadline
        )
    )
    # The protocol has its own scaling and sets nothing aside.
    keras.Model.fit(
        model,
        windows,
        targets,
        batch_size=BATCH_SIZE,
        epochs=flags.epochs,
        validation_data=validation,
        validation_batch_size=32,
        callbacks=[clock, best],
        verbose=2,
    )
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--minutes", type=float, default=math.inf)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    parser.add_argument("--anneal", action="store_true")
    parser.add_argument(
        "--horizons", type=int, nargs="+", choices=PUBLISHED, default=PUBLISHED
    )
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    path = flags.data / "exchange_rate/exchange_rate.txt.gz"
    values = np.loadtxt(path, "float32", delimiter=",")
    rows = {}
    for ahead in flags.horizons:
        began = time.process_time()
        training, validation, (windows, targets) = split(values, ahead)
        model = train(training, validation, flags)
        rows[ahead, "ours"] = score(targets, model.predict(windows, verbose=0))
        rows[ahead, "published"] = list(PUBLISHED[ahead])
        rows[ahead, "last value"] = score(targets, windows[:, -1:])
        print(f"horizon {ahead}: {time.process_time() - began:.0f} CPU seconds")
    print(pd.DataFrame(rows, ["rse", "corr"]).T.round(4))


if __name__ == "__main__":
    main()
