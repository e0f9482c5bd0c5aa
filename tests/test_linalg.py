import hypothesis
import hypothesis.strategies as st
import numpy as np

from keras_gnl.linalg import residuals


@hypothesis.given(st.integers(0, 99))
def test_residuals_ignore_units_and_repeated_or_empty_columns(seed):
    random = np.random.default_rng(seed)
    features, target = random.normal(size=(30, 3)), random.normal(size=30)
    expected = target - features @ np.linalg.lstsq(features, target)[0]
    awkward = np.column_stack([features, features[:, 0], np.zeros(30)])
    awkward *= 10.0 ** random.integers(-12, 12, size=5)
    np.testing.assert_allclose(residuals(awkward, target), expected, atol=1e-9)
