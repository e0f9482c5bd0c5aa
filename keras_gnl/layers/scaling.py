"""Moves series between their own units and standard ones."""

from collections.abc import Iterable

import keras
import numpy as np
from numpy.typing import ArrayLike

from keras_gnl.tensors import Shape, Tensor, register


@register
class Scaling(keras.layers.Layer):
    """Standardises each feature of each node; NaN stays NaN.

    The input is `(..., nodes, features)`. Until it is adapted, the layer
    changes nothing.
    """

    def build(self, input_shape: Shape) -> None:
        shape = tuple(input_shape[-2:])
        self.center = self.add_weight(
            shape, "zeros", trainable=False, name="center"
        )
        self.spread = self.add_weight(
            shape, "ones", trainable=False, name="spread"
        )

    def adapt(self, series_by_node: Iterable[np.ndarray]) -> None:
        """Fits to each node's training rows, given as `(rows, features)`.

        A feature that never varies there is scaled by its size, or by 1.
        """
        center, spread = np.stack(list(map(_moments, series_by_node)), 1)
        self.center.assign(center)
        self.spread.assign(
            np.select([spread > 0, center != 0], [spread, abs(center)], 1)
        )

    def move(self, shift: ArrayLike, ratio: ArrayLike) -> None:
        """Follows a change of each node's mean and spread, in feature 0."""
        center, spread = self.get_weights()
        center[:, 0] += shift
        spread[:, 0] *= ratio
        self.set_weights([center, spread])

    def call(self, values: Tensor) -> Tensor:
        return (values - self.center) / self.spread

    def of_series(self, values: np.ndarray) -> np.ndarray:
        """Standardises feature 0 of all nodes, given as `(rows, nodes)`."""
        return (values - self.center.numpy()[:, 0]) / self.spread.numpy()[:, 0]

    def restore(self, values: Tensor) -> Tensor:
        """Returns standard values `(..., nodes)` of feature 0 in its units."""
        return values * self.spread[:, 0] + self.center[:, 0]


def _moments(rows: np.ndarray) -> np.ndarray:
    """Returns each column's mean and standard deviation; 0 without a value."""
    seen = ~np.isnan(rows)
    counts = np.maximum(seen.sum(axis=0), 1)
    mean = np.where(seen, rows, 0).sum(axis=0, dtype="float64") / counts
    squares = np.square(np.where(seen, rows - mean, 0)).sum(axis=0)
    return np.stack([mean, np.sqrt(squares / counts)])
