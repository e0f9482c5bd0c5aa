"""The ways to train the penalty, on both GNL models."""

import keras
import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl.optimizers.methods import METHODS
from keras_gnl.regularizers import EDGE_THRESHOLD
from tests.tables import driven, fit, selected
from tests.tiny_model import Tiny
from tests.uncompiled import uncompiled

WINDOWS = gnl.Windows(driven(642), window=2, batch_size=640)
SMALL = {
    "gnl": {"units": 2, "num_graphs": 1, "num_lags": 1, "num_hops": 0},
    "gnl_paper": {"units": 4, "message_units": 2},
}


def compiled(name, **options):
    options = {**SMALL[name], **options}
    return with_recipe(gnl.models.MODELS[name](seed=0, **options))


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


@pytest.mark.parametrize("method", ["f", "pw", "pg", "apg"])
@uncompiled()
@pytest.mark.slow
def test_each_method_trains_through_fit(method):
    rate = {"pg": 0.2, "apg": 0.01}.get(method, 0.03)
    model = compiled("gnl", method=method, beta=0.03, learning_rate=rate)
    bank = model.rnn.cell.attention.bank
    bank.assign(bank.constraint(np.full(bank.shape, 0.02, "float32")))
    inputs, targets = WINDOWS[0]
    inputs, targets = (
        np.concatenate([part] * 80) for part in (inputs["values"], targets)
    )
    history = model.fit(inputs, targets, 640, 2, 0, shuffle=False).history
    assert history["loss"][1] < history["loss"][0]
    sizes = np.linalg.norm(bank.numpy(), axis=0)[:, 0]
    assert sizes.argmax() == 1 and sizes.max() > 0.3
    least = EDGE_THRESHOLD if method in ("f", "pw") else 0
    assert history["edges"][-1] == (sizes > least).sum()
    if method != "f":
        assert history["edges"][-1] < 6 and history["zero_share"][-1] > 1 / 3


@pytest.mark.parametrize("method", ["f", "pw", "pg", "apg"])
def test_xla_takes_the_same_steps(method):
    kernels = []
    for xla in (False, True):
        model = Tiny(method=method, beta=0.1)
        model.prepare(WINDOWS)
        model.kernel.group_axis = 0
        with_recipe(model, xla).fit(WINDOWS, epochs=4, verbose=0)
        assert model.jit_compile == xla
        kernels.append(model.kernel.numpy())
    np.testing.assert_allclose(*kernels, atol=1e-5)
    np.testing.assert_array_equal(*(kernel == 0 for kernel in kernels))
    assert kernels[1].argmax() == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["pw", "apg", "proximal_adam"])
@uncompiled()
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


@pytest.mark.slow
def test_a_forecaster_keeps_a_named_methods_strong_edges(tmp_path):
    table, history = driven(300), keras.callbacks.History()
    settings = {**SMALL["gnl"], "method": "apg", "window": 2}
    forecaster = fit(table, settings=settings, callbacks=[history])
    forecaster.save(tmp_path / "model.keras")
    model = gnl.load(tmp_path / "model.keras").model
    sizes = np.linalg.norm(model.rnn.cell.attention.bank.numpy(), axis=0)
    assert model.method == "apg" and sizes[sizes > 0].min() >= EDGE_THRESHOLD
    # The initial estimate leaves this layer at zero.
    assert model.networks[0].leave.kernel.numpy().any()
    edges, logs = selected(forecaster, table), history.history
    assert ("a", "b") in edges
    assert len(edges) == logs["edges"][np.argmin(logs["val_loss"])]
