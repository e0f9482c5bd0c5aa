"""`compile()` and `fit` do what `Forecaster` does."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_gnl as gnl
from keras_gnl.models import GCN, GNL, Linear
from keras_gnl.training import devices
from tests.tables import driven, fit_start, hours, mae, noise, selected


def arrays(table, window=4, horizon=1):
    windows = gnl.Windows(table, window, horizon)
    inputs, targets = windows.cut(windows.origins)
    return inputs["values"], targets


def daily(rows):
    table = noise(rows, index=hours(rows))
    return table.add(5 * np.sin(2 * np.pi * np.arange(rows) / 24), axis=0)


@pytest.mark.slow
def test_raw_arrays_match_the_forecaster(simulation, fitted, tmp_path):
    table, window = simulation.table, fitted.window
    units = 10.0 ** np.arange(6)
    x, y = arrays((table[:1200] + 50) * units, window, 3)
    model = GNL(horizon=3, seed=0)
    model.compile()
    model.fit(x, y, epochs=2, verbose=0)
    x, y = arrays((table[1200 - window :] + 50) * units, window, 3)
    error = (np.abs(model.predict(x, verbose=0) - y)[..., 0] / units).mean()
    assert error < 1.03 * mae(fitted, table, 1199)["model"].mean()
    links = np.argwhere(model.rnn.cell.attention.bank.numpy().any(axis=(0, 2)))
    found = {tuple(table.columns[pair]) for pair in links}
    assert found == selected(fitted, table[:1200])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert isinstance(loaded.optimizer, gnl.optimizers.ProximalAdam)
    np.testing.assert_array_equal(loaded(x[:2]), model(x[:2]))


def endless(x, y):
    while True:
        yield from zip(np.split(x, 4), np.split(y, 4), strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["arrays", "tf.data", "generator", "windows"])
def test_every_form_of_data_is_scaled_and_cleaned(form):
    table = driven(404) * 100 + 5000
    table.loc[200, "a"] = 1e9
    x, y = arrays(table)
    examples = tf.data.Dataset.from_tensor_slices((x, y))
    batches = examples.shuffle(400, seed=0).batch(25)
    data = {
        "arrays": {"x": x, "y": y, "validation_split": 0.1},
        "tf.data": {"x": batches.repeat(), "steps_per_epoch": 16},
        "generator": {"x": endless(x, y), "steps_per_epoch": 4},
        "windows": {"x": gnl.Windows(table, 4)},
    }
    model = GCN(units=4, seed=0)
    model.compile(metrics=["mae"])
    history = model.fit(**data[form], epochs=2, verbose=0).history
    np.testing.assert_allclose(model.scaling.spread, 100, rtol=0.15)
    assert max(history["loss"]) < 1
    assert history["mae"][1] < 100
    assert float(model.optimizer.learning_rate) == pytest.approx(5e-3)


def test_seasons_are_kept_for_windows_too_short_to_show_them(tmp_path):
    table, model = daily(530), GNL(seed=0)
    model.prepare(gnl.Windows(table[:500], 2))
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    short = gnl.Windows(table[500:], 2)
    assert np.abs(model.predict(short, verbose=0) - short[0][1]).mean() < 0.95
    with pytest.raises(ValueError, match=r"model\.timed\(windows\)"):
        model(short[0][0])
    assert "phases" in model.timed(short)[0][0]


@pytest.mark.slow
@pytest.mark.parametrize("dated", [True, False])
def test_a_loaded_forecasters_model_trains_on(dated, tmp_path):
    table = daily(300) + 1e9
    table = table if dated else table.reset_index(drop=True)
    settings = {"model": "gcn", "window": 4, "units": 4}
    fit_start(table, settings=settings).save(tmp_path / "file.keras")
    loaded = gnl.load(tmp_path / "file.keras")
    before = mae(loaded, table, table.index[200])["model"].item()
    loaded.model.fit(gnl.Windows(table, 4), epochs=5, verbose=0)
    assert loaded.periods == [24]
    assert mae(loaded, table, table.index[200])["model"].item() < before


def test_loaded_weights_are_not_replaced_by_an_estimate(tmp_path):
    x, y = arrays(driven(100))
    first, second = Linear(), Linear()
    first.fit(x, y)
    first.save_weights(tmp_path / "first.weights.h5")
    second.build(x.shape)
    second.load_weights(tmp_path / "first.weights.h5")
    second.fit(x + 9, y + 9)
    assert first.kernel.numpy().any()
    np.testing.assert_array_equal(first(x), second(x))


def test_a_table_in_place_of_windows_is_refused():
    with pytest.raises(ValueError, match=r"Windows\(table"):
        GNL().fit(driven(100).to_numpy())


@pytest.mark.parametrize("backend, expected", [("jax", True), ("torch", False)])
def test_only_torch_is_left_uncompiled(monkeypatch, backend, expected):
    monkeypatch.setattr(keras.backend, "backend", lambda: backend)
    assert devices.xla_pays(1e12) == expected
