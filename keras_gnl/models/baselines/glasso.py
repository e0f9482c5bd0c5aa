"""A linear model along the edges that the graphical lasso finds."""

from typing import Any

import numpy as np
from keras import ops

from keras_gnl.checks import check_count
from keras_gnl.data.windows import Windows
from keras_gnl.graphs.glasso import estimate_adjacency
from keras_gnl.models.base import Inputs
from keras_gnl.models.baselines.linear import Linear
from keras_gnl.models.reference import as_graphs
from keras_gnl.tensors import Tensor, fixed, register

NO_SOURCE = -1


@register
class GLasso(Linear):
    """`Linear`, which also reads the last rows of each node's neighbours.

    `prepare` finds them by the graphical lasso. An edge's weight is the norm of
    its coefficients for the first step ahead, with the sign of their sum.

    Args:
        horizon: Steps to forecast.
        num_neighbors: A node keeps at most this many, the strongest.
        num_lags: Rows that it reads of each.
        **kwargs: As for `NetworkModel`.

    Example:

    >>> import keras_gnl as gnl
    >>> windows = gnl.Windows(gnl.simulate.figure_one(99).table, window=4)
    >>> model = GLasso(num_lags=2)
    >>> model.prepare(windows)
    >>> tuple(model.graph(windows[0][0]).shape)
    (32, 4, 4)
    """

    option_names = ("num_neighbors", "num_lags")
    estimate = staticmethod(estimate_adjacency)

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
        incoming = self.estimate(self.training_values(windows)).T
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
