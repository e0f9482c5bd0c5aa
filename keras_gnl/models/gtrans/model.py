"""GTrans, a Transformer between a graph encoder and a graph decoder."""

from typing import Any

from keras_gnl.checks import check_count, check_number
from keras_gnl.layers.heads import check_heads
from keras_gnl.models.gtrans.causal_transformer import CausalTransformer
from keras_gnl.models.gtrans.graph_autoencoder import GraphAutoencoder
from keras_gnl.tensors import Shape, Tensor, register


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

    >>> from keras import ops
    >>> model = GTrans(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    option_names = (
        *GraphAutoencoder.option_names,
        "num_heads",
        "feed_forward_units",
        "dropout",
    )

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
            self.num_layers,
            self.num_heads,
            self.feed_forward_units,
            self.dropout,
            seed,
        )
        self.transformer.build(shape)

    def run_time(self, embeddings: Tensor, training: bool) -> Tensor:
        return self.transformer(embeddings, training=training)
