"""GMAN, the graph multi-attention network of Zheng et al. (2020)."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count, check_number, optional
from keras_gnl.data.windows import Windows
from keras_gnl.layers import MultiAttentionBlock
from keras_gnl.layers.heads import check_heads
from keras_gnl.layers.multi_attention import NormedDense, attend_over_time
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ClockedModel, as_graphs
from keras_gnl.tensors import (
    Shape,
    Tensor,
    derive_seed,
    glorot,
    register,
    split_missing,
)

WALK_STEPS = 10
MAX_SCORES = 1_000_000_000
"""Bound on the attention scores that a training step keeps: 4 GB."""


def walk_embedding(links: np.ndarray, units: int) -> np.ndarray:
    """Returns `(nodes, units)`, alike for nodes that short walks join.

    It factorises the matrix that skip-gram training on random walks does
    (Qiu et al. 2018), without drawing any walk.
    """
    step = links / links.sum(axis=1, keepdims=True)
    reach, visits = np.eye(len(links)), np.zeros_like(step)
    for _ in range(WALK_STEPS):
        reach = reach @ step
        visits += reach
    positive_pmi = np.log(np.maximum(visits / visits.mean(axis=0), 1))
    vectors, sizes, _ = np.linalg.svd(positive_pmi)
    found = (vectors * np.sqrt(sizes))[:, :units]
    return np.pad(found, [(0, 0), (0, units - found.shape[1])])


@register
class GMAN(ClockedModel):
    """An encoder and a decoder of attention over nodes and over time.

    The defaults are the paper's. The graph, given or estimated, sets where the
    node embedding starts. The reported graph is the encoder's attention over
    nodes at the last row, averaged over heads and blocks.

    Args:
        horizon: Steps to forecast.
        units: Width of the state, which the heads share.
        num_heads: Heads of each attention.
        num_blocks: Blocks in the encoder, and again in the decoder.
        batch_size: Windows in one of `Forecaster`'s training steps. `None`
            is 16, or fewer on a CPU.
        learning_rate: Adam's peak rate in the recipe.
        **kwargs: As for `ReferenceModel`.

    Example:

    >>> model = GMAN(horizon=2, num_blocks=1)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    hints = ("adjacency",)
    xla_seconds = math.inf  # On a CPU, XLA makes its step seven times slower.

    def __init__(
        self,
        horizon: int = 1,
        units: int = 64,
        num_heads: int = 8,
        num_blocks: int = 3,
        batch_size: int | None = None,
        learning_rate: float = 1e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.num_heads = check_heads(num_heads, units)
        self.num_blocks = check_count("num_blocks", num_blocks)
        self.batch_size = optional(check_count, "batch_size", batch_size)
        self.learning_rate = check_number("learning_rate", learning_rate)

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, self.window, nodes, features = values_shape
        self._refuse_too_large(nodes)
        units, seed = self.units, self.seed
        self.nodes = self.add_weight(
            (nodes, units), glorot(seed, 0), name="nodes"
        )
        time_width = self.window + self.horizon + sum(self.slots)
        self.embed_values, self.embed_nodes, self.embed_times, self.bridge = (
            NormedDense(width, units, units, derive_seed(seed, n))
            for n, width in enumerate([features, units, time_width, units], 1)
        )
        if num_future:
            self.embed_future = NormedDense(
                num_future, units, units, derive_seed(seed, 5)
            )
        self.query, self.key, self.value = (
            NormedDense(units, units, None, derive_seed(seed, n))
            for n in (6, 7, 8)
        )
        self.readout = NormedDense(units, units, 1, derive_seed(seed, 9))
        self.blocks = [
            MultiAttentionBlock(self.num_heads, derive_seed(seed, 10 + number))
            for number in range(2 * self.num_blocks)
        ]
        for block in self.blocks:
            block.build((None, None, nodes, units))

    def _refuse_too_large(self, nodes: int) -> None:
        lengths = (self.window, self.horizon)
        pairs = sum(length * nodes * (nodes + length) for length in lengths)
        batch = self.batch_size or self.usual_batch
        scores = pairs * self.num_heads * self.num_blocks * batch
        if scores > MAX_SCORES:
            raise ValueError(
                f"With {nodes:,} series, a training step of GMAN keeps "
                f"{scores:,} attention scores, and the limit is "
                f"{MAX_SCORES:,}. Lower `batch_size`, `num_blocks`, "
                "`num_heads` or `window`, or choose another model."
            )

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        links = self.fit_links(windows, adjacency)
        self.nodes.assign_add(walk_embedding(links, self.units))

    def output_weights(self) -> list[keras.Variable]:
        return self.readout.weights[-2:]

    def _embedding(self, inputs: Inputs, training: bool) -> Tensor:
        """Returns `(batch, window + horizon, nodes, units)`."""
        length = self.window + self.horizon
        batch = ops.shape(inputs["values"])[0]
        codes = [
            ops.broadcast_to(ops.eye(length), (batch, length, length)),
            *(
                ops.one_hot(self.slot_numbers(inputs, season), count)
                for season, count in enumerate(self.slots)
            ),
        ]
        times = self.embed_times(ops.concatenate(codes, -1), training=training)
        embedding = times[:, :, None] + self.embed_nodes(
            self.nodes.value, training=training
        )
        if "future" in inputs:
            future = split_missing(inputs["future"])[0]
            embedding += self.embed_future(future, training=training)
        return embedding

    def _encode(
        self, inputs: Inputs, behind: Tensor, training: bool
    ) -> list[Tensor]:
        """Returns the state before each block, and after the last."""
        values = self.filled(inputs["values"])
        states = [self.embed_values(values, training=training)]
        for block in self.blocks[: self.num_blocks]:
            states.append(block(states[-1], behind, training=training))
        return states

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        behind, ahead = ops.split(
            self._embedding(inputs, training), [self.window], axis=1
        )
        hidden = self._encode(inputs, behind, training)[-1]
        moved = attend_over_time(
            self.query(ahead, training=training),
            self.key(behind, training=training),
            self.value(hidden, training=training),
            self.num_heads,
            causal=False,
        )
        hidden = self.bridge(moved, training=training)
        for block in self.blocks[self.num_blocks :]:
            hidden = block(hidden, ahead, training=training)
        return self.readout(hidden, training=training)[..., 0]

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        inputs = self.standardize(inputs)
        behind = self._embedding(inputs, False)[:, : self.window]
        states = self._encode(inputs, behind, False)[:-1]
        graphs = [
            block.graph(state, behind)
            for block, state in zip(self.blocks, states, strict=False)
        ]
        return as_graphs(sum(graphs) / len(graphs), inputs)
