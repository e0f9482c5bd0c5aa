"""NumPy pieces for the baselines' equations, on one window at a time."""

import numpy as np


def shake(model, seed=0):
    """Moves every trained weight, so that no term hides behind a 0 or a 1."""
    random = np.random.default_rng(seed)
    for weight in model.trainable_weights:
        weight.assign_add(random.normal(0, 0.2, weight.shape))


def array(weight):
    return np.asarray(weight, "float64")


def dense(layer, x):
    return x @ array(layer.kernel) + array(layer.bias)


def relu(x):
    return np.maximum(x, 0)


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(scores):
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def norm(layer, x):
    x = x - x.mean(axis=-1, keepdims=True)
    x = x / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-6)
    return x * array(layer.gamma) + array(layer.beta)


def time_attention(layer, queries, steps, causal=False):
    """Takes and returns `(nodes, time, channels)`."""
    parts = (
        np.split(x @ array(kernel), layer.num_heads, axis=-1)
        for x, kernel in [
            (queries, layer.query),
            (steps, layer.key),
            (steps, layer.value),
        ]
    )
    heads = []
    for query, key, value in zip(*parts, strict=True):
        scores = query @ key.swapaxes(1, 2) / np.sqrt(layer.units)
        if causal:
            scores = np.where(np.tri(scores.shape[1]), scores, -np.inf)
        heads.append(softmax(scores) @ value)
    return norm(layer.norm, queries + np.dstack(heads) @ array(layer.join))


def feed_forward(layer, x):
    change = dense(layer.narrow, relu(dense(layer.widen, x)))
    return norm(layer.norm, x + change)


def lstm(cell, series):
    """Returns the outputs for `(time, ..., channels)`."""
    kernel, recurrent, bias = map(array, cell.weights)
    hidden = memory = np.zeros(cell.units)
    outputs = []
    for row in series:
        gates = row @ kernel + hidden @ recurrent + bias
        enter, keep, new, show = np.split(gates, 4, axis=-1)
        memory = sigmoid(keep) * memory + sigmoid(enter) * np.tanh(new)
        hidden = sigmoid(show) * np.tanh(memory)
        outputs.append(hidden)
    return np.array(outputs)


def receiving(adjacency):
    """Returns the normalised graph with self-links; row v is what v gets."""
    links = np.abs(adjacency).T + np.eye(len(adjacency))
    incoming, outgoing = (np.diag(links.sum(axis=a) ** -0.5) for a in (1, 0))
    return incoming @ links @ outgoing


def filled(model, window):
    """Returns z-scores `(time, nodes)`, carried forward from 0 over gaps."""
    rows, last = [], 0.0
    for row in model.scaling.of_series(window[..., 0]):
        last = np.where(np.isnan(row), last, row)
        rows.append(last)
    return np.array(rows)


def standard_forecast(model, inputs):
    return model.scaling.of_series(array(model(inputs))[..., 0])


def without_diagonal(graph):
    return graph - np.diag(np.diag(graph))
