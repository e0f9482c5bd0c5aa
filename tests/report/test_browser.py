"""Opens pages from files in Chromium, and uses them as a reader would."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from keras_gnl.plots.networks import SIGNS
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

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(
    not CHROMIUM, reason="Needs `chromium` or `google-chrome` on the PATH."
)
NAMES = ["<b>x</b>", "</script>", "007", "$a$ &lt;", "%{x}", "<img src=x>"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and then allows no request and no console message."""
    path, page = tmp_path / "report.html", browser.new_page()
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))

    def show(found, width=1200):
        path.write_text(render_page(found, "<i>Roads</i>"), "utf-8")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        settle(page)
        return page

    yield show
    page.close()
    assert not complaints
    assert {url for url in requests if url[:5] != "data:"} == {path.as_uri()}


def settle(page):
    page.evaluate("new Promise(requestAnimationFrame)")


def plotted(page, plot, expression):
    settle(page)
    return page.eval_on_selector(f"#{plot}-plot", f"(plot) => {expression}")


def forecast(page):
    return plotted(page, "forecast", "[...plot.data[2].y]")


def arrows(page):
    return plotted(page, "drivers", "plot.data.slice(0, -1).map(t => t.text)")


def cells(page, rows):
    settle(page)
    return [t for t in page.locator(f"#{rows} td").all_text_contents() if t]


def test_picker_and_slider_change_the_charts_and_names_stay_text(show):
    bold, script, bond, tex, template, image = NAMES
    edges = {
        (bold, script): [0.5] * 3 + [0] * 3,
        (bond, bold): [0] * 3 + [-0.8] * 3,
        (tex, template): [0.2] * 6,
    }
    pair = make_graphs({(bold, image): [0.4] * 6, (image, bold): [0.4] * 6})
    page = show(small(NAMES, lagged=make_graphs(edges), same_step=pair))
    assert page.locator("#series option").all_text_contents() == NAMES
    assert forecast(page) == [6, 12]

    page.fill("#search", "<B>")
    assert forecast(page) == [1, 2]
    assert cells(page, "driver-rows") == [bond, "-0.8"]
    assert cells(page, "follower-rows") == []
    assert cells(page, "partner-rows") == [image, "0.4"]
    assert arrows(page)[-1].endswith("-0.8")

    page.press("#time", "Home")
    assert cells(page, "driver-rows") == []
    assert cells(page, "follower-rows") == [script, "0.5"]
    assert arrows(page)[-1].endswith("0.5")
    assert plotted(page, "change", "plot.layout.shapes[0].x0") == 0

    labels = page.locator("#drivers-plot .textpoint").all_text_contents()
    assert sorted(labels) == sorted(NAMES)
    ticks = page.locator("#change-plot .ytick text").all_text_contents()
    assert set(ticks) == {f"{source} → {target}" for source, target in edges}
    expect(page.locator("#ratio-plot .annotation")).to_have_text(bold)
    dot = page.locator("#drivers-plot .trace:last-child .point").first
    dot.hover(force=True)
    expect(page.locator("#drivers-plot .hovertext")).to_have_text(bold)
    # The last row and the last time of the heat map.
    area = page.locator("#change-plot .nsewdrag[data-subplot=xy]")
    box = area.bounding_box()
    area.click(position={"x": box["width"] - 9, "y": box["height"] - 9})
    expect(page.locator("#change-plot .hovertext")).to_have_text(
        f"{bond} → {bold}row 5: -0.8"
    )
    expect(page.locator("#time-label")).to_have_text("row 5")
    assert not page.locator("b, i, img, a").count()

    page.click("#driver-rows button")
    assert forecast(page) == [3, 6]
    expect(page.locator("#search")).to_have_value("")
    page.check("#own-edges")
    assert plotted(page, "change", "plot.data[1].z.length") == 1


def test_2000_series_stay_under_10_mb_and_can_be_used_on_a_phone(
    show, tmp_path
):
    found = large(2000, rows=2_000_000)
    page = show(found, width=380)
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert page.locator("#series option").count() == 2000
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.fill("#search", "nothing")
    expect(page.locator("#series")).to_have_text("No match")
    page.fill("#search", "00123")
    page.select_option("#series", label="sensor 001234")
    own = found.forecast.query("node == 'sensor 001234'")
    np.testing.assert_allclose(forecast(page), own["forecast"], 1e-6)
    edges = found.lagged.edges.query("target == 'sensor 001234'")
    edges = edges[edges["time"] == edges["time"].max()]
    strongest = edges.loc[edges["weight"].abs().idxmax(), "source"]
    assert cells(page, "driver-rows")[0] == strongest


def test_a_page_with_gaps_one_step_and_only_same_step_edges(show):
    found = small(
        history=pd.DataFrame({"a": np.nan, "b": [1.0, 1], "c": [2, np.nan]}),
        forecast=make_forecast("abc", [pd.NaT]),
        by_node=pd.DataFrame(np.nan, range(3), ["mae", "naive", "coverage"]),
        lagged=make_graphs({}),
        same_step=make_graphs({("a", "c"): [1] * 6, ("c", "a"): [1] * 6}),
    )
    page = show(found)
    assert cells(page, "partner-rows") == ["c", "1"]
    expect(page.locator("#drivers")).to_contain_text("“a” and “c” move")
    expect(page.locator("#record")).to_contain_text("no scored value")
    assert not page.locator("#change-plot").count()


def test_a_sign_has_the_colour_that_it_has_in_the_plots(show):
    edges = {("a", "c"): [0.8] * 6, ("b", "c"): [-0.5] * 6}
    page = show(small(lagged=make_graphs(edges)))
    colours = [SIGNS[1][0], SIGNS[-1][0]]
    lines = "plot.data.slice(0, -1).map(trace => trace.line.color)"
    assert plotted(page, "drivers", lines) == colours
    scale = plotted(page, "change", "plot.data[1].colorscale")
    assert [scale[-1][1], scale[0][1]] == colours


def test_each_method_has_its_own_colour(show):
    median = make_scores().query("method == 'seasonal'").assign(method="median")
    page = show(small(scores=pd.concat([make_scores(), median])))
    colours = plotted(page, "skill", "plot._fullData.map(t => t.line.color)")
    assert len(set(colours)) == 4


def test_the_keyboard_goes_on_from_a_tile_or_a_name(show):
    page = show(small())
    page.press("[data-to=change]", "Enter")
    page.keyboard.press("Tab")
    expect(page.locator("#own-edges")).to_be_focused()
    page.locator("#leader-rows button").last.press("Enter")
    assert forecast(page) == [2, 4]
    page.keyboard.press("Tab")
    expect(page.locator("#leader-rows button").first).to_be_focused()
    expect(page.locator("#time")).to_have_attribute("aria-valuetext", "row 5")


def test_the_picker_and_the_charts_agree_after_going_back(show):
    page = show(small())
    page.select_option("#series", label="a")
    page.press("#time", "Home")
    page.goto("about:blank")
    page.go_back()
    assert forecast(page)[0] == int(page.input_value("#series")) + 1
    expect(page.locator("#time-label")).to_have_text(
        f"row {page.input_value('#time')}"
    )


def test_the_picked_forecast_is_given_as_text(show):
    times = pd.date_range("2024", periods=8, freq="3h")
    history = small().history.set_axis(times[:6])
    page = show(
        small(history=history, forecast=make_forecast("abc", times[6:]))
    )
    answer = page.locator("#forecast .answer")
    expect(answer).to_contain_text("Over the next 6 hours, “c”")
    page.select_option("#series", label="b")
    expect(answer).to_have_text(
        "After the next 6 hours, “b” is forecast at 4 (90% interval 3 to 5)."
    )
    page.press("summary", "Enter")
    expect(page.locator("#forecast-rows")).to_be_visible()
    assert cells(page, "forecast-rows")[4:] == ["2024-01-01 21:00", *"435"]


def test_the_worst_series_are_named_even_if_none_loses(show):
    scores = {"mae": [1, 1.5, 0.5], "naive": 2, "coverage": [0.6, 0.9, 0.9]}
    page = show(small(by_node=pd.DataFrame(scores)))
    expect(page.locator("#trust .answer")).to_contain_text("loses on none")
    points = page.locator("#points")
    expect(points).to_contain_text("Weakest seriesb (error -25%), a")
    expect(points).to_contain_text("Lowest coverage“a”: 60%.")


def test_faint_edges_are_left_out_and_a_cut_list_says_so(show):
    nodes = list("abcdefghijk")
    edges = {(a, b): [0.1] * 6 for a in nodes[:8] for b in nodes if a != b}
    edges |= {("i", "k"): [3e-7] * 6, ("k", "a"): [0.48] * 5 + [0.0153]}
    page = show(small(nodes, lagged=make_graphs(edges)))
    assert cells(page, "driver-rows")[-2:] == ["0.1", "and 2 more"]
    assert cells(page, "follower-rows") == ["a", "0.02"]
    own = [text for text in arrows(page) if "k" in text]
    assert len(own) == 9 and len(arrows(page)) == 9 + 20


def test_a_bar_of_change_leads_to_the_graph_after_it(show):
    edges = {("a", "b"): [1] * 3 + [0] * 3, ("b", "c"): [0] * 3 + [1] * 3}
    page = show(small(lagged=make_graphs(edges)))
    page.locator("#change").evaluate("(part) => part.scrollIntoView()")
    page.locator("#change-plot .bars .point").nth(2).click(force=True)
    expect(page.locator("#time-label")).to_have_text("row 3")
    expect(page.locator("#drivers-plot")).to_be_in_viewport(ratio=1)
    assert cells(page, "change-rows") == ["a → b", "lost", "b → c", "new"]


def test_a_phone_has_step_buttons_dates_and_a_colour_key(show):
    times = pd.date_range("2024", periods=200, freq="h")
    edges = {("a", "b"): [1] * 100 + [-1] * 100}
    page = show(small(lagged=make_graphs(edges, times)), width=380)
    for button in ("later", "earlier", "earlier", "later"):
        page.click(f"#{button}")
    expect(page.locator("#time-label")).to_have_text("2024-01-09 06:00")
    assert page.locator("#time").bounding_box()["width"] > 200
    assert page.locator("#change-plot .xtick").count() > 1
    expect(page.locator("#change-plot .colorbar")).to_be_visible()


def test_a_gap_says_no_data_and_is_no_change(show):
    graphs = make_graphs({("a", "b"): [0, 1, 1, 0, 0, 1]})
    page = show(small(lagged=graphs._replace(gaps=[0, 3, 4])))
    expect(page.locator("#change .answer")).to_contain_text("is steady")
    assert plotted(page, "change", "[...plot.data[0].y]") == [0] * 5
    assert cells(page, "change-rows") == []
    page.click("#earlier")
    expect(page.locator("#time-label")).to_have_text("row 4 (no data)")


def test_the_headline_tells_of_a_change_that_lasted(show):
    weights = [1] * 4 + [-1] * 5 + [1, -1] * 3 + [1] * 4
    page = show(small(lagged=make_graphs({("a", "b"): weights}, range(19))))
    expect(page.locator("#change .answer")).to_have_text(
        "There was 1 sharp change. The last came between row 3 and row 4, when "
        "“a” → “b” went from 1 to -1. From row 8 to row 15 the graph went back "
        "and forth."
    )


def test_the_picked_forecast_is_explained(show):
    nodes = [*NAMES, "a", "z"]
    edges = [(1, "z", "edge", name, n + 1) for n, name in enumerate(nodes[:7])]
    parts = make_parts(
        *edges,
        (2, "z", "edge", NAMES[0], -9),
        (1, "z", "level", None, -20),
        (2, "z", "level", None, 24.5),
        (2, "z", "covariate", "<i>rain", 0.5012),
        (1, "a", "level", None, 7),
        (2, "a", "level", None, 14),
    )
    page = show(small(nodes, parts=parts), width=380)
    assert np.reshape(cells(page, "why-rows"), (-1, 3)).tolist() == [
        ["Its level", "-20", "24.5"],
        ["Covariate <i>rain", "0", "+0.5"],
        [f"Edge from {NAMES[0]}", "+1", "-9"],
        *([f"Edge from {nodes[n - 1]}", f"+{n}", "0"] for n in (7, 6, 5, 4)),
        ["Further edges", "+5", "0"],
        ["Forecast", "8", "16"],
    ]
    assert not page.locator("b, i, img").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.locator("#why-rows button").nth(1).press("Enter")
    assert cells(page, "why-rows") == [
        "Its level",
        "7",
        "14",
        "Forecast",
        "7",
        "14",
    ]
    expect(show(small()).locator("#why")).to_be_hidden()


def test_recent_changes_and_cells_set_aside_are_listed(show, monkeypatch):
    monkeypatch.setattr("keras_gnl.report.listings.MAX_LISTED", 2)
    changes = make_changes(
        (3, "a", "a", "spread", 0.04),
        (4, NAMES[0], "a", "appeared", 1e-9),
        (2, "b", "b", "level", 0.01),
    )
    spans = pd.DataFrame(
        [(NAMES[0], 1, 4, 4, "stuck"), ("a", 5, 5, 1, "wild")],
        columns=["node", "start", "end", "cells", "reason"],
    )
    found = small([NAMES[0], "a", "b"], changes=changes, set_aside=spans)
    page = show(found, width=380)
    for key in ("lately", "aside"):
        page.press(f"#{key} summary", "Enter")
        expect(page.locator(f"#{key}-rows")).to_be_visible()
    expect(page.locator("#lately summary")).to_contain_text("2 surest")
    assert cells(page, "lately-rows") == [
        *(f"{NAMES[0]} → a", "appeared", "row 4"),
        *("b", "level", "row 2"),
    ]
    expect(page.locator("#aside summary")).to_contain_text("5 cells in 2")
    assert cells(page, "aside-rows")[:4] == [
        *(NAMES[0], "stuck", "row 1", "row 4")
    ]
    assert not page.locator("b").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_the_keyboard_alone_tells_what_changed_at_a_time(show):
    edges = {("a", "b"): [1] * 4 + [0] * 2, ("b", "c"): [1] * 6}
    page = show(small(lagged=make_graphs(edges)))
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Tab", "ArrowLeft"):
        page.keyboard.press(key)
    assert cells(page, "change-rows") == ["a → b", "lost"]
    expect(page.locator("#time")).to_have_attribute("aria-valuetext", "row 4")
