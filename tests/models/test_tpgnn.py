"""TPGNN and its training scheme, against NumPy."""

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.data.seasons import DAY
from keras_gnl.models.tpgnn import TPGNN
from tests.models import baseline_reference as ref
from tests.models.test_gman import seasonal_windows

ADJACENCY = np.array([[0, 2.0, 0], [0, 0, 1], [0, 0, 0]])
INDEX = pd.date_range("2024-01-03 06:00", periods=40, freq="6h")
SLOTS = INDEX.hour[:5] // 6


def prepared(dropout):
    windows = seasonal_windows(INDEX, [DAY], 5, 3)
    model = TPGNN(
        3,
        6,
        4,
        8,
        embedding_units=2,
        dropout=dropout,
        seed=0,
        as_published=True,
    )
    model.prepare(windows, ADJACENCY)
    ref.shake(model)
    model.compile(loss=gnl.losses.MaskedMAE())
    return model, *windows.cut(windows.origins[:1])


@pytest.fixture(scope="module")
def case():
    return prepared(dropout=0)


def polynomial(layer):
    """Returns the steps' embeddings, and the powers of A: row v receives."""
    embedding = ref.array(layer.embedding)
    matrix = ref.softmax(ref.relu(embedding @ embedding.T))
    matrix += ref.receiving(ADJACENCY)
    times = ref.array(layer.slots)[SLOTS] + ref.array(layer.positions)
    powers = [np.linalg.matrix_power(matrix, k) for k in range(4)]
    return ref.norm(layer.norm, times), powers


def encode(model, inputs):
    series = ref.filled(model, inputs["values"][0]).T[..., None]
    hidden = series * ref.array(model.row_kernel) + ref.array(model.row_places)
    hidden = ref.norm(
        model.row_norm, hidden + ref.array(model.row_nodes)[:, None]
    )
    hidden = ref.time_attention(model.row_attention, hidden, hidden)
    hidden = ref.feed_forward(model.before_graph, hidden)
    layer = model.polynomial
    times, powers = polynomial(layer)
    factors = ref.dense(layer.coefficients, ref.array(layer.pool) @ times)
    mixed = sum(
        a * np.einsum("vw,wtc->vtc", power, hidden) @ w / np.linalg.norm(w)
        for a, power, w in zip(
            factors, powers, ref.array(layer.kernels), strict=True
        )
    )
    return ref.feed_forward(model.after_graph, mixed)


def decode(model, encoded, count, fed=None):
    """Returns states and values. Without `fed`, it reads its own values."""
    one, two, three = model.summary
    token = ref.relu(ref.dense(one, encoded.swapaxes(1, 2)))
    token = ref.dense(three, ref.relu(ref.dense(two, token)))[..., 0]
    states, values = [], []
    for step in range(count):
        query = token + ref.array(model.token_places)[step]
        query = ref.norm(model.token_norm, query)[:, None]
        state = ref.time_attention(model.token_attention, query, encoded)
        states.append(ref.feed_forward(model.token_block, state))
        values.append((states[-1] @ ref.array(model.readout))[:, 0, 0])
        value = values[-1] if fed is None else fed[step]
        token = value[:, None] * ref.array(model.token_kernel)
        token += ref.array(model.token_nodes)
    return states, np.array(values)


def test_the_forecast_feeds_itself_back(case):
    model, inputs, _ = case
    _, expected = decode(model, encode(model, inputs), 3)
    found = ref.standard_forecast(model, inputs)[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_graph_is_the_polynomial_of_the_time_of_day(case):
    model, inputs, _ = case
    times, powers = polynomial(model.polynomial)
    factors = ref.dense(model.polynomial.coefficients, times[-1])
    expected = ref.without_diagonal(np.tensordot(factors, powers, 1)).T
    graph = np.asarray(model.graph(inputs))
    np.testing.assert_allclose(graph[0], expected, atol=1e-4)
    other_values = inputs | {"values": inputs["values"] + 1}
    np.testing.assert_array_equal(model.graph(other_values), graph)
    later = inputs | {"phases": (inputs["phases"] + 0.25) % 1}
    assert np.abs(np.asarray(model.graph(later)) - graph).max() > 0.01


def test_training_descends_on_two_passes(case):
    model, inputs, targets = case
    targets = targets.copy()
    targets[0, 1, 2] = np.nan
    encoded = encode(model, inputs)
    truth = ref.filled(model, np.vstack([inputs["values"][0], targets[0]]))[5:]
    states, first = decode(model, encoded, 3, truth)
    shifted = np.concatenate([encoded[:, 1:], states[0]], axis=1)
    _, second = decode(model, shifted, 2, first[1:])
    scaled = model.scaling.of_series(targets[0, ..., 0])
    spread = ref.array(model.scaling.spread)[:, 0]
    embedding = ref.array(model.polynomial.embedding)
    expected = (
        np.nanmean(np.abs(first - scaled) * spread)
        + np.nanmean(np.abs(second - scaled[1:]) * spread)
        + 1e-4 * (np.linalg.norm(embedding @ embedding.T) - np.sqrt(2)) ** 2
    )
    forecast = model(inputs)
    loss = model.compute_loss(inputs, targets, forecast, training=True)
    np.testing.assert_allclose(loss, expected, rtol=2e-5)
    np.testing.assert_allclose(
        model.compute_loss(inputs, targets, forecast, training=False),
        np.nanmean(np.abs(np.asarray(forecast) - targets)),
        rtol=1e-5,
    )


def test_two_dropout_draws_are_made_to_agree():
    model, inputs, targets = prepared(dropout=0.3)
    passes, seen = model.passes, []
    model.passes = lambda *given: seen.extend(passes(*given)) or seen
    loss = model.compute_loss(
        inputs, targets * np.nan, model(inputs), training=True
    )
    one, other = np.asarray(seen[1])
    disagreement = np.abs(one - other).mean()
    assert disagreement > 0.01
    np.testing.assert_allclose(
        loss - 1e-4 * model.polynomial.penalty(), disagreement / 2, rtol=1e-4
    )


def test_it_has_the_published_size_on_metr_la():
    model = TPGNN.from_config({"horizon": 12, "slots": (288, 7)})
    model.build((None, 12, 207, 1))
    size = sum(np.prod(weight.shape) for weight in model.trainable_weights)
    # The authors' decoder has two more rows of positions.
    assert size + 2 * 64 == 267_437
