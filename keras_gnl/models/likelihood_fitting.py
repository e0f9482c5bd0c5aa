"""Gives a model a likelihood, fitted to the errors of its forecasts."""

import keras

from keras_gnl.compiled import split_origins
from keras_gnl.data.sampling import spaced
from keras_gnl.data.windows import Windows
from keras_gnl.likelihoods import law
from keras_gnl.uncertainty.fitting import Examples

INITIAL_VALUES = 1_000_000
"""Bound on the values in the windows that a new head is fitted to."""


def make_head(likelihood: str, horizon: int, terms: int) -> keras.Layer:
    """Returns a new head, or refuses the name or the backend."""
    kind = law(likelihood)
    from keras_gnl.likelihoods.head import LikelihoodHead  # Needs TensorFlow.

    return LikelihoodHead(kind, horizon, terms, name="likelihood")


def initialize_head(model: keras.Model, windows: Windows) -> None:
    """Does `fit_head` on a sample of the windows, before any training."""
    sizes = windows.window, windows.horizon, windows.panel.values.shape[1]
    origins = spaced(windows.origins, *sizes, INITIAL_VALUES)
    fit_head(model, windows.in_order(origins, 1))


def fit_head(model: keras.Model, training: Windows) -> None:
    """Fits the likelihood's further parameters afresh."""
    model.likelihood_head.adapt(training.panel.values)
    model.likelihood_head.fit(_examples(model, training))


def calibrate_head(model: keras.Model, windows: Windows) -> None:
    """Corrects the scale or dispersion on windows that were not trained on."""
    model.likelihood_head.calibrate(_examples(model, windows))


def _examples(model: keras.Model, windows: Windows) -> Examples:
    nodes = windows.panel.values.shape[1]
    batches = split_origins(windows.origins, windows.window, nodes, False)
    forecasts = ((b, model.point_reader(windows.cut(b)[0])) for b in batches)
    head = model.likelihood_head
    return Examples.gather(head, windows, forecasts, model.origin_terms)
