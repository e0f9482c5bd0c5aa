"""The frame of the models that are two graph layers on the window."""

from typing import Any

import numpy as np
from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.windows import Windows
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.tensors import Shape, Tensor, dense, fixed


class TwoGraphLayers(ReferenceModel):
    """Two layers along a fixed graph, beside a linear map of the node's window.

    The layers average each node with its neighbours. Without the linear map,
    which starts as the last value, a node could not keep its own level.

    A subclass implements `build_layers`, which sets `first` and `second`, and
    `activation`.

    Args:
        horizon: Steps to forecast.
        units: Width between the layers.
        learning_rate: Adam's peak rate in the recipe.
        **kwargs: As for `NetworkModel`.
    """

    batch_size = 32
    hints = ("adjacency",)
    option_names: tuple[str, ...] = ("units", "learning_rate")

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
        last_value[window - 1] = 1
        self.own = dense(width, self.horizon, fixed(last_value))

    def build_layers(self) -> None:
        """Sets `first` and `second`, which take features and a graph."""
        raise NotImplementedError

    def activation(self, hidden: Tensor) -> Tensor:
        """The function between the two layers."""
        raise NotImplementedError

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        self.links.assign(self.fit_links(windows, adjacency))

    def hidden(self, features: Tensor) -> Tensor:
        """Returns what the second layer reads."""
        return self.activation(self.first(features, self.links.value))

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        features = self.window_features(inputs)
        shared = self.second(self.hidden(features), self.links.value)
        return ops.swapaxes(shared + self.own(features), 1, 2)
