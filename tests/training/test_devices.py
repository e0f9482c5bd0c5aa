import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_gnl as gnl
from keras_gnl.training import devices
from tests.tables import driven, noise


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        ([], False),
        ([(7, 5)], False),
        ([(8, 0)], True),
        ([(9, 0), (7, 0)], False),
    ],
)
def test_bfloat16_needs_gpus_that_have_it(monkeypatch, capabilities, expected):
    gpus = [{"compute_capability": pair} for pair in capabilities]
    monkeypatch.setattr(devices, "_gpus", lambda: gpus)
    assert devices.has_bfloat16() == expected


def test_only_the_hops_train_in_bfloat16(monkeypatch):
    windows = gnl.Windows(noise(100, range(24)) + 1e4, 4, 2)
    model = gnl.models.GNL(horizon=2, dropout=0, seed=0)
    model.prepare(windows)
    random, (inputs, _) = np.random.default_rng(0), windows[0]
    for weight in model.networks[0].trainable_weights:
        weight.assign_add(0.1 * random.normal(size=weight.shape))

    def gradients():
        with tf.GradientTape() as tape, devices.precision(model):
            forecast = model(inputs, training=True) - 1e4
            loss = tf.reduce_mean(forecast**2)
        found = tape.gradient(loss, model.trainable_weights)
        return np.concatenate([np.ravel(part) for part in found])

    before, exact = model(inputs), gradients()
    monkeypatch.setattr(devices, "has_bfloat16", lambda: True)
    rounded = gradients()
    assert rounded.dtype == "float32"
    assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.03
    np.testing.assert_array_equal(model(inputs), before)


def test_the_progress_bar_names_the_device(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(keras.distribution, "list_devices", lambda: ["gpu:0"])
    gnl.Forecaster(window=2, model="gcn").fit(driven(60), max_minutes=0.01)
    assert "Training on the GPU" in capsys.readouterr().err


@pytest.mark.parametrize("driver", [None, "/usr/bin/nvidia-smi"])
def test_a_gpu_that_tensorflow_cannot_use_is_pointed_out(monkeypatch, driver):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(keras.distribution, "list_devices", lambda: ["cpu:0"])
    monkeypatch.setattr(shutil, "which", lambda name: driver)
    assert devices.device_name().startswith("the CPU")
    assert ("`gpu` extra" in devices.device_name()) == bool(driver)
