"""Describes the time of day, week or year by sines and cosines."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_gnl.tensors import SavesArguments, Tensor, register, split_missing


@register
class SeasonTerms(SavesArguments, keras.layers.Layer):
    """Turns phases `(..., seasons)` in [0, 1) into terms `(..., width)`.

    The terms of a phase that is NaN are 0.

    Args:
        harmonics: How many sine and cosine pairs each season has.
        weekend: Whether the first two seasons are the day and the week, which
            starts on a Thursday as 1970 did. Then Saturday and Sunday get a
            flag and a daily shape of their own.

    Example:

    >>> sine, cosine = SeasonTerms([1])(ops.array([0.25]))
    >>> round(float(sine)), round(float(cosine))
    (1, 0)
    """

    def __init__(
        self, harmonics: Sequence[int], weekend: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.harmonics = tuple(harmonics)
        self.weekend = weekend
        self.width = 2 * sum(harmonics) + (
            2 * harmonics[0] + 1 if weekend else 0
        )
        # Without seasons it is never called. Under JAX, Keras would then try
        # to build the whole model anew for each batch.
        self.built = True

    def call(self, phases: Tensor) -> Tensor:
        terms = []
        for season, count in enumerate(self.harmonics):
            turns = 2 * np.pi * np.arange(1, count + 1, dtype="float32")
            angles = phases[..., season : season + 1] * turns
            terms.append(
                ops.concatenate([ops.sin(angles), ops.cos(angles)], -1)
            )
        if self.weekend:
            day = ops.floor(phases[..., 1:2] * 7 + 1e-5)
            flag = ops.cast((day == 2) | (day == 3), phases.dtype)
            terms += [flag, flag * terms[0]]
        return split_missing(ops.concatenate(terms, axis=-1))[0]
