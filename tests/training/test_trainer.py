import dataclasses
import math
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_gnl as gnl
from keras_gnl.models import MODELS
from keras_gnl.training import devices
from keras_gnl.training.data import TrainingData
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.schedule import TrainState
from keras_gnl.training.trainer import Trainer
from tests.tables import driven, fit
from tests.tiny_model import Tiny


def tiny_trainer(table):
    with mock.patch.dict(MODELS, tiny=Tiny):
        settings = gnl.Forecaster(window=2, model="tiny").settings
        data = TrainingData(settings, table)
        return Trainer(data, data.predictor(data.prepared_model()))


def optimize(trainer, num_steps, num_checks, callbacks=()):
    state = TrainState(num_steps, num_checks, trainer.model.get_weights())
    trainer.optimize(state, math.inf, callbacks, ProgressBar(False))


def test_weights_that_a_callback_sets_stay():
    trainer, begun, trained = tiny_trainer(driven(100)), [], []
    trainer.recipe = dataclasses.replace(trainer.recipe, average=True)
    model = trainer.model

    class Setter(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs):
            begun.append(model.kernel.numpy().ravel())

        def on_train_batch_end(self, batch, logs):
            trained.append(model.kernel.numpy().ravel())

        def on_epoch_end(self, epoch, logs):
            kernel = model.kernel.numpy()
            kernel.flat[0] = 7
            model.kernel.assign(kernel)

    optimize(trainer, 60, 2, [Setter()])
    assert list(begun[1]) == [7, *trained[29][1:]]


def test_only_a_long_training_is_compiled_and_its_steps_are_the_same(
    monkeypatch,
):
    kernels, options = {}, tf.config.optimizer.get_experimental_options()
    monkeypatch.setattr(devices, "_gpus", list)
    for _ in range(2):
        trainer = tiny_trainer(driven(100))
        assert trainer.suits_xla(300_000)
        optimize(trainer, 5, 1)
        kernels[trainer.model.jit_compile] = trainer.model.kernel.numpy()
        monkeypatch.setattr(devices, "XLA_VALUES", 1)
    assert list(kernels) == [False, True] and kernels[True].any()
    np.testing.assert_allclose(*kernels.values(), atol=1e-6)
    assert tf.config.optimizer.get_experimental_options() == options


@pytest.mark.parametrize(("rows", "windows"), [(88, 11), (96, 12)])
def test_too_few_validation_windows_are_not_trained_for(rows, windows):
    trainer = tiny_trainer(driven(rows))
    trainer.recipe = dataclasses.replace(trainer.recipe, fitted_start=True)
    assert len(trainer.window_losses()) == windows
    trainer.train(5, math.inf, [], ProgressBar(False))
    assert int(trainer.recipe.optimizer.iterations) == 5 * (windows == 12)


@pytest.mark.slow
def test_a_callback_still_sees_that_training_and_the_result_is_the_same(
    monkeypatch,
):
    monkeypatch.setattr(Trainer, "num_steps", lambda trainer: 10)
    table, seen = driven(80), keras.callbacks.History()
    skipped, trained = (
        fit(table, settings={"window": 4}, callbacks=callbacks).predict(table)
        for callbacks in ([], [seen])
    )
    assert seen.history["val_loss"] and skipped.equals(trained)
