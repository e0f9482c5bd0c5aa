import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from keras_gnl.optimizers import ProximalGradient
from keras_gnl.regularizers import EDGE_THRESHOLD, Frobenius, PiecewiseL1, prune

WEIGHTS = arrays("float32", (2, 3), elements=st.integers(-3, 3))


def value_and_slope(regularizer, weights):
    weights = tf.Variable(weights)
    with tf.GradientTape() as tape:
        value = regularizer(weights)
    return value.numpy(), tape.gradient(value, weights).numpy()


def two_layers():
    return keras.Sequential(
        [
            keras.Input((3,)),
            keras.layers.Dense(4, name="first"),
            keras.layers.Dense(1, name="second", bias_initializer="ones"),
        ]
    )


@given(WEIGHTS)
def test_the_piecewise_slope_is_equation_13(weights):
    value, slope = value_and_slope(PiecewiseL1(0.5), weights)
    assert value == keras.regularizers.L1(0.5)(weights)
    np.testing.assert_array_equal(slope, 0.5 * np.sign(weights))


@pytest.mark.parametrize(
    ("regularizer", "axis"), [(Frobenius(0.5), None), (PiecewiseL1(0.5, 0), 0)]
)
@given(weights=WEIGHTS | st.just(np.zeros((2, 3), "float32")))
def test_norms_are_not_squared_and_are_flat_at_zero(regularizer, axis, weights):
    value, slope = value_and_slope(regularizer, weights)
    norms = np.linalg.norm(weights, axis=axis)
    np.testing.assert_allclose(value, 0.5 * norms.sum(), rtol=1e-6)
    expected = 0.5 * weights / np.maximum(norms, 1e-9)
    np.testing.assert_allclose(slope, expected, atol=1e-6)


def test_attach_adds_one_norm_for_each_chosen_variable():
    model = two_layers()
    Frobenius(9.0).attach(model, exclude="first/kernel")
    Frobenius(0.5).attach(model, exclude="first/kernel")
    expected = 0.5 * sum(map(np.linalg.norm, model.get_weights()[1:]))
    np.testing.assert_allclose(sum(model.losses), expected, rtol=1e-6)


def test_a_second_penalty_is_refused_in_either_order():
    model = two_layers()
    model.compile(ProximalGradient(beta=0.1, penalize="first"))
    model.optimizer.build(model.trainable_weights)
    with pytest.raises(ValueError, match="count twice"):
        PiecewiseL1().attach(model)
    assert not model.losses
    PiecewiseL1().attach(model, "second")
    with pytest.raises(ValueError, match="count twice"):
        ProximalGradient(beta=0.1).build(model.trainable_weights)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="`beta` must"):
        Frobenius(-1)
    with pytest.raises(ValueError, match="Build it first"):
        Frobenius().attach(keras.Sequential([keras.layers.Dense(1)]))
    model = two_layers()
    model.weights[0].regularizer = keras.regularizers.L2()
    with pytest.raises(ValueError, match="regularizer already"):
        Frobenius().attach(model)


def test_pruning_drops_whole_weak_groups_and_nothing_else():
    model = two_layers()
    kernel, bias = model.weights[:2]
    kernel.group_axis = 0
    kernel.assign(np.ones((3, 1)) * [0.5, 0.6, -0.5, 9] * EDGE_THRESHOLD)
    bias.assign(np.full(4, 1e-6))
    prune(model)
    assert (kernel.numpy() != 0).sum(axis=0).tolist() == [0, 3, 0, 3]
    assert bias.numpy().all()
