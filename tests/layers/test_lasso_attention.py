import keras
import numpy as np
import pytest

from keras_gnl.layers import GDUCell, LassoAttention, NodeRNN
from keras_gnl.layers.lasso_attention import LassoState

NODES, GRAPHS, LAGS = 4, 3, 2


@pytest.fixture
def layer():
    attention = LassoAttention(GRAPHS, LAGS, masked=True, seed=0)
    layer = NodeRNN(GDUCell(3, attention, seed=0), return_state=True)
    layer.build((None, None, NODES, 2))
    random = np.random.default_rng(0)
    for weight in attention.trainable_weights:
        weight.assign(0.4 * random.normal(size=weight.shape))
    attention.bank.assign(attention.bank.constraint(attention.bank.value))
    return layer


def by_loops(attention, series):
    """Returns the last edges `[channel, source, target]` and prediction."""
    w = {weight.name: weight.numpy() for weight in attention.weights}
    kernel, bend = (
        w[name] / np.linalg.norm(w[name], axis=0)
        for name in ("channel_kernel", "channel_bend")
    )
    gains = np.append(np.ones(LAGS), np.tanh(w["channel_gain"]))
    odds, alone, together = np.exp(w["tempo"])
    lags, seen = np.zeros((2, NODES, LAGS))
    evidence, predictions = np.zeros((2, NODES, GRAPHS))
    for row in series:
        surprise = np.minimum((row[:, :1] - predictions) ** 2, 16) * row[:, 1:]
        evidence = odds / (1 + odds) * evidence + surprise
        lags = np.hstack([row[:, :1], lags[:, :-1]])
        seen = np.hstack([row[:, 1:], seen[:, :-1]])
        filtered = np.tanh(lags @ kernel)
        learned = (
            bend[0] * filtered / 0.628 + bend[1] * (filtered**2 - 0.394) / 0.312
        )
        channels = np.hstack([lags, learned])
        edges, mixed = np.zeros((LAGS + 2, NODES, NODES)), np.zeros(NODES)
        for i in range(NODES):
            logits = (
                row[i] @ w["share_kernel"]
                - alone * evidence[i]
                - together * evidence.sum(0)
            )
            shares = np.maximum(np.exp(logits) / np.exp(logits).sum() - 0.03, 0)
            shares /= shares.sum()
            for k in range(GRAPHS):
                predictions[i, k] = w["own"][i, k] @ np.append(
                    1, lags[i] * seen[i].any()
                )
                for j in range(NODES):
                    if seen[j].any() and seen[i].any():
                        predictions[i, k] += w["bank"][:, j, k, i] @ (
                            gains * channels[j]
                        )
                        edges[:, j, i] += shares[k] * w["bank"][:, j, k, i]
            mixed[i] = shares @ predictions[i]
    return edges, mixed


def test_attention_matches_a_version_with_loops(layer):
    series = np.ones((1, 7, NODES, 2), "float32")
    series[..., 0] = np.random.default_rng(1).normal(size=(7, NODES))
    series[0, -2:, 0, 1] = series[0, 3, 2, 1] = 0
    _, *states = layer(series)
    attention = layer.cell.attention
    edges, mixed = by_loops(attention, series[0])

    graph = keras.ops.convert_to_numpy(layer.cell.graph(states))[0]
    np.testing.assert_allclose(
        abs(graph), np.linalg.norm(edges, axis=0), atol=1e-5
    )
    np.testing.assert_array_equal(np.sign(graph), np.sign(edges[:LAGS].sum(0)))
    assert (
        not graph[0].any()
        and not graph[:, 0].any()
        and not np.diag(graph).any()
    )
    np.testing.assert_allclose(
        LassoState(*states[1:]).prediction()[0, :, 0], mixed, atol=1e-5
    )
    sent = np.random.default_rng(2).normal(size=(1, NODES, 3)).astype("float32")
    relayed = np.einsum("cji,jd->icd", edges[LAGS:], sent[0]).reshape(NODES, -1)
    np.testing.assert_allclose(
        attention.relay(sent, states[1:])[0], relayed, atol=1e-5
    )


def test_learned_channels_keep_their_scale(layer):
    attention = layer.cell.attention
    lags = (
        np.random.default_rng(0)
        .normal(size=(5000, NODES, LAGS))
        .astype("float32")
    )
    for weight in (attention.channel_kernel, attention.channel_bend):
        weight.assign(100 * weight.numpy())
    channels = keras.ops.convert_to_numpy(attention._channels(lags, 1.0))
    np.testing.assert_allclose(channels.std(axis=(0, 1)), 1, atol=0.03)
    np.testing.assert_allclose(channels.mean(axis=(0, 1)), 0, atol=0.03)
