import keras
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.optimizers.proximal_adam import STEP_SIZE, orthogonalized


@given(st.sampled_from([(3, 8), (8, 3), (5, 5)]), st.integers(-6, 3))
def test_directions_are_kept_and_their_sizes_evened(shape, exponent):
    noise = np.random.default_rng(0).normal(size=shape)
    left, _, right = np.linalg.svd(noise, full_matrices=False)
    matrix = left * np.geomspace(1, 0.03, min(shape)) @ right * 10.0**exponent
    step = np.asarray(orthogonalized(keras.ops.array(matrix, "float32")))
    inner = left.T @ step @ right.T / (STEP_SIZE * max(shape) ** 0.5)
    np.testing.assert_allclose(inner, np.diag(np.diag(inner)), atol=1e-3)
    assert (np.abs(np.diag(inner) - 0.95) < 0.3).all()


def test_only_named_unpenalised_matrices_take_such_steps():
    names = ("kernel", "bank_kernel", "other")
    weights = [keras.Variable(np.zeros((2, 2), "f4"), name=n) for n in names]
    optimizer = gnl.optimizers.ProximalAdam(
        1.0, penalize="bank", orthogonal="kernel"
    )
    optimizer.build(weights)
    gradient = keras.ops.array([[2.0, 1.0], [1.0, 3.0]])
    optimizer.apply([gradient] * 3)
    first, *others = (weight.numpy() for weight in weights)
    np.testing.assert_allclose(first, -orthogonalized(gradient), atol=1e-4)
    np.testing.assert_allclose(others, -1, atol=1e-3)


def test_no_gradient_gives_no_step():
    assert not np.asarray(orthogonalized(keras.ops.zeros((2, 3)))).any()
