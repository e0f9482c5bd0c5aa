"""What the plots draw, read back from their artists."""

import tracemalloc

import hypothesis
import hypothesis.strategies as st
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from keras_gnl import plots
from keras_gnl.plots import networks

mpl.use("agg")
pytestmark = pytest.mark.filterwarnings("error")

NAMES = [r"$\x$", "_b<", "Ζεύς", 7]
A, B, C, D = NAMES
HOURS = pd.date_range("2024-01-01", periods=40, freq="h", tz="Asia/Tokyo")
TABLE = pd.DataFrame(
    np.random.default_rng(0).normal(size=(40, 4)), HOURS, NAMES
)
# No edge at all holds from hour 20 to hour 29.
GRAPH = pd.DataFrame(
    [(time, A, B, 0.8, 1, 1) for time in HOURS[:20]]
    + [(time, C, B, -0.4, 1, -1) for time in HOURS[30:]]
    + [(time, D, A, 0.6, 2, 0) for time in HOURS[30:]],
    columns=["time", "source", "target", "weight", "lag", "sign"],
)
EDGES = pd.DataFrame(
    [
        (A, B, 0.5, True),
        (B, A, 0.5, True),
        (A, C, 0.1, False),
        (C, A, 0.1, False),
    ],
    columns=["source", "target", "strength", "selected"],
)
EPISODES = pd.DataFrame(
    {
        "start": HOURS[[0, 10, 25]],
        "end": HOURS[[9, 24, 39]],
        "regime": [0, 1, 0],
    }
)
POINTS = pd.DataFrame({"x": [0, 1, 1, 0], "y": [0, 0, 1, 1]}, map(str, NAMES))
PLOTS = {
    "heat_map": lambda graph, **more: plots.heat_map(graph, **more),
    "heat_maps": lambda graph, **more: plots.heat_maps(TABLE, graph, **more)[0],
    "edge_weights": lambda graph, **more: plots.edge_weights(graph, **more),
    "network": lambda graph, **more: plots.network(graph, **more),
    "regimes": lambda graph, **more: plots.regimes(
        EPISODES[: len(graph)], TABLE, **more
    ),
}


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")  # Examples that ran earlier leave theirs open.
    yield
    plt.close("all")


def texts(ax):
    return " ".join(
        text.get_text() for text in ax.figure.findobj(mpl.text.Text)
    )


def cells(ax):
    """Returns the hue of each coloured cell by its row and column."""
    image = np.asarray(ax.images[0].get_array())
    redness = np.sign(np.round(image[..., 0] - image[..., 2], 2))
    return {
        (row, column): ("grey", "red", "blue")[int(redness[row, column])]
        for row, column in np.argwhere(image.min(axis=-1) < 0.95).tolist()
    }


@pytest.mark.parametrize("name", PLOTS)
def test_names_are_drawn_as_text_on_the_given_axes(name):
    _, (left, right) = plt.subplots(1, 2, figsize=(12, 6))
    assert PLOTS[name](GRAPH, ax=right) is right
    right.figure.draw_without_rendering()
    assert all(str(node) in texts(right) for node in NAMES)
    assert not left.has_data() and len(plt.get_fignums()) == 1
    assert all(ax.get_position().x0 > 0.5 for ax in left.figure.axes[1:])


@pytest.mark.parametrize("name", PLOTS)
def test_an_empty_table_says_so(name):
    ax = PLOTS[name](GRAPH[:0])
    ax.figure.draw_without_rendering()
    assert " listed" in texts(ax)


def test_heat_maps_have_sources_as_rows_and_signs_as_colours():
    times = ["2024-01-01 05:00", HOURS[25], HOURS[35]]
    top, early, none, late = plots.heat_maps(TABLE, GRAPH, times)
    assert cells(early) == {(0, 1): "red"} and not cells(none)
    assert cells(late) == {(2, 1): "blue", (3, 0): "grey"}
    assert early.get_title() == "(a) 2024-01-01 05:00"
    assert [line.get_xdata()[0] for line in top.lines[4:]] == list(
        HOURS[[5, 25, 35]]
    )


def test_heat_maps_follow_the_tables_nodes_and_runs():
    runs = pd.concat([GRAPH[:20].assign(run=0), GRAPH[20:].assign(run=1)])
    tables, ax = [TABLE[[B, C]]] * 3, plt.figure().add_axes((0, 0, 1, 1))
    _, only = plots.heat_maps(tables, runs, HOURS[35], run=1, ax=ax)
    assert cells(only) == {(1, 0): "blue"}
    assert not cells(plots.heat_maps(tables, runs, HOURS[35], run=2)[1])


def test_a_heat_map_of_edges_shows_the_selected():
    ax = plots.heat_map(EDGES, nodes=[C, B, A])
    assert cells(ax) == {(1, 2): "grey", (2, 1): "grey"}
    assert not ax.get_xlabel()


def test_weights_are_zero_where_an_edge_is_off():
    line = plots.edge_weights(GRAPH, [(C, B)], times=HOURS).lines[0]
    assert line.get_ydata().tolist() == [0] * 30 + [-0.4] * 10
    ax = plots.edge_weights(GRAPH)
    np.testing.assert_array_equal(
        ax.lines[0].get_ydata(), [0.8] * 20 + [np.nan] + [0] * 10
    )
    assert f"7 → {A} (no sign)" in texts(ax)


def test_an_undirected_edge_is_drawn_once_and_without_a_head():
    graph = EDGES[:2].rename(columns={"strength": "weight"}).assign(time=0)
    assert len(plots.edge_weights(graph).get_legend().get_texts()) == 1
    (line,) = plots.network(EDGES).patches
    assert line.get_arrowstyle().arrow == "-"


def test_arrows_run_from_source_to_target_on_the_coordinates():
    ax = plots.network(GRAPH, HOURS[0], POINTS)
    (arrow,) = ax.patches
    assert arrow.get_arrowstyle().arrow == "-|>"
    tail, head = arrow.get_path().vertices[[0, 2]]
    np.testing.assert_allclose([tail, head], [(0, 0), (1, 0)], atol=0.1)


def test_degrees_of_longitude_shrink_with_latitude():
    degrees = pd.DataFrame(
        {"node": NAMES, "longitude": range(4), "latitude": 60.0}
    )
    ax = plots.network(GRAPH, coordinates=degrees)
    assert ax.get_aspect() == pytest.approx(2)


def test_many_nodes_are_thinned_and_the_plot_says_so():
    nodes = np.arange(70)
    ring = pd.DataFrame(
        {
            "time": 0,
            "source": nodes,
            "target": np.roll(nodes, 1),
            "weight": nodes + 1,
        }
    )
    ax = plots.network(ring, most_edges=50)
    assert len(ax.patches) == 50 and 0 < len(ax.texts) <= 15
    assert ax.get_title() == "the strongest 50 of 70 edges"
    top, below = plots.heat_maps(np.ones((3, 70)), ring)
    assert len(below.get_xticks()) < 40 and "median of 70" in texts(top)


def test_a_large_graph_costs_its_edges_and_not_its_pairs():
    nodes = np.arange(30_000)  # One matrix of their pairs takes 7 GB.
    graph = pd.DataFrame(
        {"time": 0, "source": nodes[1:], "target": nodes[1:] // 8}
    ).assign(weight=1 / nodes[1:])
    tracemalloc.start()
    try:
        tree, dots = plots.network(graph, most_edges=20), plots.heat_map(graph)
        assert tracemalloc.get_traced_memory()[1] < 1e8
    finally:
        tracemalloc.stop()
    assert len(tree.patches) == 20 and tree.texts[0].get_text() == "0"
    assert tree.collections[0].get_offsets()[:, 0].count() == 21
    assert dots.collections[0].get_offsets()[-1].tolist() == [0, 1]
    assert dots.get_ylim() == (len(nodes) - 0.5, -0.5)


def test_episodes_meet_and_share_their_regimes_colour():
    first, second, third = plots.regimes(EPISODES).patches
    assert first.get_facecolor() == third.get_facecolor()
    assert first.get_facecolor() != second.get_facecolor()
    assert first.get_y() == third.get_y() > second.get_y()
    assert first.get_x() + first.get_width() == pytest.approx(
        second.get_x(), abs=1e-6
    )
    runs = pd.concat([EPISODES.assign(run="x"), EPISODES.assign(run="y")])
    labels = plots.regimes(runs).get_yticklabels()
    assert [label.get_text() for label in labels] == ["x", "y"]


@hypothesis.given(
    st.lists(st.tuples(*[st.integers(0, 3)] * 2), min_size=2, max_size=9)
)
def test_spread_points_never_coincide(points):
    moved = networks.spread(np.array(points, float))
    gaps = np.linalg.norm(moved[:, None] - moved, axis=-1)
    assert gaps[np.triu_indices(len(points), 1)].min() > 0.05
    assert np.abs(moved - points).max() < 1


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.network(TABLE), "Expected a DataFrame with the col"),
        (lambda: plots.edge_weights(EDGES), "`time, source, target, weight`"),
        (lambda: plots.regimes(GRAPH), "`start, end, regime`"),
        (lambda: plots.heat_map(GRAPH, "noon"), "a label like 2024-01-01"),
        (lambda: plots.heat_map(GRAPH, nodes=["z"]), "no edge at any of 'z'"),
        (lambda: plots.heat_maps(TABLE, GRAPH, ["2030"]), "no row at 2030"),
        (lambda: plots.heat_maps(TABLE, GRAPH, HOURS), "1 to 8 times"),
        (lambda: plots.heat_maps([TABLE] * 2, GRAPH), "`run` must be one of"),
        (
            lambda: plots.heat_maps(TABLE, GRAPH[:20:4], HOURS[1]),
            "stride skips",
        ),
        (lambda: plots.edge_weights(GRAPH, (A, B)), r"\(source, target\)"),
        (lambda: plots.edge_weights(GRAPH, [(A, "z")]), "the node 'z'"),
        (lambda: plots.network(GRAPH, None, POINTS[:3]), "lacks the nodes '7'"),
        (lambda: plots.network(GRAPH, None, TABLE), "`longitude, latitude`"),
    ],
)
def test_refusals_name_the_cause_and_leave_no_figure(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not plt.get_fignums()


def forecasts(origins, steps):
    rows = [
        (HOURS[at], HOURS[at + step], step, node, step, -5, 5, at)
        for at in origins
        for step in steps
        for node in NAMES
    ]
    columns = "origin time step node forecast lower upper actual"
    return pd.DataFrame(rows, columns=columns.split())


def test_a_forecast_follows_the_rows_before_it():
    ahead = forecasts([29], [1, 2, 3]).drop(columns="actual")
    ax = plots.forecast(ahead, TABLE[:30], node="7")
    ax.figure.draw_without_rendering()
    forecast, history = ax.lines
    assert forecast.get_ydata().tolist() == [1, 2, 3]
    np.testing.assert_allclose(history.get_ydata(), TABLE[D][:30])
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {-5, 5}


def test_a_backtest_is_drawn_at_one_step():
    backtest = forecasts(range(10, 20), [1, 2])
    ax = plots.forecast(backtest, step=2)
    ax.figure.draw_without_rendering()
    forecast, actual = ax.lines
    assert set(forecast.get_ydata()) == {2} and ax.get_ylabel() == A
    assert actual.get_ydata().tolist() == list(range(10, 20))
    with pytest.raises(ValueError, match="`step` must be one of 1, 2"):
        plots.forecast(backtest, step=3)
