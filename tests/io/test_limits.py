"""Input past a limit is refused before its arrays are made."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl


def zeros(*shape):
    """A table that takes no memory."""
    return np.broadcast_to(np.float32(0), shape)


def scattered():
    """A long table in which each time has another node."""
    steps = np.arange(40_000)
    return pd.DataFrame({"time": steps, "node": steps, "value": 0.0})


def with_a_gap():
    times = np.append(np.arange(500), 30_000)
    return pd.DataFrame(zeros(501, 40_000), times, copy=False)


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (lambda: zeros(99, 100_001), {}, "at most 100,000 series"),
        (lambda: zeros(100_001, 10_000), {}, "at most 100,000 rows"),
        (scattered, {}, "at most 25,000 rows"),
        (with_a_gap, {}, "at most 25,000 rows, counting those of its gaps"),
        (lambda: zeros(500, 10_000), {"window": 101}, "at most 100\\."),
        (lambda: zeros(99, 30_000), {"horizon": 49}, "at most 48\\."),
        (lambda: zeros(99, 4000), {"num_candidates": 3999}, "at most 2,249"),
    ],
)
def test_too_large_a_job_is_refused_in_little_memory(table, settings, cause):
    table, forecaster = table(), gnl.Forecaster(**settings)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            forecaster.fit(table, verbose=0)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


def test_too_wide_a_file_is_refused_from_its_first_lines(tmp_path):
    path = tmp_path / "wide.csv"
    path.write_text(("1," * 100_001 + "1\n") * 3)
    with pytest.raises(ValueError, match="100,002 columns.*100,000 series"):
        gnl.read_table(path)
