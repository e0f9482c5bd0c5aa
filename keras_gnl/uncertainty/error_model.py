"""Turns forecasts and their intervals into a joint distribution.

    value = forecast + width on that side * shape[node](z)
    z[step, node] ~ gain[step] * factors[step] @ loadings + own[step, node]

Each `z` is standard normal, so together they are a Gaussian copula with a few
factors (Pinson et al., 2009; Salinas et al., 2019). `shape` is the quantile
function of past errors, each over its interval's width, and is piecewise linear
in `z`. Time and memory grow with the nodes, not with their pairs.

The methods take NumPy arrays or, with `xp=tf.experimental.numpy`, tensors.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.special

type Array = Any

SPACING = 0.5
KNOTS = SPACING * np.arange(-7, 8)
NUM_FACTORS = 16

SIDES = {"above": 1, "below": -1}
"""The chance of each is that of a normal value above `side` times the score."""

TINY = 1e-30
"""Stands in for a width of 0, at which all probability lies on the forecast."""


def logistic_shape(coverage: float) -> np.ndarray:
    """Returns the shape `(knots, 1)` of logistic errors, which is the prior."""
    logits = scipy.special.logit(scipy.special.ndtr(KNOTS))
    return logits[:, None] / scipy.special.logit((1 + coverage) / 2)


class ErrorModel(NamedTuple):
    """How errors are distributed. Arrays of forecasts end in a node axis.

    Attributes:
        shape: Each node's errors at the `KNOTS`, in widths, `(knots, nodes)`.
        nonnegative: 1 for the nodes that have never been negative.
        loadings: Weights `(factors, nodes)`, with a norm of at most 1.
        gains: A factor on them for each step.
        factor_steps: The correlations of a factor's steps.
        own_steps: Those of the rest, for a typical node.
        persistence: How far each node's lie from both toward full
            correlation, or, if negative, toward none; between -1 and 1.
    """

    shape: np.ndarray
    nonnegative: np.ndarray
    loadings: np.ndarray
    gains: np.ndarray
    factor_steps: np.ndarray
    own_steps: np.ndarray
    persistence: np.ndarray

    @classmethod
    def independent(
        cls, horizon: int, nodes: int, coverage: float = 0.9
    ) -> "ErrorModel":
        """Returns the model of errors that nothing is known of."""
        return cls(
            logistic_shape(coverage) * np.ones(nodes),
            np.zeros(nodes),
            np.zeros((NUM_FACTORS, nodes)),
            np.ones(horizon),
            np.eye(horizon),
            np.eye(horizon),
            np.zeros(nodes),
        )

    def values(self, bounds: Array, z: Array, xp: Any = np) -> Array:
        """Returns the quantiles at the normal scores `z`.

        `bounds` are the `forecast`, `lower` and `upper`.
        """
        forecast, lower, upper = bounds
        place, nodes = (z - KNOTS[0]) / SPACING, self.shape.shape[1]
        knot = xp.clip(xp.asarray(place, "int64"), 0, len(KNOTS) - 2)
        at = knot * nodes + np.arange(nodes)
        rise = xp.take(np.diff(self.shape, axis=0).ravel(), at)
        error = xp.take(self.shape.ravel(), at)
        error += rise * (place - xp.asarray(knot, "float64"))
        width = xp.where(error < 0, forecast - lower, upper - forecast)
        return xp.maximum(forecast + width * error, self._floor(lower, xp))

    def scores(
        self, bounds: Array, values: Array, side: int = 0, xp: Any = np
    ) -> Array:
        """Inverts `values`; `side` -1 or 1 leaves a tie out, or takes it in."""
        forecast, lower, upper = bounds
        error = values - forecast + side * TINY**0.5
        error /= xp.where(error < 0, forecast - lower, upper - forecast) + TINY
        rises, z = np.diff(self.shape, axis=0), KNOTS[0]
        for knot, rise in enumerate(rises):
            part = (error - self.shape[knot]) / (rise + TINY)
            part = xp.maximum(part, 0.0) if knot else part
            part = xp.minimum(part, 1.0) if knot < len(rises) - 1 else part
            z = SPACING * part + z
        floor = self._floor(lower, xp)
        return xp.where(
            values <= floor if side < 0 else values < floor, -np.inf, z
        )

    def correlate(self, noise: Array) -> Array:
        """Returns `z` from standard noise `(..., horizon, factors + nodes)`."""
        parts = [
            (noise[..., :NUM_FACTORS] @ self.loadings, self.factor_steps),
            (noise[..., NUM_FACTORS:], self.own_steps),
        ]
        z = 0.0
        for (white, steps), size in zip(
            parts, self.weights(self.gains), strict=True
        ):
            (root, _, _), (usual, full, none) = self.filters(steps)
            mixed = usual * (root @ white) + full * white[..., :1, :]
            z = size * (mixed + none * white) + z
        return z

    def filters(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns three filters of white noise, and each node's blend of them.

        They give the correlations `steps`, full ones and none. The filters are
        `(3, horizon, horizon)`. The blends `(3, horizon, nodes)` keep a
        variance of 1.
        """
        eye = np.eye(len(steps))
        # The ridge makes up for rounding.
        root = np.linalg.cholesky((1 - 1e-4) * steps + 1e-4 * eye)
        filters = np.array([root, eye[[0] * len(eye)], eye])
        toward = np.array([self.persistence, -self.persistence]).clip(0)
        blends = np.vstack([1 - toward.sum(axis=0), toward])
        overlaps = np.einsum("ahs,bhs->hab", filters, filters)
        sizes = np.sqrt(np.sum(overlaps @ blends * blends, axis=1))
        return filters, blends[:, None] / sizes

    def weights(self, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns those of the common and the own parts, `(gains, nodes)`."""
        shared = np.square(self.loadings).sum(axis=0)
        own = (1 - shared).clip(1e-6)
        size = np.sqrt(gains[:, None] ** 2 * shared + own)
        return gains[:, None] / size, np.sqrt(own) / size

    def _floor(self, lower: Array, xp: Any) -> Array:
        return xp.where((lower >= 0) & (self.nonnegative > 0), 0.0, -np.inf)
