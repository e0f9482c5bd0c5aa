"""One test for each kind of fault that users of such libraries meet."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.training.data import TrainingData
from tests.tables import (
    driven,
    fit,
    fit_start,
    hours,
    long_form,
    mae,
    noise,
    selected,
)
from tests.uncompiled import uncompiled


@pytest.fixture(scope="module")
def hourly():
    table = driven(200, index=hours(200, end="2024-01-31 23:00"))
    return table, fit_start(table, 3)


@pytest.mark.slow
def test_wide_and_shuffled_long_tables_fit_alike(hourly):
    table, forecaster = hourly
    again = fit_start(long_form(table), 3)
    pd.testing.assert_frame_equal(
        again.predict(long_form(table)), forecaster.predict(table)
    )
    pd.testing.assert_frame_equal(again.graph(table), forecaster.graph(table))


def test_one_window_gives_the_real_future(hourly):
    table, forecaster = hourly
    forecast = forecaster.predict(table.tail(forecaster.window))
    assert list(forecast["time"].unique()) == list(hours(3, start="2024-02-01"))
    assert list(forecast["node"]) == list("abc") * 3
    pd.testing.assert_frame_equal(forecast, forecaster.predict(table))
    least = forecaster.predictor.window
    with pytest.raises(ValueError, match=f"last {least} rows"):
        forecaster.predict(table.tail(least - 1))


@uncompiled()
@pytest.mark.slow
def test_an_edge_gives_way_and_never_points_back():
    table = noise(1000)
    driver = table["a"].where(table.index < 499, table["c"])
    table["b"] = 0.9 * driver.shift(fill_value=0) + 0.5 * table["b"]
    graph = fit(table).graph(table)
    weights = graph.pivot(
        index="time", columns=["source", "target"], values="weight"
    )
    assert set(weights) == {("a", "b"), ("c", "b")}
    early, late = weights.fillna(0).loc[:490], weights.fillna(0).loc[520:]
    assert early["a", "b"].median() > 0.7 and early["c", "b"].median() == 0
    assert late["c", "b"].median() > 0.7 and late["a", "b"].median() == 0


@pytest.mark.parametrize("kind", ["noise", "walks", "cycle"])
@uncompiled()
@pytest.mark.slow
def test_unrelated_series_get_next_to_no_edge(kind):
    table = noise(800, "abcdefghij", index=hours(800))
    if kind == "walks":
        table = table.cumsum()
    if kind == "cycle":
        table = table.add(3 * np.sin(2 * np.pi * table.index.hour / 24), axis=0)
    assert len(selected(fit(table), table)) <= 1


@pytest.mark.parametrize(
    ("missing_value", "expected"), [(None, 65 / 3), (0, 7.5)]
)
@pytest.mark.parametrize("module", [gnl.losses, gnl.metrics])
def test_zero_is_a_value(module, missing_value, expected):
    targets = np.array([[60, 0, np.nan, 55]], "float32")
    score = module.MaskedMAE(missing_value)(
        targets, np.full((1, 4), 50, "float32")
    )
    assert float(score) == pytest.approx(expected)


def test_nan_gives_finite_loss_and_weights():
    table = driven(200)
    table.iloc[5, 0] = table.iloc[50:90] = np.nan
    windows = gnl.Windows(table, window=8, batch_size=8)
    model = gnl.models.GNL(seed=0)
    model.compile(gnl.optimizers.ProximalAdam(), gnl.losses.MaskedMAE())
    assert np.isnan(windows[8][1]).all()
    assert np.isfinite(model.fit(windows, verbose=0).history["loss"]).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_infinity_is_refused_with_its_place():
    table = driven(200, index=hours(200))
    table.loc["2024-01-02 05:00", "b"] = np.inf
    with pytest.raises(ValueError, match="'b' holds inf at 2024-01-02 05:00"):
        fit(table)


def test_validation_rows_do_not_reach_the_model_that_they_judge():
    table = driven(400)
    changed = table.copy()
    changed.iloc[350:] *= 1000
    settings = gnl.Forecaster().settings
    models = [
        TrainingData(settings, rows).prepared_model()
        for rows in (table, changed)
    ]
    for plain, other in zip(*(m.get_weights() for m in models), strict=True):
        np.testing.assert_array_equal(plain, other)
    np.testing.assert_allclose(
        models[0].scaling.center.numpy()[:, 0], table[:350].mean(), rtol=1e-5
    )


def test_later_rows_change_nothing_earlier(fitted, simulation):
    table = simulation.table
    changed = table.copy()
    changed.loc[1301:] *= 1000
    forecasts, graphs = [], []
    for rows in (table, changed):
        forecasts.append(
            fitted.backtest(rows, 1250)
            .query("origin <= 1300")
            .drop(columns="actual")
        )
        graphs.append(fitted.graph(rows, 1250).query("time <= 1300"))
    pd.testing.assert_frame_equal(*forecasts)
    pd.testing.assert_frame_equal(*graphs)


def test_trading_days_invent_no_rows():
    days = pd.bdate_range(end="2024-07-12", periods=200).drop("2024-07-04")
    table = noise(199, index=days).cumsum()
    forecaster = fit_start(table, 2)
    steps = forecaster.backtest(table, "2024-07-01", steps=1).query(
        "node == 'a'"
    )
    assert list(steps["time"].dt.day[:4]) == [2, 3, 5, 8]
    assert list(forecaster.predict(table)["time"].dt.day.unique()) == [15, 16]
    given = forecaster.predict(
        table[:"2024-07-03"], ["2024-07-05", "2024-07-08"]
    )
    assert list(given["time"].dt.day.unique()) == [5, 8]


def test_minute_bars_skip_the_night():
    minutes = pd.date_range("2024-07-01", "2024-07-03", freq="min")
    index = minutes[minutes.indexer_between_time("09:30", "16:00")]
    table = noise(len(index), index=index)
    forecaster = fit_start(table)
    assert forecaster.backtest(table, index[0])["actual"].notna().all()
    assert forecaster.predict(table)["time"][0] == pd.Timestamp(
        "2024-07-03 09:30"
    )


def test_an_outage_counts_as_missing_values():
    table = driven(900, index=pd.date_range("2024", periods=900, freq="5min"))
    absent, blank = table.drop(table.index[800:836]), table.copy()
    blank.iloc[800:836] = np.nan
    results = [
        fit_start(t).backtest(t, table.index[790]) for t in (absent, blank)
    ]
    pd.testing.assert_frame_equal(*results)
    assert results[0]["actual"].isna().sum() == 36 * 3


def test_clock_changes():
    index = hours(200, end="2022-10-30 05:00", tz="Europe/Amsterdam")
    table = driven(200, index=index)
    times = fit_start(table, 3).predict(table[:-5])["time"]
    assert str(times.dt.tz) == "Europe/Amsterdam"
    assert [f"{t:%H%z}" for t in times.unique()] == [
        "02+0200",
        "02+0100",
        "03+0100",
    ]
    with pytest.raises(ValueError, match="2022-10-30 02:00.*tz_localize"):
        fit(table.tz_localize(None))


def test_windows_take_the_memory_of_the_data_and_a_batch():
    table = pd.DataFrame(np.ones((50_000, 300), "float32"))
    make = gnl.Windows
    tracemalloc.start()
    inputs, _ = make(table, window=288, batch_size=8)[3]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert inputs["values"].shape == (8, 288, 300, 1)
    assert peak < 2 * table.to_numpy().nbytes


@pytest.mark.slow
@uncompiled()
def test_no_skill_is_claimed_on_random_walks():
    table = noise(600, seed=1).cumsum()
    errors = mae(fit(table[:480], 3), table, 479)
    np.testing.assert_allclose(errors["model"], errors["last_value"], rtol=0.02)


@uncompiled()
def test_a_ramp_is_continued():
    table = pd.DataFrame({"y": np.arange(300.0)})
    forecaster = fit(table[:200], 3)
    np.testing.assert_allclose(
        forecaster.predict(table)["forecast"], [300, 301, 302], atol=0.05
    )


@pytest.mark.filterwarnings("error::UserWarning")
@uncompiled()
def test_known_future_inputs():
    events = (noise(403, ["event"], index=hours(403)) > 1.2).astype(float)
    events.iloc[400:, 0] = [0, 1, 0]
    table = 5 * events[:400].rename(columns={"event": "y"})
    forecaster = fit(table, 3, future=events)
    forecast = forecaster.predict(table, future=events)["forecast"]
    np.testing.assert_allclose(forecast, [0, 5, 0], atol=0.05)
    with pytest.raises(ValueError, match=f"no row for {events.index[401]}"):
        forecaster.predict(table, future=events.drop(events.index[401]))
    with pytest.raises(ValueError, match="'event'.*`future`"):
        forecaster.predict(table)


@uncompiled()
@pytest.mark.slow
def test_each_column_is_forecast_in_its_own_units():
    wave = np.sin(np.arange(500) / 3)[:, None] + 0.05 * noise(500, "ab")
    table = wave * [1e-4, 1e4] + [1e-3, 1e6]
    rows = fit(table[:400]).backtest(table, 399)
    errors = (
        (rows["forecast"] - rows["actual"]).abs().groupby(rows["node"]).mean()
    )
    assert (errors / [1e-4, 1e4] < 0.1).all()


def test_columns_match_by_name(hourly):
    table, forecaster = hourly
    pd.testing.assert_frame_equal(
        forecaster.predict(table[list("cab")]), forecaster.predict(table)
    )
    with pytest.raises(ValueError, match="lacks the columns 'c'"):
        forecaster.predict(table[list("ab")])
    with pytest.raises(ValueError, match="'c' and has the unknown columns 'z'"):
        forecaster.predict(table.rename(columns={"c": "z"}))


@uncompiled()
@pytest.mark.slow
def test_nodes_come_and_go():
    table = driven(200)
    table["c"] = 0.9 * table["a"].shift(fill_value=0) + 0.3 * table["c"]
    table.loc[:59, "c"] = table.loc[81:, "b"] = np.nan
    forecaster = fit(table)
    times = forecaster.graph(table).groupby(["source", "target"])["time"]
    assert set(times.groups) == {("a", "b"), ("a", "c")}
    assert times.min()["a", "c"] == 60
    assert (
        times.max()["a", "b"] == 80 + forecaster.model.architecture.num_lags - 1
    )
    assert forecaster.evaluate(table, 100)["count"][0] == 2 * 99
    assert np.isfinite(forecaster.predict(table)["forecast"]).all()


@uncompiled()
def test_several_recordings():
    runs = [noise(150), noise(120, seed=1) + 100]
    windows = gnl.Windows(runs, window=10, horizon=2, batch_size=1000)
    inputs, targets = windows[0]
    assert len(targets) == 150 + 120 - 2 * 11
    assert np.ptp(np.hstack([inputs["values"], targets]), axis=1).max() < 10
    forecaster = fit(runs)
    assert not selected(forecaster, runs)
    forecast = forecaster.predict(runs)
    assert list(forecast["time"]) == [150] * 3 + [120] * 3
    np.testing.assert_allclose(
        forecast["forecast"], 100 * forecast["run"], atol=1.5
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "settings", "how"),
    [
        (driven(200).assign(c=7.0, d=0.0), {}, uncompiled()(fit)),
        (noise(200, "a"), {}, fit_start),
        (driven(200), {"window": 1}, fit_start),
        (driven(30), {}, fit_start),
        (noise(30, "a"), {"window": 1}, fit),
    ],
    ids=["constant column", "one column", "window 1", "30 rows", "all three"],
)
def test_degenerate_input_gives_finite_results(table, settings, how):
    forecaster = how(table, 2, settings=settings)
    forecast = forecaster.predict(table).set_index("node")
    assert np.isfinite(forecast[["forecast", "lower", "upper"]]).all(axis=None)
    assert np.isfinite(forecaster.graph(table)["weight"]).all()
    assert np.isfinite(forecaster.edges(table)["strength"]).all()
    for node in table.columns[table.std() == 0]:
        np.testing.assert_allclose(
            forecast.loc[node, "forecast"], table[node][0], atol=0.01
        )


def test_too_few_rows_are_refused_with_the_number_needed():
    settings = {"window": 24}
    with pytest.raises(ValueError, match="at least 42 rows"):
        fit(driven(30), 12, settings=settings)
    assert (
        len(fit_start(driven(42), 12, settings=settings).predict(driven(42)))
        == 36
    )


def test_a_window_alone_equals_it_in_a_batch(fitted, simulation):
    alone = simulation.table.loc[1301 - fitted.window : 1300]
    batch = fitted.backtest(simulation.table, 1250).query("origin == 1300")
    for column in ("forecast", "lower", "upper"):
        np.testing.assert_allclose(
            fitted.predict(alone)[column], batch[column], atol=1e-5
        )
    graph = fitted.graph(simulation.table, 1250).query("time == 1300")
    np.testing.assert_allclose(
        fitted.graph(alone)["weight"], graph["weight"], atol=1e-5
    )


FIT_TWICE = """
import keras_gnl as gnl
from tests.tables import driven, fit, hours, long_form
import keras
import numpy as np

trained, table = [], driven(200, index=hours(200))
keep = keras.callbacks.LambdaCallback(
    on_train_end=lambda _: trained.append(keep.model.get_weights())
)
for rows in (long_form(table), table):
    model = fit(rows, 3, callbacks=[keep])
for first, second in zip(*trained, strict=True):
    np.testing.assert_array_equal(first, second)
model.evaluate(table, table.index[100]), model.edges(table)
model.predict(table)
"""


@pytest.mark.slow
def test_one_seed_gives_the_same_weights_twice_and_quiet_is_quiet(tmp_path):
    """The new process has TensorFlow's own settings, and all its threads."""
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith("TF_")
    }
    done = subprocess.run(
        [sys.executable, "-c", FIT_TWICE],
        cwd=tmp_path,
        env=environment | {"PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())
