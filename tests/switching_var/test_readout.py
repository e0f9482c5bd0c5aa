import numpy as np
import pandas as pd
import pytest
import scipy.signal

import keras_gnl as gnl
from keras_gnl.models.base import standard_panel
from keras_gnl.switching_var import Config, decompose
from keras_gnl.switching_var.lag_means import LagMeans
from keras_gnl.switching_var.least_deviations import ridge_path
from keras_gnl.switching_var.readout import fit_readout
from tests.tables import fit_start, mae, noise


def readout_of(table, horizon=2, history=8):
    """Fits beside predictions that are each node's own autoregression."""
    panel, model = gnl.Windows(table, history, horizon).panel, gnl.models.GNL()
    model.scaling.build((table.shape[1], 1))
    model.future_scaling.build((table.shape[1], 0))
    parts, rows = (
        decompose(standard_panel(model, panel), Config()),
        panel.origins(4, 1),
    )
    lags = parts.deviations.T[:, rows[:, None] - np.arange(4)]
    own = np.linalg.pinv(lags) @ parts.deviations.T[:, rows + 1, None]
    predictions = (lags @ own)[..., 0].T
    config = Config(history, horizon)
    readout = fit_readout(panel, parts, rows, predictions, config)
    readout[:, 2:6] += readout[:, 1:2] * own
    return parts, readout[:, 0], readout[:, 2:]


def autoregression(table, weight):
    return pd.DataFrame(scipy.signal.lfilter([1], [1, -weight], table, axis=0))


def test_the_regression_finds_medians_and_skips_gaps():
    random = np.random.default_rng(0)
    features = np.dstack([np.ones((2, 4000)), random.normal(size=(2, 4000))])
    targets = 2 * features[..., 1] + random.exponential(size=(2, 4000))
    targets[0, ::3] = np.nan
    weights = ridge_path(features, targets, np.array([[1.0, 1e9]]))
    np.testing.assert_allclose(weights[..., 0], [[np.log(2), 2]] * 2, atol=0.07)
    np.testing.assert_allclose(weights[..., 1], 0, atol=1e-3)


@pytest.mark.parametrize("step", [1, 3, 4, 9])
def test_rules_continue_a_season_and_a_trend(step):
    def series(times):
        return np.array([3.0, -1, 0, 8])[times % 4] + 0.5 * times

    means = LagMeans(12, (4,))
    features = series(100 - np.arange(12)) @ means.weights(step)
    seasons_back = -(-step // 4)
    same_phase = series(100 + step - 4 * seasons_back)
    assert features @ means.rule(echo_4=1) == pytest.approx(same_phase)
    np.testing.assert_allclose(means.rules()[-2:] @ features, same_phase + 2)


def test_random_walks_keep_their_last_value():
    _, constant, weights = readout_of(noise(400, range(20)).cumsum())
    moved = np.abs(constant).sum(axis=1) + np.abs(weights).sum(axis=(1, 2))
    assert np.percentile(moved, 80) < 0.1


def test_rare_counts_are_forecast_by_their_median():
    counts = np.random.default_rng(0).poisson(0.3, (500, 5))
    parts, constant, weights = readout_of(counts)
    initial_level, scale = (
        parts.settings["initial_level"],
        parts.settings["scale"],
    )
    np.testing.assert_allclose(
        initial_level + scale * constant[:, 1], 0, atol=0.03
    )
    assert np.abs(weights).max() < 0.03


def test_nodes_share_an_effect_that_none_shows_alone():
    *_, weights = readout_of(autoregression(noise(80, range(100)), 0.2))
    assert 0.1 < np.percentile(weights[:, 0, 0], 10) < 0.25


def test_a_level_that_has_drifted_is_trusted_less_than_its_fit_says():
    table = noise(2000, range(10)) + np.linspace(-0.4, 0.4, 2000)[:, None]
    parts, _, weights = readout_of(table, history=24)
    assert not parts.settings["smoothing"].any()
    # On the rows as they are, the best total weight on the window is 0.56.
    assert np.median(weights[..., 1].sum(axis=1)) > 0.6


def test_one_node_among_many_may_go_its_own_way():
    table = noise(1000, range(60))
    table[1] = autoregression(table[[1]], -0.9)
    *_, weights = readout_of(table)
    # Its last two values say nearly the same.
    assert weights[1, 0, 1] - 0.9 * weights[1, 1, 1] > 0.6
    assert np.abs(weights[2:]).max() < 0.1


@pytest.mark.slow
def test_a_drifting_week_of_hours_is_followed_across_gaps_without_dates():
    hour = np.arange(168 * 12)
    day = 3 * np.cos(2 * np.pi * hour / 24) + 2 * (hour % 168 >= 120)
    shapes = noise(12, range(168)).cumsum().to_numpy().ravel()
    table = noise(len(hour)) + (0.3 * shapes + day)[:, None]
    table["c"] += noise(len(hour), seed=2)["c"].cumsum() / 5
    table = table.mask(noise(len(hour), seed=1) > 1.5)
    forecaster = fit_start(table[:1700], 3)
    assert (forecaster.periods, forecaster.predictor.window) == ([24, 168], 172)
    weekly = (table - table.shift(168))[1700:].abs().stack().mean()
    assert (mae(forecaster, table, 1699)["model"] < 0.95 * weekly).all()


@pytest.mark.slow
def test_a_count_likelihood_starts_from_means_and_not_from_medians():
    table = pd.DataFrame(np.random.default_rng(0).poisson(0.4, (1500, 3)))
    median, mean = (
        fit_start(table, 2, settings={"likelihood": name}).backtest(table, 1400)
        for name in (None, "negative_binomial")
    )
    assert median["forecast"].mean() < 0.1
    assert mean["forecast"].mean() == pytest.approx(0.4, abs=0.05)
