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

        self.encoder = [[attention(), block()] for _ in layers]
        self.decoder = [[attention(), attention(), block()] for _ in layers]
        for parts in (*self.encoder, *self.decoder):
            for part in parts:
                part.build(input_shape)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        memory = hidden = inputs + sinusoids(*inputs.shape[2:])
        for attention, block in self.encoder:
            memory = attention(memory, training=training)
            memory = block(memory, training=training)
        for attention, cross, block in self.decoder:
            hidden = attention(hidden, training=training)
            hidden = cross(
                hidden, memory=cross.remember(memory), training=training
            )
            hidden = block(hidden, training=training)
        return hidden

    def get_config(self) -> dict[str, Any]:
        names = "num_layers", "num_heads", "feed_forward_units", "dropout"
        settings = {name: getattr(self, name) for name in (*names, "seed")}
        return super().get_config() | settings
