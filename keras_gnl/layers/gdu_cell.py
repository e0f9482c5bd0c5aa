"""The gated diffusive unit of the GNL paper, equations 2 to 4."""

from typing import Any

import keras
from keras import ops

from keras_gnl.checks import check_choice, check_count
from keras_gnl.layers.lasso_attention import LassoAttention
from keras_gnl.layers.linked_attention import (
    MeanAttention,
    NoAttention,
    SoftmaxAttention,
)
from keras_gnl.layers.node_rnn import NodeCell
from keras_gnl.migrations import cell_config
from keras_gnl.tensors import (
    Shape,
    Tensor,
    derive_seed,
    glorot,
    register,
)

ATTENTIONS: dict[str, Any] = {
    "softmax": SoftmaxAttention,
    "lasso": LassoAttention,
    "mean": MeanAttention,
    "none": lambda seed: NoAttention(),
}


@register
class GDUCell(NodeCell):
    """One step of a gated diffusive unit on every node of a network.

    The attention gathers messages `z` from the other nodes. Two gates then
    screen `z` and the hidden state `h`, and two more choose among the four
    updates made with and without that screening.

    The input is `(batch, nodes, features)` and must not hold NaN. The output
    is `(batch, nodes, units)`. The states are `h`, then the attention's.
    Run the cell, or a list of cells, under `NodeRNN`.

    Args:
        units: Width of the hidden state.
        attention: A `SoftmaxAttention` (the paper's) or a `LassoAttention`;
            `"softmax"` and `"lasso"` give them with default settings.
            `"mean"` and `"none"` give the paper's ablations GNL-Fix and GNL-NG.
        use_bias: Whether gates and updates have biases. The paper has none.
        start_stddev: Spread of the fixed random state from which every
            sequence starts. The paper's is 1.
        seed: Seed of the starting weights.

    Example:

    >>> import numpy as np
    >>> layer = keras.layers.RNN(GDUCell(8, attention="lasso"))
    >>> tuple(layer(np.zeros((2, 10, 5, 3), "float32")).shape)
    (2, 5, 8)
    """

    def __init__(
        self,
        units: int,
        attention: str | keras.layers.Layer = "softmax",
        use_bias: bool = False,
        start_stddev: float = 0.0,
        *,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
        if isinstance(attention, str):
            kind = ATTENTIONS[check_choice("attention", attention, ATTENTIONS)]
            attention = kind(seed=derive_seed(seed, 0))
        self.attention: Any = attention
        self.use_bias = use_bias
        self.start_stddev = start_stddev
        self.seed = seed
        self.state_size = (units, *self.attention.state_size)

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) != 3 or input_shape[1] is None:
            raise ValueError(
                "`GDUCell` needs series (batch, time, nodes, features) with a "
                "known number of nodes, and `NodeRNN` for a stack. Received "
                f"one step of shape {input_shape}"
            )
        batch, nodes, features = input_shape
        if not self.attention.built:
            self.attention.build(
                (batch, nodes, features), (batch, nodes, self.units)
            )
        width = features + self.attention.units + self.units
        gates = self.attention.units + 3 * self.units
        # Rows follow [x, z, h]; the gates' columns follow [f, e, g, r].
        self.gate_kernel = self.add_weight(
            (width, gates), glorot(self.seed, 1), name="gate_kernel"
        )
        self.update_kernel = self.add_weight(
            (width, self.units), glorot(self.seed, 2), name="update_kernel"
        )
        if self.use_bias:
            self.gate_bias = self.add_weight(
                (gates,), "zeros", name="gate_bias"
            )
            self.update_bias = self.add_weight(
                (self.units,), "zeros", name="update_bias"
            )
        self.start = self.add_weight(
            (nodes, self.units),
            keras.initializers.RandomNormal(
                0, self.start_stddev, derive_seed(self.seed, 3)
            ),
            trainable=False,
            name="start",
        )

    def get_initial_state(self, batch_size: Any = None) -> list[Tensor]:
        hidden, *others = (
            ops.zeros(
                (batch_size, self.start.shape[0], size), self.compute_dtype
            )
            for size in self.state_size
        )
        return [hidden + self.start, *others]

    def call(
        self, inputs: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        hidden, *others = states
        messages, others = self.attention(inputs, hidden, others)
        joined = ops.concatenate([inputs, messages, hidden], axis=-1)
        gates = ops.matmul(joined, self.gate_kernel)
        features, width = inputs.shape[-1], self.attention.units
        w_x, w_z, w_h = ops.split(
            self.update_kernel, [features, features + width]
        )
        x = ops.matmul(inputs, w_x)
        if self.use_bias:
            gates, x = gates + self.gate_bias, x + self.update_bias
        forget, evolve, g, r = ops.split(
            ops.sigmoid(gates), [width + n * self.units for n in range(3)], -1
        )
        # The four updates share one kernel, so five block products serve.
        z = ops.matmul(messages, w_z)
        z_screened = ops.matmul(forget * messages, w_z)
        h = x + ops.matmul(hidden, w_h)
        h_screened = x + ops.matmul(evolve * hidden, w_h)
        hidden = _blend(
            r,
            _blend(
                g, ops.tanh(z_screened + h_screened), ops.tanh(z + h_screened)
            ),
            _blend(g, ops.tanh(z_screened + h), ops.tanh(z + h)),
        )
        return hidden, [hidden, *others]

    def graph(self, states: list[Tensor]) -> Tensor:
        """Returns the edges `(batch, source, target)` in the given states."""
        return self.attention.graph(states[0], states[1:])

    def get_config(self) -> dict[str, Any]:
        attention = keras.layers.serialize(self.attention)
        return super().get_config() | {"attention": attention}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "GDUCell":
        attention = keras.layers.deserialize(config["attention"])
        return cls(**{**cell_config(config), "attention": attention})


def _blend(gate: Tensor, opened: Tensor, shut: Tensor) -> Tensor:
    return shut + gate * (opened - shut)
