import json
import re
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from tests.data import publisher
from tests.manual import ROOT, blocks


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "new" / "cache"


@pytest.fixture(autouse=True)
def host(cache):
    with publisher.publishing(cache) as server:
        yield server


def test_los_loop_has_dates_and_a_labelled_graph_without_self_links():
    table, adjacency = gnl.datasets.los_loop()
    pd.testing.assert_frame_equal(
        table.reset_index(drop=True), publisher.speeds()
    )
    assert table.index[0] == pd.Timestamp("2012-03-01 00:00")
    assert table.index[-1] == pd.Timestamp("2012-03-07 23:55")
    assert list(adjacency.index) == list(adjacency) == list(table)
    np.testing.assert_array_equal(adjacency, publisher.roads() - np.eye(10))


def test_exchange_rates_keep_their_first_row_and_get_no_dates():
    table, adjacency = gnl.datasets.exchange_rate()
    np.testing.assert_array_equal(table, publisher.rates())
    assert list(table)[:2] == ["AUD", "GBP"] and adjacency is None
    assert table.index.equals(pd.RangeIndex(300))


def test_chickenpox_is_named_by_number_and_its_edges_keep_their_direction(host):
    table, adjacency = gnl.datasets.chickenpox()
    assert list(table) == ["BACS", "HEVES", "PEST"]
    given = json.loads(host.files["chickenpox.json"])
    assert table.to_numpy().tolist() == given["FX"]
    links = adjacency.stack()
    assert links[links != 0].to_dict() == {
        ("BACS", "HEVES"): 1,
        ("PEST", "BACS"): 1,
    }


def test_a_file_is_downloaded_once_from_a_fixed_commit(host, cache):
    first = gnl.datasets.chickenpox()
    assert gnl.datasets.chickenpox().table.equals(first.table)
    (path,) = host.asked
    assert re.fullmatch(r"/\w+/\w+/[0-9a-f]{40}/dataset/chickenpox.json", path)
    assert [file.name for file in cache.iterdir()] == ["chickenpox.json"]


def test_a_file_put_in_the_cache_by_hand_needs_no_network(host, cache):
    host.close()
    cache.mkdir(parents=True)
    (cache / "chickenpox.json").write_bytes(host.files["chickenpox.json"])
    assert gnl.datasets.chickenpox().table.shape == (120, 3)


def test_a_damaged_file_is_reported_and_replaced(host, cache):
    sound = gnl.datasets.chickenpox()
    (cache / "chickenpox.json").write_text("{")
    with pytest.warns(UserWarning, match="chickenpox.json is damaged") as said:
        assert gnl.datasets.chickenpox().table.equals(sound.table)
    assert said[0].filename == __file__ and len(host.asked) == 2


def test_a_damaged_file_is_not_read_when_there_is_no_network(host, cache):
    gnl.datasets.chickenpox()
    host.close()
    (cache / "chickenpox.json").write_text("{")
    with (
        pytest.warns(UserWarning, match="is damaged"),
        pytest.raises(OSError, match="Could not download"),
    ):
        gnl.datasets.chickenpox()


def test_a_download_with_the_wrong_checksum_is_not_kept(host, cache):
    host.files["chickenpox.json"] = b"<html>Please log in</html>"
    with pytest.raises(OSError, match="chickenpox.json has the wrong checksum"):
        gnl.datasets.chickenpox()
    assert not list(cache.iterdir())


def test_no_network_names_the_address_and_where_to_put_the_file(host, cache):
    host.close()
    with pytest.raises(OSError, match="Check the network") as caught:
        gnl.datasets.los_loop()
    assert f"/data/los_speed.csv to {cache}" in str(caught.value)
    assert not list(cache.iterdir())


def test_a_file_that_the_host_lacks_gives_its_status(host):
    host.files.clear()
    with pytest.raises(OSError, match="Could not download .* 404"):
        gnl.datasets.exchange_rate()


def test_loading_needs_no_keras():
    script = f"""
import sys
import keras_gnl as gnl
gnl.datasets.HOST = {gnl.datasets.HOST!r}
gnl.datasets.FILES = {gnl.datasets.FILES!r}
gnl.datasets.chickenpox()
assert not {{"keras", "tensorflow"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_manual_reads_metr_la(tmp_path, monkeypatch):
    """Its blocks are marked `py`, since they need the stand-in host."""
    monkeypatch.chdir(tmp_path)
    fit = gnl.Forecaster.fit
    monkeypatch.setattr(
        gnl.Forecaster,
        "fit",
        lambda self, table, graph: fit(self, table[:100], graph, max_minutes=0),
    )
    times = pd.date_range("2012-03-01", periods=100, freq="5min", unit="ns")
    values = publisher.speeds().to_numpy(copy=True)[:100]
    values[5, 1] = 0
    with h5py.File("metr-la.h5", "w") as file:
        file["df/block0_items"] = np.array(publisher.SENSORS, "S")
        file["df/axis1"] = times.asi8
        file["df/block0_values"] = values
    names = {}
    exec(blocks(ROOT / "docs/datasets.md", "py"), names)
    table = names["table"]
    assert table.index.equals(times)
    assert np.argwhere(table.isna()).tolist() == [[5, 1]]
    assert names["forecaster"].nodes == publisher.SENSORS
