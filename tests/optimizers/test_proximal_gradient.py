"""GNL-PG and GNL-APG, and what they share with `ProximalAdam`."""

import keras
import numpy as np
import pytest
import sklearn.linear_model

from keras_gnl.optimizers import (
    AcceleratedProximalGradient,
    ProximalAdam,
    ProximalGradient,
)

BETA = 0.1
RANDOM = np.random.default_rng(0)
# The columns are correlated, so that the plain method is slow.
X = RANDOM.normal(size=(64, 12)) + 4 * RANDOM.normal(size=(64, 1))
Y = X[:, :4] @ [2, -1.5, 1, -0.5] + 0.3 * RANDOM.normal(size=64) + 3
RATE = float(0.99 * len(X) / np.linalg.norm(X, 2) ** 2)
GRADIENT_METHODS = [ProximalGradient, AcceleratedProximalGradient]
ALL = [*GRADIENT_METHODS, ProximalAdam]


def linear_model(optimizer, regularizer=None, **compiling):
    dense = keras.layers.Dense(
        1, kernel_initializer="zeros", kernel_regularizer=regularizer
    )
    model = keras.Sequential([keras.Input((12,)), dense])
    model.compile(optimizer, "mse", loss_weights=0.5, **compiling)
    return model


def iterates(kind, steps):
    """Yields the weights after each whole-batch step from zero."""
    weights, optimizer = keras.Variable(np.zeros(12, "f4")), kind(RATE, BETA)
    accelerated = kind is AcceleratedProximalGradient
    for _ in range(steps):
        gradient = X.T @ (X @ weights.numpy() - Y) / len(X)
        optimizer.apply([keras.ops.array(gradient, "float32")], [weights])
        optimizer.finalize_variable_values([weights])
        yield weights.numpy()
        if accelerated:
            optimizer.extrapolate()


@pytest.mark.parametrize("kind", GRADIENT_METHODS)
def test_it_matches_the_lasso_with_the_same_zeros(kind):
    expected = sklearn.linear_model.Lasso(BETA, tol=1e-9).fit(X, Y)
    model = linear_model(
        kind(0.9 * RATE, BETA, exclude="bias"), steps_per_execution=500
    )
    rows = np.arange(6000 * len(X)) % len(X)
    model.fit(X[rows], Y[rows], len(X), shuffle=False, verbose=0)
    kernel, bias = (values.ravel() for values in model.get_weights())
    np.testing.assert_allclose(kernel, expected.coef_, atol=1e-3)
    np.testing.assert_allclose(bias, expected.intercept_, atol=1e-3)
    np.testing.assert_array_equal(kernel == 0, expected.coef_ == 0)
    assert (kernel == 0).sum() >= 4


def test_the_papers_two_theorems_hold_at_every_step():
    def objective(weights):
        return np.mean((X @ weights - Y) ** 2) / 2 + BETA * abs(weights).sum()

    lasso = sklearn.linear_model.Lasso(BETA, fit_intercept=False, tol=1e-12)
    best = lasso.set_params(max_iter=10**5).fit(X, Y).coef_
    plain, accelerated = (
        np.array([objective(w) for w in iterates(kind, 150)]) - objective(best)
        for kind in GRADIENT_METHODS
    )
    k = np.arange(1, 151)
    first = best @ best / (2 * RATE * k)
    second = 2 * best @ best / (RATE * (k + 1) ** 2)
    assert (plain <= first).all() and (accelerated <= second).all()
    # The second bound is one that only acceleration meets.
    assert (plain > second).any()


def test_the_accelerated_steps_are_equation_17():
    now = before = np.zeros(12)
    for k, found in enumerate(iterates(AcceleratedProximalGradient, 15), 1):
        point = now + (k - 2) / (k + 1) * (now - before)
        moved = point - RATE * X.T @ (X @ point - Y) / len(X)
        before = now
        now = np.sign(moved) * np.maximum(abs(moved) - BETA * RATE, 0)
        np.testing.assert_allclose(found, now, atol=1e-5)


def test_weights_set_after_settling_are_kept_and_constraints_hold():
    weights = keras.Variable(np.ones(2, "f4"))
    weights.constraint = keras.constraints.NonNeg()
    optimizer = AcceleratedProximalGradient(1.0)
    for _ in range(3):
        optimizer.apply([keras.ops.array([1.0, -1.0])], [weights])
    optimizer.settle()
    assert weights.numpy().tolist() == [0, 4.25]
    weights.assign([7.0, 7.0])
    optimizer.extrapolate()
    optimizer.settle()
    assert weights.numpy().tolist() == [7, 7]


@pytest.mark.parametrize("kind", ALL)
def test_beta_can_change_after_compiling_and_is_saved(kind, tmp_path):
    model = linear_model(kind(0.01, beta=1e-3))
    model.train_on_batch(X, Y)
    assert model.weights[0].numpy().all()
    model.save_weights(tmp_path / "model.weights.h5")
    model.optimizer.beta = 1e4
    model.load_weights(tmp_path / "model.weights.h5")
    for _ in range(3):
        model.train_on_batch(X, Y)
    model.optimizer.finalize_variable_values(model.trainable_weights)
    assert not model.weights[0].numpy().any()
    assert kind.from_config(model.optimizer.get_config()).beta == 1e4


@pytest.mark.parametrize("kind", ALL)
def test_what_would_undo_or_double_the_penalty_is_refused(kind):
    with pytest.raises(ValueError, match="use_ema"):
        kind(use_ema=True)
    with pytest.raises(ValueError, match="exclude='gamma' matches none"):
        kind(exclude="gamma").build([keras.Variable(1.0)])
    variables = linear_model("sgd", "l1").trainable_weights
    with pytest.raises(ValueError, match="count twice"):
        kind(beta=0.1).build(variables)
    kind(beta=0.1, exclude="kernel").build(variables)
    kind(beta=0.1).build(linear_model("sgd", "l2").trainable_weights)
    idle = kind(beta=0.0)
    idle.build(variables)
    with pytest.raises(ValueError, match="count twice"):
        idle.beta = 0.1
