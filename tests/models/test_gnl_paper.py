import numpy as np
import pytest

import keras_gnl as gnl
from tests.layers import paper_reference
from tests.tables import driven


def test_the_model_is_the_papers():
    table = driven(100) * [1, 10, 100] + 50
    windows = gnl.Windows(table, window=5, batch_size=1)
    model = gnl.models.GNLPaper(
        units=6, message_units=3, seed=0, as_published=True
    )
    model.prepare(windows)
    inputs, targets = windows[0]
    mean, spread = table.mean().to_numpy(), table.std(ddof=0).to_numpy()
    scaled = (table[:5].to_numpy() - mean) / spread
    cell = model.rnn.cell
    states, alpha = paper_reference.run(
        scaled[..., None],
        cell.start.numpy(),
        paper_reference.weights_of(cell),
        1 - np.eye(3),
        0.5,
    )
    kernel, bias = model.readout.get_weights()
    expected = (np.maximum(states[-1], 0.5 * states[-1]) @ kernel + bias)[:, 0]
    forecast = model(inputs)
    np.testing.assert_allclose(
        (np.ravel(forecast) - mean) / spread, expected, atol=1e-5
    )
    np.testing.assert_allclose(model.graph(inputs)[0], alpha, atol=1e-5)

    errors = expected - (table.iloc[5] - mean) / spread
    recipe = model.recipe(windows)
    np.testing.assert_allclose(
        recipe.loss(targets, forecast), np.mean(errors**2), rtol=1e-4
    )
    assert (recipe.optimizer.beta, recipe.optimizer.penalize) == (2e-5, "")


@pytest.mark.parametrize(
    ("attention", "edges"), [("softmax", 1), ("mean", 1), ("none", 0)]
)
def test_ablations_keep_their_options_and_links(attention, edges):
    windows = gnl.Windows(driven(40), window=2, batch_size=1)
    config = gnl.models.GNLPaper(units=2, attention=attention).get_config()
    model = gnl.models.GNLPaper.from_config(config)
    model.prepare(windows, adjacency=np.eye(3, k=2))
    assert np.count_nonzero(model.graph(windows[0][0])) == edges
