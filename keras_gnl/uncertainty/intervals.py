"""The bounds of a forecast's interval."""

from typing import Any

import numpy as np
import pandas as pd
from keras import ops

from keras_gnl.migrations import load_interval_width
from keras_gnl.tensors import Shape, Tensor, fixed, split_missing
from keras_gnl.uncertainty.error_model import ErrorModel, logistic_shape
from keras_gnl.uncertainty.fitting import Examples, fit_network
from keras_gnl.uncertainty.scale_network import ScaleNetwork

MIN_SCORES = 500
"""With fewer errors than this at some step, all steps share one factor."""

TYPICAL, RAISED, LOWERED = 2.5, 0.5, 1.5
"""In standard errors of a series' coverage: how far it may lie from the median
series' to count among the typical, and from the promise to keep their factor.
Too narrow an interval does more harm than too wide a one."""

OPTIMISM, PRIOR_WINDOWS = 1.1, 30
"""Errors on new rows are at least so many times those in training. That counts
as so many windows against calibration on rows that were calmer."""

SIDES = np.array([[-1], [1]], "float32")


class IntervalWidth(ScaleNetwork):
    """Gives `forecast`, `lower` and `upper`, each `(batch, horizon, nodes)`.

    The widths below and above the forecast are the two outputs of
    `ScaleNetwork`, times a conformal factor for the step and the series. The
    argument `added`, from `InputErrors`, joins them in quadrature. A series
    that was never negative, in training or in the window, gets nothing
    negative. The output `nonnegative`, `(batch, 1, nodes)`, tells which.

    It also holds the `ErrorModel`, which rests on these widths.

    Saved files find the weights by the name of this class.
    """

    def __init__(self, horizon: int, num_terms: int, **kwargs: Any) -> None:
        super().__init__(horizon, 2, num_terms, trainable=False, **kwargs)

    def build(self, values_shape: Shape) -> None:
        super().build(values_shape)
        self.factor, self.nonnegative, self.least = (
            self.add_weight(shape, start, trainable=False, name=name)
            for name, shape, start in [
                ("factor", (self.horizon, values_shape[-1]), "ones"),
                ("nonnegative", values_shape[-1:], "zeros"),
                ("least", values_shape[-1:], "zeros"),
            ]
        )
        start = ErrorModel.independent(self.horizon, values_shape[-1])
        start = start._replace(shape=0 * start.shape)
        self.error_weights = [
            self.add_weight(part.shape, fixed(part), trainable=False, name=name)
            for name, part in start._asdict().items()
            if name != "nonnegative"
        ]

    def call(
        self,
        values: Tensor,
        forecast: Tensor,
        terms: Tensor,
        added: Tensor = 0.0,
    ) -> dict[str, Tensor]:
        negative = ops.any(values < 0, axis=1, keepdims=True)
        nonnegative = self.nonnegative.value * (
            1 - ops.cast(negative, values.dtype)
        )
        floor = ops.where(nonnegative > 0, 0.0, -np.inf)
        least = floor + self.least
        forecast = ops.maximum(forecast, floor)
        widths = super().call(values, forecast, terms) * self.factor
        widths = ops.hypot(widths, (ops.zeros_like(forecast) + added)[:, None])
        lower = forecast - widths[:, 0]
        return {
            "forecast": forecast,
            "lower": ops.where(lower < least, 0.0, lower),
            "upper": forecast + widths[:, 1],
            "nonnegative": nonnegative,
        }

    def adapt(self, series: np.ndarray) -> None:
        super().adapt(series)
        frame = pd.DataFrame(series)
        self.nonnegative.assign((frame.min() >= 0).to_numpy("float32"))
        # For a count, a bound just above 0 would shut out the likeliest value.
        whole = ~(frame % 1 > 0).any() & (frame.max() > frame.min())
        self.least.assign(whole.to_numpy("float32") / 2)

    def fit(self, examples: Examples, coverage: float) -> float:
        """Fits the widths' shape to training windows, after `adapt`.

        Returns the least factor that these windows make likely.
        """
        usual = examples.usual_errors(self)
        errors = (examples.actual - examples.forecast) / examples.volatility
        errors /= usual.T
        # The shape is that of a somewhat narrower interval, which twice as
        # many values pass. So a few far ones sway it less.
        inner, sizes = coverage**2, np.abs(errors[np.isfinite(errors)])
        size = max(1e-3, _conformal_quantile(sizes, inner))
        self.usual.assign(np.stack([size * usual] * 2))
        self.factor.assign(np.ones(self.factor.shape))
        tail = (1 - inner) / 2
        misses = errors[:, :, None] * SIDES / size
        tails = np.broadcast_to(np.float32(tail), (*misses.shape[:2], 1, 1))
        unit = 2 * tail + np.maximum(sizes / size - 1, 0).mean()
        fit_network(self, examples, _pinball, misses, tails, unit=unit)
        return OPTIMISM * _conformal_quantile(sizes, coverage) / size

    def calibrate(
        self,
        examples: Examples,
        added: np.ndarray,
        coverage: float,
        least: float = 0.0,
    ) -> None:
        """Renews the factors from windows that were not trained on.

        `added` is the call's argument for them, as `(windows, nodes, horizon)`.
        Few windows move toward the factor `least`, if they call for less.
        """
        errors = (examples.actual - examples.forecast).astype("float64")
        left = np.sqrt(np.maximum(errors**2 - np.square(added, dtype="f8"), 0))
        below, above = np.moveaxis(examples.outputs, 2, 0)
        scores = left / np.where(errors < 0, below, above)
        # Series that need no width, such as nearly empty ones, would let the
        # others go uncovered.
        wrong = left > 1e-3 * self.usual_move.numpy()[:, None]
        seen = np.isfinite(scores).sum(axis=(0, 2))
        needy = wrong.sum(axis=(0, 2)) > (1 - coverage) * seen
        factors = _factors(scores, needy, coverage)
        doubt = PRIOR_WINDOWS / (PRIOR_WINDOWS + len(scores))
        short = max(1, least / float(np.median(factors)))
        self.factor.assign(factors * short**doubt)

    def error_model(self, coverage: float) -> ErrorModel:
        """Returns the distribution of errors round intervals of `coverage`."""
        shape, *others = (w.numpy().astype(float) for w in self.error_weights)
        shape += logistic_shape(coverage)
        return ErrorModel(shape, self.nonnegative.numpy(), *others)

    def set_error_model(self, model: ErrorModel, coverage: float) -> None:
        """Keeps its shape less the prior, which a file without one then has."""
        shape, _, *others = model
        parts = [shape - logistic_shape(coverage), *others]
        for weight, part in zip(self.error_weights, parts, strict=True):
            weight.assign(part)

    def load_own_variables(self, store: Any) -> None:
        load_interval_width(self, store)


def _factors(
    scores: np.ndarray, needy: np.ndarray, coverage: float
) -> np.ndarray:
    """Returns `(horizon, nodes)`, from scores `(windows, nodes, horizon)`.

    Series share a factor for each step, unless their own scores rule it out. It
    comes from the typical ones among the `needy`, so that none spoils another.
    """
    ordered = np.sort(scores.swapaxes(0, 1).reshape(len(needy), -1))
    counts = np.isfinite(ordered).sum(axis=1)
    windows = np.isfinite(scores).any(axis=2).sum(axis=0)
    error = np.sqrt(coverage * (1 - coverage) / windows.clip(1))

    def quantiles(z: float) -> np.ndarray:
        """Returns each series' confidence limit on its own quantile."""
        rank = np.ceil((coverage + z * error) * (counts + 1)).astype(int) - 1
        found = ordered[range(len(rank)), rank.clip(0, counts.clip(1) - 1)]
        unbounded = (rank >= counts) & (z > 0)
        return np.where(unbounded, np.inf, np.nan_to_num(found))

    if not counts.any():
        raise ValueError("No observed value follows a whole window.")
    needy = needy if needy.any() else counts > 0
    middle = np.quantile(quantiles(0)[needy], 0.5, method="lower")
    typical = (
        needy & (quantiles(-TYPICAL) <= middle) & (middle <= quantiles(TYPICAL))
    )
    by_step = [
        s[np.isfinite(s)] for s in np.moveaxis(scores[:, typical], -1, 0)
    ]
    pooled = np.concatenate(by_step)
    if min(map(len, by_step)) < MIN_SCORES:
        by_step = [pooled] * len(by_step)
    steps = np.array([_conformal_quantile(s, coverage) for s in by_step])
    shared = max(1e-3, _conformal_quantile(pooled, coverage))
    # A series that was merely idle must not be left without a width.
    most = np.maximum(quantiles(LOWERED), shared / 2)
    own = np.clip(shared, quantiles(-RAISED), most)
    return np.maximum(np.outer(steps, own / shared), 1e-3)


def _conformal_quantile(scores: np.ndarray, coverage: float) -> float:
    if not len(scores):
        raise ValueError("No observed value follows a whole window.")
    level = min(1, coverage * (1 + 1 / len(scores)))
    return float(np.quantile(scores, level, method="higher"))


def _pinball(logs: Tensor, misses: Tensor, tail: Tensor) -> Tensor:
    """The `Cost` of two widths that should each be passed by a `tail`."""
    widths, (misses, seen) = ops.exp(logs), split_missing(misses)
    return ops.sum(seen * tail * widths + ops.relu(misses - widths), axis=-2)
