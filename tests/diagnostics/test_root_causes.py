"""Faults are traced to where they began."""

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.data.covariates import adjacency_links
from keras_gnl.data.schema import MAX_SOURCES, Schema
from keras_gnl.events import Detector
from tests.tables import noise

QUICK = {"max_minutes": 0, "verbose": 0}
NAMES, START = list("abcdefg"), 800


def chains(*faults, seed=0):
    """a drives b drives c, one row later, and d drives e within the row.

    Each link amplifies. g follows f only beyond f's usual range. A fault is a
    node, its rows after `START`, and its size.
    """
    shocks = noise(START + 100, NAMES).to_numpy().copy()
    shocks[START:] = np.random.default_rng(seed).standard_normal((100, 7))
    for node, rows, size in faults:
        shocks[START + np.array(rows), NAMES.index(node)] += size
    for before, row in zip(shocks[:-1], shocks[1:], strict=True):
        row += 0.3 * before
        row[1:3] += 2 * before[:2]
        row[4] += 2 * row[3]
        row[6] += 2 * row[5] * (row[5] > 5)
    return pd.DataFrame(shocks, columns=NAMES)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    links = pd.DataFrame({"source": ["f"], "target": ["g"]})
    path = tmp_path_factory.mktemp("causes") / "model.keras"
    gnl.Forecaster(window=12).fit(chains()[:START], links, **QUICK).save(path)
    return gnl.load(path)


@pytest.mark.parametrize("target", [None, "last"])
@pytest.mark.parametrize(
    ("origin", "last", "rows", "size"),
    [
        ("a", "c", [30], 9),
        ("a", "c", [30], -1e4),
        ("b", "c", [30], 9),
        ("a", "c", range(30, 100), 1.5),
        ("d", "e", [30], 12),
        ("e", "e", range(30, 100), -2),
        ("f", "g", range(30, 34), 15),
        ("g", "g", [30], 15),
    ],
)
def test_the_origin_is_named_first(model, origin, last, rows, size, target):
    for seed in range(3):
        table = chains((origin, rows, size), seed=seed)
        found = model.root_causes(table, START, target=target and last)
        assert list(found) == ["node", "score", "time"] and len(found) == 7
        assert found["node"][0] == origin
        assert abs(found["time"][0] - START - 30) <= len(rows) // 10


def test_a_target_or_an_end_leaves_other_faults_out(model):
    table = chains(("a", [10], 15), ("d", [60], 40))
    assert list(model.root_causes(table, START)["node"][:2]) == ["d", "a"]
    assert model.root_causes(table, START, target="c")["node"][0] == "a"
    assert model.root_causes(table, START, START + 50)["node"][0] == "a"
    assert model.root_causes(chains(), START)["score"].max() < 5


def test_a_few_rows_gaps_and_runs_will_do(model):
    table = chains(("a", [2], 20))[START : START + 5]
    table["d"] = np.nan
    found = model.root_causes([table, table[:4]], START)
    first = found.groupby("run").first()
    assert list(first["node"]) == ["a", "a"]
    assert list(first["time"]) == [START + 2] * 2
    with pytest.raises(ValueError, match="'d' has no value in the span"):
        model.root_causes(table, START, target="d")
    with pytest.raises(ValueError, match="`target` must be one of"):
        model.root_causes(table, START, target="z")


def test_any_model_names_what_it_missed():
    table = chains(("c", [30], 40))
    linear = gnl.Forecaster(window=4, model="linear").fit(
        table[:START], **QUICK
    )
    assert linear.root_causes(table, START).iloc[0, ::2].tolist() == ["c", 830]


def test_a_detector_blames_the_origin_for_the_echo(model):
    detector = Detector(model).fit(chains()[:START])
    found = detector.detect(chains(("a", [30], 200)), START + 30).network[:3]
    assert found["alarm"].all() and list(found["nodes"]) == [["a"]] * 3


def test_the_strongest_given_links_are_kept_by_name():
    table = noise(3, [f"n{number}" for number in range(30)])
    weights = np.arange(30.0)[:, None] * np.ones(30)
    dense = pd.DataFrame(weights, table.columns, table.columns)
    schema = Schema.infer(table)
    schema = schema.with_links(adjacency_links(dense, schema.nodes))
    source, target = schema.links()
    assert sorted(source[target == 0]) == list(range(30 - MAX_SOURCES, 30))
    fewer = schema.with_nodes_of(schema.runs(table[["n0", "n29"]]))
    assert fewer.links().tolist() == [[1], [0]]
