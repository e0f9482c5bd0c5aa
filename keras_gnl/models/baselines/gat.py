"""A graph attention network on the window."""

from typing import Any

from keras import ops

from keras_gnl.layers import GraphAttention
from keras_gnl.layers.heads import check_heads
from keras_gnl.models.base import Inputs
from keras_gnl.models.baselines.two_layers import TwoGraphLayers
from keras_gnl.models.reference import as_graphs
from keras_gnl.tensors import Tensor, derive_seed, register


@register
class GAT(TwoGraphLayers):
    """Two layers of graph attention with an ELU between them.

    Its graph is the attention along the links, averaged over both layers.

    Args:
        horizon: Steps to forecast.
        num_heads: Heads that share the first layer's `units`. The second
            layer has one.
        **kwargs: As for `TwoGraphLayers`.

    Example:

    >>> model = GAT(horizon=2, num_heads=2)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    option_names = (*TwoGraphLayers.option_names, "num_heads")

    def __init__(
        self, horizon: int = 1, num_heads: int = 8, **kwargs: Any
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.num_heads = check_heads(num_heads, self.units)

    def build_layers(self) -> None:
        self.first = GraphAttention(
            self.units // self.num_heads,
            self.num_heads,
            derive_seed(self.seed, 0),
        )
        self.second = GraphAttention(self.horizon, 1, derive_seed(self.seed, 1))

    def activation(self, hidden: Tensor) -> Tensor:
        return ops.elu(hidden)

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        inputs = self.standardize(inputs)
        features = self.window_features(inputs)
        first = self.first.attention(features, self.links)
        second = self.second.attention(self.hidden(features), self.links)
        return as_graphs((first + second) / 2, inputs)
