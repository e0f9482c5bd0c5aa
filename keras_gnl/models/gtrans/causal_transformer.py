"""A Transformer encoder and decoder in which no step sees a later one."""

from typing import Any

import keras
import numpy as np

from keras_gnl.layers.torch_defaults import seed_stream
from keras_gnl.layers.transformer import FeedForward, TimeAttention
from keras_gnl.tensors import Shape, Tensor, register


def sinusoids(length: int, width: int) -> np.ndarray:
    """Returns the positions `(length, width)` of Vaswani et al. (2017)."""
    pair, odd = np.divmod(np.arange(width), 2)
    angles = np.arange(length)[:, None] / 10_000 ** (2 * pair / width)
    return np.where(odd, np.cos(angles), np.sin(angles)).astype("float32")


class Container(keras.layers.Layer):
    """Holds the parts of one layer of the encoder or the decoder.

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

    def build(self, input_shape: Shape) -> None:
        self.time_attention.build(input_shape)
        if self.time_attention_1:
            self.time_attention_1.build(input_shape)
        self.feed_forward.build(input_shape)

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


@register
class CausalTransformer(keras.layers.Layer):
    """Encodes the steps to a memory, and decodes the same steps against it.

    Input and output are `(batch, nodes, time, channels)`, and each node is on
    its own. All three attentions are causal: through any one that was not, a
    step would read the next, which is its target.

    Args:
        num_layers: Layers of the encoder, and again of the decoder.
        num_heads: Heads of each attention. It must divide the channels.
        feed_forward_units: Width inside the feed-forward blocks.
        dropout: In the attention and the feed-forward blocks.
        seed: Seed of the weights and the dropout.
    """

    def __init__(
        self,
        num_layers: int,
        num_heads: int,
        feed_forward_units: int,
        dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_layers, self.num_heads = num_layers, num_heads
        self.feed_forward_units = feed_forward_units
        self.dropout, self.seed = dropout, seed

    def build(self, input_shape: Shape) -> None:
        seeds, layers = seed_stream(self.seed), range(self.num_layers)

        def attention() -> TimeAttention:
            size = input_shape[-1] // self.num_heads
            return TimeAttention(
                size, self.num_heads, self.dropout, True, next(seeds)
            )

        def block() -> FeedForward:
            units = self.feed_forward_units
            return FeedForward(units, self.dropout, next(seeds))

        self.encoder = [Container(attention(), None, block()) for _ in layers]
        self.decoder = [
            Container(attention(), attention(), block()) for _ in layers
        ]
        for layer in (*self.encoder, *self.decoder):
            layer.build(input_shape)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        memory = hidden = inputs + sinusoids(*inputs.shape[2:])
        for layer in self.encoder:
            memory = layer(memory, training=training)
        for layer in self.decoder:
            hidden = layer(hidden, memory=memory, training=training)
        return hidden

    def get_config(self) -> dict[str, Any]:
        names = "num_layers", "num_heads", "feed_forward_units", "dropout"
        settings = {name: getattr(self, name) for name in (*names, "seed")}
        return super().get_config() | settings
