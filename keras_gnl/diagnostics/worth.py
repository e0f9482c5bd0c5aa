"""Measures what the graph adds to a forecast that may adapt to its loss.

This is leave-one-covariate-out inference (Lei et al., 2018), with a warm start
in place of a whole fit. A node's own past and the context then stand in for
the edges as far as they can.
"""

import dataclasses
import time

import numpy as np

from keras_gnl.cleaning.panels import clean
from keras_gnl.data.panel import Panel
from keras_gnl.data.windows import Windows
from keras_gnl.diagnostics.graph_checks import errors_by_node, rise_from
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.gnl.updating import GNLUpdater
from keras_gnl.training.checkpoints import as_predictor, as_state
from keras_gnl.training.data import Split, windows_for
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.schedule import TrainState
from keras_gnl.training.trainer import MIN_STEPS, Trainer

REFIT_SHARE = 0.25
"""Each refit takes this share of the steps of a whole training."""


def graph_worth(
    predictor: Predictor, panel: Panel, origins: np.ndarray, seconds: float
) -> float:
    """Returns the rise in MAE at `origins`, after a refit without lagged edges.

    If the model was trained, a copy with its edges trains on for as long, so
    that further training is not taken for the edges' want of worth.
    """
    windows = _refit_windows(predictor, panel, origins)
    options = predictor.settings["options"]
    trains = (
        seconds > 0 and GNLUpdater(predictor.model, windows, options).trains
    )
    linked = as_predictor(as_state(predictor)) if trains else predictor
    unlinked, errors = as_predictor(as_state(predictor)), []
    GNLUpdater(unlinked.model, windows, options).drop_edges()
    for arm in (linked, unlinked):
        if trains:
            _train(arm, windows, time.monotonic() + seconds / 2)
        errors.append(errors_by_node(arm, panel, arm.sample_origins(origins)))
    return float(rise_from(*errors).mean())


def _train(predictor: Predictor, windows: Windows, deadline: float) -> None:
    trainer = Trainer(Split(windows, windows), predictor)
    steps = max(MIN_STEPS, int(REFIT_SHARE * trainer.num_steps()))
    state = TrainState(steps, 1, predictor.model.get_weights())
    with ProgressBar(False) as bar:
        trainer.optimize(state, deadline, [], bar)


def _refit_windows(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> Windows:
    """Hides the scored rows that the model has not seen, if enough are left."""
    panel, window = clean(panel).panel, predictor.window
    hidden = predictor.seen.is_new(panel)
    hidden &= np.isin(np.arange(len(hidden)), origins + 1)
    values = np.where(hidden[:, None], np.nan, panel.values)
    usable = panel.origins(window, 1)
    usable = usable[np.isfinite(values[usable + 1]).any(axis=1)]
    if len(usable) >= hidden.sum():
        panel = dataclasses.replace(panel, values=values)
        size = windows_for(predictor.model, panel, window).batch_size
        return Windows(panel, window, predictor.horizon, size, origins=usable)
    return windows_for(predictor.model, panel, window)
