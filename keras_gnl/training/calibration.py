"""Fits a trained predictor's intervals, and the distribution of its errors."""

import numpy as np
from keras import ops

from keras_gnl.data.panel import Panel
from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.base import seasonal_terms
from keras_gnl.models.likelihood_fitting import calibrate_head, fit_head
from keras_gnl.uncertainty.error_fitting import fit_error_model
from keras_gnl.uncertainty.fitting import Examples

MIN_RENEWAL = 30
"""Fewer rows can't tell how errors hang together, so that stays as it is."""


def fit_intervals(
    predictor: Predictor, training: Windows, validation: Windows
) -> None:
    """Fits their shape on `training`, and their size on `validation`."""
    if predictor.likelihood:
        # In training, the head lagged behind the forecasts, and saw dropout.
        fit_head(predictor.model, training)
        calibrate_head(predictor.model, validation)
    fit_bounds(predictor, training, validation, predictor.settings["coverage"])


def fit_bounds(
    predictor: Predictor,
    training: Windows | None,
    validation: Windows,
    coverage: float,
) -> None:
    """Does `fit_intervals` for `lower` and `upper`, and leaves the model be.

    Without `training`, the validation windows give the shape too. They flatter
    the model in no way, so they set no floor on the size.
    """
    predictor.width.adapt(validation.panel.values)
    adapt_input_errors(predictor, validation.panel, coverage)
    examples = _examples(predictor, training or validation)
    least = predictor.width.fit(examples, coverage)
    _calibrate(predictor, validation, coverage, least if training else 0.0)


def adapt_input_errors(
    predictor: Predictor, panel: Panel, coverage: float
) -> None:
    """Learns what doubtful inputs add to the intervals."""
    terms = seasonal_terms(predictor.model, panel)
    predictor.input_errors.adapt(panel.values, terms, coverage)


def recalibrate(predictor: Predictor, windows: Windows) -> None:
    """Renews the size and the errors' distribution, but not the shape."""
    if np.isnan(windows.cut(windows.origins)[1]).all():
        raise ValueError("No observed value follows a whole window.")
    if predictor.likelihood:
        calibrate_head(predictor.model, windows)
    _calibrate(predictor, windows, predictor.settings["coverage"])


def _calibrate(
    predictor: Predictor, windows: Windows, coverage: float, least: float = 0.0
) -> None:
    values = windows.cut(windows.origins)[0]["values"][..., 0]
    added = predictor.input_errors(values, np.zeros_like(values[:, :1]))
    added = ops.convert_to_numpy(added).swapaxes(1, 2)
    width, examples = predictor.width, _examples(predictor, windows)
    width.calibrate(examples, added, coverage, least)
    old = width.error_model(coverage)
    is_fitted = old.loadings.any() or old.persistence.any()
    if is_fitted and np.ptp(windows.origins) < MIN_RENEWAL:
        return
    # The bounds as they are now, without a second pass of the model.
    forecast, actual = (
        part.swapaxes(1, 2) for part in (examples.forecast, examples.actual)
    )
    below, above = np.hypot(
        examples.outputs.transpose(2, 0, 3, 1) * width.factor.numpy(),
        added.swapaxes(1, 2),
    )
    lower = forecast - below
    lower[(lower < width.least.numpy()) & (old.nonnegative > 0)] = 0
    bounds = np.stack([forecast, lower, forecast + above])
    width.set_error_model(fit_error_model(old, bounds, actual), coverage)


def _examples(predictor: Predictor, windows: Windows) -> Examples:
    forecasts = predictor.forecasts(windows.panel, windows.origins)
    terms = predictor.model.origin_terms
    return Examples.gather(predictor.width, windows, forecasts, terms)
