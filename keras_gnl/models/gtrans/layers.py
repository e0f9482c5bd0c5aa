"""The layers that only GTrans and its baselines use."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.layers.graph_layers import GCNLayer, propagate
from keras_gnl.layers.node_rnn import NodeLSTMCell, NodeRNN
from keras_gnl.layers.torch_defaults import seed_stream
from keras_gnl.layers.transformer import FeedForward, TimeAttention
from keras_gnl.tensors import Shape, Tensor, built, derive_seed, fixed, register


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


def sinusoids(length: int, width: int) -> np.ndarray:
    """Returns the positions `(length, width)` of Vaswani et al. (2017)."""
    pair, odd = np.divmod(np.arange(width), 2)
    angles = np.arange(length)[:, None] / 10_000 ** (2 * pair / width)
    return np.where(odd, np.cos(angles), np.sin(angles)).astype("float32")


class Container(keras.layers.Layer):
    """Holds the built parts of one layer of the encoder or the decoder.

    Keras 3.13 saves nothing that is in a list of lists. The names here are
    those that later releases give such lists, and that saved files have.
    """

    def __init__(
        self,
        attention: TimeAttention,
        cross: TimeAttention | None,
        block: FeedForward,
    ) -> None:
        super().__init__()
        self.time_attention, self.time_attention_1 = attention, cross
        self.feed_forward = block

    def call(
        self,
        hidden: Tensor,
        memory: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        hidden = self.time_attention(hidden, training=training)
        if cross := self.time_attention_1:
            memory = cross.remember(memory)
            hidden = cross(hidden, memory=memory, training=training)
        return self.feed_forward(hidden, training=training)


class CausalTransformer(keras.layers.Layer):
    """Encodes the steps to a memory, and decodes the same steps against it.

    Input and output are `(batch, nodes, time, channels)`, and each node is on
    its own. All three attentions are causal: through any one that was not, a
    step would read the next, which is its target.

    Args:
        shape: The input's.
        num_layers: Layers of the encoder, and again of the decoder.
        num_heads: Heads of each attention. It must divide the channels.
        feed_forward_units: Width inside the feed-forward blocks.
        dropout: In the attention and the feed-forward blocks.
        seed: Seed of the weights and the dropout.
    """

    def __init__(
        self,
        shape: Shape,
        num_layers: int,
        num_heads: int,
        feed_forward_units: int,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        seeds, layers = seed_stream(seed), range(num_layers)

        def attention() -> TimeAttention:
            size = shape[-1] // num_heads
            layer = TimeAttention(size, num_heads, dropout, True, next(seeds))
            return built(layer, shape)

        def block() -> FeedForward:
            layer = FeedForward(feed_forward_units, dropout, next(seeds))
            return built(layer, shape)

        self.encoder = [Container(attention(), None, block()) for _ in layers]
        self.decoder = [
            Container(attention(), attention(), block()) for _ in layers
        ]

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        memory = hidden = inputs + sinusoids(*inputs.shape[2:])
        for layer in self.encoder:
            memory = layer(memory, training=training)
        for layer in self.decoder:
            hidden = layer(hidden, memory=memory, training=training)
        return hidden


class LSTMStack(keras.layers.Layer):
    """Maps `(batch, time, nodes, channels)` to the top LSTM's outputs.

    Args:
        units: Width of each node's state.
        num_layers: Number of LSTMs.
        seed: Seed of the weights.
    """

    def __init__(
        self, units: int, num_layers: int, seed: int | None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.rnns = [
            NodeRNN(
                NodeLSTMCell(units, derive_seed(seed, number)),
                return_sequences=True,
            )
            for number in range(num_layers)
        ]

    def build(self, input_shape: Shape) -> None:
        for rnn in self.rnns:
            rnn.build(input_shape)
            input_shape = rnn.compute_output_shape(input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        for rnn in self.rnns:
            inputs = rnn(inputs)
        return inputs
