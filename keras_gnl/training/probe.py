"""Tells cheaply whether training could improve on an initial estimate.

Two quick learners try to foretell the estimate's errors from what the network
would read: a sparse regression on all series' last values, and then boosted
trees that all series share. If they can't, the network seldom can.
"""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor

MAX_NODES = 64
"""With more series, the probe would miss what only a few pairs show."""

MIN_GAIN = 0.003
"""The share of the validation error that the probe must save."""

NUM_LAGS, NUM_OWN_LAGS = 3, 8
NUM_EXAMPLES = 20_000
MAX_SIZE = 5.0
MIN_SCORE = 3.0
"""Standard errors by which a weight of the regression must differ from 0."""


class _Examples(NamedTuple):
    """Arrays `(windows, rows or steps, ...)`, with the nodes next if at all."""

    values: np.ndarray
    phases: np.ndarray
    covariates: np.ndarray
    forecast: np.ndarray
    errors: np.ndarray


def training_may_pay(
    predictor: Predictor, training: Windows, validation: Windows
) -> bool:
    """Fits the probe on `training`, and tells if it helps on `validation`."""
    if training.panel.values.shape[1] > MAX_NODES:
        return True
    parts = [_read(predictor, each) for each in (training, validation)]
    found = _Examples(*map(np.concatenate, zip(*parts, strict=True)))
    cut, seen = len(training.origins), np.isfinite(found.errors)
    errors = np.nan_to_num(found.errors)
    size = np.abs(errors[:cut]).sum((0, 1)) / seen[:cut].sum((0, 1)).clip(1)
    size[size == 0] = 1
    center = np.nan_to_num(found.forecast[:cut]).mean(axis=(0, 1))
    found = found._replace(
        values=(found.values - center) / size,
        forecast=(found.forecast - center) / size,
    )
    errors /= size
    recent = np.nan_to_num(found.values[:, -NUM_LAGS:] - found.forecast[:, :1])
    linear = _regression(recent, errors.clip(-MAX_SIZE, MAX_SIZE), cut)
    random = np.random.default_rng(0)
    early, late = (
        tuple(random.permutation(part)[:NUM_EXAMPLES].T)
        for part in np.split(np.argwhere(seen), [seen[:cut].sum()])
    )
    if not (len(early[0]) and len(late[0])):
        return True
    trees = HistGradientBoostingRegressor(
        "absolute_error",
        learning_rate=0.2,
        max_iter=20,
        max_leaf_nodes=12,
        min_samples_leaf=50,
        max_bins=32,
        early_stopping=False,
        random_state=0,
    ).fit(_features(found, recent, *early), (errors - linear)[early])
    foretold = linear[late] + trees.predict(_features(found, recent, *late))
    # Halving keeps most of a true gain, but only a quarter of the noise's harm.
    left = np.abs(errors[late] - foretold / 2).sum()
    return bool(left < (1 - MIN_GAIN) * np.abs(errors[late]).sum())


def _read(predictor: Predictor, windows: Windows) -> _Examples:
    inputs, actual = windows.cut(windows.origins)
    forecast = predictor.forecast_array(windows.panel, windows.origins)
    ahead = windows.origins[:, None] + np.arange(1, windows.horizon + 1)
    past = inputs["values"][:, -1:, :, 1:].repeat(windows.horizon, axis=1)
    return _Examples(
        inputs["values"][..., 0],
        windows.panel.phases[ahead],
        np.concatenate([past, windows.panel.future.take(ahead)], axis=-1),
        forecast,
        actual[..., 0] - forecast,
    )


def _regression(inputs: np.ndarray, errors: np.ndarray, cut: int) -> np.ndarray:
    """Returns all `errors` as fitted on the first `cut`, by a pruned ridge."""
    x, y = (part.reshape(len(part), -1) for part in (inputs, errors))
    x = (x - x[:cut].mean(axis=0)) / (x[:cut].std(axis=0) + 1e-6)
    x = x.clip(-MAX_SIZE, MAX_SIZE)
    inverse = np.linalg.inv(x[:cut].T @ x[:cut] + cut / 10 * np.eye(len(x.T)))
    weights = inverse @ x[:cut].T @ y[:cut]
    noise = np.sqrt(np.diag(inverse))[:, None] * y[:cut].std(axis=0)
    weights *= np.abs(weights) > MIN_SCORE * noise
    return (x @ weights).reshape(errors.shape)


def _features(
    found: _Examples,
    recent: np.ndarray,
    window: np.ndarray,
    step: np.ndarray,
    node: np.ndarray,
) -> np.ndarray:
    own = found.forecast[window, step, node]
    columns = [
        step,
        node,
        own,
        own - found.forecast[window, 0, node],
        found.values[window, -NUM_OWN_LAGS:, node] - own[:, None],
        np.nan_to_num(found.values).mean(axis=1)[window, node] - own,
        recent.mean(axis=2)[window],
        found.phases[window, step],
        found.covariates[window, step, node],
    ]
    return np.nan_to_num(np.column_stack(columns))
