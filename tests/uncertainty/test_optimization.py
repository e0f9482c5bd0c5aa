import keras
import numpy as np
from keras import ops

from keras_gnl.uncertainty.optimization import minimize


def squared_errors(weights, batch, inputs, targets):
    inputs, targets = (ops.take(x, batch, axis=0) for x in (inputs, targets))
    return ops.square(ops.matmul(inputs, weights[0]) - targets)


def test_it_reaches_the_least_squares_solution_at_any_size():
    random = np.random.default_rng(0)
    for width in (2, 5):
        inputs, noise = random.normal(size=(2, 200, width)).astype("f4")
        targets = inputs + noise
        snapshots = minimize(
            squared_errors,
            [np.zeros((width, width), "f4")],
            np.tile(np.arange(200, dtype="int32"), (300, 1)),
            [inputs, targets],
            rate=0.05,
        )
        wanted = np.linalg.lstsq(inputs, targets)[0]
        assert np.abs(snapshots[0][0] - wanted).max() > 0.5
        np.testing.assert_allclose(snapshots[-1][0], wanted, atol=1e-3)


def test_decay_alone_shrinks_weights_as_in_keras():
    weight = keras.Variable(np.ones((2, 2), "f4"))
    optimizer = keras.optimizers.AdamW(weight_decay=0.5)
    for step in range(1, 65):
        optimizer.learning_rate = 0.1 * min(step / 20, 1 - step / 64)
        optimizer.apply([ops.zeros((2, 2))], [weight])
    zeros = np.zeros((1, 2), "f4")
    (found,) = minimize(
        squared_errors,
        [np.ones((2, 2), "f4")],
        np.zeros((64, 1), "int32"),
        [zeros, zeros],
        rate=0.1,
        decay=0.5,
    )[-1]
    np.testing.assert_allclose(found, weight.numpy(), rtol=1e-4)
