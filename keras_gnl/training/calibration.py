"""Fits a trained predictor's intervals, and any likelihood's scale."""

import numpy as np
from keras import ops

from keras_gnl.data.panel import Panel
from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.base import seasonal_terms
from keras_gnl.models.likelihood_fitting import calibrate_head, fit_head
from keras_gnl.uncertainty.fitting import Examples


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
    training: Windows,
    validation: Windows,
    coverage: float,
) -> None:
    """Does `fit_intervals` for `lower` and `upper`, and leaves the model be."""
    predictor.width.adapt(validation.panel.values)
    adapt_input_errors(predictor, validation.panel, coverage)
    predictor.width.fit(_examples(predictor, training), coverage)
    _calibrate(predictor, validation, coverage)


def adapt_input_errors(
    predictor: Predictor, panel: Panel, coverage: float
) -> None:
    """Learns what doubtful inputs add to the intervals."""
    terms = seasonal_terms(predictor.model, panel)
    predictor.input_errors.adapt(panel.values, terms, coverage)


def recalibrate(predictor: Predictor, windows: Windows) -> None:
    """Renews the size alone."""
    if np.isnan(windows.cut(windows.origins)[1]).all():
        raise ValueError("No observed value follows a whole window.")
    if predictor.likelihood:
        calibrate_head(predictor.model, windows)
    _calibrate(predictor, windows, predictor.settings["coverage"])


def _calibrate(predictor: Predictor, windows: Windows, coverage: float) -> None:
    values = windows.cut(windows.origins)[0]["values"][..., 0]
    added = predictor.input_errors(values, np.zeros_like(values[:, :1]))
    added = ops.convert_to_numpy(added).swapaxes(1, 2)
    predictor.width.calibrate(_examples(predictor, windows), added, coverage)


def _examples(predictor: Predictor, windows: Windows) -> Examples:
    forecasts = predictor.forecasts(windows.panel, windows.origins)
    terms = predictor.model.origin_terms
    return Examples.gather(predictor.width, windows, forecasts, terms)
