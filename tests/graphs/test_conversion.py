"""Graphs for networkx, and GraphML files."""

import hypothesis
import hypothesis.strategies as st
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from keras_gnl.graphs.conversion import to_networkx, write_graphml

DAYS = pd.date_range("2024-01-01", periods=3, tz="Europe/Amsterdam")
GRAPH = pd.DataFrame(
    {
        "time": DAYS[[0, 0, 2]],
        "source": ["a", "c", "a"],
        "target": ["b", "b", "b"],
        "weight": np.float32([0.5, -0.25, 0.75]),
        "lag": [1, 2, 1],
        "sign": [1, -1, 0],
    }
)
EDGES = pd.DataFrame(
    {
        "source": [7, 8, 7, 9],
        "target": [8, 7, 9, 7],
        "strength": [0.5, 0.5, 0.1, 0.1],
        "selected": [True, True, False, False],
    }
)


def test_a_graph_keeps_every_row_and_its_direction():
    graph = to_networkx(GRAPH)
    assert type(graph) is nx.MultiDiGraph
    back = nx.to_pandas_edgelist(graph).sort_values(["time", "source"])
    assert back[list(GRAPH)].values.tolist() == GRAPH.values.tolist()


def test_one_time_keeps_all_nodes():
    graph = to_networkx(GRAPH, time="2024-01-03")
    assert type(graph) is nx.DiGraph and set(graph) == set("abc")
    assert list(graph.edges(data="weight")) == [("a", "b", 0.75)]
    assert to_networkx(GRAPH, DAYS[2].tz_convert("UTC")).size() == 1
    assert to_networkx(GRAPH, time="2024-01-02").size() == 0
    assert len(to_networkx(GRAPH[:0], time="2024-01-02")) == 0


def test_edges_listed_both_ways_are_undirected():
    graph = to_networkx(EDGES)
    assert type(graph) is nx.Graph and list(graph) == [7, 8, 9]
    assert list(graph.edges(data=True)) == [(7, 8, {"strength": 0.5})]
    assert to_networkx(EDGES.assign(strength=[4, 3, 2, 1])).is_directed()
    back = GRAPH.rename(columns={"source": "target", "target": "source"})
    mirrored = pd.concat([GRAPH, back])
    assert to_networkx(mirrored).is_directed()
    same_step = to_networkx(mirrored.drop(columns=["lag", "sign"]))
    assert type(same_step) is nx.MultiGraph and same_step.size() == 3


def test_runs():
    runs = GRAPH.assign(run=["x", "y", "y"])
    assert to_networkx(runs).size() == 3
    assert list(to_networkx(runs, DAYS[0], "y").edges) == [("c", "b")]
    with pytest.raises(ValueError, match="`run` must be one of 'x', 'y'"):
        to_networkx(runs, DAYS[0])


def test_refusals():
    with pytest.raises(ValueError, match="Expected.*Received: the columns"):
        to_networkx(GRAPH.drop(columns="weight"))
    with pytest.raises(ValueError, match="Row 1 has no weight"):
        to_networkx(GRAPH.assign(weight=[1, None, 1]))
    with pytest.raises(ValueError, match="has no times"):
        to_networkx(EDGES, time=3)
    with pytest.raises(ValueError, match="a label like 2024-01-01"):
        to_networkx(GRAPH, time=3)
    strided = GRAPH.iloc[[0] * 5].assign(time=range(0, 50, 10))
    with pytest.raises(ValueError, match="skips the time 13.*nearest.* 10"):
        to_networkx(strided, time=13)


def test_graphml_holds_times_and_numbers(tmp_path):
    write_graphml(GRAPH, tmp_path / "graph.graphml")
    graph = nx.read_graphml(tmp_path / "graph.graphml")
    assert graph.is_directed() and graph.size() == 3
    assert graph["c"]["b"][1] == {
        "time": "2024-01-01T00:00:00+01:00",
        "weight": -0.25,
        "lag": 2,
        "sign": -1,
    }
    write_graphml(EDGES, tmp_path / "edges.graphml")
    graph = nx.read_graphml(tmp_path / "edges.graphml")
    assert not graph.is_directed() and list(graph.edges) == [("7", "8")]


@hypothesis.given(
    st.lists(
        st.text("$_<>&\"' \né東7", min_size=1),
        min_size=2,
        max_size=2,
        unique=True,
    )
)
def test_any_names_come_back_from_graphml(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("names") / "graph.graphml"
    write_graphml(GRAPH[:1].assign(source=names[0], target=names[1]), path)
    assert list(nx.read_graphml(path).edges()) == [tuple(names)]


def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "graph.graphml"
    path.write_text("old")
    with pytest.raises(ValueError, match="control character"):
        write_graphml(GRAPH.assign(target="b\x01"), path)

    def fill_the_disk(graph, draft, **options):
        draft.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(nx, "write_graphml", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_graphml(GRAPH, path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
