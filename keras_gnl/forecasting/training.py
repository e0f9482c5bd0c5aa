"""Trains a prepared model and calibrates its intervals, within a deadline."""

import math
import time
from collections.abc import Sequence

import keras
import numpy as np
from tqdm.auto import tqdm

from keras_gnl.data.windows import Windows
from keras_gnl.forecasting.descent import Schedule, descend
from keras_gnl.forecasting.predictor import Predictor

LEAST_STEPS = 300
COMPILE_SECONDS = 10
"""With less time than this left, a fitted start is not trained further."""

SAMPLED_VALUES = 3_000_000
"""Bound on the values in the windows that one check or calibration reads."""


def sample_origins(origins: np.ndarray, predictor: Predictor) -> np.ndarray:
    """Returns as many evenly spaced origins as one check can afford."""
    length = max(predictor.window, predictor.model.horizon)
    most = max(64, SAMPLED_VALUES // (length * len(predictor.schema.nodes)))
    return np.sort(origins)[:: math.ceil(len(origins) / min(most, 2048))]


def train(
    predictor: Predictor,
    training: Windows,
    validation: Windows,
    deadline: float,
    callbacks: Sequence[keras.callbacks.Callback],
    bar: tqdm,
) -> None:
    """Leaves the predictor with its best weights and calibrated intervals.

    Args:
        predictor: Holds the prepared model.
        training: The windows to train on.
        validation: The windows that choose the weights and the intervals.
        deadline: The `time.monotonic()` by which to end; may be infinite.
        callbacks: The user's callbacks.
        bar: A progress bar whose total is 1.
    """
    model, recipe = predictor.model, predictor.model.recipe(training)
    checked = sample_origins(validation.origins, predictor)

    def window_losses() -> np.ndarray:
        batches = [
            batch for _, batch in predictor.forecasts(validation.panel, checked)
        ]
        pair = (
            np.concatenate([batch[name] for batch in batches])[..., None]
            for name in ("actual", "forecast")
        )
        return keras.ops.convert_to_numpy(
            recipe.loss.call(*map(keras.ops.array, pair))
        )

    began = time.monotonic()
    start, before = model.get_weights(), window_losses()
    # Four such passes follow the last step.
    deadline -= 4 * (time.monotonic() - began) + 1
    if not recipe.fitted_start or deadline - time.monotonic() > COMPILE_SECONDS:
        num_steps = max(LEAST_STEPS, recipe.num_steps)
        affordable = 0.05 * num_steps * training.batch_size / len(checked)
        descend(
            model,
            recipe,
            training,
            Schedule(num_steps, deadline),
            int(np.clip(affordable, 10, 20)),
            lambda: float(window_losses().mean()),
            callbacks,
            bar,
        )
        if recipe.fitted_start and not _clearly_positive(
            before - window_losses()
        ):
            model.set_weights(start)

    # A new optimizer has no moments, which would triple the saved file.
    model.compile(model.recipe(training).optimizer, recipe.loss)
    seen = sample_origins(training.origins, predictor)
    predictor.width.adapt_moves(training.panel.values)
    predictor.width.adapt_errors(predictor.scores(training.panel, seen))
    scores = predictor.scores(validation.panel, checked)
    predictor.width.calibrate(scores, predictor.settings["coverage"])


def _clearly_positive(gains: np.ndarray) -> bool:
    """Tests the mean gain over stretches of windows against its spread.

    The best of many checks beats the start by luck, and such a model is worse
    on new rows.
    """
    count = min(10, len(gains) // 4)
    if count < 3:
        return False
    stretches = [stretch.mean() for stretch in np.array_split(gains, count)]
    return bool(np.mean(stretches) > 2 * np.std(stretches, ddof=1) / count**0.5)
