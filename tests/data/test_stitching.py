import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.data.stitching import stitch
from tests.tables import hours, noise


@given(st.integers(0, 99), st.integers(1, 8), st.sampled_from([1, 2, 10**6]))
def test_any_samples_come_back_as_they_were(seed, stride, kinds):
    random, index = np.random.default_rng(seed), hours(60)
    table = noise(60, index=index) * 0 + random.integers(kinds, size=(60, 3))
    table = table.mask(random.random(table.shape) < 0.1)
    past, future = (noise(60, "x", seed, index) * (kinds > 2) for _ in "12")
    windows = gnl.Windows(table, 4, 2, past=past, future=future)
    origins = random.permutation(np.tile(windows.origins[::stride], 2))
    stitched = stitch(windows.in_order(origins, 7), 2)
    assert stitched.batch_size == 7
    np.testing.assert_equal(
        stitched.cut(stitched.origins), windows.cut(origins)
    )


@pytest.mark.parametrize("stride", [1, 5])
def test_shuffled_windows_give_the_table(stride):
    table = noise(101).to_numpy("float32")
    windows = gnl.Windows(table, 4, 2)
    origins = np.random.default_rng(0).permutation(windows.origins[::stride])
    panel = stitch(windows.in_order(origins, 9), 2).panel
    np.testing.assert_array_equal(panel.values[panel.rows()], table)


def test_bad_shapes_and_values_are_named():
    values = np.zeros((5, 4, 3, 1))
    for batch, message in [
        ((values[..., 0], values[:, 0]), "nodes, features"),
        ((values, values), r"horizon=1.*\(5, 1, 3, 1\)"),
        ((values + np.inf, values[:, 0]), "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            stitch([batch], 1)
    with pytest.raises(ValueError, match="no batch"):
        stitch([], 1)
