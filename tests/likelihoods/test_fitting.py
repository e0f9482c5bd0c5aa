"""Models with a likelihood find the parameters that made the data."""

import functools

import keras
import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_gnl as gnl
from keras_gnl.likelihoods import PARAMETERS
from keras_gnl.models import MODELS
from tests.tables import fit, noise

ROWS, KNOWN, SCALES = 5000, 4000, np.array([0.01, 1, 1, 300])
DF, DISPERSION = 3, 0.4


def simulate(likelihood):
    """Returns a table and each row's true parameters, given the one before."""
    random = np.random.default_rng(0)
    values, means = np.zeros((2, ROWS, len(SCALES)))
    draw = {
        "normal": lambda: random.normal(size=4),
        "laplace": lambda: random.laplace(size=4),
        "student_t": lambda: random.standard_t(DF, size=4),
    }.get(likelihood)
    for row in range(1, ROWS):
        if draw:
            means[row] = 0.6 * values[row - 1]
            values[row] = means[row] + SCALES * draw()
        else:
            means[row] = [0.5, 2, 8, 100] + 0.4 * values[row - 1]
            rates = random.gamma(1 / DISPERSION, DISPERSION * means[row])
            values[row] = random.poisson(rates)
    truth = {"mean": means, "scale": SCALES, "df": DF, "dispersion": DISPERSION}
    return pd.DataFrame(values, columns=list("abcd")), truth


@functools.cache
def fitted(likelihood):
    table, truth = simulate(likelihood)
    settings = {"model": "linear", "window": 4, "likelihood": likelihood}
    return fit(table[:KNOWN], settings=settings), table, truth


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", PARAMETERS)
def test_it_recovers_the_parameters_and_is_calibrated(likelihood):
    forecaster, table, truth = fitted(likelihood)
    found = forecaster.distribution(table, KNOWN - 1)
    errors = found.frame["mean"].to_numpy().reshape(-1, 4)
    errors = np.abs(errors - truth["mean"][KNOWN:]).mean(axis=0)
    assert (errors < 0.06 * table.std()).all()
    for name in PARAMETERS[likelihood][1:]:
        by_node = found.frame.groupby("node")[name].mean()
        room = 0.07 if name == "scale" else 0.25
        np.testing.assert_allclose(by_node, truth[name], rtol=room)
    shares = found.calibration()
    np.testing.assert_allclose(shares["observed"], shares["level"], atol=0.025)


def test_the_scale_follows_the_season_and_a_recalibration():
    scale = np.exp(np.sin(np.arange(3000) * np.pi / 6))
    table = noise(3000).mul(scale, axis=0).add(4 * np.log(scale), axis=0)
    table["still"] = 5.0
    settings = {"model": "linear", "window": 4, "likelihood": "normal"}
    forecaster = fit(table, settings=settings)

    def sizes(table):
        """Returns the errors' size over the scale, in each part of the day."""
        rows = forecaster.distribution(table, 2000).frame
        rows = rows.query("node != 'still'")
        squares = ((rows["actual"] - rows["mean"]) / rows["scale"]) ** 2
        return squares.groupby(rows["time"] % 12 // 3).mean() ** 0.5

    np.testing.assert_allclose(sizes(table), 1, atol=0.15)
    table[["a", "b", "c"]] *= 3
    forecaster.recalibrate(table[:2000])
    assert sizes(table).mean() == pytest.approx(1, abs=0.1)


def test_quantiles_samples_probabilities_and_scores_agree():
    forecaster, table, _ = fitted("laplace")
    ahead = forecaster.distribution([table[:50], table[:90]])
    keys = ["run", "node"]
    high = ahead.quantiles([0.2, 0.9]).query("level == 0.9")
    limits = high.query("run == 1").set_index("node")["quantile"]
    chances = ahead.probability(limits).query("run == 1")
    np.testing.assert_allclose(
        chances[["above", "below"]], [[0.1, 0.9]] * 4, 1e-4
    )
    draws = ahead.sample(3000, seed=1)
    assert draws.equals(ahead.sample(3000, seed=1))
    assert not draws.equals(ahead.sample(3000, seed=2))
    draws = draws.merge(high, on=keys)
    passed = (draws["value"] > draws["quantile"]).groupby(draws["node"]).mean()
    np.testing.assert_allclose(passed, 0.1, atol=0.02)

    table = table.mask(noise(ROWS, "abcd") > 1)
    past = forecaster.distribution(table, KNOWN)
    scores = past.scores(0.5).iloc[0]
    usual = forecaster.evaluate(table, KNOWN).set_index("method")
    assert scores["count"] == usual["count"]["model"]
    assert scores["pinball"] == pytest.approx(usual["mae"]["model"] / 2, 1e-5)
    assert scores["crps"] == pytest.approx(usual["crps"]["model"], 1e-5)
    assert usual["crps"]["seasonal"] == usual["mae"]["seasonal"]
    shares, ax = past.calibration(), matplotlib.figure.Figure().subplots()
    drawn = gnl.plots.calibration(shares, ax).lines[1].get_xydata()
    np.testing.assert_allclose(drawn, shares[["level", "observed"]])


def test_bad_questions_are_refused():
    forecaster, table, _ = fitted("laplace")
    ahead = forecaster.distribution(table)
    counts = {"likelihood": "negative_binomial"}
    for ask, cause in [
        (lambda: ahead.quantiles([5, 95]), "between 0 and 1"),
        (lambda: ahead.probability({"a": 1}), "lacks the nodes 'b'"),
        (lambda: ahead.probability("high"), "threshold='high'"),
        (lambda: ahead.sample(10**8), "the limit is"),
        (ahead.scores, "Pass `start`"),
        (lambda: forecaster.distribution(table, steps=1), "need a `start`"),
        (lambda: fit(table[:99], settings=counts), "is for counts"),
        (lambda: gnl.Forecaster(likelihood="gamma"), "'student_t'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ask()


@pytest.mark.slow
def test_plain_fit_trains_it_and_a_saved_model_steps_alike(tmp_path):
    table, _ = simulate("student_t")
    windows = gnl.Windows(table[:2000], 4, batch_size=64, shuffle=True)
    model = gnl.models.LSTM(units=8, seed=0, likelihood="student_t")
    loss = gnl.losses.NegativeLogLikelihood("student_t")
    model.compile(keras.optimizers.Adam(0.01), loss, jit_compile=True)
    model.fit(windows, epochs=6, verbose=0)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    inputs, _ = gnl.Windows(table[2000:], 6, batch_size=500)[0]
    outputs = model(inputs).numpy()
    np.testing.assert_allclose(outputs[:, 0, :, 1].mean(0), SCALES, rtol=0.15)
    last = inputs["values"][:, -1, 1, 0]
    assert np.corrcoef(outputs[:, 0, 1, 0], last)[0, 1] > 0.9
    state = model.initial_state(500)
    for row in range(6):
        stepped, state = model.step(inputs["values"][:, row : row + 1], state)
    np.testing.assert_allclose(stepped, outputs, rtol=1e-3, atol=1e-2)


NEURAL = [n for n in MODELS if "learning_rate" in MODELS[n].option_names]


@pytest.mark.parametrize("name", NEURAL)
def test_every_neural_model_descends_on_it(name):
    inputs, targets = gnl.Windows(noise(8), 4, 2)[0]
    model = MODELS[name](2, seed=0, likelihood="laplace")
    model.compile("sgd", gnl.losses.NegativeLogLikelihood("laplace"))
    with tf.GradientTape() as tape:
        outputs = model(inputs, training=True)
        loss = model.compute_loss(inputs, targets, outputs)
    assert outputs.shape == (3, 2, 3, 2)
    slopes = tape.gradient(loss, [outputs, model.likelihood_head.bias])
    assert np.all(slopes[0]) and np.all(slopes[1])
