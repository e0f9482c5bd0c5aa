"""The distributions and their scores, against SciPy."""

import keras
import numpy as np
import pytest
from scipy import integrate, stats

import keras_gnl as gnl
from keras_gnl.likelihoods import arrays, law

CASES = [
    ("normal", [2, 3], stats.norm(2, 3)),
    ("laplace", [2, 3], stats.laplace(2, 3)),
    ("student_t", [2, 3, 2.5], stats.t(2.5, 2, 3)),
    ("negative_binomial", [6, 0.5], stats.nbinom(2, 1 / 4)),
    ("negative_binomial", [0.05, 20], stats.nbinom(0.05, 1 / 2)),
    ("negative_binomial", [5000, 1e-9], stats.poisson(5000)),
]
each_case = pytest.mark.parametrize("name, parameters, truth", CASES)
LEVELS = np.array([0.001, 0.05, 0.5, 0.9, 0.999])


def crps(truth, value):
    if hasattr(truth, "pmf"):
        counts = np.arange(10_000)
        return np.sum((truth.cdf(counts) - (counts >= value)) ** 2)
    left = integrate.quad(lambda x: truth.cdf(x) ** 2, -np.inf, value)
    right = integrate.quad(lambda x: truth.sf(x) ** 2, value, np.inf)
    return left[0] + right[0]


@each_case
def test_it_equals_scipy(name, parameters, truth):
    found, values = law(name)(parameters), truth.ppf(LEVELS)
    discrete = hasattr(truth, "pmf")
    limits = np.concatenate([values, values + 0.5, [-3]])
    for one, other in [
        (found.quantile(LEVELS), values),
        (found.above(limits), truth.sf(limits)),
        (found.below(limits), truth.cdf(limits - 1e-9)),
        (
            found.log_prob(values),
            (truth.logpmf if discrete else truth.logpdf)(values),
        ),
        (found.crps(values[1::3]), [crps(truth, v) for v in values[1::3]]),
    ]:
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-6)
    draws = found.sample(4000, seed=0).numpy()
    assert np.mean(draws <= values[3]) == pytest.approx(
        truth.cdf(values[3]), abs=0.02
    )
    assert np.isnan(found.quantile([0, 1, np.nan])).all()


def test_long_arrays_are_computed_in_pieces(monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK_VALUES", 4)
    parameters = np.column_stack([np.arange(5), np.ones(5)])
    found = arrays.compute("normal", "quantile", parameters, LEVELS[:, None])
    np.testing.assert_allclose(found, stats.norm(range(5)).ppf(LEVELS[:, None]))


def test_the_flag_moves_the_negative_part_to_zero():
    found = law("normal")([[1, 2, 0], [1, 2, 1]])
    low, share = stats.norm(1, 2).ppf(0.1), stats.norm(1, 2).cdf(0)
    np.testing.assert_allclose(found.quantile(0.1), [low, 0])
    np.testing.assert_allclose(found.below(0), [share, 0])
    np.testing.assert_allclose(found.above(0), [1 - share] * 2)
    assert found.above(-1)[1] == 1
    lowest = found.sample(100, seed=0).numpy().min(axis=0)
    assert lowest[0] < 0 and lowest[1] == 0


@pytest.mark.parametrize("name, parameters, truth", CASES[2:4])
def test_the_loss_and_the_metrics_skip_gaps(name, parameters, truth):
    values = np.array([0, 3, 11, 40])
    targets = np.append(values, [np.nan, -1]).reshape(3, 1, 2, 1)
    outputs = np.tile(np.float32(parameters), (3, 1, 2, 1))
    errors = values - truth.ppf([[0.1], [0.8]])
    log_prob = truth.logpmf if hasattr(truth, "pmf") else truth.logpdf
    low, high = truth.ppf([0.1, 0.9])
    gap, metrics = {"missing_value": -1}, gnl.metrics
    for score, expected in [
        (gnl.losses.NegativeLogLikelihood(name, **gap), -log_prob(values)),
        (metrics.MaskedCRPS(name, **gap), [crps(truth, v) for v in values]),
        (
            metrics.MaskedPinball(name, [0.1, 0.8], **gap),
            errors * (np.array([[0.1], [0.8]]) - (errors < 0)),
        ),
        (
            metrics.MaskedCoverage(name, 0.8, **gap),
            (low <= values) & (values <= high),
        ),
        (metrics.MaskedMAE(**gap), abs(values - parameters[0])),
    ]:
        saved = keras.saving.serialize_keras_object(score)
        found = keras.saving.deserialize_keras_object(saved)(targets, outputs)
        assert float(found) == pytest.approx(np.mean(expected), rel=1e-4)


def test_a_point_forecast_and_another_backend_are_refused(monkeypatch):
    point = np.ones((1, 1, 2, 1), "float32")
    with pytest.raises(ValueError, match="Make the model with likelihood="):
        gnl.losses.NegativeLogLikelihood("normal")(point, point)
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(ValueError, match="needs KERAS_BACKEND=tensorflow"):
        gnl.Forecaster(likelihood="normal")
