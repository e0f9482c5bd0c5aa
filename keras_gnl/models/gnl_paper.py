"""Graph Neural Lasso as published."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.data.windows import Windows
from keras_gnl.layers import GDUCell, NodeRNN, SoftmaxAttention
from keras_gnl.layers.mean_attention import MeanAttention
from keras_gnl.layers.no_attention import NoAttention
from keras_gnl.layers.row_features import row_features, row_width
from keras_gnl.losses import MaskedMSE
from keras_gnl.models.base import Inputs, NetworkModel
from keras_gnl.models.recipe import Recipe
from keras_gnl.optimizers.methods import METHODS, set_up
from keras_gnl.tensors import (
    Shape,
    Tensor,
    dense,
    derive_seed,
    glorot,
    register,
)

ADAM_RATE = 1e-3
GRADIENT_RATES = {"pg": 0.1, "apg": 1e-3}
"""The paper gives Adam's rate only, at which plain gradient steps crawl."""


@register
class GNLPaper(NetworkModel):
    """One GDU layer, a LeakyReLU and a dense output, on z-scores.

    The defaults are the paper's for METR-LA. The loss is the mean squared
    error plus `beta` times the ℓ1 norm of all weights. An adjacency limits
    the attention to its links. The paper has no calendar, so seasons are not
    used; covariates are further features of each node.

    Args:
        horizon: Steps to forecast.
        units: The hidden size.
        message_units: The aggregation size.
        negative_slope: Slope of both LeakyReLUs.
        beta: Weight of the ℓ1 term in the recipe. 0 is the ablation GNL-NL.
        learning_rate: The recipe's rate. `None` takes the one that suits
            `method`: the paper's 0.001 for Adam.
        method: How the recipe trains the penalty: `"proximal_adam"`, or the
            paper's `"f"`, `"pw"`, `"pg"` or `"apg"`.
        attention: `"softmax"`, or an ablation: `"mean"` for GNL-Fix, or
            `"none"` for GNL-NG, which has no use for an adjacency.
        **kwargs: As for `NetworkModel`.
    """

    batch_size = 32
    recurrent = True
    hints = ("adjacency",)
    option_names = (
        "units",
        "message_units",
        "negative_slope",
        "beta",
        "learning_rate",
        "method",
        "attention",
    )

    def __init__(
        self,
        horizon: int = 1,
        units: int = 32,
        message_units: int = 16,
        negative_slope: float = 0.5,
        beta: float = 2e-5,
        learning_rate: float | None = None,
        method: str = "proximal_adam",
        attention: str = "softmax",
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.message_units = check_count("message_units", message_units)
        self.negative_slope = check_number("negative_slope", negative_slope)
        self.beta = check_number("beta", beta)
        self.learning_rate = optional(
            check_number, "learning_rate", learning_rate
        )
        self.method = check_choice("method", method, METHODS)
        self.attention = check_choice(
            "attention", attention, ("softmax", "mean", "none")
        )

    def _attention_layer(self) -> keras.Layer:
        units, seed = self.message_units, derive_seed(self.seed, 0)
        if self.attention == "softmax":
            return SoftmaxAttention(units, self.negative_slope, seed=seed)
        if self.attention == "mean":
            return MeanAttention(units, seed=seed)
        return NoAttention()

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        cell = GDUCell(
            self.units,
            self._attention_layer(),
            start_stddev=1.0,
            seed=derive_seed(self.seed, 1),
        )
        self.rnn = NodeRNN(cell, name="rnn")
        width = row_width(values_shape, num_future, self.horizon)
        self.rnn.build((*values_shape[:3], width))
        self.readout = dense(self.units, self.horizon, glorot(self.seed, 2))

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: np.ndarray | None,
        static: np.ndarray | None,
    ) -> None:
        super().fit_start(windows, shapes, adjacency, static)
        if adjacency is not None and self.attention != "none":
            self.rnn.cell.attention.links.assign(np.abs(np.sign(adjacency)))

    def _hidden(self, inputs: Inputs) -> Tensor:
        levels = self.levels(inputs["values"][..., :1])
        return self.rnn(row_features(levels, inputs, self.horizon))

    def _head(self, hidden: Tensor) -> Tensor:
        hidden = ops.leaky_relu(hidden, self.negative_slope)
        return ops.transpose(self.readout(hidden), (0, 2, 1))

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        return self._head(self._hidden(inputs))

    def initial_state(self, batch_size: Any) -> list[Tensor]:
        return [
            *self.rnn.get_initial_state(batch_size),
            *self.levels.get_initial_state(batch_size),
        ]

    def advance(
        self, inputs: Inputs, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        levels, kept = self.levels.step(inputs["values"][..., :1], state[1:])
        row = row_features(levels, inputs, self.horizon)
        _, states = self.rnn.step(row, state[:1])
        return self._head(states[0]), [*states, *kept]

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        return self.rnn.cell.graph([self._hidden(self.standardize(inputs))])

    def recipe(self, windows: Windows) -> Recipe:
        spread = self.scaling.spread.numpy()[:, 0]
        rate = self.learning_rate
        if rate is None:
            rate = GRADIENT_RATES.get(self.method, ADAM_RATE)
        return Recipe(
            optimizer=set_up(self, self.method, rate, self.beta),
            loss=MaskedMSE(node_weights=1 / spread),
            num_steps=100 * len(windows),
            anneal=False,
            beta_range=(1e-6, 1e-2),
        )
