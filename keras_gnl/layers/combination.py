"""Combines a model's forecast with naive ones from a long window.

    forecast = share * model + (1 - share) * robust mean of the naive forecasts

See Bates and Granger (1969). A naive forecast is a profile, the median of the
last few seasons at the target's phase, which may be shifted or scaled to the
latest rows. It follows a drifting level or shape without being fitted again.
"""

import dataclasses
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.tensors import Shape, Tensor, namespace, split_missing

ROW_COUNTS, SEASON_COUNTS = (1, 4, 16, 48), (1, 3, 8, 16)
"""How many of the last rows, or of the last seasons, a median is taken of."""

DRIFT_COUNTS = (1, 16)
MAX_PERIODS, FORMS = 3, 5
MAX_NAIVE = (
    len(ROW_COUNTS)
    + len(DRIFT_COUNTS)
    + MAX_PERIODS * len(SEASON_COUNTS) * FORMS
)

MIN_ANCHORS, MAX_ANCHORS = 6, 12
"""A profile is compared with so many rows, of the last season or horizon."""

MAX_RATIO = 3.0
"""A profile is scaled up by no more than this."""

REWEIGHTINGS, SOFTNESS = 2, 1.0
"""Weiszfeld's steps from the weighted mean toward the weighted median."""

SHARES = np.linspace(0, 1, 11, dtype="float32")
"""The model's shares for which errors are kept."""


@dataclasses.dataclass(frozen=True)
class Reach:
    """The rows that a `Combination` reads.

    Attributes:
        window: The last rows, which the model reads too.
        rows: All of them. Those before a table's start count as missing.
        periods: The seasons, in rows.
    """

    window: int
    rows: int
    periods: tuple[int, ...]

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Reach":
        return cls(**{**config, "periods": tuple(config["periods"])})


class Combination(keras.layers.Layer):
    """Mixes forecasts `(batch, horizon, nodes)` with naive ones, in raw units.

    The weights are set from data and not trained. They are kept for `bands` of
    steps, and interpolated between those.

    - `kernel`: each naive forecast's weight, `(nodes, bands, MAX_NAIVE)`.
    - `share`: the model's share, `(nodes, bands)`.
    - `evidence`: the errors that each of `SHARES` has made on unseen rows.

    Args:
        horizon: Steps that are forecast.
        reach: What it reads. While that is `None`, the layer is not called.

    Call arguments:
        forecast: The model's. It stands where the last value is missing.
        values: The series `(batch, rows, nodes)`, with NaN where missing.
    """

    def __init__(
        self, horizon: int, reach: Reach | None = None, **kwargs: Any
    ) -> None:
        super().__init__(trainable=False, **kwargs)
        self.horizon, self.reach = horizon, reach

    @property
    def bands(self) -> list[np.ndarray]:
        """The steps that share weights. Each band is twice as long."""
        ends = 2 ** np.arange((self.horizon - 1).bit_length())
        return np.split(np.arange(1, self.horizon + 1), ends)

    def build(self, values_shape: Shape) -> None:
        shape = (values_shape[-1], len(self.bands))
        self.kernel = self.add_weight(
            (*shape, MAX_NAIVE), "ones", name="kernel"
        )
        self.share = self.add_weight(shape, "ones", name="share")
        self.evidence = self.add_weight(
            (*shape, len(SHARES)), "zeros", name="evidence"
        )

    def call(self, forecast: Tensor, values: Tensor) -> Tensor:
        assert self.reach
        steps = np.arange(1, self.horizon + 1)
        naive = naive_forecasts(values, self.reach, steps)
        change, _ = split_missing(self.pooled(naive, steps) - forecast)
        return forecast + (1 - self.shares(values)) * change

    def shares(self, values: Tensor) -> Tensor:
        """Returns the model's share of each forecast after these rows."""
        steps = np.arange(1, self.horizon + 1)
        share = ops.matmul(self._by_step(steps), ops.transpose(self.share))
        return ops.where(ops.isnan(values[:, -1:]), 1.0, share)

    def pooled(self, naive: Tensor, steps: np.ndarray) -> Tensor:
        """Returns the robust mean of `naive_forecasts`; NaN if there is none.

        Where most agree, as on a zero at night, the others hardly count.
        """
        kernel = self.kernel[..., : naive.shape[-1]]
        first = naive[..., :1]  # Differences keep their precision.
        naive, seen = split_missing(naive - first)
        weights = seen * ops.einsum("sb,nbe->sne", self._by_step(steps), kernel)
        middle = _mean(naive, weights)
        for _ in range(REWEIGHTINGS):
            distance = ops.abs(naive - middle)
            usual = SOFTNESS * _mean(distance, weights) + 1e-30
            middle = _mean(naive, weights * (usual / (usual + distance)))
        return (first + middle)[..., 0]

    def _by_step(self, steps: np.ndarray) -> np.ndarray:
        """Returns each band's part in each step, `(steps, bands)`."""
        centers = [np.log(band).mean() for band in self.bands]
        parts = [
            np.interp(np.log(steps), centers, unit)
            for unit in np.eye(len(centers))
        ]
        return np.array(parts, "float32").T


def naive_forecasts(values: Tensor, reach: Reach, steps: np.ndarray) -> Tensor:
    """Returns `(batch, steps, nodes, forecasts)`; the first is the last value.

    Args:
        values: The series `(batch, rows, nodes)`. A forecast whose rows are
            missing, or lie before these, is NaN.
        reach: Has the periods, and how many of the rows are read.
        steps: Those to forecast, counted from 1. The last is the horizon.
    """
    xp = namespace(values)
    front = [(0, 0), (max(0, reach.rows - values.shape[1]) + 1, 0), (0, 0)]
    values = xp.pad(values[:, -reach.rows :], front, constant_values=np.nan)
    forecasts = []
    for period in (1, *reach.periods):
        counts = SEASON_COUNTS if period > 1 else ROW_COUNTS
        most = -(-reach.rows // period)
        for count in np.unique(np.minimum(counts, most)):
            forecasts += _from_profile(values, period, int(count), steps)
    forecasts = xp.stack(forecasts, axis=-1)
    return xp.where(xp.isfinite(forecasts), forecasts, np.nan)


def _from_profile(
    values: Tensor, period: int, count: int, steps: np.ndarray
) -> list[Tensor]:
    """Returns the forecasts from the median of the last `count` seasons."""
    xp = namespace(values)

    def at(lags: np.ndarray) -> Tensor:
        rows = (values.shape[1] - 1 - lags).clip(0)
        return xp.take(values, rows.astype("int32"), axis=1)

    def profile(lags: np.ndarray) -> Tensor:
        lags, places = np.unique(lags, return_inverse=True)
        medians = _median(at(lags[:, None] + period * np.arange(count)), 2)
        return xp.take(medians, places.astype("int32"), axis=1)

    span = int(np.clip(period, MIN_ANCHORS, max(MAX_ANCHORS, steps[-1])))
    anchors = np.linspace(0, span - 1, min(span, MAX_ANCHORS)).round()
    both = profile(np.r_[-steps % period, anchors + period])
    ahead, expected = xp.split(both, [len(steps)], axis=1)
    if period == 1 and count not in DRIFT_COUNTS:
        return [ahead]
    errors = at(anchors) - expected
    zeroed, seen = split_missing(errors)
    last, usual = errors[:, :1], _median(errors, 1)[:, None]
    mean = _mean(zeroed, seen, axis=1)
    if period == 1:
        slope = (mean if count == 1 else usual) / ((count + 1) / 2)
        return [ahead, values[:, -1:] + slope * np.float32(steps[:, None])]
    size = _mean(xp.abs(split_missing(expected)[0]), seen, axis=1)
    growths = [
        xp.clip(error / (base + 1e-30), -1, MAX_RATIO - 1)
        for error, base in [(last, xp.abs(expected[:, :1])), (mean, size)]
    ]
    scaled = [ahead + xp.abs(ahead) * growth for growth in growths]
    return [ahead, ahead + last, ahead + usual, *scaled]


def _median(values: Tensor, axis: int) -> Tensor:
    """Leaves missing values out; NaN if all are."""
    xp = namespace(values)
    if values.shape[axis] == 1:
        return xp.squeeze(values, axis)
    values = xp.moveaxis(values, axis, -1)
    ordered = xp.sort(xp.where(xp.isnan(values), np.inf, values))
    count = xp.sum(split_missing(values)[1], -1, keepdims=True)
    ranks = np.arange(values.shape[-1], dtype="float32")
    middle = (xp.abs((count - 1) / 2 - ranks) < 1) & (count > 0)
    weights = xp.where(middle, xp.ones_like(values), 0.0)
    return _mean(xp.where(middle, ordered, 0.0), weights)[..., 0]


def _mean(values: Tensor, weights: Tensor, axis: int = -1) -> Tensor:
    xp = namespace(values)
    total = xp.sum(weights * values, axis, keepdims=True)
    return total / xp.sum(weights, axis, keepdims=True)
