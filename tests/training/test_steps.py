import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_gnl as gnl
from keras_gnl.training import steps
from tests.tables import driven, noise
from tests.tiny_model import Tiny

WINDOWS = gnl.Windows(driven(100), 4)


def prepared(kind=Tiny, windows=WINDOWS, **options):
    model = kind(seed=0, **options)
    model.prepare(windows)
    return model


def test_only_a_long_training_is_compiled_and_its_steps_are_the_same():
    kernels, options = {}, tf.config.optimizer.get_experimental_options()
    for num_steps in (300, 300_000):
        model = prepared()
        step = steps.Step(model, model.recipe(WINDOWS), WINDOWS, num_steps)
        step.build()
        for number in range(5):
            step(number, WINDOWS.origins[:32])
        kernels[model.jit_compile] = model.kernel.numpy()
    assert list(kernels) == [False, True] and kernels[True].any()
    np.testing.assert_allclose(*kernels.values(), atol=1e-6)
    assert tf.config.optimizer.get_experimental_options() == options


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
    monkeypatch.setattr(steps, "_gpus", lambda: gpus)
    assert steps.has_bfloat16() == expected


def test_only_the_hops_train_in_bfloat16(monkeypatch):
    windows = gnl.Windows(noise(100, range(24)) + 1e4, 4, 2)
    model = prepared(gnl.models.GNL, windows, horizon=2, dropout=0)
    random, (inputs, _) = np.random.default_rng(0), windows[0]
    for weight in model.networks[0].trainable_weights:
        weight.assign_add(0.1 * random.normal(size=weight.shape))

    def gradients():
        with tf.GradientTape() as tape, steps.precision(model):
            forecast = model(inputs, training=True) - 1e4
            loss = tf.reduce_mean(forecast**2)
        found = tape.gradient(loss, model.trainable_weights)
        return np.concatenate([np.ravel(part) for part in found])

    before, exact = model(inputs), gradients()
    monkeypatch.setattr(steps, "has_bfloat16", lambda: True)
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
    assert steps.device_name().startswith("the CPU")
    assert ("`gpu` extra" in steps.device_name()) == bool(driver)
