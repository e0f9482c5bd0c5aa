"""Fits a trained predictor's intervals, and any likelihood's scale."""

import numpy as np

from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor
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
    predictor.width.fit(_examples(predictor, training), coverage)
    predictor.width.calibrate(_examples(predictor, validation), coverage)


def recalibrate(predictor: Predictor, windows: Windows) -> None:
    """Renews the size alone."""
    examples = _examples(predictor, windows)
    if np.isnan(examples.actual).all():
        raise ValueError("No observed value follows a whole window.")
    if predictor.likelihood:
        calibrate_head(predictor.model, windows)
    predictor.width.calibrate(examples, predictor.settings["coverage"])


def _examples(predictor: Predictor, windows: Windows) -> Examples:
    forecasts = predictor.forecasts(windows.panel, windows.origins)
    terms = predictor.model.origin_terms
    return Examples.gather(predictor.width, windows, forecasts, terms)
