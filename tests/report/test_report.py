"""Checks the sentences and the chart data of the rendered page."""

import base64
import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from keras_gnl.report.listings import forecast_parts
from keras_gnl.report.page import render_page
from tests.report.samples import (
    large,
    make_changes,
    make_forecast,
    make_graphs,
    make_parts,
    make_scores,
    small,
)

NAN = np.nan


class Page:
    """Renders a small report, with any table replaced, and reads it."""

    def __init__(self, found=None, title="Roads", **changes):
        self.source = render_page(found or small(**changes), title)
        self.markup, rest = self.source.split(
            '<script id="data" type="application/json">'
        )
        self.data = json.loads(rest[: rest.index("</script>")])
        answers = re.findall('"answer">(.*)</p>', self.markup)
        self.skill, self.forecast, self.drivers, self.change, self.trust = map(
            html.unescape, answers
        )

    def array(self, section, key, kind="<f4"):
        return np.frombuffer(base64.b64decode(self.data[section][key]), kind)

    def edges(self):
        """Returns the weights over time, by source and target."""
        units = self.array("drivers", "units")[:, None]
        weights = self.array("drivers", "weights", "i1").reshape(len(units), -1)
        ends = self.array("drivers", "ends", "<i4").reshape(2, -1).T.tolist()
        return dict(zip(map(tuple, ends), weights * units, strict=True))


def test_scores_are_pooled_by_count():
    page = Page()
    assert page.skill == (
        "Yes: the model's mean absolute error of 1.25 is 50% below that of "
        "the best naive forecast (last value, 2.5)."
    )
    assert page.data["skill"]["table"] == [
        ["Model", "1.25", "2.646", "12.5%", "–"],
        ["Last value", "2.5", "5.292", "25%", "–"],
        ["Seasonal", "3", "6", "30%", "–"],
    ]
    assert page.array("skill", "mae").tolist() == [1, 2, 2, 4, 3, 3]


@pytest.mark.parametrize(
    ("model", "seasonal", "expected"),
    [
        ((0.97, 0.97), (1, 1), "Yes.* 3% below.*seasonal, 1"),
        ((0.98, 0.98), (1, 1), "No.* within 2% of"),
        ((1.5, 1.5), (1, 1), "No.* above"),
        ((0, 0), (0, 0), "No.* within 2% of"),
        ((1, NAN), (1, 9), "No.* within 2% of"),
        ((1, 2), (NAN, NAN), "Yes.*last value"),
        ((NAN, NAN), (1, 1), "Unknown"),
    ],
)
def test_skill_needs_a_margin_over_the_best_naive(model, seasonal, expected):
    page = Page(scores=make_scores(model=model, seasonal=seasonal))
    assert re.match(expected, page.skill)


def test_seasonal_is_hidden_when_it_repeats_last_value():
    page = Page(scores=make_scores(seasonal=(2, 4)))
    assert page.data["skill"]["methods"] == ["Model", "Last value"]


def test_forecast_follows_history_whatever_the_row_order():
    page = Page(forecast=make_forecast("abc", [6, 7]).iloc[::-1])
    assert page.forecast == (
        "Over the next 2 steps, “c” is forecast to move most for its usual "
        "spread, from 0 to 6 (90% interval 5 to 7)."
    )
    assert page.data["picked"] == 2
    assert page.data["forecast"]["coming"] == [6, 7]
    series = page.array("forecast", "values").reshape(3, -1)
    assert series[1].tolist() == [1, 0, 1, 0, 1, 0, 2, 4, 1, 3, 3, 5]


def test_large_values_are_charted_in_double_precision():
    forecast = make_forecast("abc", [6, 7])
    forecast = forecast.assign(forecast=np.float64(forecast["forecast"]) + 2e9)
    chart = Page(forecast=forecast).data["forecast"]
    values = np.frombuffer(base64.b64decode(chart["values"]), "<f8")
    assert chart["double"] and set(forecast["forecast"]) < set(values)


def test_missing_and_constant_history():
    history = pd.DataFrame({"a": [NAN, NAN], "b": [3.0, 3], "c": [1, NAN]})
    page = Page(history=history)
    assert page.forecast == (
        "After the next 2 steps, “a” is forecast at 2 (90% interval 1 to 3)."
    )
    series = page.array("forecast", "values").reshape(3, -1)
    np.testing.assert_array_equal(series[:, :2], history.T)


def test_unknown_future_times_become_steps():
    chart = Page(forecast=make_forecast("abc", [pd.NaT])).data["forecast"]
    assert chart["past"] == [-5, -4, -3, -2, -1, 0]
    assert chart["coming"] == [1]


@pytest.mark.parametrize(
    ("freq", "horizon", "words"),
    [
        ("D", 1, "day"),
        ("90min", 2, "180 minutes"),
        ("MS", 2, "2 steps"),
        ("MS", 1, "step"),
        ("B", 1, "step"),
    ],
)
def test_an_even_horizon_is_a_length_of_time(freq, horizon, words):
    times = pd.date_range("2024", periods=6 + horizon, freq=freq)
    page = Page(
        history=small().history.set_axis(times[:6]),
        forecast=make_forecast("abc", times[6:]),
    )
    assert page.forecast.startswith(f"Over the next {words},")


def test_zoned_times_are_wall_clock():
    times = pd.date_range(
        "2024-05-01 09:00", periods=7, freq="h", tz="Etc/GMT-9"
    )
    page = Page(
        history=pd.DataFrame(1.0, times[:6], list("abc")),
        forecast=make_forecast("abc", times[6:]),
        lagged=make_graphs({("a", "b"): [0, 0, 1, 1, 1, 1]}, times[:6]),
    )
    assert page.data["forecast"]["past"][0] == "2024-05-01 09:00"
    assert page.data["forecast"]["coming"] == ["2024-05-01 15:00"]
    assert "2024-05-01 10:00 and 2024-05-01 11:00" in page.change


def test_edges_run_from_source_to_target_and_rank_by_size():
    edges = {("a", "b"): [0] + [0.5] * 5, ("c", "a"): [0] + [-0.9] * 5}
    page = Page(lagged=make_graphs(edges))
    assert page.drivers == (
        "The strongest of 2 edges is “c” → “a”, with a mean absolute weight "
        "of 0.75."
    )
    assert list(page.edges()) == [(2, 0), (0, 1)]
    np.testing.assert_allclose(page.edges()[2, 0], edges["c", "a"], 1e-6)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ([0.5, 0.52, 0.5, 0.48, 0.5, 0.5], "The graph is steady"),
        ([0, 0, 0, 0, 0.7, 0.9], "A lasting.* 3 and row 4.* from 0 to 0.8"),
        ([-1, -1, 0, 0, 0, 0], "A lasting.* 1 and row 2.* from -1 to 0"),
        ([0.3, 0.5, 0.2, 0.7, 0.3, 0.5], "Edges move.* 2 and.* 0.2 to 0.7"),
        (
            [2, 2, -2, -2] * 3,
            "There were 5 sharp changes, among 2 recurring graphs. The last "
            "came between row 9 and row 10.* from 2 to -2",
        ),
    ],
)
def test_change_is_dated(weights, expected):
    edges = {("a", "b"): [1] * len(weights), ("b", "c"): weights}
    page = Page(lagged=make_graphs(edges, range(len(weights))))
    assert re.match(expected, page.change)
    np.testing.assert_allclose(page.edges()[1, 2], weights, atol=0.004)


def test_graphs_that_are_absent_empty_or_read_once():
    page = Page(lagged=None)
    assert "has no graph" in page.drivers and page.data["drivers"] is None
    page = Page(lagged=make_graphs({}))
    assert "found no series" in page.drivers
    assert page.data["drivers"] is page.data["change"] is None
    page = Page(lagged=make_graphs({("a", "b"): [1]}, [5]))
    assert page.change == "Unknown: the graph was read at one time."


@pytest.mark.parametrize(
    ("held", "words"),
    [(0.88, "as promised"), (0.8, "too few"), (0.7, "too narrow")],
)
def test_intervals_are_held_to_their_promise(held, words):
    page = Page(scores=make_scores(held=held))
    assert re.match(f"The 90% intervals held {held:.0%} .*{words}", page.trust)
    assert ('"trust" class="warns"' in page.markup) == (held == 0.7)
    assert page.array("trust", "coverage").tolist() == [1, 0.75]


def test_intervals_can_be_too_wide():
    assert "too wide" in Page(scores=make_scores(), coverage=0.5).trust


def test_trust_says_where_the_model_loses_and_what_the_graph_is_worth():
    page = Page(scores=make_scores(model=(1, 5)))
    assert page.trust.endswith("naive on 2 of 3 series, and loses on 1.")
    assert page.data["trust"]["weakest"] == [2, 0, 1]
    points = dict(page.data["trust"]["points"])
    assert "1 of 2 steps, first at step 2" in points["Steps ahead"]
    assert re.search("rises by 25%.* leans on", points["Use of the graph"])
    assert "no proof of cause" in points["What an edge is not"]
    points = dict(Page(reliance=-0.01).data["trust"]["points"])
    assert re.search("falls by 1%.* little", points["Use of the graph"])


def test_names_and_title_stay_text():
    nodes = ["</script><b>x", "$title & <!--", 7, "7"]
    page = Page(nodes=nodes, title="<i>$data</i>")
    assert list(page.data["names"].values()) == [str(node) for node in nodes]
    assert "<h1>&lt;i&gt;$data&lt;/i&gt;</h1>" in page.markup
    assert "<b>" not in page.markup
    assert "“</script><b>x” → “$title & <!--”" in page.drivers


def test_past_2000_series_the_page_keeps_those_that_matter_and_says_so():
    found = large(10_000, horizon=2, rows=500_000)
    page = Page(found)
    assert len(page.source.encode()) < 10_000_000
    assert "The picker holds 2,000" in page.markup
    names = {page.data["names"][str(node)] for node in page.data["shown"]}
    assert set(re.findall("“(.*?)”", page.forecast + page.drivers)) <= names
    assert page.data["trust"]["weakest"][0] == found.by_node["mae"].idxmax()
    drawn = np.array(list(page.edges()))[page.data["drivers"]["needed"]]
    named = re.findall(r"“sensor (\d+)”", page.change)
    assert list(map(int, named)) in drawn.tolist()
    assert all(str(node) in page.data["names"] for node in drawn.ravel())


def test_rows_that_contradict_the_graph_overrule_it():
    page = Page(
        changes=make_changes(
            (3, "a", "b", "vanished", 0.001), (4, "c", "c", "level", 0.01)
        )
    )
    assert "holds for 1 series: “a” → “b” vanished at row 3" in page.change
    assert "the level of “c” from row 4 on" in page.change
    assert "steady" not in page.markup and "drives “b” most" not in page.markup
    assert "Steady, but untested" in Page(changes=None).markup


def test_the_verdict_names_an_edge_of_the_last_graph():
    edges = {("a", "b"): [0.8] * 5 + [0], ("c", "b"): [0] * 5 + [0.8]}
    assert "“c” drives “b” most" in Page(lagged=make_graphs(edges)).markup


def test_a_series_without_a_forecast_has_no_parts():
    parts = make_parts((1, "a", "level", None, np.nan), (1, "b", "own", "b", 2))
    found = small(parts=parts)
    rows, _ = forecast_parts(found, np.arange(2))
    assert rows == {0: [], 1: [["Its own recent values", 2]]}
    assert forecast_parts(found, np.arange(1))[0] == {0: []}
