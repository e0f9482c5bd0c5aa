import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_gnl.data.schema import Schema

FREQUENCIES = [
    "100ms",
    "s",
    "5min",
    "h",
    "6h",
    "D",
    "2D",
    "B",
    "W",
    "2W",
    "4W",
    "MS",
    "ME",
    "BME",
    "QS",
    "QE",
    "YS",
    "YE",
    "bh",
]


def encode(index, horizon=3, **settings):
    """Encodes a table with this index, by a schema that went through JSON."""
    table = pd.DataFrame({"a": np.arange(len(index), dtype=float)}, index)
    config = json.dumps(Schema.infer(table, **settings).get_config())
    return Schema.from_config(json.loads(config)).encode(table, horizon)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("freq", FREQUENCIES)
def test_regular_times_are_continued(freq, zone):
    index = pd.date_range("2021-10-20", periods=70, freq=freq, tz=zone)
    assert list(encode(index[:60], 10).labels) == list(index)


@given(
    st.sampled_from(["5min", "h", "D", "W", "MS", "ME"]),
    st.sets(st.integers(1, 398), max_size=40),
)
def test_absent_rows_become_missing_values(freq, absent):
    index = pd.date_range("1990", periods=403, freq=freq)
    panel = encode(index[:400].delete(list(absent)))
    assert list(panel.labels) == list(index)
    assert set(np.flatnonzero(np.isnan(panel.values[:400, 0]))) == absent


def test_five_trading_days_show_their_calendar():
    index = pd.to_datetime([f"2024-07-0{day}" for day in (1, 2, 3, 5, 8)])
    assert list(encode(index, 5).labels.day) == [
        1,
        2,
        3,
        5,
        8,
        9,
        10,
        11,
        12,
        15,
    ]


def test_a_short_outage_within_one_day_is_no_closure():
    index = pd.date_range("2024-03-01 20:00", periods=200, freq="5min")
    assert len(encode(index.delete(range(30, 66))).labels) == 203


def test_an_early_close_is_missing_and_a_holiday_is_not():
    index = pd.date_range("2024-06-03", periods=8 * 40, freq="bh")
    given = index[
        (index.day != 19)
        & ~((index.day == 3) & (index.month == 7) & (index.hour > 12))
    ]
    panel = encode(given, 1)
    assert len(panel.labels) == len(given) + 4 + 1


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ([3, 4, 6, 7], [3, 4, 5, 6, 7, 8]),
        ([1990, 1995, 2000], [1990, 1995, 2000, 2005]),
        ([0, 0.72, 1.44, 2.88], [0, 0.72, 1.44, 2.16, 2.88, 3.6]),
    ],
)
def test_numbered_rows(index, expected):
    np.testing.assert_allclose(encode(index, 1).labels, expected)


def test_a_given_frequency_closes_nothing():
    index = pd.bdate_range("2024-07-01", periods=10)
    assert len(encode(index, 1, freq="D").labels) == 13


def test_irregular_times_are_refused_unless_taken_as_rows():
    index = pd.date_range("2024", periods=20, freq="h")
    index = index.insert(5, index[4] + pd.Timedelta("7min"))
    with pytest.raises(ValueError, match="04:07.*freq='rows'"):
        encode(index)
    labels = encode(index, 2, freq="rows").labels
    assert list(labels[:-2]) == list(index) and labels[-2:].isna().all()


@pytest.mark.parametrize("freq", [None, "s"])
def test_a_stray_year_is_refused_before_it_is_filled(freq):
    index = pd.date_range("2024", periods=50, freq="s").insert(
        0, pd.Timestamp("1970")
    )
    with pytest.raises(ValueError, match="longest gap is from 1970"):
        encode(index, freq=freq)


def test_later_tables_must_be_on_the_same_calendar():
    table = pd.DataFrame(
        {"a": 1.0}, pd.date_range("2024", periods=99, freq="h", tz="UTC")
    )
    schema = Schema.infer(table)
    assert schema.encode(table.tz_convert("Asia/Tokyo"), 1).labels[0].hour == 0
    for other, cause in [
        (table[::24], "one step apart"),
        (table.tz_localize(None), "with a zone"),
        (table.reset_index(drop=True), "Received: numbers"),
    ]:
        with pytest.raises(ValueError, match=cause):
            schema.encode(other, 1)


def ones(index):
    return pd.DataFrame({"a": 1.0}, index)


@pytest.mark.parametrize("freq", ["15min", "h", "6h"])
@pytest.mark.parametrize(
    "outage",
    [
        ("2024-01-06", "2024-01-07 23:59"),
        ("2024-01-05 18:00", "2024-01-08 05:00"),
        ("2024-01-02", "2024-01-10"),
    ],
)
def test_one_outage_is_no_calendar(freq, outage):
    index = pd.date_range("2024-01-01", "2024-01-14 06:00", freq=freq)
    given = ones(index).drop(ones(index).loc[slice(*outage)].index)
    schema = Schema.infer(given[:"2024-01-12"])
    for end in ("2024-01-12", "2024-01-14 00:00"):
        labels = schema.encode(given[:end], 1).labels
        assert list(labels) == list(index[: len(labels)])
        assert labels[-2] == given[:end].index[-1]


@pytest.mark.parametrize("closed, freq", [("B", "D"), ("bh", "h")])
def test_a_closure_ends_where_a_table_has_rows_in_it(closed, freq):
    schema = Schema.infer(ones(pd.date_range("2024-01", None, 40, closed)))
    index = pd.date_range("2024-06-03", "2024-06-16 04:00", freq=freq)
    assert list(schema.encode(ones(index[:-2]), 2).labels) == list(index)


def test_one_special_saturday_ends_no_closure():
    days = pd.bdate_range("2024-01-01", periods=40)
    later = days[-10:].append(days[-1:] + pd.Timedelta("1D"))
    labels = Schema.infer(ones(days)).encode(ones(later), 1).labels
    assert (
        list(labels[:-1]) == list(later) and labels[-1].day_name() == "Monday"
    )
