"""What a notebook shows of a forecaster."""

import re

import keras_gnl as gnl
from tests.tables import noise


def facts(forecaster):
    row = r"<th>(.*?)</th><td.*?>(.*?)</td>"
    return dict(re.findall(row, forecaster._repr_html_()))


def test_the_summary_agrees_with_the_calls(fitted, simulation):
    shown = facts(fitted)
    edges = fitted.edges(simulation.table[:1200])
    assert shown["Lagged edges"] == str(edges["selected"].sum())
    assert shown["Rows learned from"] == "1,200"
    assert (shown["Window"], shown["Horizon"]) == (str(fitted.window), "3")


def test_names_stay_text_and_an_unfitted_forecaster_has_no_summary():
    forecaster = gnl.Forecaster(model="linear")
    assert forecaster._repr_html_() is None
    table = noise(100).add_prefix("<img src=x>")
    shown = facts(forecaster.fit(table, verbose=0))
    assert "&lt;img src=x&gt;a" in shown["Series"]
    assert "<img" not in forecaster._repr_html_()
    assert "Lagged edges" not in shown
