import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.layers.product_dropout import ProductDropout
from keras_gnl.models.mtgnn.graph_wavenet import GraphWaveNet
from keras_gnl.optimizers.coupled_adam import CoupledAdam
from tests.models import wavenet_reference as reference
from tests.tables import noise

SMALL = {"units": 4, "skip_units": 6, "head_units": 8, "seed": 0}
ROADS = np.array([[0, 1, 0.5], [0, 0, 0.25], [0, 0, 0]])


@pytest.mark.parametrize(
    ("window", "blocks", "dilations", "roads"),
    [(12, 4, [1, 2] * 4, ROADS), (8, 2, [1, 2, 4] * 2, None)],
)
def test_the_model_is_the_papers(window, blocks, dilations, roads):
    table = noise(60)
    table = (table - table.mean()) / table.std(ddof=0)
    windows = gnl.Windows(table, window, 2, batch_size=3)
    fixed = roads is not None
    model = GraphWaveNet(
        2,
        num_blocks=blocks,
        fixed_graph=fixed,
        dropout=0,
        as_published=True,
        **SMALL,
    )
    # Neither the unit nor the sign of the hint matters.
    model.prepare(windows, -40 * roads if fixed else None)
    reference.shaken(model)
    links = roads + np.eye(3) if fixed else None
    values = windows[0][0]["values"]

    expected, _ = reference.graph_wavenet(
        model, values[0], links, dilations, training=True
    )
    found = model(values[:1], training=True)[0, ..., 0]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    for found, one in zip(model(values), values, strict=True):
        expected, graphs = reference.graph_wavenet(model, one, links, dilations)
        np.testing.assert_allclose(found[..., 0], expected, atol=1e-5)
    graph = np.mean(graphs, 0) * (1 - np.eye(3))
    np.testing.assert_allclose(model.graph(values), [graph] * 3, atol=1e-6)


def test_parameters_on_metr_la():
    model = GraphWaveNet(12, harmonics=[12, 3])
    model.build((None, 12, 207, 1))
    never_reach_the_output = 7_264
    count = sum(np.prod(weight.shape) for weight in model.trainable_weights)
    assert count == 300_952 - never_reach_the_output


def test_without_a_hint_the_fixed_graph_is_estimated():
    table = noise(400)
    table["b"] += table["a"]
    model = GraphWaveNet(num_blocks=1, **SMALL)
    model.prepare(gnl.Windows(table, 4))
    expected = [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(model.given.links, expected, atol=1e-6)


def test_hints_without_a_use_are_refused():
    windows = gnl.Windows(noise(40), 4)
    with pytest.raises(ValueError, match="`static`"):
        GraphWaveNet().prepare(windows, static=np.eye(3))
    with pytest.raises(ValueError, match="`adjacency`"):
        GraphWaveNet(fixed_graph=False).prepare(windows, ROADS)


def test_weight_decay_joins_the_clipped_gradient_before_the_moments():
    optimizer = CoupledAdam(0.1, l2=0.5, global_clipnorm=1.0)
    optimizer = keras.optimizers.get(keras.optimizers.serialize(optimizer))
    weight, mean, square = np.array([1.0, -2.0]), 0, 0
    variable = keras.Variable(weight, dtype="float32")
    for step, gradient in enumerate(np.array([[-3.0, 4.0], [0.1, 0.2]]), 1):
        optimizer.apply([keras.ops.array(gradient, "float32")], [variable])
        gradient = gradient / max(1, np.linalg.norm(gradient)) + 0.5 * weight
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        size = np.sqrt(square / (1 - 0.999**step))
        weight = weight - 0.1 * mean / (1 - 0.9**step) / size
    np.testing.assert_allclose(variable, weight, atol=1e-5)


@given(st.floats(0.1, 0.9), st.integers(0, 1000))
def test_dropout_treats_units_independently(rate, seed):
    layer, ones = ProductDropout(rate, seed=seed), np.ones((300, 10, 30), "f4")
    first, second = (np.asarray(layer(ones, training=True)) for _ in range(2))
    assert first.mean() == pytest.approx(1, abs=0.05)
    dropped = first == 0
    assert dropped.mean() == pytest.approx(rate, abs=0.01)
    others = [second == 0, *(np.roll(dropped, 1, axis) for axis in range(3))]
    for other in others:
        assert (dropped & other).mean() == pytest.approx(rate**2, abs=0.015)
    np.testing.assert_array_equal(layer(ones), ones)
