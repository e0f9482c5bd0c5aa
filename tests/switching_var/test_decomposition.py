from dataclasses import replace

import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl.linalg import guarded_least_squares
from keras_gnl.models.base import standard_panel
from keras_gnl.switching_var import Config, decompose
from tests.tables import noise


@pytest.mark.parametrize(
    ("smoothing", "plenty", "taken_out"),
    [(1.0, 100, True), (0.05, 100, False), (0.05, 10**6, True)],
    ids=["would make edges", "own past stands in", "too little data"],
)
def test_when_a_season_goes_into_the_baseline(smoothing, plenty, taken_out):
    wave = np.sin(2 * np.pi * np.arange(8001) / 400)[:, None]
    table = noise(8000).ewm(alpha=smoothing).mean()
    panel = gnl.Windows(table / table.std() + wave[:-1], 4).panel
    phases = np.arange(8001, dtype="float32")[:, None] / 400 % 1
    model = gnl.models.GNLPaper(harmonics=[1])
    model.build((None, 4, 3, 1))
    panel = standard_panel(model, replace(panel, phases=phases))
    parts = decompose(panel, Config(values_to_learn_seasons=plenty))
    np.testing.assert_allclose(parts.baseline, [[taken_out, 0]] * 3, atol=0.25)


def test_least_squares_keeps_clear_effects_and_claims_no_others():
    features = noise(500).to_numpy()
    targets = noise(500, "xy", seed=1).to_numpy() + features[:, :1] * [2, 0]
    weights = guarded_least_squares(features, targets)
    expected = np.linalg.lstsq(features, targets[:, 0])[0]
    np.testing.assert_allclose(weights[:, 0], expected, atol=1e-3)
    assert not weights[:, 1].any()
