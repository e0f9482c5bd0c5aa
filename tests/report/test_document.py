"""Checks a report on a fitted model against the model's own calls."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.diagnostics.graph_checks import graph_reliance
from keras_gnl.inference.spans import scored_span
from keras_gnl.report import document


@pytest.fixture(scope="module")
def table(simulation):
    return simulation.table[1000:]


def test_a_report_holds_what_the_forecaster_returns(fitted, table, tmp_path):
    report = gnl.Report(fitted, table, 1400, title="Zürich")
    pd.testing.assert_frame_equal(report.scores, fitted.evaluate(table, 1400))
    pd.testing.assert_frame_equal(report.forecast, fitted.predict(table))
    times = report.graph["time"].unique()
    assert 150 < len(times) <= 200 and times[-1] == table.index[-1]
    expected = fitted.graph(table, times[0], stride=times[1] - times[0])
    pd.testing.assert_frame_equal(report.graph, expected)
    assert "from row 1400 to row 1498. Training never saw" in report.html
    report.save(path := tmp_path / "report.html")
    assert path.read_text("utf-8") == report.html
    assert html.unescape(report._repr_html_().split('"')[3]) == report.html
    data = re.search(r'application/json">(.*?)</script>', report.html)[1]
    parts = json.loads(data)["parts"]
    sums = [np.sum([row[1:] for row in rows], 0) for rows in parts.values()]
    ends = report.forecast.query("step != 2")["forecast"]
    np.testing.assert_allclose(np.ravel(sums, "F"), ends, atol=1e-4)


def test_learned_rows_are_said_to_flatter_and_runs_can_be_held_back(
    fitted, table
):
    page = gnl.Report(fitted, table[:200], start=1150).html
    assert "the scores flatter it" in page
    runs = [table[:200], table[200:]]
    report = gnl.Report(fitted, runs, test_runs=[1])
    assert report.scores.equals(fitted.evaluate(runs[1], None))
    assert "row 1499 of run 1" in report.html
    with pytest.raises(ValueError, match="among 0, 1. Received: 2"):
        gnl.Report(fitted, runs, test_runs=[2])


def test_each_series_is_scored_as_its_backtest_is(fitted, table):
    table = table.assign(v2=np.nan)
    span = scored_span(fitted.predictor, table, None, None, 1400)
    found = document.collect(
        fitted.predictor, *span, None, None, True, fitted.predictor
    )
    rows = fitted.backtest(table, 1400).query("node == 'v3'")
    scores = fitted.evaluate(table, 1400, by="node")
    naive = scores.query("node == 'v3' and method != 'model'")["mae"]
    assert found.by_node.loc[2].tolist() == pytest.approx(
        [
            (rows["forecast"] - rows["actual"]).abs().mean(),
            naive.min(),
            rows["actual"].between(rows["lower"], rows["upper"]).mean(),
        ],
        rel=1e-5,
    )
    assert found.by_node.loc[1].isna().all()
    span = scored_span(fitted.predictor, table, None, None, 1400)
    assert found.reliance == graph_reliance(fitted.predictor, *span)


def test_times_in_a_gap_are_marked(fitted, table):
    table = table.copy()
    table.loc[1200:1260] = np.nan
    page = gnl.Report(fitted, table, 1490).html
    marked = sorted(set(map(int, re.findall(r"row (\d+) \(no data", page))))
    assert marked == list(range(1202, 1261, 3))


@pytest.mark.parametrize("most", [1, 300])
def test_a_large_graph_is_read_at_fewer_times(fitted, table, most, monkeypatch):
    monkeypatch.setattr(document, "MAX_ROWS", most)
    monkeypatch.setattr("keras_gnl.graphs.edge_table.MAX_GRAPH_ROWS", 400)
    with pytest.raises(ValueError, match="limit"):
        fitted.graph(table, stride=3)
    graph = gnl.Report(fitted, table, 1490).graph
    times = graph["time"].unique()
    assert times[-1] == table.index[-1] and len(set(np.diff(times))) <= 1
    assert len(times) == 1 if most == 1 else 100 < len(graph) < 400
