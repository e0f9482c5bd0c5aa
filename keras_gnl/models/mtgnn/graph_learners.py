"""Layers that give a graph `[source, target]` of weights that are not negative.

`call` takes the numbers of the nodes to join, and returns the graph among
them.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.layers.torch_defaults import normal, seed_stream, uniform_dense
from keras_gnl.tensors import Tensor

TIE_NOISE = 0.01


class TopKGraph(keras.layers.Layer):
    """MTGNN's learner: each target keeps its strongest sources.

    With `M = tanh(saturation * Dense(embedding))` for two embeddings, the
    score is `M1 @ M2.T - M2 @ M1.T` if `"uni_directed"`, `M1 @ M2.T` if
    `"directed"`, and `M1 @ M1.T` if `"undirected"`; its rows are targets. A
    weight is `relu(tanh(saturation * score))`. Where that saturates, noise
    breaks the ties in training, and the score does in inference.

    Args:
        kind: One of those three.
        num_nodes: Nodes of the whole graph.
        units: Width of the embeddings and of `M`.
        num_neighbors: The most sources of a target.
        saturation: Higher values push weights towards 0 and 1.
        num_static: If not 0, so many fixed features replace both embeddings.
        seed: Seed of the starting weights and of the noise.
    """

    kinds = ("uni_directed", "directed", "undirected")

    def __init__(
        self,
        kind: str,
        num_nodes: int,
        units: int,
        num_neighbors: int,
        saturation: float,
        num_static: int = 0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.kind = kind
        self.num_neighbors = num_neighbors
        self.saturation = saturation
        seeds, count = seed_stream(seed), 1 if kind == "undirected" else 2
        width = num_static or units
        self.embeddings = self.add_weight(
            (count, num_nodes, width),
            normal(seeds),
            trainable=not num_static,
            name="embeddings",
        )
        self.maps = [uniform_dense(width, units, seeds) for _ in range(count)]
        self.random = keras.random.SeedGenerator(next(seeds))

    def call(self, nodes: Tensor, training: bool = False) -> Tensor:
        embeddings = ops.unstack(ops.take(self.embeddings, nodes, axis=1))
        ends = [
            ops.tanh(self.saturation * dense(embedding))
            for dense, embedding in zip(self.maps, embeddings, strict=True)
        ]
        score = ops.matmul(ends[0], ops.transpose(ends[-1]))
        if self.kind == "uni_directed":
            score -= ops.transpose(score)
        weights = ops.relu(ops.tanh(self.saturation * score))
        if training:
            score = weights + keras.random.uniform(
                score.shape, maxval=TIE_NOISE, seed=self.random
            )
        return ops.transpose(weights * self._strongest(score))

    def _strongest(self, score: Tensor) -> Tensor:
        """Returns 1 at the highest scores of each row, and 0 elsewhere."""
        size = score.shape[0]
        count = min(self.num_neighbors, size)
        _, columns = ops.top_k(ops.stop_gradient(score), count)
        places = columns + size * ops.arange(size, dtype="int32")[:, None]
        flags = ops.scatter(
            ops.reshape(places, (-1, 1)), ops.ones(size * count), (size * size,)
        )
        return ops.reshape(flags, (size, size))


class MatrixGraph(keras.layers.Layer):
    """The positive part of a matrix with one weight for each pair.

    If trainable, it starts standard normal. Otherwise it has no links until
    `adapt` sets them.

    Args:
        num_nodes: Nodes of the whole graph.
        seed: Seed of the starting weights.
    """

    def __init__(
        self, num_nodes: int, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.links = self.add_weight(
            (num_nodes, num_nodes),
            normal(seed_stream(seed)) if self.trainable else "zeros",
            trainable=self.trainable,
            name="links",
        )

    def adapt(self, adjacency: np.ndarray) -> None:
        """Takes the sizes of the links, without self-links.

        The strongest becomes 1, the weight that a convolution gives a node
        itself, so that their unit does not matter.
        """
        sizes = np.abs(adjacency) * (1 - np.eye(len(adjacency)))
        self.links.assign(sizes / (sizes.max() or 1))

    def call(self, nodes: Tensor) -> Tensor:
        links = ops.take(ops.take(self.links, nodes, axis=0), nodes, axis=1)
        return ops.relu(links)


class SoftmaxGraph(keras.layers.Layer):
    """Graph WaveNet's learner: `softmax(relu(E1 @ E2.T))` over the targets.

    Args:
        num_nodes: Nodes of the whole graph.
        units: Width of the embeddings.
        seed: Seed of the starting weights.
    """

    def __init__(self, num_nodes: int, units: int, seed: int | None) -> None:
        super().__init__()
        self.embeddings = self.add_weight(
            (2, num_nodes, units), normal(seed_stream(seed)), name="embeddings"
        )

    def call(self, nodes: Tensor) -> Tensor:
        sources, targets = ops.unstack(ops.take(self.embeddings, nodes, axis=1))
        score = ops.relu(ops.matmul(sources, ops.transpose(targets)))
        return ops.exp(ops.log_softmax(score))


class DynamicGraph(keras.layers.Layer):
    """A graph for each step: `softmax(tanh(X @ W1) @ tanh(X @ W2).T)`.

    The softmax is over each target's sources. Unlike the other learners, this
    takes the features X, as `(nodes, batch, time, channels)`, and returns
    `(batch, time, source, target)`.

    Args:
        units: Channels of the features.
        seed: Seed of the starting weights.
    """

    def __init__(self, units: int, seed: int | None) -> None:
        super().__init__()
        seeds = seed_stream(seed)
        self.target = uniform_dense(units, units, seeds, "tanh")
        self.source = uniform_dense(units, units, seeds, "tanh")

    def call(self, features: Tensor) -> Tensor:
        score = ops.einsum(
            "jbtc,ibtc->btji", self.source(features), self.target(features)
        )
        return ops.exp(ops.log_softmax(score, axis=-2))
