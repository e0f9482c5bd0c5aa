import numpy as np
import pytest
from keras import ops

from keras_gnl.layers.combination import Combination, Reach, naive_forecasts
from keras_gnl.tensors import built

STEPS = np.arange(1, 7)


def naive(series, reach):
    values = np.float32(series)[None, :, None]
    found = np.asarray(naive_forecasts(ops.array(values), reach, STEPS))
    with np.errstate(all="ignore"):
        by_numpy = naive_forecasts(values, reach, STEPS)
    np.testing.assert_allclose(by_numpy, found, rtol=1e-5, atol=1e-6)
    return found[0, :, 0].T


def test_the_naive_forecasts_equal_a_plain_computation():
    series = 10 + np.random.default_rng(0).normal(size=70)
    series[[-3, -9, -20]] = np.nan
    found = naive(series, Reach(8, 64, (4,)))
    series, last = series[-64:], series[-1]

    def profile(row, count):
        return np.nanmedian(series[row % 4 : min(row, 64) : 4][-count:])

    for at, count in zip([11, 16, 21], [3, 8, 16], strict=True):
        ahead = np.array([profile(63 + step, count) for step in STEPS])
        expected = np.array([profile(row, count) for row in range(58, 64)])
        errors = series[58:] - expected
        ratio = np.nanmean(errors) / expected[np.isfinite(errors)].mean()
        wanted = [
            ahead,
            ahead + errors[-1],
            ahead + np.nanmedian(errors),
            ahead * last / expected[-1],
            ahead * (1 + ratio),
        ]
        np.testing.assert_allclose(found[at : at + 5], wanted, rtol=1e-5)
    medians = [np.nanmedian(series[-count:]) for count in (1, 4, 16, 48)]
    np.testing.assert_allclose(found[[0, 2, 3, 5], 0], medians, rtol=1e-6)


def test_both_drifts_continue_a_line():
    found = naive(2 * np.arange(60), Reach(8, 48, ()))
    np.testing.assert_allclose(found[[1, 4]], [118 + 2 * STEPS] * 2)


def test_rows_before_the_table_count_as_missing():
    series, reach = np.arange(9.0) ** 2, Reach(8, 64, (4,))
    padded = np.r_[np.full(70, np.nan), series]
    np.testing.assert_array_equal(naive(series, reach), naive(padded, reach))


@pytest.mark.parametrize("size", [0, 1e-20, 1, 1e20])
def test_the_share_mixes_and_a_missing_last_value_leaves_the_model(size):
    layer = built(Combination(6, Reach(8, 32, (4,))), (None, 8, 3))
    layer.share.assign(np.full(layer.share.shape, [[0], [0.25], [0]]))
    values = np.full((1, 32, 3), 4 * size, "float32")
    values[0, -1, 2] = np.nan
    found = layer(np.full((1, 6, 3), 8 * size, "float32"), values)
    wanted = size * np.tile([4, 5, 8], (6, 1))
    np.testing.assert_allclose(found[0], wanted, rtol=1e-5)


def test_one_far_forecast_hardly_moves_the_others():
    layer = built(Combination(1), (None, 8, 1))
    forecasts = ops.array([[[[0.0] * 9 + [100.0]]]])
    assert 0 < float(layer.pooled(forecasts, STEPS[:1])[0, 0, 0]) < 2
