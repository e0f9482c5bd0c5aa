"""Series that wander stay within what a model was trained on."""

import warnings

import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl.models import MODELS
from keras_gnl.models.verdicts import warn_if_beaten
from tests.models.test_contract import small
from tests.tables import fit, mae, noise

WALKS = (noise(400) + np.array([0.3, 0.2, -0.3])).cumsum()
OTHERS = [name for name in MODELS if name != "gnl"]


@pytest.mark.parametrize("name", OTHERS)
def test_a_forecast_starts_near_the_last_value_and_follows_the_level(name):
    model = MODELS[name](2, seed=0, **small(name))
    model.prepare(gnl.Windows(WALKS[:200], 4, 2))
    inputs, targets = gnl.Windows(WALKS[300:], 4, 2)[0]
    values = inputs["values"]
    error = np.abs(model(values) - targets).mean()
    assert error < 1.1 * np.abs(values[:, -1:] - targets).mean()
    for weight in model.output_weights():
        weight.assign(np.full(weight.shape, 0.1))
    np.testing.assert_allclose(
        model(values + 500) - 500, model(values), atol=0.01
    )


def test_a_trained_network_forecasts_walks_beyond_their_training_range():
    settings = {"model": "mlp_ae", "window": 4}
    forecaster = fit(WALKS[:200], 2, settings=settings)
    errors = mae(forecaster, WALKS, 300).mean()
    assert errors["model"] < 1.1 * errors["last_value"]
    settings["as_published"] = True
    with pytest.warns(UserWarning, match="above that of repeating the last"):
        published = fit(WALKS[:200], 2, settings=settings)
    assert mae(published, WALKS, 300).mean()["model"] > 5 * errors["model"]


def test_a_flat_series_that_jumps_does_not_swamp_the_others():
    table = WALKS.assign(c=np.arange(400) // 150, d=7.0)
    model = MODELS["lstm"]()
    model.prepare(gnl.Windows(table.to_numpy()[:320], 4).split()[0])
    values = model.standardize(table.to_numpy("f4")[None, ..., None])
    assert np.abs(model.filled(values["values"])).max() < 30


def test_a_config_from_before_the_option_is_as_published():
    config = MODELS["gman"]().get_config()
    assert not MODELS["gman"].from_config(config).as_published
    del config["as_published"]
    assert MODELS["gman"].from_config(config).as_published


def test_only_a_clear_loss_to_the_last_value_is_warned_of():
    windows = gnl.Windows(WALKS.assign(d=0.0), 4, 2)

    def off_by(size):
        return lambda origins: windows.panel.values[origins, None] + size

    with warnings.catch_warnings(action="error"):
        warn_if_beaten(windows, off_by(0.05))
    with pytest.warns(UserWarning, match=r"is \d+% above"):
        warn_if_beaten(windows, off_by(2))


def test_deep_models_take_short_windows_and_small_batches_on_a_cpu():
    kind = MODELS["tpgnn"]
    assert [kind(h).suited_window(48) for h in (1, 20)] == [12, 20]
    models = [kind(), kind(batch_size=20), kind(as_published=True)]
    assert [model.suited_batch(12, 25) for model in models] == [8, 20, 50]
