"""A separate autoregression for each node."""

import math

import numpy as np
from keras import ops

from keras_gnl.data.windows import Windows
from keras_gnl.models.base import Inputs
from keras_gnl.models.baselines.ridge import fit_ridge
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.tensors import Shape, Tensor, register

MAX_FEATURES = 60_000_000
"""Bound on the numbers that the fit holds. Past it, windows are sampled."""

MIN_WINDOWS = 256
CHUNK_FEATURES = 2_000_000


@register
class Linear(ReferenceModel):
    """Each step ahead is a linear function of the node's own window.

    `prepare` fits it by ridge regression, with covariates as further features.
    The intercept and the last value are not shrunk. Nothing is left for
    gradients to train. It has no graph.

    Args:
        horizon: Steps to forecast.
        **kwargs: As for `NetworkModel`.

    Example:

    >>> windows, model = Windows(np.arange(40.0), window=2), Linear()
    >>> model.prepare(windows)
    >>> round(float(model(np.array([[[[50.0]], [[51.0]]]]))[0, 0, 0, 0]))
    52
    """

    learning_rate = 0.0

    def build_network(self, values_shape: Shape, num_future: int) -> None:
        _, self.window, nodes, _ = values_shape
        self.own_width = self.window_width(values_shape, num_future)
        width = self.own_width + self.build_sources(nodes)
        self.kernel, self.bias = (
            self.add_weight(shape, "zeros", trainable=False, name=name)
            for name, shape in [
                ("kernel", (nodes, width, self.horizon)),
                ("bias", (self.horizon, nodes)),
            ]
        )

    def build_sources(self, num_nodes: int) -> int:
        """Returns how many features each node takes from other nodes."""
        return 0

    def regressors(self, features: Tensor, nodes: slice) -> Tensor:
        """Returns `(batch, nodes, width)` from all `window_features`."""
        return features[:, nodes]

    def forecast(self, inputs: Inputs, training: bool) -> Tensor:
        regressors = self.regressors(self.window_features(inputs), slice(None))
        return ops.einsum("bnf,nfh->bhn", regressors, self.kernel) + self.bias

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        features, targets = self._sample(windows)
        solutions = []
        for node in range(features.shape[1]):
            regressors = self.regressors(features, slice(node, node + 1))
            design = np.column_stack(
                [ops.convert_to_numpy(regressors)[:, 0], np.ones(len(targets))]
            )
            solutions.append(
                fit_ridge(design, targets[..., node], [self.window - 1, -1])
            )
        self.kernel.assign(np.stack(solutions)[:, :-1])
        self.bias.assign(np.stack(solutions)[:, -1].T)

    def _sample(self, windows: Windows) -> tuple[Tensor, np.ndarray]:
        """Returns features and standardised targets, in order of time."""
        size = self.kernel.shape[0] * max(self.own_width, self.horizon)
        origins = np.sort(windows.origins)
        count = min(len(origins), max(MIN_WINDOWS, MAX_FEATURES // size))
        origins = origins[np.arange(count) * len(origins) // count]
        features, targets = [], []
        for inputs, actual in (
            windows.cut(chunk)
            for chunk in np.array_split(
                origins, math.ceil(count * size / CHUNK_FEATURES)
            )
        ):
            features.append(self.window_features(self.standardize(inputs)))
            targets.append(self.scaling.of_series(actual[..., 0]))
        return ops.concatenate(features), np.concatenate(targets)
