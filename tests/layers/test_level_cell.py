import keras
import numpy as np

import keras_gnl as gnl
from keras_gnl.layers import LevelCell, NodeRNN, SeasonTerms
from keras_gnl.models.base import standard_panel
from keras_gnl.switching_var import Config, decompose
from tests.tables import hours, noise


def run(values, **settings):
    layer = NodeRNN(LevelCell(), return_sequences=True)
    layer.build((1, *values.shape, 1))
    for name, value in settings.items():
        getattr(layer.cell, name).assign(value[:, None])
    return keras.ops.convert_to_numpy(layer(values[None, ..., None]))[0]


def test_the_last_value_is_carried_forward():
    outputs = run(np.array([[np.nan], [2], [np.nan], [5]], "float32"))
    assert outputs[:, 0, :2].tolist() == [[0, 0], [2, 1], [2, 0], [5, 1]]


def test_the_cell_computes_what_the_estimator_was_fitted_on():
    table = noise(150)
    table["b"] = table["b"].cumsum()
    table["c"] += 4 * (table.index > 70)
    table = table.mask(noise(150, seed=1) > 1)
    panel, model = gnl.Windows(table, 4).panel, gnl.models.GNLPaper()
    model.build((None, 4, 3, 1))
    parts = decompose(standard_panel(model, panel), Config())
    steady, walk, shifted = parts.settings["smoothing"]
    assert steady == 0 and walk == 1 and 0 < shifted < 1
    outputs = run(panel.values, **parts.settings)
    assert not parts.settings["persistence"][1:].any()
    np.testing.assert_allclose(outputs[..., 0], parts.deviations, atol=1e-4)
    np.testing.assert_allclose(outputs[5:, :, 2], parts.level[5:], atol=1e-4)


def test_the_weekend_flag_is_on_for_saturday_and_sunday():
    times = hours(24 * 14)
    seconds = times.as_unit("s").asi8[:, None]
    periods = np.array([86_400, 7 * 86_400])
    layer = SeasonTerms([1, 1], weekend=True)
    terms = keras.ops.convert_to_numpy(layer(seconds % periods / periods))
    assert terms.shape[1] == layer.width
    np.testing.assert_array_equal(terms[:, 4], times.day_of_week >= 5)
    np.testing.assert_allclose(
        terms[:, 0], np.sin(2 * np.pi * times.hour / 24), atol=1e-5
    )
