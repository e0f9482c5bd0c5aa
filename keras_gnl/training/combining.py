"""Sets the weights of a model's `Combination`, from rolling origins.

A naive forecast reads only earlier rows, so every origin of the table tests it.
The model is tested on the rows that it has not seen: the validation rows, and
then the new rows of each update. Both kinds of weight minimise the absolute
error. They are shrunk from each series toward all, and from all toward equal
weights, which are hard to beat on few rows (Smith and Wallis, 2009).
"""

from collections.abc import Iterator

import numpy as np
import scipy.special
from keras import ops

from keras_gnl.data.panel import Panel
from keras_gnl.data.sampling import thin
from keras_gnl.inference.predictor import Predictor
from keras_gnl.layers.combination import (
    MAX_NAIVE,
    SHARES,
    Combination,
    naive_forecasts,
)
from keras_gnl.training.window import choose_reach

PROBES = 3
"""The steps of a band on which its weights are fitted."""

EXAMPLES, ORIGIN_LIMITS = 9000, (32, 400)
"""Origins are drawn for so many pairs of an origin and a series."""

READ_VALUES = 4_000_000

KERNEL_PRIORS, SHARE_PRIORS = (5.0, 10.0), (10.0, 30.0)
"""The pull on the weights of all series, then of each, in errors' worth."""

USUAL_SHARE, AMPLE_ERRORS = 0.35, 60
NUM_ROUNDS, RATE, LEAST_WEIGHT = 15, 2.0, 1e-3

MIN_GAIN = 0.005
"""A combination that saves less of the error is not worth its longer window."""


def combine(predictor: Predictor, panel: Panel, fresh: np.ndarray) -> None:
    """Renews the combination, if the model has one.

    Args:
        predictor: Its model has seen no row after the origins `fresh`.
        panel: The whole history.
        fresh: Origins, in order.
    """
    layer = predictor.model.combination
    if layer is None:
        return
    checked = _drawn(fresh, panel)
    steps = np.concatenate(_probes(layer))
    own = np.concatenate(list(predictor.points(panel, checked)))[:, steps - 1]
    reach = choose_reach(
        panel, predictor.schema, predictor.window, predictor.settings["window"]
    )

    def naive(origins: np.ndarray) -> Iterator[np.ndarray]:
        size = READ_VALUES // (reach.rows * panel.values.shape[1]) + 1
        for some in np.split(origins, range(size, len(origins), size)):
            values = panel.values_up_to(some, reach.rows)
            with np.errstate(all="ignore"):
                forecasts = naive_forecasts(values, reach, steps)
            yield forecasts

    def actual(origins: np.ndarray) -> np.ndarray:
        return panel.values[origins[:, None] + steps]

    every = panel.origins(min(4, predictor.window), 1)
    origins = _drawn(every, panel)
    errors = np.concatenate(list(naive(origins)))
    errors -= actual(origins)[..., None]
    # The first row counts half as much as the last.
    ages = 1 - origins / origins[-1].clip(1)
    counts = np.outer(0.5**ages, _independent(origins, every, steps))
    # The fresh rows test both sides, so neither may have learned from them.
    _fit_kernel(layer, errors, counts * (origins[:, None] + steps <= fresh[0]))
    pooled = [layer.pooled(ops.array(each), steps) for each in naive(checked)]
    _fit_kernel(layer, errors, counts)

    errors = np.stack([np.concatenate(pooled), own]) - actual(checked)
    found = _evidence(layer, errors, _independent(checked, fresh, steps))
    kept = 0.5 ** (4 * len(fresh) / len(every))
    layer.evidence.assign(kept * layer.evidence.numpy() + found)
    shares, gain = best_shares(layer.evidence.numpy())
    layer.share.assign(shares)
    if layer.reach or gain > MIN_GAIN:
        predictor.set_reach(reach)


def mixture_weights(
    errors: np.ndarray, counts: np.ndarray, start: np.ndarray, pull: float
) -> np.ndarray:
    """Returns weights `(groups, forecasts)` that are positive and add to 1.

        minimise  n * log(mean |errors @ w|) + pull * KL(w, start)

    by dual averaging (Xiao, 2010), with `n` the sum of the `counts`.

    Args:
        errors: Array `(groups, examples, forecasts)`, of a size of about 1.
        counts: How much each example counts, `(groups, examples)`.
        start: The prior weights, for all groups or for each.
        pull: Its strength.
    """
    total = counts.sum(axis=1, keepdims=True) + 1e-9
    counts, logits = counts / total, np.log(start)
    slopes = np.zeros_like(errors[:, 0])
    weights = scipy.special.softmax(logits - slopes, axis=-1)
    for done in range(1, NUM_ROUNDS + 1):
        left = (errors @ weights[..., None].astype(errors.dtype))[..., 0]
        size = (counts * np.abs(left)).sum(axis=1, keepdims=True) + 0.02
        signs = (5 * left / size).clip(-1, 1) * counts / size
        slopes += (signs[:, None].astype(errors.dtype) @ errors)[:, 0]
        step = slopes / (1 / RATE + done * pull / total)
        weights = scipy.special.softmax(logits - step, axis=-1)
    return weights


def best_shares(evidence: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the model's shares `(nodes, bands)`, and the error they save.

    `evidence` is `(nodes, bands, SHARES)`. Each band borrows from those beside
    it. Series move together, so `n` of them count as its root.
    """
    bands = np.arange(evidence.shape[1])
    nearness = 0.5 ** np.abs(bands[:, None] - bands)
    evidence = nearness / nearness.sum(axis=1, keepdims=True) @ evidence
    common = evidence.sum(axis=0) / len(evidence) ** 0.5
    prior = SHARE_PRIORS[0] * (SHARES - USUAL_SHARE) ** 2
    best = (common + prior).argmin(axis=-1)
    costs = evidence + SHARE_PRIORS[1] * (SHARES - SHARES[best, None]) ** 2
    # The prior may stand in for a gain only where there are few errors.
    common += prior * (1 - common[:, -1:] / AMPLE_ERRORS).clip(0)
    gains = 1 - common[bands, best] / common[:, -1]
    return SHARES[costs.argmin(axis=-1)], float(gains.mean())


def _drawn(origins: np.ndarray, panel: Panel) -> np.ndarray:
    most = np.clip(EXAMPLES // panel.values.shape[1], *ORIGIN_LIMITS)
    return thin(origins, int(most))


def _probes(layer: Combination) -> list[np.ndarray]:
    return [
        np.unique(np.linspace(band[0], band[-1], PROBES).round().astype(int))
        for band in layer.bands
    ]


def _by_band(layer: Combination, array: np.ndarray) -> list[np.ndarray]:
    """Splits axis 1, that of the probed steps."""
    ends = np.cumsum([len(steps) for steps in _probes(layer)])
    return np.split(array, ends[:-1], axis=1)


def _independent(
    drawn: np.ndarray, origins: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Returns what an error counts at each step, as near ones overlap."""
    return np.minimum(1, len(origins) / np.sqrt(steps) / len(drawn))


def _fit_kernel(
    layer: Combination, errors: np.ndarray, counts: np.ndarray
) -> None:
    """Takes `(origins, steps, nodes, forecasts)` and `(origins, steps)`."""
    *_, nodes, width = errors.shape
    kernel = np.ones((nodes, len(layer.bands), MAX_NAIVE), "float32")
    pairs = zip(_by_band(layer, errors), _by_band(layer, counts), strict=True)
    for band, (error, count) in enumerate(pairs):
        error = np.moveaxis(error, 2, 0).reshape(nodes, -1, width)
        seen = np.isfinite(error)
        count = seen[..., 0] * count.ravel() / count.shape[1]
        # A missing forecast is taken to err as the middle one does.
        middle = (seen.sum(axis=-1, keepdims=True) - 1).clip(0) // 2
        usual = np.take_along_axis(np.sort(error), middle, axis=-1)
        error = np.where(seen, error, np.nan_to_num(usual))
        sizes = (count[:, None] @ np.abs(error))[:, 0]
        size = _unit(sizes.min(axis=1), np.median(sizes, axis=1))
        size /= count.sum(axis=1).clip(1e-9)
        count *= size[:, None] > 0
        error /= np.where(size > 0, size, np.inf)[:, None, None]
        common = mixture_weights(
            error.reshape(1, -1, width),
            count.reshape(1, -1) / nodes**0.5,
            np.ones(width),
            KERNEL_PRIORS[0],
        )
        own = mixture_weights(
            error, count, common + LEAST_WEIGHT, KERNEL_PRIORS[1]
        )
        kernel[:, band, :width] = own.clip(1e-9)
    layer.kernel.assign(kernel)


def _evidence(
    layer: Combination, errors: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Returns the sums of errors `(nodes, bands, SHARES)`, each of about 1.

    `errors` are the naive forecasts' and the model's, `(2, origins, steps,
    nodes)`, and `counts` is `(steps,)`.
    """
    naive, own = errors.swapaxes(1, 3)[..., None].astype("float64")
    sizes = np.abs(naive + SHARES * (own - naive))
    seen, sums = np.isfinite(sizes[..., 0]).sum(axis=2), np.nansum(sizes, 2)
    unit = _unit(sums[..., [0, -1]].min(axis=-1), sums.mean(axis=-1))
    sums *= (counts * seen / np.where(unit > 0, unit, np.inf))[..., None]
    return np.stack([part.mean(axis=1) for part in _by_band(layer, sums)], 1)


def _unit(least: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Returns a series' size of error, lest one exact series outweigh all."""
    return np.maximum(least, usual / 10)
