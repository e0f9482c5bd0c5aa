"""A series far from zero is forecast as well as the same one near it."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.cli.main import main
from keras_gnl.data.offsets import find_offsets
from keras_gnl.inference.predictor import FORECASTS
from keras_gnl.serving import Client, Server
from tests.tables import driven, fit_start, hours, noise

BASE = pd.Series({"a": 2e9, "b": -1e7, "c": 0})
NEAR = driven(400, index=hours(400)).round(3)
PAST = noise(400, ["wind"], 1, NEAR.index).round(3)
NEAR["c"] += 2 * PAST["wind"].shift(fill_value=0)
FAR, FAR_PAST, START = NEAR + BASE, PAST + 3e8, NEAR.index[350]
SETTINGS = {"window": 8, "likelihood": "normal", "missing_value": 2e9 + 50}


@pytest.fixture(scope="module")
def near():
    return fit_start(NEAR[:350], 2, settings=SETTINGS, past=PAST)


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    path = tmp_path_factory.mktemp("far") / "model.keras"
    fit_start(FAR[:350], 2, settings=SETTINGS, past=FAR_PAST).save(path)
    return gnl.load(path)


def check(found, wanted, columns=FORECASTS, tolerance=0.02):
    base = BASE[found["node"]].to_numpy()
    for name in columns:
        np.testing.assert_allclose(
            found[name] - base, wanted[name], atol=tolerance
        )


def test_forecasts_bounds_and_actual_values(near, far):
    found = far.backtest(FAR, START, 1, past=FAR_PAST)
    check(found, near.backtest(NEAR, START, 1, past=PAST))
    np.testing.assert_array_equal(found["actual"], FAR[351:].to_numpy().ravel())
    found = far.stream().update(FAR[-20:], past=FAR_PAST)
    check(found, near.stream().update(NEAR[-20:], past=PAST))


def test_scores_and_distributions(near, far):
    found = far.evaluate(FAR, START, "node", past=FAR_PAST)
    wanted = near.evaluate(NEAR, START, "node", past=PAST)
    scores = ["mae", "rmse", "mase", "r2", "crps"]
    np.testing.assert_allclose(found[scores], wanted[scores], atol=0.01)
    assert (found.query("node != 'c'")["mape"] < 1e-4).all()
    found = far.distribution(FAR, past=FAR_PAST).quantiles()
    check(found, near.distribution(NEAR, past=PAST).quantiles(), ["quantile"])


@pytest.mark.slow
def test_the_export_and_its_client(far, tmp_path):
    runtime = gnl.serving.Runtime(far.export(tmp_path))
    table = FAR.copy()
    table.iloc[-2, 0] = SETTINGS["missing_value"]
    wanted = far.distribution(table, past=FAR_PAST)
    request = {
        "values": table[-8:].to_numpy()[None],
        "past": np.repeat(FAR_PAST[-8:].to_numpy()[None, :, None], 3, 2),
        "times": hours(402)[-10:].as_unit("s").asi8[None],
    }
    outputs = runtime.run("serving_default", request)
    asked = {"parameters": outputs["parameters"], "level": np.float32([0.25])}
    outputs |= runtime.run("quantile", asked)
    frame = wanted.frame.assign(quantile=wanted.quantiles(0.25)["quantile"])
    for name in (*FORECASTS, "quantile"):
        np.testing.assert_allclose(outputs[name].ravel(), frame[name], 0, 1e-3)
    with Server(tmp_path) as server, Client(server.address) as client:
        for ask in (
            lambda source: source.backtest(table, START, past=FAR_PAST),
            lambda source: source.stream().update(table[-9:], past=FAR_PAST),
            lambda source: source.distribution(table, past=FAR_PAST).frame,
        ):
            pd.testing.assert_frame_equal(
                ask(client), ask(far), rtol=0, atol=1e-3
            )


def test_the_command_line(near, far, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    far.save("far.keras")
    FAR.to_csv("far.csv")
    FAR_PAST.to_csv("past.csv")
    assert not main(["predict", "far.keras", "far.csv", "--past", "past.csv"])
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    check(found, near.predict(NEAR, past=PAST))


def test_events_are_in_the_tables_units(far):
    warner = gnl.events.Warner(far, above=(BASE + 1.5).to_dict())
    warner.fit(FAR, past=FAR_PAST)
    np.testing.assert_allclose(warner.levels["above"], BASE + 1.5, 0, 1e-5)
    values = FAR.to_numpy()[NEAR > 1.5]
    assert set(warner.events(FAR, past=FAR_PAST)["value"]) == set(values)
    detector = gnl.events.Detector(far).fit(FAR, past=FAR_PAST)
    found = detector.detect(FAR, START, past=FAR_PAST).nodes
    np.testing.assert_array_equal(found["actual"], FAR[350:].to_numpy().ravel())
    assert (found["actual"] - found["forecast"]).abs().mean() < 1


@pytest.mark.parametrize("model", ["gnl", "linear"])
def test_a_meter_and_a_series_that_hardly_moves(model):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "meter": 2_000_000_000 + random.poisson(3, 600).cumsum(),
            "steady": 10_000_000 + random.integers(-1, 2, 600),
            "stuck": 2_000_000_001,
        }
    )
    forecaster = fit_start(table[:500], settings={"model": model})
    rows = forecaster.backtest(table, 499)
    np.testing.assert_array_equal(
        rows["actual"], table[500:].to_numpy().ravel()
    )
    errors = (rows["actual"] - rows["forecast"]).abs().groupby(rows["node"])
    assert (errors.mean() < pd.Series([4, 0.8, 0.01], table.columns)).all()


@given(
    level=st.sampled_from([-1e12, -3e6, 5e6, 2e9, 1e12]),
    size=st.sampled_from([0.01, 1, 30]),
    wild=st.sampled_from([0, -9999, 1e20, np.nan]),
    place=st.integers(0, 299),
)
def test_one_wild_cell_moves_no_offset(level, size, wild, place):
    table = level + size * noise(300, "a")
    table.iloc[place] = wild
    assert abs(find_offsets(table)["a"] - level) < size


def test_ordinary_series_have_no_offset():
    draws = noise(2000)
    table = pd.DataFrame(
        {
            "pressure": 1013 + draws["a"] / 3,
            "volume": 5e7 * np.exp(draws["b"] / 2),
            "price": 40_000 + 20 * draws["c"].cumsum(),
            "capacity": 10_000,
            "dead": 0,
            "absent": np.nan,
        }
    )
    assert find_offsets(table) == {}
