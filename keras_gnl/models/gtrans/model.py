"""GTrans and GCN-LSTM: a model of time between graph encoder and decoder."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_choice, check_count, check_number
from keras_gnl.data.windows import Windows
from keras_gnl.layers.graph_layers import normalize_adjacency
from keras_gnl.layers.heads import check_heads
from keras_gnl.layers.torch_defaults import seed_stream
from keras_gnl.models.base import Inputs
from keras_gnl.models.gtrans.autoencoders import Autoencoder
from keras_gnl.models.gtrans.layers import (
    CausalTransformer,
    LaplacianLayer,
    LSTMStack,
    sharpening,
)
from keras_gnl.models.reference import as_graphs
from keras_gnl.tensors import Shape, Tensor, built, register


class GraphAutoencoder(Autoencoder):
    """Two smoothing layers, a model of time, and two sharpening layers.

    Its graph is the normalised adjacency, which training does not change. A
    subclass implements `build_time` and `run_time`.

    Args:
        horizon: Steps to forecast.
        units: Width of each node's embedding.
        num_layers: Depth of the model of time.
        learn_strength: Whether each channel learns how far it is smoothed or
            sharpened. Otherwise all are in full, and on a complete graph the
            nodes can't be told apart.
        batch_size: Windows in one of `Forecaster`'s training steps. Each
            holds a target for every node and row, so that a few are enough.
        **kwargs: As for `Autoencoder`.
    """

    hints = ("adjacency",)

    def __init__(
        self,
        horizon: int = 1,
        units: int = 16,
        num_layers: int = 1,
        learn_strength: bool = True,
        batch_size: int = 8,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, units, batch_size=batch_size, **kwargs)
        self.num_layers = check_count("num_layers", num_layers)
        self.learn_strength = check_choice(
            "learn_strength", learn_strength, [True, False]
        )

    def build_layers(self, window: int, nodes: int, width: int) -> None:
        units, seeds = self.units, seed_stream(self.seed)

        def layer(inputs: int, outputs: int) -> LaplacianLayer:
            made = LaplacianLayer(outputs, self.learn_strength, next(seeds))
            return built(made, (None, nodes, window, inputs))

        self.smooth, self.sharp = (
            self.add_weight((nodes, nodes), "identity", trainable=False, name=n)
            for n in ("smooth", "sharp")
        )
        self.encoder = [layer(width, units), layer(units, units)]
        self.build_time((None, nodes, window, units), next(seeds))
        self.decoder = [layer(units, units), layer(units, self.horizon)]

    def build_time(self, shape: Shape, seed: int | None) -> None:
        """Creates the model of time, for embeddings of `shape`."""
        raise NotImplementedError

    def run_time(self, embeddings: Tensor, training: bool) -> Tensor:
        """Maps `(batch, nodes, window, units)` to the next step's."""
        raise NotImplementedError

    def first_kernel(self) -> keras.Variable:
        return self.encoder[0].kernel

    def output_weights(self) -> list[keras.Variable]:
        return [self.decoder[-1].kernel]

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        super().fit_weights(windows, adjacency)
        links = self.hint_or_estimate(windows, adjacency)
        # Both operators add their own self-links, with which these would clash.
        links = links - np.diag(np.diag(links))
        self.smooth.assign(normalize_adjacency(links))
        self.sharp.assign(sharpening(links))

    def encode(self, rows: Tensor, training: bool = False) -> Tensor:
        by_node = ops.swapaxes(rows, 1, 2)
        embeddings = _two_layers(self.encoder, by_node, self.smooth.value)
        return self.run_time(embeddings, training)

    def decode(self, embeddings: Tensor) -> Tensor:
        outputs = _two_layers(self.decoder, embeddings, self.sharp.value)
        return ops.transpose(outputs, (0, 2, 3, 1))

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        return as_graphs(self.smooth, self.standardize(inputs))


def _two_layers(
    layers: list[LaplacianLayer], features: Tensor, graph: Tensor
) -> Tensor:
    first, second = layers
    return second(ops.relu(first(features, graph)), graph)


@register
class GTrans(GraphAutoencoder):
    """A causal Transformer along each node's smoothed embeddings.

    The equations and the sizes are a reconstruction; see `docs/gtrans.md`.

    Args:
        horizon: Steps to forecast.
        num_heads: Heads of each attention, which share `units`.
        feed_forward_units: Width inside the feed-forward blocks.
        dropout: In the attention and the feed-forward blocks.
        **kwargs: As for `GraphAutoencoder`. The Transformer's encoder has
            `num_layers`, and so has its decoder.

    Example:

    >>> model = GTrans(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    def __init__(
        self,
        horizon: int = 1,
        num_heads: int = 2,
        feed_forward_units: int = 32,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.num_heads = check_heads(num_heads, self.units)
        self.feed_forward_units = check_count(
            "feed_forward_units", feed_forward_units
        )
        self.dropout = check_number("dropout", dropout, below=1)

    def build_time(self, shape: Shape, seed: int | None) -> None:
        self.transformer = CausalTransformer(
            shape,
            self.num_layers,
            self.num_heads,
            self.feed_forward_units,
            self.dropout,
            seed,
        )

    def run_time(self, embeddings: Tensor, training: bool) -> Tensor:
        return self.transformer(embeddings, training=training)


@register
class GCNLSTM(GraphAutoencoder):
    """`num_layers` LSTMs along each node's smoothed embeddings.

    The arguments are those of `GraphAutoencoder`.

    Example:

    >>> model = GCNLSTM(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    def build_time(self, shape: Shape, seed: int | None) -> None:
        batch, nodes, window, units = shape
        self.lstms = LSTMStack(units, self.num_layers, seed)
        self.lstms.build((batch, window, nodes, units))

    def run_time(self, embeddings: Tensor, training: bool) -> Tensor:
        hidden = self.lstms(ops.swapaxes(embeddings, 1, 2))
        return ops.swapaxes(hidden, 1, 2)
