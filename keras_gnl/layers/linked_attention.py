"""What the paper's attention shares with its fixed ablation."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.tensors import Shape, Tensor, fixed, glorot


class LinkedAttention(keras.layers.Layer):
    """Sends hidden states along given links, by equation 7.

    A subclass says how much each link weighs. It keeps no state of its own.

    Args:
        units: Width of the messages: the paper's aggregation size.
        adjacency: Optional matrix `[source, target]`; only its non-zero
            entries are links. By default, each node links to all others.
        seed: Seed of the starting weights.
    """

    state_size: tuple[int, ...] = ()

    def __init__(
        self,
        units: int = 16,
        adjacency: Any = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
        self.adjacency = (
            None if adjacency is None else np.asarray(adjacency) != 0
        )
        self.seed = seed

    def build(self, inputs_shape: Shape, hidden_shape: Shape) -> None:
        nodes = inputs_shape[1]
        links = ~np.eye(nodes, dtype=bool)
        if self.adjacency is not None:
            if self.adjacency.shape != links.shape:
                raise ValueError(
                    f"`adjacency` must have the shape {links.shape}. "
                    f"Received: shape={self.adjacency.shape}"
                )
            links = self.adjacency
        self.links = self.add_weight(
            links.shape, fixed(links), trainable=False, name="links"
        )
        self.kernel = self.add_weight(
            (hidden_shape[-1], self.units), glorot(self.seed, 0), name="kernel"
        )
        self.build_scores()

    def build_scores(self) -> None:
        """Creates the weights that `influence` needs."""

    def call(
        self, inputs: Tensor, hidden: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        sent = ops.matmul(hidden, self.kernel)
        received = ops.einsum("bji,bjc->bic", self.influence(sent), sent)
        return ops.sigmoid(received), []

    def graph(self, hidden: Tensor, states: list[Tensor]) -> Tensor:
        """Returns the coefficients α as `(batch, source, target)`."""
        return self.influence(ops.matmul(hidden, self.kernel))

    def influence(self, sent: Tensor) -> Tensor:
        """Returns α, given what the nodes send, `(batch, nodes, units)`."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        links = None if self.adjacency is None else self.adjacency.tolist()
        return {
            **super().get_config(),
            "units": self.units,
            "adjacency": links,
            "seed": self.seed,
        }
