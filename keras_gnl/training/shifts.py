"""Moves a fitted model to the levels that its series have shifted to."""

import numpy as np
import pandas as pd

from keras_gnl.cleaning.faults import NOISE_RATIO
from keras_gnl.cleaning.panels import SHIFTED, Cleaning
from keras_gnl.inference.predictor import Predictor
from keras_gnl.layers.input_guard import Guarded
from keras_gnl.training.calibration import adapt_input_errors


def follow_shifts(
    predictor: Predictor, cleaning: Cleaning, whole: bool
) -> None:
    """Readies a predictor to learn from cleaned rows, which may be `whole`.

    Those lie at each series' last level. Every model standardises its inputs,
    so new units for a shifted series leave all else that it knows true.
    """
    panel, cell = cleaning.panel, predictor.guard.cell
    last = panel.values[panel.rows()[-predictor.window :]]
    guarded = Guarded(
        *np.asarray(predictor.guard(last[None, ..., None]))[0, -1].T
    )
    center, wanders, spread = (
        weight.numpy()[:, 0]
        for weight in (cell.center, cell.wanders, cell.slack)
    )
    series = pd.DataFrame(panel.values, dtype="float64")
    moved = (guarded.offset != 0) | (cleaning.reasons == SHIFTED).any(axis=0)
    moved &= (wanders == 0) & (spread > 0) & np.isfinite(spread)
    moved &= series.std().to_numpy() > 0
    shift = np.where(moved, series.mean() - center, 0)
    ratio = np.where(moved, series.std() / spread, 1)
    ratio[np.maximum(ratio, 1 / ratio) < NOISE_RATIO] = 1
    predictor.model.scaling.move(shift, ratio)
    predictor.width.move(shift, ratio)
    if whole:
        cell.adapt(panel.values)
        adapt_input_errors(predictor, panel, predictor.settings["coverage"])
    else:
        cell.extend(panel.values, shift)
        unit = predictor.input_errors.unit
        unit.assign(unit.numpy() * ratio)
