from functools import partial

import numpy as np
import pandas as pd
import pytest

from keras_gnl.events import Detector, Warner, base
from keras_gnl.events.detector import ResidualStats
from tests.events.planted import by_method, linear
from tests.tables import hours, noise

UNITS = [1e-3, 1, 1, 1e3]
TABLE = noise(2000, "abcd", index=hours(2000))
TABLE["c"] = TABLE["b"] + 0.1 * TABLE["c"]
TABLE *= UNITS
TIMES = TABLE.index


@pytest.fixture(scope="module")
def forecaster():
    return linear(TABLE[:1600])


@pytest.fixture(scope="module")
def detector(forecaster):
    return Detector(forecaster, rate=0.02).fit(TABLE[:1600])


@pytest.fixture(scope="module")
def shocked():
    table = TABLE.copy()
    table.iloc[1700] = np.multiply([9, 0, 0, -12], UNITS)
    table.iloc[1800] = [-9e-3, np.nan, 0, 0]
    table.iloc[1850] = np.nan
    table.iloc[1900] = [0, 2, -2, 0]
    return table


def test_shocks_are_detected_and_their_nodes_named(detector, shocked):
    nodes, network = detector.detect(shocked, TIMES[1600])
    named = network.set_index("time")["nodes"]
    assert named[TIMES[1700]] == ["d", "a"] and named[TIMES[1800]] == ["a"]
    assert named[TIMES[1850]] == [] and network["score"].isna().sum() == 1
    # Neither value is far out, but the two never part like this.
    assert named[TIMES[1900]] in (["b"], ["c"])
    assert not nodes[nodes["time"] == TIMES[1900]]["alarm"].any()
    assert network["alarm"].mean() < 0.06


def test_thresholds_come_from_validation_rows(detector):
    nodes, network = detector.detect(TABLE[:1600], TIMES[1400])
    assert len(network) == 200 and network["alarm"].sum() == 4
    assert nodes.groupby("time")["alarm"].any().sum() == 4


def test_one_side_ignores_the_other(forecaster, shocked):
    detector = Detector(forecaster, side="high").fit(TABLE[:1600])
    named = detector.detect(shocked).network.set_index("time")["nodes"]
    assert named[TIMES[1700]] == ["a"] and named[TIMES[1800]] == []


def test_scores_against_a_list_of_events(detector, shocked):
    events = pd.DataFrame(
        {"time": TIMES[[10, 1700, 1700, 1800]], "node": list("aada")}
    )
    scores = detector.evaluate(shocked, events, TIMES[1600])
    assert by_method(scores, "tpr").to_dict() == {"model": 1, "never": 0}
    assert by_method(scores, "count")["model"] == 400 * 4 - 5
    assert by_method(scores, "events", "network")["model"] == 2
    with pytest.raises(ValueError, match="4 events are at no row or node"):
        detector.evaluate(shocked, events.assign(node="z"), TIMES[1600])


def test_a_file_gives_the_same_detections(detector, shocked, tmp_path):
    detector.save(tmp_path / "detector.npz")
    loaded = Detector.load(tmp_path / "detector.npz")
    assert loaded.detect(shocked).nodes.equals(detector.detect(shocked).nodes)


def test_too_many_nodes_are_refused_before_any_work(forecaster, monkeypatch):
    monkeypatch.setattr(base, "MAX_NODES", 3)
    for kind in (Detector, partial(Warner, above=1)):
        with pytest.raises(ValueError, match="at most 3 series.*Received: 4"):
            kind(forecaster)


def test_missing_nodes_are_left_out_of_the_distance():
    random = np.random.default_rng(0)
    usual = random.normal(size=(500, 5)) @ random.normal(size=(5, 5))
    residuals = ResidualStats.fit(usual, "both")
    row, seen = usual[:1].copy(), [0, 2, 3]
    row[0, [1, 4]] = np.nan
    standard = ((row[0] - usual.mean(0)) / usual.std(0))[seen]
    shrunk = 0.9 * np.corrcoef(usual[:, seen].T) + 0.1 * np.eye(3)
    wanted = np.sqrt(standard @ np.linalg.solve(shrunk, standard) / 3)
    assert residuals.scores(row)[1] == pytest.approx([wanted])
