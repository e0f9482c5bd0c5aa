"""What every model must do."""

import keras
import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.models import MODELS
from tests.tables import driven, fit, hours, noise

pytestmark = pytest.mark.parametrize("name", MODELS)


def test_plain_keras_trains_and_resumes_from_a_file(name, tmp_path):
    table = driven(400).rolling(4, min_periods=1).mean() * 10 + 500
    table.iloc[7, 1] = np.nan
    training, validation = gnl.Windows(table, 8, 2, batch_size=17).split()
    model = MODELS[name](horizon=2, seed=0)
    model.compile(
        gnl.optimizers.ProximalAdam(3e-3, beta=1e-4),
        gnl.losses.MaskedMAE(),
        metrics=[gnl.metrics.MaskedMAE()],
    )
    path = tmp_path / "model.keras"
    history = model.fit(
        training,
        validation_data=validation,
        epochs=5,
        callbacks=[keras.callbacks.ModelCheckpoint(path)],
        verbose=0,
    ).history
    assert history["loss"][-1] < history["loss"][0]
    assert history["val_mae"][-1] < (table - table.mean()).abs().mean(axis=None)

    loaded, (inputs, targets) = keras.saving.load_model(path), training[0]
    assert loaded.prepared and int(loaded.optimizer.iterations) == 5 * len(
        training
    )
    assert model(inputs).shape == targets.shape
    np.testing.assert_allclose(loaded(inputs), model(inputs), rtol=1e-6)
    np.testing.assert_allclose(
        loaded.graph(inputs), model.graph(inputs), atol=1e-6
    )
    assert np.isfinite(loaded.train_on_batch(inputs, targets)).all()


def test_bare_arrays_with_several_features_work(name):
    series = (
        np.random.default_rng(0).normal(size=(64, 5, 3, 2)).astype("float32")
    )
    model = MODELS[name](seed=0)
    model.compile(keras.optimizers.Adam(0.02), "mse")
    targets = series[:, -1:, :, 1:]
    model.fit(series, targets, epochs=30, verbose=0)
    assert model.evaluate(series, targets, verbose=0) < 0.2
    assert not np.einsum("bii->bi", model.graph(series)).any()


def test_forecaster_with_covariates_and_a_hint_reloads(name, tmp_path):
    index = hours(302, start="2024", tz="Asia/Tokyo")
    table = driven(300, index=index[:300])
    table["c"] += 3 * np.sin(2 * np.pi * table.index.hour / 24)
    per_node = [("price", node) for node in "cab"]
    covariates = {
        "past": noise(300, ["rain"], 1, index[:300]),
        "future": noise(302, ["sale", *per_node], 2, index),
    }
    hint = pd.DataFrame({"source": ["a"], "target": ["b"]})
    forecaster = fit(
        table,
        2,
        settings={"model": name},
        adjacency=hint,
        max_minutes=0,
        **covariates,
    )
    forecaster.save(tmp_path / "model.keras")
    loaded = gnl.load(tmp_path / "model.keras")
    for method in ("predict", "graph", "edges"):
        pair = [
            getattr(f, method)(table, **covariates)
            for f in (loaded, forecaster)
        ]
        pd.testing.assert_frame_equal(*pair)
    assert (
        list(pair[0].iloc[0, :2]) == ["a", "b"]
        and pair[0]["selected"].sum() == 1
    )
    assert loaded.periods == [24]


def test_stepping_equals_the_run_over_all_rows(name):
    table = driven(200).cumsum()
    table.iloc[[3, 20], 1] = np.nan
    windows = gnl.Windows(table, 6, 2)
    model = MODELS[name](horizon=2, seed=0)
    model.prepare(windows)
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(random.normal(0, 0.1, weight.shape))
    rows = table.to_numpy("float32")[None, :24, :, None]
    state = model.initial_state(1)
    for row in range(24):
        forecast, state = model.step(rows[:, row : row + 1], state)
        if row in (5, 23):
            expected = model(rows[:, : row + 1])
            np.testing.assert_allclose(forecast, expected, atol=1e-4)
