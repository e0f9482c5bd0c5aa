"""Ridge autoregressions, alone or along the edges of a graphical lasso."""

import math
from typing import Any

import numpy as np
from keras import ops

from keras_gnl import graphs
from keras_gnl.checks import check_count
from keras_gnl.data.windows import Windows
from keras_gnl.linalg import fit_ridge
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel, as_graphs
from keras_gnl.tensors import Shape, Tensor, fixed, register

MAX_FEATURES = 60_000_000
"""Bound on the numbers that the fit holds. Past it, windows are sampled."""

MIN_WINDOWS = 256
CHUNK_FEATURES = 2_000_000
NO_SOURCE = -1


@register
class Linear(ReferenceModel):
    """Each step ahead is a linear function of the node's own window.

    `prepare` fits it by ridge regression, with covariates as further features.
    The intercept and the last value are not shrunk. Nothing is left for
    gradients to train. It has no graph.

    Args:
        horizon: Steps to forecast.
        **kwargs: As for `ReferenceModel`.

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

    def refit(self, windows: Windows, share: float) -> None:
        """Goes that `share` of the way to a fit on `windows`.

        Only the whole way changes a node's neighbours.
        """
        before = self.kernel.numpy(), self.bias.numpy()
        kind = type(self) if share == 1 else Linear
        kind.fit_weights(self, windows, None)
        for weight, old in zip((self.kernel, self.bias), before, strict=True):
            weight.assign(old + share * (weight.numpy() - old))

    def _sample(self, windows: Windows) -> tuple[Tensor, np.ndarray]:
        """Returns features and their targets, in order of time."""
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
            inputs = self.standardize(inputs)
            features.append(self.window_features(inputs))
            targets.append(self._corrections(inputs["values"], actual))
        return ops.concatenate(features), np.concatenate(targets)

    def _corrections(self, values: Tensor, actual: np.ndarray) -> np.ndarray:
        """Returns what `forecast` should, or NaN where the level is unknown."""
        cell, levels = self.levels.cell, self.levels(values[..., :1])
        plain = self.with_levels(ops.zeros(()), levels[:, -1])
        unseen = ops.sum(levels[..., 1], axis=1, keepdims=True) == 0
        plain = ops.where(unseen & (cell.smoothing[:, 0] > 0), np.nan, plain)
        errors = self.scaling.of_series(actual[..., 0]) - np.asarray(plain)
        return errors / cell.scale.numpy()[:, 0]


@register
class GLasso(Linear):
    """`Linear`, which also reads the last rows of each node's neighbours.

    `prepare` finds them by the graphical lasso. An edge's weight is the norm of
    its coefficients for the first step ahead, with the sign of their sum.

    Args:
        horizon: Steps to forecast.
        num_neighbors: A node keeps at most this many, the strongest.
        num_lags: Rows that it reads of each.
        **kwargs: As for `ReferenceModel`.

    Example:

    >>> import keras_gnl as gnl
    >>> windows = gnl.Windows(gnl.simulate.figure_one(99).table, window=4)
    >>> model = GLasso(num_lags=2)
    >>> model.prepare(windows)
    >>> tuple(model.graph(windows[0][0]).shape)
    (32, 4, 4)
    """

    estimator: Any = graphs.GraphicalLasso

    def __init__(
        self,
        horizon: int = 1,
        num_neighbors: int = 20,
        num_lags: int = 4,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.num_neighbors = check_count("num_neighbors", num_neighbors)
        self.num_lags = check_count("num_lags", num_lags)

    def build_sources(self, num_nodes: int) -> int:
        shape = (num_nodes, min(self.num_neighbors, num_nodes))
        # Held as floats, since TensorFlow keeps no int32 variable on a GPU.
        self.sources = self.add_weight(
            shape,
            fixed(np.full(shape, NO_SOURCE)),
            trainable=False,
            name="sources",
        )
        self.lags = min(self.num_lags, self.window)
        return shape[1] * self.lags

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        values = self.training_values(windows)
        incoming = self.estimator().last_adjacency(values).T
        strongest = np.argsort(-incoming)[:, : self.sources.shape[1]]
        linked = np.take_along_axis(incoming, strongest, axis=1) > 0
        self.sources.assign(np.where(linked, strongest, NO_SOURCE))
        super().fit_weights(windows, adjacency)

    def regressors(self, features: Tensor, nodes: slice) -> Tensor:
        sources = ops.cast(self.sources, "int32")[nodes]
        rows = ops.take(features, ops.maximum(sources, 0), axis=1)
        recent = rows[..., self.window - self.lags : self.window]
        recent *= ops.cast(sources != NO_SOURCE, recent.dtype)[..., None]
        shape = (-1, sources.shape[0], sources.shape[1] * self.lags)
        return ops.concatenate(
            [features[:, nodes], ops.reshape(recent, shape)], axis=-1
        )

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        weights = ops.reshape(
            self.kernel[:, self.own_width :, 0], (*self.sources.shape, -1)
        )
        size = ops.sqrt(ops.sum(ops.square(weights), axis=-1))
        signed = ops.where(ops.sum(weights, axis=-1) < 0, -size, size)
        # The row for "no source" is the first, and is cut off.
        places = ops.one_hot(
            ops.cast(self.sources, "int32") - NO_SOURCE, size.shape[0] + 1
        )
        graph = ops.einsum("tks,tk->st", places, signed)[1:]
        return as_graphs(graph, self.standardize(inputs))


@register
class TVGL(GLasso):
    """`GLasso`, with the graph of the last slice of the training rows.

    Example:

    >>> import keras_gnl as gnl
    >>> windows = gnl.Windows(gnl.simulate.figure_one(99).table, window=4)
    >>> model = TVGL(num_lags=2)
    >>> model.prepare(windows)
    >>> tuple(model.graph(windows[0][0]).shape)
    (32, 4, 4)
    """

    estimator = graphs.TVGL
