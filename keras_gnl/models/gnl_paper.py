"""Graph Neural Lasso as published."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.data.windows import Windows
from keras_gnl.layers import (
    GDUCell,
    MeanAttention,
    NoAttention,
    SoftmaxAttention,
)
from keras_gnl.losses import MaskedMSE
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import RowRNN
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
class GNLPaper(RowRNN):
    """One GDU layer, a LeakyReLU and a dense output.

    The defaults are the paper's for METR-LA. The loss is the mean absolute
    error, or `as_published` the squared one, plus `beta` times the ℓ1 norm of
    all weights. An adjacency limits the attention to its links. The paper has
    no calendar, so seasons are not used; covariates are further features of
    each node.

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
        **kwargs: As for `ReferenceModel`.

    Example:

    >>> model = GNLPaper(horizon=2, method="pw")
    >>> tuple(model(ops.zeros((1, 4, 3, 1))).shape)  # 4 rows of 3 nodes
    (1, 2, 3, 1)
    """

    hints = ("adjacency",)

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
        if self.as_published:
            self.loss_class, self.anneal = MaskedMSE, False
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
        self.build_rnn(cell, values_shape, num_future)
        self.readout = dense(self.units, self.horizon, glorot(self.seed, 2))

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        if adjacency is not None and self.attention != "none":
            self.rnn.cell.attention.links.assign(np.abs(np.sign(adjacency)))

    def head(self, hidden: Tensor, last: Tensor) -> Tensor:
        return self.readout(ops.leaky_relu(hidden, self.negative_slope))

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        hidden, _ = self.read(self.standardize(inputs))
        return self.rnn.cell.graph([hidden])

    def make_optimizer(self) -> keras.Optimizer:
        rate = self.learning_rate
        if rate is None:
            rate = GRADIENT_RATES.get(self.method, ADAM_RATE)
        return set_up(self, self.method, rate, self.beta)
