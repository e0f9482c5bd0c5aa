"""Fits a trained predictor's intervals."""

from keras_gnl.data.windows import Windows
from keras_gnl.forecasting.predictor import Predictor


def fit_intervals(
    predictor: Predictor, training: Windows, validation: Windows
) -> None:
    """Fits their shape on `training`, and their size on `validation`."""
    width = predictor.width
    width.adapt_moves(training.panel.values)
    width.adapt_errors(predictor.scores(training.panel, training.origins))
    scores = predictor.scores(validation.panel, validation.origins)
    width.calibrate(scores, predictor.settings["coverage"])
