import keras
import numpy as np
import pytest
import sklearn.linear_model
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from keras_gnl.optimizers import ProximalAdam
from keras_gnl.optimizers.proximal_optimizer import shrink

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(512, 8)) * RANDOM.uniform(0.5, 3, 8)).astype("float32")
TRUE = np.zeros((8, 3), "float32")
TRUE[:2] = [[1, -0.5, 0], [0.4, 0, 0.8]]
Y = X @ TRUE + 0.5 * RANDOM.normal(size=(512, 3)).astype("float32")


def train(grouped=False, batch_size=512, steps=1500, **settings):
    """Minimises half the squared error of each row, summed over outputs."""
    model = keras.Sequential(
        [
            keras.Input((8,)),
            keras.layers.Dense(3, use_bias=False, kernel_initializer="zeros"),
        ]
    )
    if grouped:
        model.weights[0].group_axis = 1
    rate = keras.optimizers.schedules.CosineDecay(0.02, steps, alpha=0.01)
    model.compile(
        ProximalAdam(rate, **settings),
        "mse",
        loss_weights=1.5,
        steps_per_execution=100,
    )
    rows = np.arange(steps * batch_size) % 512
    model.fit(X[rows], Y[rows], batch_size, shuffle=False, verbose=0)
    return model.weights[0].numpy()


@pytest.mark.parametrize(
    ("grouped", "solver"),
    [
        (False, sklearn.linear_model.Lasso),
        (True, sklearn.linear_model.MultiTaskLasso),
    ],
)
def test_it_solves_the_lasso_with_the_same_zeros(grouped, solver):
    expected = solver(0.2, fit_intercept=False, tol=1e-6).fit(X, Y).coef_.T
    found = train(grouped, beta=0.2)
    np.testing.assert_allclose(found, expected, atol=1e-3)
    np.testing.assert_array_equal(found == 0, expected == 0)
    assert (found == 0).sum() >= 18


def test_it_reaches_the_lassos_objective():
    def objective(weights):
        misfit = np.sum((X @ weights - Y) ** 2) / (2 * len(X))
        return misfit + 0.05 * np.abs(weights).sum()

    lasso = sklearn.linear_model.Lasso(0.05, fit_intercept=False, tol=1e-6)
    best = objective(lasso.fit(X, Y).coef_.T)
    assert objective(train(beta=0.05)) == pytest.approx(best, rel=1e-5)


def test_taper_leaves_clear_effects_unshrunk():
    found = train(True, beta=0.2, taper=0.3)
    np.testing.assert_allclose(
        found[:2], np.linalg.lstsq(X[:, :2], Y)[0], atol=2e-3
    )
    assert not found[2:].any()


def test_patience_holds_zeros_against_small_batches():
    assert train(True, batch_size=1, beta=0.2)[2:].any()
    found = train(True, batch_size=1, steps=4000, beta=0.2, patience=300)
    assert found[:2].any(axis=1).all() and not found[2:].any()


def test_without_a_penalty_it_is_adam():
    pair = [keras.Variable(np.ones(3, "float32")) for _ in range(2)]
    optimizers = [ProximalAdam(0.1), keras.optimizers.Adam(0.1, epsilon=1e-10)]
    for gradient in X[:5, :3]:
        for optimizer, variable in zip(optimizers, pair, strict=True):
            optimizer.apply([keras.ops.array(gradient)], [variable])
    np.testing.assert_allclose(pair[0].numpy(), pair[1].numpy(), atol=1e-5)


def test_only_chosen_variables_shrink_at_their_own_rate():
    variables = [
        keras.Variable(np.ones(2, "float32"), name=name)
        for name in ("a", "b", "c")
    ]
    optimizer = ProximalAdam(0.5, beta=1.0, penalize="[ab]$", rates={"b$": 0.1})
    optimizer.apply([keras.ops.zeros(2)] * 3, variables)
    np.testing.assert_allclose(
        [v.numpy()[0] for v in variables], [0.5, 0.95, 1]
    )


def test_unused_rows_of_an_embedding_shrink_too():
    model = keras.Sequential(
        [keras.Input((), dtype="int32"), keras.layers.Embedding(4, 1)]
    )
    model.compile(ProximalAdam(0.1, beta=0.01), "mse")
    model.fit(np.zeros(4, "int32"), np.ones((4, 1)), epochs=3, verbose=0)
    assert (model.weights[0].numpy()[:, 0] != 0).tolist() == [
        True,
        False,
        False,
        False,
    ]


def test_settings_that_defeat_the_penalty_are_refused():
    with pytest.raises(ValueError, match="use_ema"):
        ProximalAdam(use_ema=True)
    with pytest.raises(ValueError, match="matches none"):
        ProximalAdam(penalize="bank").build([keras.Variable(1.0)])


@given(
    arrays("float32", (3, 4), elements=st.floats(-8, 8, width=16)),
    st.floats(0, 8, width=16),
)
def test_shrinking_takes_the_threshold_off_each_norm(weights, threshold):
    shrunk = keras.ops.convert_to_numpy(shrink(weights, threshold, 0))
    expected = np.maximum(np.linalg.norm(weights, axis=0) - threshold, 0)
    np.testing.assert_allclose(
        np.linalg.norm(shrunk, axis=0), expected, atol=1e-5
    )
    assert (shrunk * weights >= 0).all()


def test_endless_patience_keeps_a_zero_whatever_its_gradient():
    weights = keras.Variable([0.0, 0.5])
    optimizer = ProximalAdam(0.01, beta=0.01, patience=np.inf)
    for _ in range(5):
        optimizer.apply([keras.ops.array([-9.0, -9.0])], [weights])
    assert weights.numpy()[0] == 0 and weights.numpy()[1] > 0.52
