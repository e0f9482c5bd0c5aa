"""Tests of reading graphs and features of nodes."""

import numpy as np
import pandas as pd
import pytest

from keras_gnl.io.reading import read_adjacency, read_links, read_static


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "nodes.csv").write_text(text, "utf-8")
        return tmp_path / "nodes.csv"

    return write


@pytest.mark.parametrize(
    "text, weights",
    [
        ("source,target,weight\n007,NA,0.5\nNA,NA,2\n", [[0, 0.5], [0, 2]]),
        ("Target;Source\nNA;007\n", [[0, 1], [0, 0]]),
        (",source,target\n0,007,NA\n", [[0, 1], [0, 0]]),
        (";NA;007\n007;0,5;0\nNA;2;3\n", [[0, 0.5], [3, 2]]),
    ],
)
def test_graphs_have_sources_in_rows(save, text, weights):
    matrix = read_adjacency(save(text))
    assert list(matrix.index) == list(matrix) == ["007", "NA"]
    assert (matrix.index.name, matrix.columns.name) == ("source", "target")
    np.testing.assert_array_equal(matrix, weights)


@pytest.mark.parametrize(
    "text, message",
    [
        ("source,target\na,b\na,b\n", "line 3.*repeats"),
        ("source,target,weight\na,b,\n", "line 2.*not a weight"),
        (",a,b\na,0,1\nc,1,0\n", "only one of them: 'b', 'c'"),
        ("source,target,km\na,b,3\n", "also: 'km'"),
        ("source,target\na b,c\nc,a\u00a0b\n", "line 3.*looks like"),
        ("1,0\n0,1\n", "same names"),
    ],
)
def test_malformed_graphs(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_adjacency(save(text))


def test_a_large_graph_stays_a_list(save):
    rows = "".join(f"a{i},b{i}\n" for i in range(20_000))
    path = save("source,target\n" + rows)
    assert read_links(path).iloc[-1].tolist() == ["a19999", "b19999", 1]
    with pytest.raises(ValueError, match="`read_links`"):
        read_adjacency(path)


@pytest.mark.parametrize(
    "text",
    [
        "id,km,kind\n007,1200.5,ramp\nNA,n/a,\n",
        "Roads\n\nkm;Node;kind\n1.200,5;007; ramp\n;;\n;NA;\n",
        ",node,km,kind\n0,007,1200.5,ramp\n1,NA,,\n",
    ],
)
def test_features_are_numbers_or_text(save, text):
    static = read_static(save(text))
    assert list(static.index) == ["007", "NA"]
    assert static.loc["007"].tolist() == [1200.5, "ramp"]
    assert static.loc["NA"].isna().all()
    assert list(pd.get_dummies(static)) == ["km", "kind_ramp"]


def test_a_stray_word_does_not_turn_numbers_into_kinds(save):
    with pytest.raises(ValueError, match="line 4, column 'km': 'c. 3'"):
        read_static(save("id,km\na,1\nb,2\nc,c. 3\n"))
