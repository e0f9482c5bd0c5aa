"""The paper's methods through `fit`, on whichever backend Keras runs."""

import pytest

import keras_gnl as gnl
from tests.tables import driven
from tests.tiny_model import Tiny


@pytest.mark.parametrize("method", ["f", "pg", "apg"])
def test_the_loss_falls_and_only_proximal_steps_give_zeros(method):
    windows = gnl.Windows(driven(129), 1, batch_size=64)
    model = Tiny(method=method, beta=0.05, learning_rate=0.1)
    model.prepare(windows)
    recipe = model.recipe(windows)
    model.compile(recipe.optimizer, recipe.loss)
    logs = model.fit(windows, epochs=8, verbose=0).history
    assert logs["loss"][-1] < logs["loss"][0]
    assert (logs["zero_share"][-1] > 0) == (method != "f")
