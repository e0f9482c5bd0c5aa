"""GTrans, its layers and its three baselines, against NumPy."""

import functools

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_gnl as gnl
from keras_gnl.layers.graph_layers import normalize_adjacency
from keras_gnl.models import MODELS
from keras_gnl.models.gtrans.layers import (
    CausalTransformer,
    LaplacianLayer,
    sharpening,
)
from tests.models import baseline_reference as ref
from tests.tables import noise

# It is directed, `d` is isolated, and the self-link must not count.
HINT = np.array([[5, 2, -1, 0], [0, 0, 0.5, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
LINKS = ref.without_diagonal(HINT)
WINDOW, HORIZON = 5, 2
TABLE = noise(40, "abcd") * 3 + 20
TABLE.iloc[[0, 3], 1] = np.nan
WINDOWS = gnl.Windows(TABLE, WINDOW, HORIZON, batch_size=2)
INPUTS, TARGETS = WINDOWS[0]
OPTIONS = {
    "gtrans": {"num_layers": 2, "dropout": 0.2},
    "gcn_lstm": {"num_layers": 2},
    "mlp_ae": {"window_weight": WINDOW - 1, "complexity": 0.1},
    "lstm_ae": {},
}


@functools.cache
def prepared(name):
    model = MODELS[name](
        HORIZON, units=6, seed=0, as_published=True, **OPTIONS[name]
    )
    model.prepare(WINDOWS, HINT if model.hints else None)
    ref.shake(model)
    return model


def sharpening_received(adjacency):
    links = np.abs(adjacency).T
    incoming, outgoing = (np.diag((links.sum(a) + 2) ** -0.5) for a in (1, 0))
    return incoming @ (2 * np.eye(len(links)) - links) @ outgoing


def laplacian(layer, x, received):
    """Takes and returns `(time, nodes, channels)`."""
    share = ref.sigmoid(ref.array(layer.logits)) if layer.learn_strength else 1
    own = x @ ref.array(layer.kernel)
    return (1 - share) * own + share * (received @ own) + ref.array(layer.bias)


def transformer(layer, x):
    """Takes and returns `(nodes, time, channels)`."""
    x = x.copy()
    for step, channel in np.ndindex(x.shape[1:]):
        angle = step / 10_000 ** ((channel - channel % 2) / x.shape[2])
        x[:, step, channel] += np.cos(angle) if channel % 2 else np.sin(angle)
    attend, memory = functools.partial(ref.time_attention, causal=True), x
    for parts in layer.encoder:
        attention, block = parts.time_attention, parts.feed_forward
        memory = ref.feed_forward(block, attend(attention, memory, memory))
    for parts in layer.decoder:
        attention, block = parts.time_attention, parts.feed_forward
        cross = parts.time_attention_1
        x = attend(cross, attend(attention, x, x), memory)
        x = ref.feed_forward(block, x)
    return x


def stacked(layer, x):
    for rnn in layer.rnns:
        x = ref.lstm(rnn.cell, x)
    return x


def on_a_graph(model, series, run_time):
    def two_layers(layers, x, received):
        hidden = ref.relu(laplacian(layers[0], x, received))
        return laplacian(layers[1], hidden, received)

    hidden = two_layers(model.encoder, series[..., None], ref.receiving(LINKS))
    hidden = run_time(hidden)
    outputs = two_layers(model.decoder, hidden, sharpening_received(LINKS))
    return hidden[-1], outputs.swapaxes(1, 2)


def gtrans(model, series):
    def run_time(x):
        return transformer(model.transformer, x.swapaxes(0, 1)).swapaxes(0, 1)

    return on_a_graph(model, series, run_time)


def gcn_lstm(model, series):
    return on_a_graph(model, series, lambda x: stacked(model.lstms, x))


def mlp_ae(model, series):
    rows = ref.dense(model.second, ref.elu(ref.dense(model.first, series)))
    by_lag = ref.array(model.projection.kernel)[::-1]
    hidden = ref.array(model.projection.bias) + [
        sum(rows[step - lag] @ by_lag[lag] for lag in range(step + 1))
        for step in range(WINDOW)
    ]
    outputs = ref.dense(model.readout, ref.elu(ref.dense(model.third, hidden)))
    return hidden[-1], outputs.reshape(WINDOW, HORIZON, 4)


def lstm_ae(model, series):
    state = stacked(model.encoder, series)[-1]
    hidden = state + stacked(model.decoder, [state] * WINDOW)
    return state, ref.dense(model.readout, hidden).reshape(WINDOW, HORIZON, 4)


def through_config(layer):
    return keras.layers.deserialize(keras.layers.serialize(layer))


@given(st.integers(1, 8), st.floats(0, 1), st.integers(0, 999))
def test_sharpening_amplifies_nothing(nodes, density, seed):
    random = np.random.default_rng(seed)
    links = random.exponential(9, (nodes, nodes))
    links = ref.without_diagonal(links * (random.random(links.shape) < density))
    found = sharpening(links)
    np.testing.assert_allclose(found.T, sharpening_received(links))
    assert np.linalg.norm(found, 2) < 1 + 1e-9
    isolated = (links + links.T).sum(axis=0) == 0
    np.testing.assert_array_equal(found[isolated], np.eye(nodes)[isolated])


@pytest.mark.parametrize("learned", [True, False])
def test_the_laplacian_layer_follows_its_equation(learned):
    x = np.random.default_rng(0).normal(size=(4, 3, 2)).astype("f4")
    layer = through_config(LaplacianLayer(5, learned, seed=0))
    layer.build((None, *x.shape))
    ref.shake(layer)
    found = layer(x[None], normalize_adjacency(LINKS))[0]
    expected = laplacian(layer, x.swapaxes(0, 1), ref.receiving(LINKS))
    np.testing.assert_allclose(found, expected.swapaxes(0, 1), atol=1e-5)
    on_complete = layer(x[None], normalize_adjacency(1 - np.eye(4)))[0]
    assert (np.ptp(on_complete, axis=0).max() > 0.1) == learned


def test_the_transformer_follows_its_equations():
    x = np.random.default_rng(0).normal(size=(2, 4, 9)).astype("f4")
    layer = CausalTransformer((1, *x.shape), 1, 3, 7, dropout=0.5, seed=0)
    found = layer(x[None])[0]
    np.testing.assert_allclose(found, transformer(layer, x), atol=1e-5)
    assert np.abs(layer(x[None], training=True)[0] - found).max() > 0.1


@pytest.mark.parametrize("reference", [gtrans, gcn_lstm, mlp_ae, lstm_ae])
def test_a_model_follows_its_equations(reference):
    model = prepared(reference.__name__)
    latent, outputs = reference(model, ref.filled(model, INPUTS["values"][0]))
    positions = model.scaling.of_series(ref.array(model.positions(INPUTS)))
    np.testing.assert_allclose(positions[0], outputs, atol=1e-4)
    forecast = ref.standard_forecast(model, INPUTS)
    np.testing.assert_allclose(forecast[0], outputs[-1], atol=1e-4)
    np.testing.assert_allclose(model.latent(INPUTS)[0], latent, atol=1e-4)


@pytest.mark.parametrize("name", ["gtrans", "gcn_lstm", "mlp_ae"])
def test_changing_a_future_row_changes_no_earlier_output(name):
    values = np.repeat(INPUTS["values"][:1], WINDOW + 1, axis=0)
    changed = values.copy()
    for row in range(WINDOW):
        changed[row, row] = [[1e3], [-50], [np.nan], [0]]
    before, after = (
        np.asarray(prepared(name).positions(v)) for v in (values, changed)
    )
    for row in range(WINDOW):
        np.testing.assert_array_equal(after[row, :row], before[row, :row])
        moves = np.abs(after[row, row:] - before[row, row:])
        assert moves.max(axis=(1, 2)).min() > 1e-3


def test_the_loss_mixes_the_errors_of_all_positions_with_the_complexity():
    model = prepared("mlp_ae")
    model.compile(loss=model.recipe(WINDOWS).loss)
    outputs = model.scaling.of_series(ref.array(model.positions(INPUTS)))
    series = model.scaling.of_series(INPUTS["values"][..., 0])
    last = outputs[:, -1]
    error = np.square(last - model.scaling.of_series(TARGETS[..., 0])).mean()
    total = 0.9 * error + 0.1 * np.square(last).mean()
    for place, step in np.ndindex(WINDOW - 1, HORIZON):
        if place + step + 1 < WINDOW:
            found, target = outputs[:, place, step], series[:, place + step + 1]
            costs = 0.9 * (found - target) ** 2 + 0.1 * found**2
            total += np.nansum(costs) / last.size
    for training, expected in [(True, total / 0.9), (False, error)]:
        forecast = model(INPUTS, training=training)
        loss = model.compute_loss(INPUTS, TARGETS, forecast)
        np.testing.assert_allclose(loss, expected, rtol=1e-5)


@pytest.mark.parametrize("reference", [mlp_ae, lstm_ae])
def test_a_flat_model_s_graph_is_the_effect_of_the_last_row(reference):
    model = prepared(reference.__name__)
    series = ref.filled(model, INPUTS["values"][1])
    pushed = [
        reference(model, np.vstack([series[:-1], series[-1] + push]))[1][-1, 0]
        for push in np.eye(4)
    ]
    expected = ref.without_diagonal(pushed - reference(model, series)[1][-1, 0])
    np.testing.assert_allclose(model.graph(INPUTS)[1], expected, atol=1e-5)


@pytest.mark.parametrize("name", OPTIONS)
def test_covariates_start_without_effect(name):
    windows = gnl.Windows(TABLE, 2, past=noise(40, "x"), future=noise(41, "y"))
    model = MODELS[name](units=4, seed=0)
    model.prepare(windows)
    inputs, _ = windows[0]
    other = {key: part + 1 for key, part in inputs.items()}
    assert not np.array_equal(model(other), model(inputs))
    other["values"][..., 0] = inputs["values"][..., 0]
    np.testing.assert_array_equal(model(other), model(inputs))


@pytest.mark.parametrize(
    "option", [{"complexity": 1}, {"window_weight": -1}, {"num_heads": 3}]
)
def test_mistakes_name_their_option(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}="):
        gnl.Forecaster(model="gtrans", **option)
