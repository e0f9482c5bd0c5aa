"""Times with a UTC offset keep their local clock when the clocks change."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

from keras_gnl import read_table
from keras_gnl.data.calendar import wall_clock
from keras_gnl.data.schema import Schema
from tests.tables import fit_start, mae, noise

ZONES = [
    "America/Toronto",
    "America/Santiago",
    "Australia/Adelaide",
    "Australia/Lord_Howe",
    "Europe/Lisbon",
    "Europe/Oslo",
]


def rows(start, zone, count=240, freq="h"):
    index = pd.date_range(start, periods=count, freq=freq, tz=zone)
    return noise(count, index=index)


def with_offset(table):
    return table.tz_convert(datetime.timezone(table.index[0].utcoffset()))


def saved(table):
    config = json.dumps(Schema.infer(table).get_config())
    return Schema.from_config(json.loads(config))


def check_clock(panel, *tables):
    local = np.concatenate([wall_clock(table.index) for table in tables])
    np.testing.assert_array_equal(panel.clock[panel.rows()], local / 1e6)
    assert list(panel.labels[panel.rows()]) == [
        time for table in tables for time in table.index
    ]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("months", [("01", "07"), ("07", "01")])
@pytest.mark.parametrize("freq, count", [("h", 240), ("D", 30)])
def test_another_season_keeps_its_clock(zone, months, freq, count):
    first, later = (
        rows(f"{year}-{month}-05", zone, count, freq)
        for year, month in zip((2023, 2024), months, strict=True)
    )
    schema = saved(with_offset(first))
    check_clock(schema.encode(with_offset(later), 2), later)
    check_clock(schema.encode(later, 2), later)
    runs = [with_offset(first), with_offset(later)]
    check_clock(schema.encode(runs, 2), first, later)
    check_clock(saved(runs).encode(runs, 2), first, later)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("freq, count", [("h", 9000), ("D", 400)])
def test_a_file_may_cross_the_changes(zone, freq, count, tmp_path):
    table = rows("2024-01-05 12:00", zone, count, freq)
    table.to_csv(path := tmp_path / "year.csv")
    whole = read_table(path)
    check_clock(saved(with_offset(table[:30])).encode(whole, 1), table)
    summer = table["2024-07-01":"2024-07-20"]
    check_clock(saved(whole).encode(with_offset(summer), 1), summer)


@pytest.mark.parametrize(
    "zone, other",
    [
        ("America/Toronto", "UTC"),
        ("Europe/Oslo", "UTC"),
        ("UTC", "Europe/Oslo"),
        ("UTC", "Asia/Tokyo"),
    ],
)
@pytest.mark.parametrize("start", ["2024-03-15", "2024-07-05"])
def test_the_clock_of_another_place_is_converted(zone, other, start):
    first = with_offset(rows("2024-01-05", zone))
    later = rows(start, first.index.tz)
    panel = saved(first).encode(with_offset(later.tz_convert(other)), 1)
    check_clock(panel, later)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gnl", "linear"])
def test_a_morning_peak_stays_in_the_morning(model):
    table = rows("2024-01-01", "America/New_York", 2400)
    table += 20 * (table.index.hour.to_numpy() == 8)[:, None]
    winter, summer = table[:720], table[-400:]
    named, fixed = (
        fit_start(known, settings={"model": model})
        for known in (winter, with_offset(winter))
    )
    start = summer.index[200]
    error = mae(fixed, with_offset(summer), start)["model"].item()
    assert error == pytest.approx(mae(named, summer, start)["model"].item())
    assert error < 1.2  # The noise gives 0.8, and a peak one hour off 2.4.
    if model == "gnl":
        streams = named.stream(), fixed.stream()
        for first in range(1640, 1690, 10):  # The clocks change at row 1,658.
            wanted = streams[0].update(table[first : first + 10])
            for row in range(first, first + 10):
                found = streams[1].update(with_offset(table[row : row + 1]))
            assert list(found["time"]) == list(wanted["time"])
            np.testing.assert_allclose(
                found["forecast"], wanted["forecast"], atol=1e-4
            )
