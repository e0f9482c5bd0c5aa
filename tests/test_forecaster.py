import keras
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import keras_gnl as gnl
from keras_gnl.graphs import edge_table
from tests.tables import driven, fit, fit_start, hours, mae, noise
from tests.uncompiled import uncompiled


def test_backtest_lines_actuals_up_with_their_times(fitted, simulation):
    table = simulation.table
    rows = fitted.backtest(table, 1400, steps=[1, 3], stride=7)
    assert list(rows) == [
        "origin",
        "time",
        "step",
        "node",
        "forecast",
        "lower",
        "upper",
        "actual",
    ]
    assert list(rows["origin"].unique()) == list(range(1400, 1499, 7))
    assert (rows["time"] == rows["origin"] + rows["step"]).all()
    assert list(rows.query("origin == 1498")["step"].unique()) == [1]
    expected = table.stack().loc[
        list(zip(rows["time"], rows["node"], strict=True))
    ]
    np.testing.assert_allclose(rows["actual"], expected, rtol=1e-6)


def test_evaluate_pools_what_backtest_lists(fitted, simulation):
    table = simulation.table.mask(noise(1500, simulation.table.columns) > 1)
    scores = fitted.evaluate(table, 1200).set_index(["method", "step"])
    rows = fitted.backtest(table, 1200, steps=2).dropna()
    pair = rows["actual"], rows["forecast"]
    expected = [
        sklearn.metrics.mean_absolute_error(*pair),
        sklearn.metrics.root_mean_squared_error(*pair),
        100 * sklearn.metrics.mean_absolute_percentage_error(*pair),
        sklearn.metrics.r2_score(*pair),
        rows["actual"].between(rows["lower"], rows["upper"]).mean(),
        len(rows),
    ]
    found = scores.loc["model", 2].drop("mase")
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    last = (table.shift(-2) - table.ffill()).loc[1200:].abs().stack().mean()
    assert scores.loc[("last_value", 2), "mae"] == pytest.approx(last)


def test_the_seasonal_forecast_looks_whole_periods_back():
    table = 0.3 * noise(500) + np.tile([0, 5, 1, -3], 125)[:, None]
    errors = mae(fit_start(table[:400], 6), table, 399)
    for step, back in [(1, 4), (4, 4), (5, 8)]:
        expected = table.diff(back).loc[399 + step :].abs().mean(axis=None)
        assert errors["seasonal"][step] == pytest.approx(expected)
    assert (errors["model"] < 0.8 * errors["seasonal"]).all()


def test_intervals_cover_widen_and_follow_the_window(fitted, simulation):
    table = simulation.table
    coverage = fitted.evaluate(table, 1199).query("method == 'model'")[
        "coverage"
    ]
    assert coverage.between(0.85, 0.95).all()
    calm, wild = (
        (rows["upper"] - rows["lower"]).groupby(rows["step"]).mean()
        for rows in (fitted.predict(table), fitted.predict(3 * table))
    )
    assert calm.is_monotonic_increasing and (wild > 2 * calm).all()


def test_recalibrating_restores_the_coverage():
    forecaster, later = (
        fit_start(driven(400), settings={"coverage": 0.8}),
        noise(2000, seed=1),
    )
    assert forecaster.evaluate(later, 1000)["coverage"][0] < 0.7
    forecaster.recalibrate(later[:1000])
    assert forecaster.evaluate(later, 1000)["coverage"][0] == pytest.approx(
        0.8, abs=0.03
    )


def test_edges_rank_every_pair_selected_or_not():
    table = driven(3000)
    table["c"] += 0.12 * table["b"].shift(2, fill_value=0)
    forecaster = fit_start(table[:200])
    edges = forecaster.edges(table)
    assert list(edges["source"] + edges["target"])[:2] == ["ab", "bc"]
    assert list(edges["selected"]) == [True] + [False] * 5
    assert (
        edges["strength"].is_monotonic_decreasing
        and edges["strength"].min() > 0
    )


@pytest.mark.slow
def test_graph_takes_labels_and_a_stride(monkeypatch):
    table = driven(200, index=hours(200))
    forecaster = fit_start(table)
    graph = forecaster.graph(table, "2024-01-05 03:00", "2024-01-05", stride=10)
    assert list(graph["time"].dt.hour) == [3, 13, 23]
    assert list(forecaster.origins(table)) == list(
        forecaster.graph(table)["time"]
    )
    monkeypatch.setattr(edge_table, "MAX_GRAPH_ROWS", 100)
    with pytest.raises(ValueError, match="`stride`"):
        forecaster.graph(table)


@uncompiled()
def test_ctrl_c_keeps_the_best_weights_and_progress_shows_time_left(capsys):
    losses, weights = [], []

    class Interrupt(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            losses.append(logs["val_loss"])
            weights.append(self.model.get_weights())

        def on_train_batch_end(self, batch, logs):
            if len(losses) == 3:
                self.model.set_weights([w * np.nan for w in weights[0]])
                raise KeyboardInterrupt

    table = driven(200)
    forecaster = gnl.Forecaster(model="gnl_paper").fit(
        table, callbacks=[Interrupt()]
    )
    for kept, best in zip(
        forecaster.model.get_weights(), weights[np.argmin(losses)], strict=True
    ):
        np.testing.assert_array_equal(kept, best)
    assert np.isfinite(forecaster.predict(table)["upper"]).all()
    printed = capsys.readouterr()
    assert not printed.out and " left" in printed.err


def test_a_failed_fit_keeps_the_earlier_model():
    forecaster = fit_start(driven(200))
    before = forecaster.predict(driven(200))
    with pytest.raises(ValueError, match="rows"):
        forecaster.fit(driven(5))
    pd.testing.assert_frame_equal(forecaster.predict(driven(200)), before)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"horizon": 0}, "horizon=0"),
        ({"window": 2.5}, "window=2.5"),
        ({"model": "arima"}, "'gnl', 'gnl_paper'"),
        ({"coverage": 90}, "coverage=90"),
        ({"likelihood": "gamma"}, "likelihood"),
        ({"unit": 8}, "'units'.*'unit'"),
        ({"dropout": 1.5}, "dropout=1.5"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, cause):
    with pytest.raises(ValueError, match=cause):
        gnl.Forecaster(**settings)


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (np.zeros((5, 3001)), {"model": "gat"}, "at most 3,000 series"),
        (np.zeros((5, 1000)), {"window": 1001}, "at most 1,000"),
        (noise(99).assign(b=np.nan), {}, "'b' hold no value"),
        ([noise(40)] * 7 + [np.nan * noise(40)], {}, "empty rows at the end"),
        (noise(99), {"freq": "5min"}, "needs times"),
    ],
)
def test_tables_that_cannot_be_fitted_are_refused(table, settings, cause):
    with pytest.raises(ValueError, match=cause):
        fit(table, settings=settings)


def test_the_rows_before_an_empty_end_validate():
    table, settings = noise(80), {"model": "linear", "window": 4}
    forecaster = fit(table.reindex(range(99)), settings=settings)
    assert 0.8 < forecaster.evaluate(table, 69)["coverage"][0] <= 1


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("backtest", {"start": 1499}, "No row follows"),
        ("backtest", {"start": 1400, "steps": [4]}, "between 1 and 3"),
        ("evaluate", {"start": "2024-01-01"}, "labels like 0"),
        ("graph", {"start": 5000}, "from 0 to 1499"),
        ("graph", {"stride": 0}, "stride=0"),
        ("edges", {"kind": "both"}, "'lagged'"),
        ("predict", {"times": [1500]}, "3 rising times"),
        ("predict", {"past": noise(1500)}, "unknown columns"),
    ],
)
def test_bad_questions_are_refused(
    fitted, simulation, method, arguments, cause
):
    with pytest.raises(ValueError, match=cause):
        getattr(fitted, method)(simulation.table, **arguments)


def test_an_unfitted_forecaster_says_so():
    with pytest.raises(ValueError, match="not fitted"):
        gnl.Forecaster().predict(noise(50))
