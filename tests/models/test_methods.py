"""The ways to train the penalty, on both GNL models."""

import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl.optimizers.methods import METHODS
from keras_gnl.regularizers import EDGE_THRESHOLD
from tests.tables import driven, fit, selected
from tests.tiny_model import Tiny

WINDOWS = gnl.Windows(driven(642), window=2, batch_size=640)
SMALL = {
    "gnl": {"units": 2, "num_graphs": 1, "num_lags": 1, "num_hops": 0},
    "gnl_paper": {"units": 4, "message_units": 2},
}


def compiled(name, xla=False, **options):
    options = {**SMALL[name], **options}
    return with_recipe(gnl.models.MODELS[name](seed=0, **options), xla)


def with_recipe(model, xla=False):
    model.prepare(WINDOWS)
    recipe = model.recipe(WINDOWS)
    model.compile(recipe.optimizer, recipe.loss, jit_compile=xla)
    return model


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("method", METHODS)
def test_the_penalty_is_in_one_place(name, method):
    model = compiled(name, method=method, beta=0.25)
    model.recipe(WINDOWS)
    weights = [
        weight.numpy()
        for weight in model.trainable_weights
        if name == "gnl_paper" or weight.name == "bank"
    ]
    if name == "gnl":
        weights = [np.linalg.norm(weights[0], axis=0)]
    norms = {"f": np.linalg.norm, "pw": lambda w: np.abs(w).sum()}
    expected = sum(map(norms[method], weights)) if method in norms else 0
    np.testing.assert_allclose(sum(model.losses), 0.25 * expected, rtol=1e-5)
    assert model.optimizer.beta == (0 if method in norms else 0.25)


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("method", ["f", "pw", "pg", "apg"])
def test_each_method_trains_through_fit(method, xla):
    rate = {"pg": 0.2, "apg": 0.01}.get(method, 0.03)
    model = compiled("gnl", xla, method=method, beta=0.03, learning_rate=rate)
    bank = model.rnn.cell.attention.bank
    bank.assign(bank.constraint(np.full(bank.shape, 0.02, "float32")))
    inputs, targets = WINDOWS[0]
    inputs, targets = (
        np.concatenate([part] * 80) for part in (inputs["values"], targets)
    )
    history = model.fit(inputs, targets, 640, 2, 0, shuffle=False).history
    assert model.jit_compile == xla
    assert history["loss"][1] < history["loss"][0]
    sizes = np.linalg.norm(bank.numpy(), axis=0)[:, 0]
    assert sizes.argmax() == 1 and sizes.max() > 0.3
    least = EDGE_THRESHOLD if method in ("f", "pw") else 0
    assert history["edges"][-1] == (sizes > least).sum()
    if method != "f":
        assert history["edges"][-1] < 6 and history["zero_share"][-1] > 1 / 3


@pytest.mark.parametrize("method", ["pw", "apg", "proximal_adam"])
def test_training_resumes_exactly_from_a_file(method, tmp_path):
    if method == "proximal_adam":
        # A hop brings dropout, whose random state must be in the file too.
        model = compiled("gnl", num_hops=1, head_units=4)
    else:
        model = with_recipe(Tiny(method=method))
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")
    model.fit(WINDOWS, epochs=5, callbacks=[saver], verbose=0)
    loaded = keras.saving.load_model(tmp_path / "3.keras")
    loaded.fit(WINDOWS, epochs=2, verbose=0)
    for found, expected in zip(loaded.weights, model.weights, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_a_forecaster_keeps_a_named_methods_strong_edges(tmp_path):
    table, history = driven(300), keras.callbacks.History()
    settings = {**SMALL["gnl"], "method": "apg", "window": 2}
    forecaster = fit(table, settings=settings, callbacks=[history])
    forecaster.save(tmp_path / "model.keras")
    model = gnl.load(tmp_path / "model.keras").model
    sizes = np.linalg.norm(model.rnn.cell.attention.bank.numpy(), axis=0)
    assert model.method == "apg" and sizes[sizes > 0].min() >= EDGE_THRESHOLD
    # The linear start leaves this layer at zero.
    assert model.leave.kernel.numpy().any()
    edges, logs = selected(forecaster, table), history.history
    assert ("a", "b") in edges
    assert len(edges) == logs["edges"][np.argmin(logs["val_loss"])]


ON_JAX = """
import jax
import keras_gnl as gnl
from tests import tables, tiny_model

assert jax.grad(gnl.regularizers.PiecewiseL1(1.0))(0.0) == 0
windows = gnl.Windows(tables.driven(129), 1, batch_size=64)
for method in ("f", "pg", "apg"):
    model = tiny_model.Tiny(method=method, beta=0.05, learning_rate=0.1)
    model.prepare(windows)
    recipe = model.recipe(windows)
    model.compile(recipe.optimizer, recipe.loss)
    logs = model.fit(windows, epochs=8, verbose=0).history
    assert logs["loss"][-1] < logs["loss"][0], method
    assert (logs["zero_share"][-1] > 0) == (method != "f"), method
"""


def test_the_methods_run_on_jax():
    subprocess.run(
        [sys.executable, "-c", ON_JAX],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"KERAS_BACKEND": "jax"},
        check=True,
    )
