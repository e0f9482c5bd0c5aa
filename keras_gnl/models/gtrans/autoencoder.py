"""What GTrans and its three baselines share."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.windows import Windows
from keras_gnl.layers.row_features import row_features, row_width
from keras_gnl.losses import MaskedMSE, masked_errors
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.tensors import Shape, Tensor


class Autoencoder(ReferenceModel):
    """Maps a window to the same window moved ahead.

    Every position gives the `horizon` rows after it, and the last position's
    are the forecast. The compiled loss scores those. In training, a prepared
    model adds the other positions and the complexity term by `add_loss`.

    A subclass implements `build_layers`, `first_kernel`, `encode` and `decode`.

    Args:
        horizon: Steps to forecast.
        units: Width of the embeddings and of the layers around them.
        window_weight: What the earlier positions together count in the loss,
            beside the last one's 1. At `window - 1` all count alike.
        complexity: The share of the loss that is the output's mean square. It
            shrinks each forecast towards the series' mean by this share.
        batch_size: Windows in one of `Forecaster`'s training steps.
        learning_rate: Adam's peak rate in the recipe.
        **kwargs: As for `NetworkModel`.
    """

    loss_class = MaskedMSE
    num_epochs = 20
    """In each, a row is a target at every position of the window."""

    def __init__(
        self,
        horizon: int = 1,
        units: int = 32,
        window_weight: float = 1.0,
        complexity: float = 0.01,
        batch_size: int = 32,
        learning_rate: float = 5e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.window_weight = check_number("window_weight", window_weight)
        self.complexity = check_number("complexity", complexity, below=1)
        self.batch_size = check_count("batch_size", batch_size)
        self.learning_rate = check_number("learning_rate", learning_rate)

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, window, nodes, _ = values_shape
        self.width = row_width(values_shape, num_future, self.horizon)
        self.build_layers(window, nodes, self.width)

    def build_layers(self, window: int, nodes: int, width: int) -> None:
        """Creates the layers, for rows with `width` channels at each node."""
        raise NotImplementedError

    def first_kernel(self) -> keras.Variable:
        """Returns the weights that read the rows, node after node."""
        raise NotImplementedError

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        # Covariates start without effect. With random weights they would
        # drown the series, which is one channel among many.
        kernel = self.first_kernel()
        is_series = np.arange(kernel.shape[0]) % self.width == 0
        kernel.assign(kernel.numpy() * is_series[:, None])

    def encode(self, rows: Tensor, training: bool = False) -> Tensor:
        """Returns the embeddings, whose last axes are `(window, units)`.

        Args:
            rows: Tensor `(batch, window, nodes, width)`, without gaps.
            training: Whether dropout is on.
        """
        raise NotImplementedError

    def decode(self, embeddings: Tensor) -> Tensor:
        """Returns `(batch, window, horizon, nodes)`, in standard units."""
        raise NotImplementedError

    def rows(self, inputs: Inputs) -> Tensor:
        """Returns what `encode` reads, from standardised inputs."""
        levels = self.levels(inputs["values"][..., :1])
        return row_features(levels, inputs, self.horizon)

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        outputs = self.decode(self.encode(self.rows(inputs), training))
        # Bare arrays are not scaled, and their targets may be anything.
        if training and self.prepared:
            self.add_loss(self._window_loss(inputs["values"][..., 0], outputs))
        return outputs[:, -1]

    def _window_loss(self, series: Tensor, outputs: Tensor) -> Tensor:
        """Returns what the objective has beyond the last position's MSE.

        The objective is divided by `1 - complexity`, so that this counts 1.
        """
        window, steps = series.shape[1], range(1, self.horizon + 1)
        beyond = ((0, 0), (0, self.horizon), (0, 0))
        series = ops.pad(series, beyond, constant_values=np.nan)
        targets = ops.stack([series[:, k : k + window] for k in steps], axis=2)
        errors, _, scored = masked_errors(targets, outputs, None)
        last = np.eye(window, dtype="float32")[-1, :, None, None]
        weights = last + scored * self.window_weight / max(1, window - 1)
        odds = self.complexity / (1 - self.complexity)
        costs = ops.square(errors) + odds * ops.square(outputs)
        return window * ops.mean(weights * costs)

    def positions(self, inputs: Inputs | Tensor) -> Tensor:
        """Returns the output at every row, `(batch, window, horizon, nodes)`.

        Args:
            inputs: As for `call`. The result is in their units.
        """
        embeddings = self.encode(self.rows(self.standardize(inputs)))
        return self.scaling.restore(self.decode(embeddings))

    def latent(self, inputs: Inputs | Tensor) -> Tensor:
        """Returns the embedding that the forecast is decoded from.

        It is `(batch, nodes, units)`, or `(batch, units)` where the nodes
        share one.

        Args:
            inputs: As for `call`.
        """
        return self.encode(self.rows(self.standardize(inputs)))[..., -1, :]
