import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.inference.evaluation import NAIVE
from tests.tables import driven, mae, noise

HINT = pd.DataFrame({"source": ["a"], "target": ["b"]})


@pytest.fixture(scope="module")
def table():
    return driven(120)


@pytest.fixture(scope="module")
def result(table):
    models = {"linear": {}, "gcn": {"units": 8, "learning_rate": 0.02}}
    return gnl.compare(
        table, models, 60, adjacency=HINT, verbose=0, horizon=2, window=2
    )


@pytest.mark.slow
def test_the_table_ranks_models_and_naive_forecasts(result):
    rows = result.table.set_index("model")
    assert set(rows.index) == {"gcn", "linear", *NAIVE}
    assert rows["mae"].is_monotonic_increasing
    assert rows["note"]["linear"] == "fitted without adjacency"
    assert rows["note"]["gcn"] == ""
    assert rows["seconds"].notna().sum() == 2
    assert result.forecasters["gcn"].model.units == 8


def test_scores_are_those_of_the_unseen_tail(table, result):
    for name, forecaster in result.forecasters.items():
        scores = result.scores[result.scores["model"] == name]
        assert scores["count"].tolist() == [3 * 24, 3 * 23]
        expected = mae(forecaster, table, 95)["model"]
        np.testing.assert_allclose(scores["mae"], expected)
        pooled = result.table.set_index("model")["mae"][name]
        assert pooled == pytest.approx(np.average(expected, weights=[24, 23]))
    alone = gnl.Forecaster(2, 2, "linear").fit(table[:96], verbose=0)
    pd.testing.assert_frame_equal(
        alone.predict(table), result.forecasters["linear"].predict(table)
    )


def test_curves_end_at_the_table_s_error(result):
    curves = result.curves.groupby("model")
    assert curves.size()["gcn"] > 2 and curves.size()["linear"] == 1
    assert curves["seconds"].is_monotonic_increasing.all()
    pd.testing.assert_series_equal(
        curves["mae"].last(),
        result.table.set_index("model")["mae"].sort_index(),
    )


def test_the_plot_draws_every_curve(result):
    by_time, by_step = result.plot().axes
    labels = [line.get_label() for line in by_step.lines]
    assert labels == ["linear", "gcn", *NAIVE]
    drawn = [line.get_ydata()[-1] for line in by_time.lines]
    errors = result.table.set_index("model")["mae"][labels]
    np.testing.assert_allclose(drawn, errors)


def test_the_last_runs_are_scored_and_a_refusal_loses_nothing():
    runs = [noise(40, seed=seed) for seed in range(5)]
    result = gnl.compare(
        runs,
        {"gman": {"batch_size": 10**9}, "linear": {}},
        stride=2,
        past=[noise(40, ["rain"], seed + 9) for seed in range(5)],
        verbose=0,
        window=4,
    )
    assert result.scores["count"].unique().tolist() == [3 * 18]
    last = result.table.iloc[-1]
    assert last["model"] == "gman" and np.isnan(last["mae"])
    assert last["note"].startswith("refused: With 3 series")
    assert list(result.forecasters) == ["linear"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"models": "gnl"}, "must list"),
        ({"models": []}, "must list"),
        ({"models": ["gnl", "arima"]}, "model='arima'"),
        ({"models": {"linear": {"horizon": 3}}}, "same for all models"),
        ({"units": 4}, "units"),
        ({"test": 0}, "`test`"),
        ({"test": 0.999}, "`test`"),
        ({"stride": 0}, "`stride`"),
        ({"max_minutes": -1}, "`max_minutes`"),
        ({"window": 110}, "need at least"),
    ],
)
def test_bad_input_is_named(table, arguments, message):
    with pytest.raises(ValueError, match=message):
        gnl.compare(table, **{"models": ["linear"], **arguments}, verbose=0)
