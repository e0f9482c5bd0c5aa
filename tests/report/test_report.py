"""Checks the sentences and the chart data of the rendered page."""

import base64
import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from keras_gnl.report import render_report

NAN = np.nan


def make_scores(model=(1, 2), last_value=(2, 4), seasonal=(3, 3)):
    methods = {"model": model, "last_value": last_value, "seasonal": seasonal}
    return pd.DataFrame(
        {
            "method": method,
            "step": step,
            "mae": mae,
            "rmse": 2 * mae,
            "mape": 10 * mae,
            "r2": NAN,
            "coverage": 0.88 if method == "model" else NAN,
            "count": count,
        }
        for method, errors in methods.items()
        for step, mae, count in zip((1, 2), errors, (30, 10), strict=True)
    )


def make_forecast(nodes, times):
    """Forecasts `step * (position + 1)` for each node, give or take 1."""
    steps = np.arange(1, len(times) + 1)
    values = np.outer(steps, np.arange(1.0, len(nodes) + 1)).ravel()
    return pd.DataFrame(
        {
            "time": pd.Index(times).repeat(len(nodes)),
            "step": steps.repeat(len(nodes)),
            "node": list(nodes) * len(times),
            "forecast": values,
            "lower": values - 1,
            "upper": values + 1,
        }
    )


def make_graph(edges, times=range(6)):
    return pd.DataFrame(
        [
            (time, source, target, weight)
            for (source, target), weights in edges.items()
            for time, weight in zip(times, weights, strict=True)
            if weight
        ],
        columns=["time", "source", "target", "weight"],
    )


class Page:
    """Renders a small report, with any argument replaced, and reads it."""

    def __init__(self, nodes=("a", "b", "c"), **changes):
        values = np.outer([1.0, 0, 1, 0, 1, 0], np.ones(len(nodes)))
        arguments = {
            "title": "Roads",
            "history": pd.DataFrame(values, columns=list(nodes)),
            "scores": make_scores(),
            "forecast": make_forecast(nodes, [6, 7]),
            "graph": make_graph({(nodes[0], nodes[1]): [0.5] * 6}),
            "graph_times": pd.RangeIndex(6),
            "coverage": 0.9,
        }
        self.source = render_report(**arguments | changes)
        self.markup, rest = self.source.split(
            '<script id="data" type="application/json">'
        )
        self.data = json.loads(rest.split("</script>")[0])
        answers = re.findall('"answer">(.*)</p>', self.markup)
        self.skill, self.outlook, self.drivers, self.change = map(
            html.unescape, answers
        )

    def array(self, section, key):
        return np.frombuffer(base64.b64decode(self.data[section][key]), "<f4")


def test_scores_are_pooled_by_count():
    page = Page()
    assert page.skill == (
        "Yes: the model's mean absolute error of 1.25 is 50% below that of "
        "the best naive forecast (last value, 2.5)."
    )
    assert page.data["skill"]["table"] == [
        ["Model", "1.25", "2.646", "12.5%", "–", "88%"],
        ["Last value", "2.5", "5.292", "25%", "–", "–"],
        ["Seasonal", "3", "6", "30%", "–", "–"],
    ]
    assert page.array("skill", "mae").tolist() == [1, 2, 2, 4, 3, 3]


@pytest.mark.parametrize(
    ("model", "seasonal", "expected"),
    [
        ((0.97, 0.97), (1, 1), "Yes.* 3% below.*seasonal, 1"),
        ((0.98, 0.98), (1, 1), "No.* within 2% of"),
        ((1.01, 1.01), (1, 1), "No.* within 2% of"),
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
    assert page.outlook == (
        "Over the next 2 steps, “c” is forecast to move most for its usual "
        "spread, from 0 to 6 (90% interval 5 to 7)."
    )
    assert page.data["outlook"]["selected"] == 2
    assert page.data["outlook"]["coming"] == [6, 7]
    series = page.array("outlook", "values").reshape(3, -1)
    assert series[1].tolist() == [1, 0, 1, 0, 1, 0, 2, 4, 1, 3, 3, 5]


def test_missing_and_constant_history():
    history = pd.DataFrame({"a": [NAN, NAN], "b": [3.0, 3], "c": [1, NAN]})
    page = Page(history=history)
    assert page.outlook == (
        "After the next 2 steps, “a” is forecast at 2 (90% interval 1 to 3)."
    )
    series = page.array("outlook", "values").reshape(3, -1)
    np.testing.assert_array_equal(series[:, :2], history.T)


def test_unknown_future_times_become_steps():
    chart = Page(forecast=make_forecast("abc", [pd.NaT])).data["outlook"]
    assert chart["past"] == [-5, -4, -3, -2, -1, 0]
    assert chart["coming"] == [1]


def test_zoned_times_are_wall_clock():
    times = pd.date_range(
        "2024-05-01 09:00", periods=7, freq="h", tz="Etc/GMT-9"
    )
    page = Page(
        history=pd.DataFrame(1.0, times[:6], list("abc")),
        forecast=make_forecast("abc", times[6:]),
        graph=make_graph({("a", "b"): [0, 0, 1, 1, 1, 1]}, times[:6]),
        graph_times=times[:6],
    )
    assert page.data["outlook"]["past"][0] == "2024-05-01 09:00:00"
    assert page.data["outlook"]["coming"] == ["2024-05-01 15:00:00"]
    assert "2024-05-01 10:00:00 and 2024-05-01 11:00:00" in page.change


def test_edges_run_from_source_to_target_and_rank_by_size():
    edges = {("a", "b"): [0] + [0.5] * 5, ("c", "a"): [0] + [-0.9] * 5}
    page = Page(graph=make_graph(edges))
    assert page.drivers == (
        "The strongest influence is “c” → “a”, with a mean absolute weight "
        "of 0.75."
    )
    maps = page.array("drivers", "weights").reshape(6, 3, 3)
    assert not maps[0].any()
    np.testing.assert_allclose(maps[1], [[0, 0.5, 0], [0, 0, 0], [-0.9, 0, 0]])
    listed = page.data["drivers"]["listed"]
    assert listed[:2] == [[], [[2, 0, "-0.9"], [0, 1, "0.5"]]]


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ([0.5, 0.52, 0.5, 0.48, 0.5, 0.5], "The graph is steady"),
        ([0, 0, 0, 0, 0.7, 0.9], "The clearest.* 3 and 4.* from 0 to 0.8"),
        ([-1, -1, 0, 0, 0, 0], "The clearest.* 1 and 2.* from -1 to 0"),
        ([0.2, 0.6, 0.1, 0.9, 0.2, 0.6], "No single.* 2 and 3.* 0.1 to 0.9"),
    ],
)
def test_change_is_dated(weights, expected):
    graph = make_graph({("a", "b"): [1] * 6, ("b", "c"): weights})
    page = Page(graph=graph)
    assert re.match(expected, page.change)
    lines = page.array("change", "weights").reshape(2, 6)
    np.testing.assert_allclose(lines, [[1] * 6, weights], rtol=1e-6)


def test_a_weak_edge_that_changes_is_drawn_too():
    edges = {(0, target): [1] * 6 for target in range(1, 9)}
    edges[8, 7] = [0, 0, 0, 0.5, 0.5, 0.5]
    page = Page(nodes=range(9), graph=make_graph(edges))
    assert "“8” → “7”" in page.change
    assert page.data["change"]["edges"][-1] == [8, 7]
    assert page.data["change"]["marked"] == [2, 3]


def test_empty_graph():
    page = Page(graph=make_graph({}))
    assert page.drivers == "The model found no edge between the series."
    assert page.change == "The graph is empty, so nothing changed."
    assert page.data["drivers"] is page.data["change"] is None


def test_one_graph_time_cannot_show_change():
    graph = make_graph({("a", "b"): [1]}, [5])
    assert Page(graph=graph, graph_times=pd.Index([5])).change == (
        "Unknown: the graph was read at one time."
    )


def test_names_and_title_stay_text():
    nodes = ["</script><b>x", "$title & <!--", 7, "7"]
    page = Page(nodes=nodes, title="<i>$data</i>")
    assert page.data["names"] == [str(node) for node in nodes]
    assert "<h1>&lt;i&gt;$data&lt;/i&gt;</h1>" in page.markup
    assert "<b>" not in page.markup
    assert "“</script><b>x” → “$title & <!--”" in page.drivers
    assert not re.search(r"\b(src|href)=", page.markup)


def test_large_inputs_are_bounded_and_the_page_says_so():
    rng = np.random.default_rng(0)
    nodes = np.arange(2000)
    page = Page(
        history=pd.DataFrame(rng.normal(size=(300, 2000))),
        forecast=make_forecast(nodes, range(300, 324)),
        graph=pd.DataFrame(
            {
                "time": np.arange(200).repeat(100),
                "source": np.tile(nodes[:100], 200),
                "target": np.tile(nodes[-100:], 200),
                "weight": np.tile(np.arange(1.0, 101), 200),
            }
        ),
        graph_times=pd.RangeIndex(200),
    )
    assert len(page.source.encode()) < 10_000_000
    assert "last 192 of 300 rows" in page.markup
    assert "1,515 of 2,000 series" in page.markup
    assert "40 sources and 40 targets" in page.markup
    assert page.data["drivers"]["sources"] == list(range(60, 100))
    assert page.data["drivers"]["targets"] == list(range(1960, 2000))
    outlook = page.data["outlook"]
    assert f"“{outlook['nodes'][outlook['selected']]}”" in page.outlook
