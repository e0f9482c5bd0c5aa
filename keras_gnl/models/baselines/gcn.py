"""A graph convolutional network on the window."""

from keras import ops

from keras_gnl.layers import GCNLayer
from keras_gnl.models.base import Inputs
from keras_gnl.models.baselines.two_layers import TwoGraphLayers
from keras_gnl.models.reference import as_graphs
from keras_gnl.tensors import Tensor, derive_seed, register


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

    def build_layers(self) -> None:
        self.first = GCNLayer(self.units, derive_seed(self.seed, 0))
        self.second = GCNLayer(self.horizon, derive_seed(self.seed, 1))

    def activation(self, hidden: Tensor) -> Tensor:
        return ops.relu(hidden)

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        return as_graphs(self.links, self.standardize(inputs))
