"""GMAN against NumPy, and the slots that it shares with TPGNN."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import keras_gnl as gnl
from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import DAY, WEEK, YEAR, Season
from keras_gnl.layers.graph_layers import normalize_adjacency
from keras_gnl.models.gman import GMAN, walk_embedding
from tests.models import baseline_reference as ref
from tests.tables import noise


def seasonal_windows(index, periods, window, horizon):
    table = noise(len(index), index=index)
    schema = dataclasses.replace(
        Schema.infer(table), seasons=[Season(p, 2, 1) for p in periods]
    )
    return gnl.Windows(schema.encode(table, horizon), window, horizon, 2)


def normed(layer, x):
    scale, shift, mean, variance = map(ref.array, layer.norm.weights)
    x = (ref.dense(layer.first, x) - mean) / np.sqrt(variance + 1e-3)
    x = ref.relu(x * scale + shift)
    return ref.dense(layer.second, x) if layer.second else x


def heads(queries, keys, values, causal=False):
    """Two heads of three channels, over the first axis."""
    outputs, shares = [], []
    for head in (slice(0, 3), slice(3, 6)):
        scores = queries[:, head] @ keys[:, head].T / np.sqrt(3)
        if causal:
            scores[np.triu_indices(len(scores), 1)] = -np.inf
        shares.append(ref.softmax(scores))
        outputs.append(shares[-1] @ values[:, head])
    return np.hstack(outputs), np.mean(shares, axis=0)


def over_time(*parts, causal):
    by_node = [heads(*(p[:, n] for p in parts), causal)[0] for n in range(3)]
    return np.stack(by_node, axis=1)


def block(layer, hidden, embedding):
    joined = np.concatenate([hidden, embedding], axis=-1)
    parts = np.split(normed(layer.project, joined), 6, axis=-1)
    steps = [heads(*step) for step in zip(*parts[:3], strict=True)]
    spatial = normed(layer.spatial, np.array([step[0] for step in steps]))
    temporal = normed(layer.temporal, over_time(*parts[3:], causal=True))
    one, other = np.split(ref.array(layer.gate.kernel), 2)
    gate = ref.sigmoid(
        spatial @ one + temporal @ other + layer.gate.bias.numpy()
    )
    fused = normed(layer.fuse, gate * spatial + (1 - gate) * temporal)
    return hidden + fused, steps[-1][1].T


def test_it_follows_its_equations():
    index = pd.date_range("2024-01-03 06:00", periods=40, freq="6h")
    windows = seasonal_windows(index, [DAY, WEEK], 4, 3)
    model = GMAN(
        3, units=6, num_heads=2, num_blocks=2, seed=0, as_published=True
    )
    model.prepare(windows)
    ref.shake(model)
    inputs, _ = windows[0]
    model(inputs, training=True)  # Moves the norms' statistics.

    marks = np.hstack(
        [
            np.eye(7),
            np.eye(4)[index.hour[:7] // 6],
            np.eye(7)[(index.day_of_week[:7] - 3) % 7],
        ]
    )
    embedding = normed(model.embed_times, marks)[:, None]
    embedding = embedding + normed(model.embed_nodes, ref.array(model.nodes))
    behind, ahead, graphs = embedding[:4], embedding[4:], []
    series = ref.filled(model, inputs["values"][0])
    hidden = normed(model.embed_values, series[..., None])
    for layer in model.blocks[:2]:
        hidden, graph = block(layer, hidden, behind)
        graphs.append(ref.without_diagonal(graph))
    hidden = over_time(
        normed(model.query, ahead),
        normed(model.key, behind),
        normed(model.value, hidden),
        causal=False,
    )
    hidden = normed(model.bridge, hidden)
    for layer in model.blocks[2:]:
        hidden, _ = block(layer, hidden, ahead)
    expected = normed(model.readout, hidden)[..., 0]
    assert expected.std() > 0.01
    found = ref.standard_forecast(model, inputs)[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_allclose(
        model.graph(inputs)[0], np.mean(graphs, axis=0), atol=1e-5
    )


def test_it_has_the_paper_s_size_on_metr_la():
    model = GMAN.from_config({"horizon": 12, "slots": (288, 7)})
    model.build((None, 12, 207, 1))
    size = sum(np.prod(weight.shape) for weight in model.trainable_weights)
    # The paper's node embedding is not trained, and it marks no position.
    assert size - 207 * 64 - 24 * 64 == 565_185


def test_too_many_series_are_refused():
    with pytest.raises(ValueError, match="1,000 series.*`batch_size`"):
        GMAN(12).build((None, 12, 1000, 1))


def test_walks_embed_a_group_alike():
    groups = np.kron(np.eye(2), np.ones((4, 4))) - np.eye(8)
    groups[0, 4] = groups[4, 0] = 0.1
    points = walk_embedding(normalize_adjacency(groups), 10)
    distances = np.linalg.norm(points - points[1], axis=1)
    assert (
        points.shape == (8, 10)
        and 5 * distances[:4].max() < distances[4:].min()
    )


@pytest.mark.parametrize(
    "freq, periods, slots, expected",
    [
        ("5min", [DAY, WEEK], (288, 7), lambda t: t.hour * 12 + t.minute // 5),
        ("h", [DAY], (24,), lambda t: t.hour),
        ("MS", [YEAR], (12,), lambda t: t.month - 1),
        ("B", [WEEK], (7,), lambda t: (t.day_of_week - 3) % 7),
    ],
)
def test_slots_come_from_the_data(freq, periods, slots, expected):
    index = pd.date_range("2001-01-01", periods=600, freq=freq)
    windows = seasonal_windows(index, periods, 599, 1)
    model = GMAN(units=2, num_heads=1, num_blocks=1)
    model.prepare(windows, np.zeros((3, 3)))
    assert model.slots == slots
    found = np.asarray(model.slot_numbers(windows[0][0], 0))[0]
    assert found.tolist() == list(expected(index))
