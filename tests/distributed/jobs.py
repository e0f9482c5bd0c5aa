"""Short fits, for processes that `test_replicas` starts.

Run as a module, it calls the function that its argument names.
"""

import contextlib
import json
import math
import os
import signal
import sys
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from keras_gnl.cli.main import main
from keras_gnl.models import base
from keras_gnl.training import checkpoints, devices
from keras_gnl.training.distributed.cluster import rank
from keras_gnl.training.distributed.trainer import DistributedTrainer
from keras_gnl.training.schedule import TrainState
from keras_gnl.training.trainer import Trainer
from tests.tables import driven, fit, noise

NUM_STEPS = 10
GAPPY = driven(200).mask(noise(200, seed=1) > 0.6)
"""The gaps give each replica another count of targets."""

COMMAND = ["fit", "table.csv", "--model", "gnl_paper", "--window", "3"]
SETTINGS = {"window": 8, "num_lags": 2, "dropout": 0, "num_heads": 2}


@contextlib.contextmanager
def short():
    with (
        mock.patch.object(Trainer, "num_steps", lambda trainer: NUM_STEPS),
        mock.patch.object(TrainState, "has_stalled", lambda state: False),
    ):
        yield


class Steps(keras.callbacks.Callback):
    """Notes the loss of each step, and the weights after the last."""

    def __init__(self, ctrl_c_after=math.inf):
        super().__init__()
        self.losses, self.weights, self.most = [], [], ctrl_c_after

    def on_train_batch_end(self, batch, logs):
        self.losses.append(logs["loss"])
        self.weights = flat(self.model).tolist()
        if len(self.losses) >= self.most:
            signal.raise_signal(signal.SIGINT)


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


@short()
def default_fit():
    """Fits the default model, by plain steps that are clipped."""
    seen, settings = Steps(), {**SETTINGS, "method": "pg"}
    with mock.patch.object(
        keras.optimizers.Optimizer,
        "_clip_gradients",
        lambda self, gradients: tf.clip_by_global_norm(gradients, 0.05)[0],
    ):
        forecaster = fit(GAPPY, 2, settings=settings, callbacks=[seen])
    forecaster.save(f"model-{rank()}.keras")
    return {
        "losses": seen.losses,
        "weights": seen.weights,
        "upper": forecaster.predict(GAPPY)["upper"].tolist(),
    }


@short()
def small_fit(table=GAPPY, callbacks=(), **settings):
    settings = {"model": "gcn", "window": 3, **settings}
    return fit(table, settings=settings, callbacks=callbacks)


def refusal(*arguments, **named):
    try:
        small_fit(*arguments, **named)
    except ValueError as error:
        return str(error)


def two_devices():
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(
        cpu, [tf.config.LogicalDeviceConfiguration()] * 2
    )
    with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
        results = default_fit()
        with (
            mock.patch.object(base, "BATCH_VALUES", 1),
            mock.patch.object(devices, "XLA_VALUES", 0),
        ):
            small_fit(callbacks=[seen := Steps()])
    return {**results, "single_windows": seen.losses}


def two_workers():
    fail = keras.callbacks.LambdaCallback(on_train_begin=lambda _: float("x"))
    results = {
        "tables": refusal(GAPPY + rank()),
        "settings": refusal(seed=rank()),
        "failure": refusal(callbacks=[fail]),
    }
    stopped = small_fit(callbacks=[seen := Steps(ctrl_c_after=3)])
    results["stopped"] = [len(seen.losses), flat(stopped.model).tolist()]
    if not stopped.is_chief:
        stopped.export("exported")
    return {**results, **default_fit()}


@short()
def command():
    """Worker 1 is killed before its sixth step, the first time."""
    exchange = DistributedTrainer._exchange

    def noting(trainer, number, origins):
        with Path(f"steps-{rank()}").open("a+") as notes:
            print(number, file=notes)
            notes.seek(0)
            if rank() == 1 and len(notes.readlines()) == 6:
                os.kill(os.getpid(), signal.SIGKILL)
        return exchange(trainer, number, origins)

    DistributedTrainer._exchange = noting
    checkpoints.MIN_SECONDS, checkpoints.WRITING_SHARE = 0, math.inf
    return main([*COMMAND, "--out", f"out-{rank()}"])


if __name__ == "__main__":
    # A shell's background jobs begin with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    results = globals()[sys.argv[1]]()
    Path(f"results-{rank()}.json").write_text(json.dumps(results))
