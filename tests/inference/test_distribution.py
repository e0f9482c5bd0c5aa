"""Quantiles and paths of a model that has no likelihood."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import keras_gnl as gnl
from keras_gnl.uncertainty.error_fitting import fit_error_model
from keras_gnl.uncertainty.error_model import NUM_FACTORS, ErrorModel
from tests.tables import fit_start, noise

HORIZON, KNOWN = 4, 4000


def market(rows=4600):
    """Three walks and three noises share shocks. `g` is skewed, and often 0."""
    table = noise(rows, "abcdefg")
    table[list("abcdef")] += noise(rows, "x", seed=1).to_numpy()
    table[list("abc")] = table[list("abc")].cumsum()
    return table.assign(g=(np.exp(table["g"]) - 0.5).clip(0))


TABLE = market()


@pytest.fixture(scope="module")
def forecaster():
    settings = {"model": "linear", "window": 8}
    return fit_start(TABLE[:KNOWN], HORIZON, settings=settings)


def spreads(forecaster, table):
    """Returns the paths' sums' standard deviations, over the actual ones."""
    ahead = forecaster.distribution(table[:-HORIZON], KNOWN, stride=3)
    frame = ahead.frame[ahead.frame["origin"] < len(table) - 2 * HORIZON]
    shape = (-1, HORIZON, table.shape[1])
    errors = (frame["actual"] - frame["forecast"]).to_numpy().reshape(shape)
    paths = ahead.sample(50)["value"].to_numpy().reshape(-1, 50)[: len(frame)]
    paths = paths.reshape(*errors.shape, 50)
    return np.concatenate(
        [
            np.sqrt(paths.sum(axis).var(-1).mean(0)) / errors.sum(axis).std(0)
            for axis in (1, 2)
        ]
    )


def test_sums_of_paths_have_the_right_spread(forecaster):
    assert np.abs(np.log(spreads(forecaster, TABLE))).max() < 0.25


def test_quantiles_hold_and_agree_with_probabilities(forecaster):
    ahead = forecaster.distribution(TABLE, KNOWN)
    shares = ahead.calibration()
    assert (shares["observed"] - shares["level"]).abs().max() < 0.05
    assert np.allclose(
        ahead.quantiles(0.5)["quantile"], ahead.frame["forecast"]
    )
    scores = ahead.scores()
    assert scores["coverage"].between(0.86, 0.94).all()
    mae = forecaster.evaluate(TABLE, KNOWN).query("method == 'model'")["mae"]
    assert (scores["crps"] / mae.to_numpy()).between(0.65, 0.8).all()

    last = forecaster.distribution(TABLE)
    for level in (1e-5, 0.3, 0.99):
        first = last.quantiles(level).query("step == 1").set_index("node")
        chances = last.probability(first["quantile"]).query("step == 1")
        assert np.allclose(chances["below"][:6], level, rtol=1e-2)
    assert last.probability(0).query("node == 'g'")["below"].max() == 0
    assert last.sample().query("node == 'g'")["value"].min() == 0


def test_paths_follow_the_seed_for_any_steps_and_runs(forecaster):
    runs = [TABLE[:20], TABLE[:20]]
    whole = forecaster.distribution(runs, 12).sample(3, seed=1)
    assert not whole["value"][:21].equals(whole.query("run == 1")["value"][:21])
    some = forecaster.distribution(runs, 12, steps=[1, 3]).sample(3, seed=1)
    assert some.equals(whole.query("step in (1, 3)").reset_index(drop=True))


def test_paths_survive_a_file_and_updates(forecaster, tmp_path):
    forecaster.save(tmp_path / "model.keras")
    loaded = gnl.load(tmp_path / "model.keras")
    wanted = forecaster.distribution(TABLE).sample(5)
    pd.testing.assert_frame_equal(loaded.distribution(TABLE).sample(5), wanted)
    table = TABLE.drop(columns="b")
    for end in (KNOWN + 2, KNOWN + 100):
        loaded.update(table[:end], max_minutes=0, verbose=0)
    assert np.abs(np.log(spreads(loaded, table))).max() < 0.25


@pytest.mark.parametrize("share", [0, 0.3])
def test_few_windows_of_many_series_tell_their_sum(share):
    random, shape = np.random.default_rng(0), (40, 3, 3000)
    errors = (1 - share) ** 0.5 * random.standard_normal(shape)
    errors += share**0.5 * random.standard_normal((*shape[:2], 1))
    edge = scipy.stats.norm.ppf(0.95)
    bounds = np.multiply.outer([0, -edge, edge], np.ones(shape))
    model = fit_error_model(ErrorModel.independent(*shape[1:]), bounds, errors)
    z = model.correlate(random.standard_normal((200, 3, NUM_FACTORS + 3000)))
    assert z.std() == pytest.approx(1, abs=0.05)
    true = np.sqrt(3000 * (1 - share) + share * 3000**2)
    assert z.sum(axis=2).std() == pytest.approx(true, rel=0.25)
