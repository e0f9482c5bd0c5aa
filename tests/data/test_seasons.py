import numpy as np
import pandas as pd
import pytest

from keras_gnl.data.schema import Schema
from tests.tables import hours, noise


def schema_of(table):
    schema = Schema.infer(table)
    return schema.with_seasons(schema.encode(table, 1).for_training())


def periods(table):
    return [season.rows for season in schema_of(table).seasons]


def cycle(rows, period):
    return np.cos(2 * np.pi * np.arange(rows) / period)[:, None]


@pytest.mark.parametrize("period", [2, 7, 12, 24, 52, 100])
def test_a_period_is_found_without_timestamps_and_under_a_trend(period):
    assert periods(
        noise(1200) + 2 * cycle(1200, period) + np.arange(1200)[:, None] / 50
    ) == [period]


def test_a_spike_gives_its_period_and_not_a_harmonic():
    assert periods(noise(1000) + 6 * (cycle(1000, 24) > 0.999)) == [24]


@pytest.mark.parametrize("dated", [False, True])
def test_day_and_week_are_both_found(dated):
    weekend = (hours(3000).day_of_week >= 5)[:, None]
    table = noise(3000, index=hours(3000) if dated else None)
    assert periods(table + 3 * cycle(3000, 24) + 2 * weekend) == [24, 168]


@pytest.mark.parametrize("day", [1, 3])
def test_a_week_is_timed_exactly_across_gaps(day):
    weekend = (np.arange(1700) % 168 >= 120)[:, None]
    table = noise(1700) + day * cycle(1700, 24) + 2 * weekend
    assert periods(table.mask(noise(1700, seed=1) > 1))[-1] == 168


def test_a_faint_slow_season_is_found_in_noise():
    table = noise(1500, index=pd.date_range("2010", periods=1500))
    assert periods(table + 0.5 * cycle(1500, 365.25)) == [365]


def test_a_year_is_found_in_months():
    index = pd.date_range("2010", periods=120, freq="MS")
    assert periods(noise(120, index=index) + 2 * cycle(120, 12)) == [12]


@pytest.mark.parametrize("seed", range(5))
def test_noise_walks_and_ramps_have_no_season(seed):
    table = noise(600, seed=seed, index=hours(600))
    assert periods(table) == periods(table.cumsum()) == []
    assert periods(table * 0 + 0.1 * seed * np.arange(600)[:, None]) == []


def test_rows_that_are_numbered_afresh_keep_their_phase():
    table = 0.3 * noise(1000) + cycle(1000, 24) * [1, 2, -1]
    schema = schema_of(table)
    whole = schema.encode(table, 1).phases
    np.testing.assert_allclose(whole[:24, 0], np.arange(24) / 24, atol=1e-6)
    for tail in (table[-48:], table[-48:].reset_index(drop=True)):
        np.testing.assert_allclose(
            schema.encode(tail, 1).phases, whole[-49:], atol=1e-6
        )
