"""Runs a fit on one device, or on a team where there is one."""

import contextlib
from collections.abc import Callable

import keras

from keras_gnl.inference.predictor import Predictor
from keras_gnl.training.data import TrainingData
from keras_gnl.training.distributed.cluster import rank
from keras_gnl.training.fitting import Sharing


def place_fit(
    problem: TrainingData, fit: Callable[[Sharing], Predictor]
) -> tuple[Predictor, bool]:
    """Returns the result of `fit`, and whether this process is the chief."""
    if keras.backend.backend() == "tensorflow":
        from keras_gnl.training.distributed.replicas import gathered
        from keras_gnl.training.distributed.roles import fit_together

        with gathered() as team:
            if team:
                return fit_together(team, problem, fit), team.is_chief
    elif rank() is not None:
        raise ValueError(
            "TF_CONFIG names a cluster, which needs KERAS_BACKEND=tensorflow."
        )
    return fit(contextlib.nullcontext), True
