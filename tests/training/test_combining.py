"""The default model's combination with naive forecasts, from end to end."""

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.layers.combination import SHARES
from keras_gnl.serving import Runtime
from keras_gnl.serving.description import Description
from keras_gnl.training.combining import (
    USUAL_SHARE,
    best_shares,
    mixture_weights,
)
from tests.exporting.cases import Case
from tests.tables import driven, fit_start, mae, noise


@pytest.fixture(scope="module")
def case():
    """Days whose weekly shape drifts, with a holiday now and then."""
    days = pd.date_range("2024", periods=300)
    shapes = noise(43, range(7), seed=1).cumsum().to_numpy().ravel()[:300]
    table = noise(300, index=days).add(50 + 0.6 * shapes, axis=0)
    table = table.add(8 * (days.day_of_week < 5), axis=0)
    table.iloc[[40, 95, 170, 222]] -= 9
    return Case(fit_start(table[:250], 7), table, {})


def test_a_drifting_shape_is_forecast_better_than_by_the_model_alone(case):
    forecaster, start = case.forecaster, case.table.index[249]
    assert forecaster.model.reach.periods == (7,)
    assert forecaster.window == 112 > forecaster.predictor.window
    panel = forecaster.predictor.schema.encode(case.table, 7)
    origins = np.arange(249, 293)
    alone = np.concatenate(list(forecaster.predictor.points(panel, origins)))
    actual = panel.values[origins[:, None] + np.arange(1, 8)]
    scores = mae(forecaster, case.table, start).mean()
    assert scores["model"] < 0.97 * np.abs(alone - actual).mean()
    assert scores["model"] < 0.95 * scores["seasonal"]


@pytest.mark.slow
def test_keras_files_streams_and_the_export_agree(case, tmp_path):
    forecaster, table = case.forecaster, case.table[:250]
    predictor, rows = forecaster.predictor, table[-forecaster.window :]
    wanted = forecaster.predict(table)
    case.assert_close(forecaster.predict(rows), wanted)
    case.assert_close(forecaster.stream().update(rows), wanted)
    forecaster.save(tmp_path / "model.keras")
    case.assert_close(gnl.load(tmp_path / "model.keras").predict(table), wanted)

    panel, last = predictor.schema.encode(table, 7), np.array([249])
    inputs, _ = gnl.Windows(panel, forecaster.window, 7).cut(last)
    found = np.ravel(forecaster.model(inputs))
    np.testing.assert_allclose(found, wanted["forecast"], rtol=1e-5)

    runtime = Runtime(case.folder)
    facts = runtime.run("metadata", {"batch": np.zeros(1, "int64")})
    assert (facts["window"], facts["least_rows"]) == (112, predictor.window)
    about = Description.from_json(facts["config"][0])
    for end in (60, 250):  # The first table is shorter than the window.
        request = about.request(panel, np.array([end - 1]), about.window)
        found = runtime.run("serving_default", request)["upper"].ravel()
        upper = forecaster.predict(table[:end])["upper"]
        np.testing.assert_allclose(found, upper, rtol=1e-5)


def test_the_parts_of_a_combined_forecast_leave_a_steady_level(case):
    parts = case.forecaster.explain(case.table[:250])
    sums = parts.groupby(["step", "node"])["contribution"].sum()
    wanted = case.forecaster.predict(case.table[:250])["forecast"]
    np.testing.assert_allclose(sums, wanted, rtol=1e-5)
    levels = parts.query("part == 'level'").groupby("node")["contribution"]
    assert (levels.std() < 0.3).all()


def test_a_code_in_the_distant_past_is_ignored(case):
    table = case.table[:250]
    gappy, coded = table.copy(), table.copy()
    gappy.iloc[-100:-50], coded.iloc[-100:-50] = np.nan, -9999
    predict = case.forecaster.predict
    pd.testing.assert_frame_equal(predict(coded), predict(gappy))


@pytest.mark.slow
def test_an_update_finds_the_season_that_a_short_table_hid():
    months = pd.date_range("2020", periods=48, freq="MS")
    shape = np.tile(5 * noise(12, "a")["a"], 4)
    table = noise(48, index=months).add(50 + shape, axis=0)
    forecaster = fit_start(table[:12], 6)
    assert not forecaster.periods
    forecaster.update(table[:40], max_minutes=0, verbose=0)
    assert forecaster.model.reach.periods == (12,)
    scores = mae(forecaster, table, months[39]).mean()
    assert scores["model"] < 0.5 * scores["last_value"]


def test_a_model_that_is_right_is_left_alone_with_its_short_window():
    forecaster = fit_start(driven(1500))
    assert (forecaster.model.reach, forecaster.window) == (None, 24)


def test_weights_follow_the_errors_as_far_as_the_examples_count():
    errors = np.random.default_rng(0).normal(size=(1, 4000, 2)) * [1, 3]
    few, many = (
        mixture_weights(errors, np.full((1, 4000), count), np.ones(2), 5)[0]
        for count in (1e-5, 1)
    )
    np.testing.assert_allclose(few, 0.5, atol=0.01)
    np.testing.assert_allclose(many, [0.9, 0.1], atol=0.03)


def test_a_series_has_its_own_share_only_on_much_evidence():
    evidence = np.tile(100 * (1 + (1 - SHARES)), (20, 1, 1))
    evidence[:2, 0] = np.outer([1, 100], 1 + SHARES)
    shares, gain = best_shares(evidence)
    assert shares[:3, 0].tolist() == [1, 0, 1] and gain == 0
    shares, gain = best_shares(0 * evidence)
    assert np.allclose(shares, USUAL_SHARE, atol=0.06) and gain > 0.5
