import numpy as np
import pytest

import keras_gnl as gnl
from tests.rewired import rewired
from tests.tables import fit_start

STEADY = rewired(4000)


@pytest.fixture(scope="module")
def forecaster():
    return fit_start(STEADY[:2000])


def listed(changes):
    return set(zip(changes.source, changes.target, changes.change, strict=True))


def test_a_replaced_edge_is_named_and_dated(forecaster):
    table = rewired(2420, during=range(2300, 2420))
    changes = forecaster.changes(table)
    assert list(changes) == ["time", "source", "target", "change", "p_value"]
    assert listed(changes) == {("a", "b", "vanished"), ("c", "b", "appeared")}
    assert np.abs(table.index.get_indexer(changes.time) - 2300).max() <= 40
    assert changes.p_value.max() < 0.05


def test_an_unchanged_network_raises_no_alarm(forecaster):
    assert forecaster.changes(STEADY).empty
    assert forecaster.changes(STEADY[:2000]).empty


@pytest.mark.parametrize(
    "change, alter",
    [("level", lambda b: b + 4), ("spread", lambda b: 3 * b - 100)],
)
def test_a_series_that_leaves_its_range_is_named(forecaster, change, alter):
    table = STEADY[:2400].copy()
    table.iloc[2200:, 1] = alter(table.iloc[2200:, 1])
    changes = forecaster.changes(table).query("source == target")
    assert ("b", "b", change) in listed(changes)
    assert np.abs(table.index.get_indexer(changes.time) - 2200).max() <= 40


def test_a_cycle_that_two_series_come_to_share_is_no_edge(forecaster):
    table, wave = STEADY.copy(), np.sin(np.arange(2000) * np.pi / 20)
    table.iloc[2000:, [3, 6]] += 1.5 * wave[:, None]
    assert forecaster.changes(table).query("source != target").empty


def test_a_report_says_that_the_graph_no_longer_holds(forecaster):
    page = gnl.Report(forecaster, rewired(2400, during=range(2100, 2400))).html
    assert "The graph no longer holds" in page and "It is steady" not in page
    assert "“a” drives “b” most" not in page
