"""Laplacian smoothing and sharpening."""

from typing import Any

import numpy as np
from keras import ops

from keras_gnl.layers.gcn_layer import GCNLayer, propagate
from keras_gnl.tensors import Shape, Tensor, fixed, register


def sharpening(adjacency: np.ndarray) -> np.ndarray:
    """Returns the counterpart of `normalize_adjacency` that sharpens.

    A symmetric graph gives `(D + 2I)^(-1/2) (2I - W) (D + 2I)^(-1/2)`. Unlike
    `I + L`, it amplifies nothing, and leaves an isolated node as it is.
    """
    links, loops = np.abs(adjacency), 2 * np.eye(len(adjacency))
    degrees = np.outer(links.sum(axis=1) + 2, links.sum(axis=0) + 2)
    return (loops - links) / np.sqrt(degrees)


@register
class LaplacianLayer(GCNLayer):
    """`(1 - γ) X W + γ S X W + b`, with a strength γ for each channel.

    At γ = 1 this is `GCNLayer`. There every channel passes the same filter,
    so that a node can't tell its own value from those of its neighbours.

    Args:
        units: Channels of the output.
        learn_strength: Whether γ is learned, from starts that are spread
            evenly between 0 and 1. Otherwise it is 1.
        seed: Seed of the kernel.

    Call arguments:
        inputs: Tensor `(batch, nodes, ..., channels)`.
        graph: The weights S `[source, target]`, from `normalize_adjacency` to
            smooth, or from `sharpening`.
    """

    def __init__(
        self,
        units: int,
        learn_strength: bool = True,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, seed, **kwargs)
        self.learn_strength = learn_strength

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        if self.learn_strength:
            starts = (np.arange(self.units) + 0.5) / self.units
            self.logits = self.add_weight(
                (self.units,),
                fixed(np.log(starts / (1 - starts))),
                name="logits",
            )

    def call(self, inputs: Tensor, graph: Tensor) -> Tensor:
        if not self.learn_strength:
            return super().call(inputs, graph)
        own = ops.matmul(inputs, self.kernel)
        pull = propagate(graph, own) - own
        return own + ops.sigmoid(self.logits) * pull + self.bias

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"learn_strength": self.learn_strength}
