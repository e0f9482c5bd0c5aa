import keras
import numpy as np
import pytest

import keras_gnl as gnl
from keras_gnl.models.gnl.architecture import MAX_HEADS, affordable_heads
from keras_gnl.models.gnl.hops import PLACE_GAIN, Hop
from tests.tables import driven, fit, mae
from tests.uncompiled import uncompiled

SERIES = np.random.default_rng(0).normal(size=(4, 8, 5, 1)).astype("float32")


def random_model(**options):
    model = gnl.models.GNL(horizon=2, dropout=0, seed=0, **options)
    model(SERIES)
    random = np.random.default_rng(1)
    for weight in model.trainable_weights:
        weight.assign(0.2 * random.normal(size=weight.shape))
    return model


def test_training_reads_a_window_as_a_forecast_does():
    model = random_model()
    np.testing.assert_allclose(
        model(SERIES, training=True), model(SERIES), atol=1e-5
    )


def test_heads_train_on_their_own_windows_and_forecast_together():
    model, twice = random_model(num_heads=2), np.concatenate([SERIES] * 2)
    first, second = np.split(np.asarray(model(twice, training=True)), 2)
    assert np.abs(first - second).mean() > 0.05
    np.testing.assert_allclose(model(SERIES), (first + second) / 2, atol=1e-5)


@pytest.mark.slow
def test_several_heads_learn_and_are_saved(tmp_path):
    table = driven(300)
    table["c"] += 3 * table["a"].shift(fill_value=0).clip(0)
    with uncompiled():
        forecaster = fit(table[:240], settings={"num_heads": 2})
    errors = mae(forecaster, table, 239)
    assert errors["model"][1] < 0.7 * errors["last_value"][1]
    forecaster.save(tmp_path / "two.keras")
    loaded = gnl.load(tmp_path / "two.keras")
    assert len(loaded.model.networks) == 2
    assert loaded.predict(table).equals(forecaster.predict(table))


@pytest.mark.parametrize(
    "seconds, count", [(np.inf, 1), (0, 1), (120, 1), (3600, MAX_HEADS)]
)
def test_only_spare_time_buys_more_heads(seconds, count):
    assert affordable_heads(gnl.Windows(driven(300), 8), seconds) == count


def test_a_given_number_of_heads_stands_whatever_the_time():
    model = gnl.models.GNL(num_heads=1)
    model.plan(gnl.Windows(driven(300), 8), 3600)
    model.build((None, 8, 3, 1))
    assert len(model.networks) == 1


def test_the_context_equals_a_numpy_version():
    random, hop = np.random.default_rng(0), Hop(3, 2, 0.0, attentive=True)
    hop.build((None, 5, 4), (3,), (6,))
    for weight in hop.weights:
        weight.assign(0.3 * random.normal(size=weight.shape))
    features, sent = (random.normal(size=(5, n)).astype("f4") for n in (4, 3))
    pool = np.exp(
        (features @ hop.keys.numpy()).T + PLACE_GAIN * hop.pool.numpy()
    )
    load = np.exp(
        features @ hop.queries.numpy() + PLACE_GAIN * hop.load.numpy()
    )
    pool, load = (part / part.sum(1, keepdims=True) for part in (pool, load))
    found = hop._context(*map(keras.ops.array, (features[None], sent[None])))
    np.testing.assert_allclose(found[0], load @ pool @ sent, atol=1e-5)
