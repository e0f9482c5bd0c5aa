"""MTGNN and Graph WaveNet in NumPy, for one window `(time, nodes, channels)`.

As in the papers, row v of a matrix lists what node v receives.
"""

import numpy as np

from tests.layers.paper_reference import sigmoid


def shaken(model):
    """Moves all weights, so that no zero or one hides a mistake."""
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(random.normal(0, 0.1, weight.shape))
    return model


def relu(x):
    return np.maximum(x, 0)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def row_normed(matrix):
    return matrix / matrix.sum(-1, keepdims=True)


def dense(layer, x):
    return x @ layer.kernel.numpy().astype("float64") + layer.bias.numpy()


def padded(x, length):
    return np.pad(x, [(max(0, length - len(x)), 0), (0, 0), (0, 0)])


def convolve(layer, x, dilation):
    size = layer.kernel.shape[0] // x.shape[-1]
    reach = dilation * (size - 1)
    return np.stack(
        [
            dense(layer, np.hstack(x[end - reach : end + 1 : dilation]))
            for end in range(reach, len(x))
        ]
    )


def gated(layer, x, dilation):
    def inception(branches):
        parts = [convolve(branch, x, dilation) for branch in branches]
        length = min(map(len, parts))
        return np.concatenate([part[-length:] for part in parts], -1)

    return np.tanh(inception(layer.filters)) * sigmoid(inception(layer.gates))


def head(layer, skip):
    return dense(layer.readout, relu(dense(layer.hidden, relu(skip)))).T


def top_k_graph(learner, kind, k, alpha, nodes):
    m = [
        np.tanh(alpha * dense(layer, embedding[nodes]))
        for layer, embedding in zip(
            learner.maps, learner.embeddings.numpy(), strict=True
        )
    ]
    if kind == "undirected":
        score = m[0] @ m[0].T
    elif kind == "directed":
        score = m[0] @ m[1].T
    else:
        score = m[0] @ m[1].T - m[1] @ m[0].T
    a = relu(np.tanh(alpha * score))
    for row, scores in zip(a, score, strict=True):
        row[np.argsort(-scores)[k:]] = 0
    return a


def mix_hop(layer, h, a, num_hops, beta):
    a, hops = row_normed(a + np.eye(h.shape[1])), [h]
    for _ in range(num_hops):
        hops.append(beta * h + (1 - beta) * a @ hops[-1])
    return dense(layer.select, np.concatenate(hops, -1))


def mtgnn(model, x, receptive_field, nodes=slice(None)):
    """Returns the forecast `(horizon, nodes)`, and each layer's last graph."""
    kind, a, graphs = model.graph_learner, None, []
    if kind in ("global", "predefined"):
        a = relu(model.learner.links.numpy().T[nodes][:, nodes])
    elif "directed" in kind:
        a = top_k_graph(
            model.learner, kind, model.num_neighbors, model.saturation, nodes
        )
    x = padded(x[:, nodes], receptive_field)
    h, skip = dense(model.enter, x), dense(model.first_skip, np.hstack(x))
    for i, block in enumerate(model.blocks):
        u = gated(block.inception, h, model.dilation_growth**i)
        skip = skip + dense(block.skip, np.hstack(u))
        if kind == "dynamic":
            left = np.tanh(dense(block.learner.target, u))
            right = np.tanh(dense(block.learner.source, u))
            a = softmax(left @ right.swapaxes(1, 2))
        if kind == "none":
            mixed = dense(block.mix_hops[0].select, u)
        else:
            graphs.append(a[-1] if kind == "dynamic" else a)
            forth, back = block.mix_hops
            sizes = (model.num_hops, model.retention)
            mixed = mix_hop(forth, u, a, *sizes)
            mixed += mix_hop(back, u, a.swapaxes(-1, -2), *sizes)
        h = mixed + h[-len(u) :]
        h = (h - h.mean()) / np.sqrt(h.var() + 1e-5)
        if model.norm_affine:
            h = h * block.scale.numpy()[nodes].swapaxes(0, 1)
            h = h + block.shift.numpy()[nodes].swapaxes(0, 1)
    skip = skip + dense(model.last_skip, np.hstack(h))
    return head(model.head, skip), graphs


def graph_wavenet(model, x, roads, dilations, training=False):
    """Returns the forecast, and the graphs, whose rows are sources."""
    e1, e2 = model.learner.embeddings.numpy()
    graphs = [softmax(relu(e1 @ e2.T))]
    if roads is not None:
        graphs = [row_normed(roads), row_normed(roads.T), *graphs]
    h, skip = dense(model.enter, padded(x, 1 + sum(dilations))), 0
    for i, dilation in enumerate(dilations):
        u = gated(model.convolutions[i], h, dilation)
        skip = skip + dense(model.skips[i], u[-1])
        if i == len(dilations) - 1:
            break
        v = [u] + [
            np.linalg.matrix_power(g.T, power) @ u
            for g in graphs
            for power in (1, 2)
        ]
        v = np.concatenate(v, -1)
        h = dense(model.diffusions[i].select, v) + h[-len(u) :]
        scale, shift, mean, variance = model.norms[i].get_weights()
        if training:
            mean, variance = h.mean((0, 1)), h.var((0, 1))
        h = (h - mean) / np.sqrt(variance + 1e-5) * scale + shift
    return head(model.head, skip), graphs
