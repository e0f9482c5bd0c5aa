"""The scores, and the naive forecasts that a model has to beat."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.cli.main import main
from tests.tables import fit_start, hours, noise

LINEAR = {"model": "linear"}
TABLE = noise(600, index=hours(600)) * [1, 100, 0] + [0, 500, 7]
TABLE["a"] += 5 * np.sin(2 * np.pi * np.arange(600) / 24)
START = TABLE.index[499]


@pytest.fixture(scope="module")
def forecaster():
    return fit_start(TABLE[:500], 2, settings=LINEAR)


def test_scores_by_node_follow_their_definitions(forecaster):
    rows = forecaster.backtest(TABLE, START)
    known = TABLE[:500]
    scale = known.diff(forecaster.periods[0]).abs().mean().replace(0, np.nan)
    scores = forecaster.evaluate(TABLE, START, by="node")
    assert list(scores)[:2] == ["method", "node"] and "step" not in scores
    scores = scores.set_index(["method", "node"])
    for method, forecast in {
        "model": rows["forecast"],
        "median": rows["node"].map(known.median()),
    }.items():
        errors = (rows["actual"] - forecast).abs().groupby(rows["node"])
        found = scores.loc[method]
        np.testing.assert_allclose(found["mae"], errors.mean(), 1e-4, 1e-6)
        np.testing.assert_allclose(found["mase"], errors.mean() / scale, 1e-4)
        assert list(found["count"]) == list(errors.size())
    by_step = forecaster.evaluate(TABLE, START).query("method == 'model'")
    assert np.average(by_step["mase"], weights=by_step["count"]) == (
        pytest.approx(scores.loc["model", "mase"].mean())
    )


def test_the_baselines_are_those_of_the_fitted_rows(forecaster, tmp_path):
    forecaster.save(tmp_path / "a.keras")
    recent = TABLE[500 - forecaster.window :]
    pd.testing.assert_frame_equal(
        gnl.load(tmp_path / "a.keras").evaluate(recent, START),
        forecaster.evaluate(TABLE, START),
    )


def test_by_is_checked_and_is_a_flag(forecaster, tmp_path, capsys):
    with pytest.raises(ValueError, match="`by`"):
        forecaster.evaluate(TABLE, START, by="run")
    forecaster.save(saved := tmp_path / "a.keras")
    TABLE.to_csv(data := tmp_path / "a.csv")
    words = ["evaluate", saved, data, "--start", START, "--by", "node"]
    assert not main(list(map(str, words)))
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    wanted = forecaster.evaluate(TABLE, START, by="node")
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False)


def test_an_older_file_takes_the_rows_up_to_the_start():
    forecaster = gnl.load(Path(__file__).parent / "version_2.keras")
    table = noise(200, "abcd") + np.arange(200)[:, None] / 50
    scores = forecaster.evaluate(table, 149, by="node").set_index("method")
    rows = forecaster.backtest(table, 149)
    errors = (rows["actual"] - rows["node"].map(table[:150].median())).abs()
    wanted = errors.groupby(rows["node"]).mean()
    np.testing.assert_allclose(scores.loc["median", "mae"], wanted, 1e-5)
    assert scores["mase"].notna().all()


@pytest.mark.parametrize(
    "model, shape", [("gnl", np.positive), ("linear", np.exp)]
)
def test_noise_earns_no_praise(model, shape):
    table = 50 + 3 * shape(noise(1500, "abcdef", index=hours(1500)))
    forecaster = fit_start(table[:1200], settings={"model": model})
    report = gnl.Report(forecaster, table, table.index[1199])
    errors = report.scores.set_index("method")["mae"]
    assert 0.98 * errors["median"] < errors["model"] < errors["last_value"]
    assert "% less error" not in report.html
    assert "best naive forecast (median" in report.html
    assert "beats naive on 0 of 6" in report.html


def test_all_methods_are_scored_on_the_same_targets(forecaster, monkeypatch):
    table = TABLE.assign(a=TABLE["a"].where(TABLE.index > TABLE.index[520]))
    forecasts = forecaster.predictor.forecasts

    def without_b(panel, origins):
        for batch, outputs in forecasts(panel, origins):
            blank = outputs["forecast"] + [0, np.nan, 0]
            yield batch, {**outputs, "forecast": blank}

    monkeypatch.setattr(forecaster.predictor, "forecasts", without_b)
    scores = forecaster.evaluate(table, START, by="node")
    counts = scores.pivot(index="node", columns="method", values="count")
    assert counts.eq(counts["model"], axis="index").all(axis=None)
    assert counts["model"]["b"] == 0 < counts["model"]["a"]
