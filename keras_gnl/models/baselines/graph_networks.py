"""GCN and GAT: two graph layers on each node's window."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.windows import Windows
from keras_gnl.layers import GCNLayer, GraphAttention
from keras_gnl.layers.heads import check_heads
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel, as_graphs
from keras_gnl.tensors import Shape, Tensor, dense, derive_seed, fixed, register


class TwoGraphLayers(ReferenceModel):
    """Two layers along a fixed graph, beside a linear map of the node's window.

    The layers average each node with its neighbours. Without the linear map,
    a node could not tell its own past from theirs.

    A subclass implements `build_layers`, which sets `first` and `second`, and
    names the `activation` between them.

    Args:
        horizon: Steps to forecast.
        units: Width between the layers.
        learning_rate: Adam's peak rate in the recipe.
        **kwargs: As for `ReferenceModel`.
    """

    usual_batch = 32
    hints = ("adjacency",)
    activation: Callable[[Tensor], Tensor]

    def __init__(
        self,
        horizon: int = 1,
        units: int = 64,
        learning_rate: float = 5e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.learning_rate = check_number("learning_rate", learning_rate)

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, window, nodes, _ = values_shape
        width = self.window_width(values_shape, num_future)
        self.links = self.add_weight(
            (nodes, nodes), "identity", trainable=False, name="links"
        )
        self.build_layers()
        self.first.build((None, nodes, width))
        self.second.build((None, nodes, self.units))
        last_value = np.zeros((width, self.horizon))
        last_value[window - 1] = self.as_published
        self.own = dense(width, self.horizon, fixed(last_value))

    def build_layers(self) -> None:
        """Sets `first` and `second`, which take features and a graph."""
        raise NotImplementedError

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        self.links.assign(self.fit_links(windows, adjacency))

    def output_weights(self) -> list[keras.Variable]:
        return [self.second.kernel]

    def hidden(self, features: Tensor) -> Tensor:
        """Returns what the second layer reads."""
        return self.activation(self.first(features, self.links.value))

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        features = self.window_features(inputs)
        shared = self.second(self.hidden(features), self.links.value)
        return ops.swapaxes(shared + self.own(features), 1, 2)


@register
class GCN(TwoGraphLayers):
    """Two graph convolutions with a ReLU between them.

    Its graph is the normalised adjacency, which training does not change. The
    arguments are those of `TwoGraphLayers`.

    Example:

    >>> model = GCN(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    activation = staticmethod(ops.relu)

    def build_layers(self) -> None:
        self.first = GCNLayer(self.units, derive_seed(self.seed, 0))
        self.second = GCNLayer(self.horizon, derive_seed(self.seed, 1))

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        return as_graphs(self.links, self.standardize(inputs))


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

    activation = staticmethod(ops.elu)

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

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        inputs = self.standardize(inputs)
        features = self.window_features(inputs)
        first = self.first.attention(features, self.links)
        second = self.second.attention(self.hidden(features), self.links)
        return as_graphs((first + second) / 2, inputs)
