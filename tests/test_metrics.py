import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl

RANDOM = np.random.default_rng(0)
TARGETS = RANDOM.integers(0, 5, (12, 2, 3, 1)).astype("float32")
TARGETS[:4, :, :2] = np.nan
FORECAST = RANDOM.normal(2, size=TARGETS.shape).astype("float32")
ERRORS = np.abs(FORECAST - TARGETS)


@given(st.integers(1, 11))
def test_metrics_do_not_depend_on_the_batches(cut):
    expected = {
        gnl.metrics.MaskedMAE: np.nanmean(ERRORS),
        gnl.metrics.MaskedRMSE: np.nanmean(ERRORS**2) ** 0.5,
        gnl.metrics.MaskedMAPE: 100
        * np.mean(ERRORS[TARGETS > 0] / TARGETS[TARGETS > 0]),
    }
    for kind, value in expected.items():
        metric = kind()
        for rows in (slice(cut), slice(cut, None)):
            metric.update_state(TARGETS[rows], FORECAST[rows])
        assert float(metric.result()) == pytest.approx(value, rel=1e-5)


def test_sample_weights_count():
    metric = gnl.metrics.MaskedMAE()
    metric.update_state(TARGETS, FORECAST, np.arange(12) >= 6)
    assert float(metric.result()) == pytest.approx(ERRORS[6:].mean())


def test_losses_weigh_nodes_and_survive_their_config():
    loss = gnl.losses.MaskedMSE(node_weights=np.array([1, 2, 0]))
    loss = keras.losses.deserialize(keras.losses.serialize(loss))
    expected = np.nanmean((ERRORS[..., 0] * [1, 2, 0]) ** 2)
    assert float(loss(TARGETS, FORECAST)) == pytest.approx(expected)


def test_a_batch_without_targets_costs_nothing():
    assert float(gnl.losses.MaskedMAE()(TARGETS * np.nan, FORECAST)) == 0


@given(st.integers(1, 11), st.sampled_from([0, 10_000]))
def test_rse_and_corr_follow_their_definitions(cut, offset):
    targets, forecast = TARGETS + offset, FORECAST + offset
    targets[:, :, 2] = offset + 0.1
    y, f = (a.astype("float64").reshape(-1, 3) for a in (targets, forecast))
    seen = np.isfinite(y)
    expected = {
        gnl.metrics.MaskedRSE(): np.linalg.norm((f - y)[seen])
        / np.linalg.norm(y[seen] - y[seen].mean()),
        gnl.metrics.MaskedCORR(3): np.mean(
            [
                np.corrcoef(y[seen[:, n], n], f[seen[:, n], n])[0, 1]
                for n in (0, 1)
            ]
        ),
    }
    for metric, value in expected.items():
        metric = keras.metrics.deserialize(keras.metrics.serialize(metric))
        for rows in (slice(cut), slice(cut, None)):
            metric.update_state(targets[rows], forecast[rows])
        assert float(metric.result()) == pytest.approx(value, abs=1e-3)


def test_corr_refuses_another_number_of_series():
    with pytest.raises(ValueError, match=r"\(batch, horizon, 6, 1\)"):
        gnl.metrics.MaskedCORR(6).update_state(TARGETS, FORECAST)
