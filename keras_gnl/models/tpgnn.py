"""TPGNN, the temporal polynomial graph network of Liu et al. (2022).

Inside, tensors are `(batch, nodes, time, channels)`.
"""

import itertools
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count, check_number, optional
from keras_gnl.data.windows import Windows
from keras_gnl.layers import FeedForward, PolynomialGraph, TimeAttention
from keras_gnl.layers.torch_defaults import normal, seed_stream, uniform
from keras_gnl.layers.transformer import layer_norm
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ClockedModel, as_graphs
from keras_gnl.optimizers.coupled_adam import CoupledAdam
from keras_gnl.tensors import (
    Shape,
    Tensor,
    built,
    dense,
    glorot,
    register,
    split_missing,
)

AGREEMENT_WEIGHT = 0.5
EMBEDDING_WEIGHT = 1e-4
WEIGHT_DECAY = 1e-4


@register
class TPGNN(ClockedModel):
    """A Transformer for each node, around a graph that follows the clock.

    The defaults are the published ones. The decoder feeds each forecast back
    to get the next. It trains on those very forecasts, or `as_published` in
    two passes that read the true values; see `compute_loss`.

    Args:
        horizon: Steps to forecast.
        units: Width of the state.
        head_units: Width of the attention's one head.
        feed_forward_units: Width inside the feed-forward blocks.
        order: The highest power of the graph.
        embedding_units: Width of the embedding that the graph is learned from.
        dropout: In the attention and the feed-forward blocks.
        batch_size: Windows in one of `Forecaster`'s training steps. `None`
            is 50, or fewer on a CPU.
        learning_rate: Adam's peak rate in the recipe.
        **kwargs: As for `ReferenceModel`.

    Example:

    >>> model = TPGNN(horizon=2, units=8)
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    hints = ("adjacency",)
    usual_batch = 50

    def __init__(
        self,
        horizon: int = 1,
        units: int = 64,
        head_units: int = 32,
        feed_forward_units: int = 512,
        order: int = 3,
        embedding_units: int = 10,
        dropout: float = 0.2,
        batch_size: int | None = None,
        learning_rate: float = 1e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.head_units = check_count("head_units", head_units)
        self.feed_forward_units = check_count(
            "feed_forward_units", feed_forward_units
        )
        self.order = check_count("order", order)
        self.embedding_units = check_count("embedding_units", embedding_units)
        self.dropout = check_number("dropout", dropout, 0, 1)
        self.batch_size = optional(check_count, "batch_size", batch_size)
        self.learning_rate = check_number("learning_rate", learning_rate)

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, self.window, nodes, features = values_shape
        units, seeds = self.units, seed_stream(self.seed)

        def kernel(name: str, inputs: int, outputs: int) -> Tensor:
            initializer = uniform(inputs, seeds)
            return self.add_weight((inputs, outputs), initializer, name=name)

        def block(kind: type[keras.Layer], *sizes: int, **more: Any) -> Any:
            layer = kind(*sizes, **more, seed=next(seeds))
            return built(layer, (None, nodes, self.window, units))

        self.row_kernel = kernel("row_kernel", features + num_future, units)
        self.token_kernel = kernel("token_kernel", 1, units)
        if num_future:
            self.future_kernel = kernel("future_kernel", num_future, units)
        self.readout = kernel("readout", units, 1)
        self.row_nodes, self.token_nodes = (
            self.add_weight((nodes, units), glorot(next(seeds), 0), name=name)
            for name in ("row_nodes", "token_nodes")
        )
        lengths = {"row_places": self.window, "token_places": self.horizon}
        self.row_places, self.token_places = (
            self.add_weight((length, units), normal(seeds), name=name)
            for name, length in lengths.items()
        )
        self.row_norm = layer_norm(units, 4)
        self.token_norm = layer_norm(units, 4)
        self.row_attention, self.token_attention = (
            block(TimeAttention, self.head_units, dropout=self.dropout)
            for _ in range(2)
        )
        self.before_graph, self.after_graph, self.token_block = (
            block(FeedForward, self.feed_forward_units, dropout=self.dropout)
            for _ in range(3)
        )
        self.polynomial = block(
            PolynomialGraph,
            self.slots[0] if self.slots else 1,
            self.order,
            self.embedding_units,
        )
        middle = (max(6, self.window // 2), max(3, self.window // 4))
        self.summary = [
            dense(inputs, outputs, glorot(next(seeds), 0))
            for inputs, outputs in itertools.pairwise([self.window, *middle, 1])
        ]

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        self.polynomial.links.assign(self.fit_links(windows, adjacency))
        if not self.as_published:
            # No residual goes round the polynomial, so it starts near identity.
            own = np.eye(self.order + 1)[0] * self.units**0.5
            self.polynomial.coefficients.bias.assign(own)

    def output_weights(self) -> list[keras.Variable]:
        return [self.readout]

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        # As published, training descends on `passes`. With no dropout here,
        # this has no side effect, and a step drops it unless a metric reads it.
        training = training and not self.as_published
        encoded = self._encode(inputs, training)
        memory = self.token_attention.remember(encoded)
        token, steps = self._start_token(encoded), []
        for step in range(self.horizon):
            token += self._conditioning(inputs, step, step, 1)
            steps.append(self._decode(token, memory, training)[1])
            token = self._tokens(steps[-1])
        return ops.swapaxes(ops.concatenate(steps, axis=2), 1, 2)[..., 0]

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        """Returns the compiled loss, or in training the published objective.

        That is the compiled loss of each of `passes`, run twice with different
        dropout, plus the disagreement between the two runs of the last pass,
        plus a penalty on the graph's embedding.
        """
        score = super().compute_loss
        if not (training and self.as_published) or self.likelihood:
            return score(x, y, y_pred, sample_weight, training)
        y = ops.reshape(ops.cast(y, y_pred.dtype), (-1, *y_pred.shape[1:]))
        inputs, y, sample_weight = keras.tree.map_structure(
            lambda part: (
                None if part is None else ops.concatenate([part, part])
            ),
            (self.standardize(x), y, sample_weight),
        )
        center, spread = self.scaling.center[:, :1], self.scaling.spread[:, :1]
        passes = self.passes(inputs, (y - center) / spread, training)
        loss = sum(
            score(x, y[:, skip:], part * spread + center, sample_weight, True)
            for skip, part in enumerate(passes)
        )
        one, other = ops.split(passes[-1], 2)
        return (
            loss
            + AGREEMENT_WEIGHT * ops.mean(ops.abs(one - other))
            + EMBEDDING_WEIGHT * self.polynomial.penalty()
        )

    def passes(
        self, inputs: Inputs, targets: Tensor, training: bool
    ) -> list[Tensor]:
        """Returns the forecasts of training, `(batch, steps, nodes, 1)`.

        The first pass reads the true value before each step. The second starts
        one step later and reads the first's forecasts, so it is one shorter;
        at a horizon of 1 there is none. All is in standard units.
        """
        encoded = self._encode(inputs, training)
        series = ops.concatenate([inputs["values"][..., :1], targets], axis=1)
        fed = ops.swapaxes(self.filled(series)[:, self.window :], 1, 2)
        found = []
        for skip in range(min(2, self.horizon)):
            tokens = ops.concatenate(
                [self._start_token(encoded), self._tokens(fed)[:, :, skip:-1]],
                axis=2,
            )
            tokens += self._conditioning(inputs, 0, skip, self.horizon - skip)
            memory = self.token_attention.remember(encoded)
            states, fed = self._decode(tokens, memory, training)
            found.append(ops.swapaxes(fed, 1, 2))
            encoded = ops.concatenate([encoded[:, :, 1:], states[:, :, :1]], 2)
        return found

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        inputs = self.standardize(inputs)
        return as_graphs(self.polynomial.graph(self._slots(inputs)), inputs)

    def make_optimizer(self) -> keras.Optimizer:
        return CoupledAdam(self.learning_rate, WEIGHT_DECAY)

    def _slots(self, inputs: Inputs) -> Tensor:
        if not self.slots:
            return ops.zeros_like(inputs["values"][:, :, 0, 0], "int32")
        return self.slot_numbers(inputs, 0)[:, : self.window]

    def _encode(self, inputs: Inputs, training: bool) -> Tensor:
        rows = self.filled(inputs["values"])
        if "future" in inputs:
            future = split_missing(inputs["future"][:, : self.window])[0]
            rows = ops.concatenate([rows, future], axis=-1)
        hidden = self.row_norm(
            ops.matmul(ops.swapaxes(rows, 1, 2), self.row_kernel)
            + (self.row_nodes[:, None] + self.row_places)
        )
        hidden = self.row_attention(hidden, training=training)
        hidden = self.before_graph(hidden, training=training)
        hidden = self.polynomial(hidden, self._slots(inputs))
        return self.after_graph(hidden, training=training)

    def _start_token(self, encoded: Tensor) -> Tensor:
        *inner, last = self.summary
        series = ops.swapaxes(encoded, 2, 3)
        for layer in inner:
            series = ops.relu(layer(series))
        return ops.swapaxes(last(series), 2, 3)

    def _tokens(self, values: Tensor) -> Tensor:
        return values * self.token_kernel + self.token_nodes[:, None]

    def _conditioning(
        self, inputs: Inputs, place: int, step: int, count: int
    ) -> Tensor:
        """Returns the position and covariate embeddings of `count` tokens."""
        positions = self.token_places[place : place + count]
        if "future" not in inputs:
            return positions
        first = self.window + step
        future = split_missing(inputs["future"][:, first : first + count])[0]
        future = ops.swapaxes(future, 1, 2)
        return positions + ops.matmul(future, self.future_kernel)

    def _decode(
        self, tokens: Tensor, memory: list[Tensor], training: bool
    ) -> tuple[Tensor, Tensor]:
        """Returns the states and the values; tokens do not see each other."""
        states = self.token_attention(
            self.token_norm(tokens), memory=memory, training=training
        )
        states = self.token_block(states, training=training)
        return states, ops.matmul(states, self.readout)
