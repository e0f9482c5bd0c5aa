"""The likelihoods by name. TensorFlow Probability loads on first use."""

import numbers
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from keras_gnl.checks import check_choice

if TYPE_CHECKING:
    from keras_gnl.likelihoods.laws import Law

PARAMETERS = {
    "normal": ("mean", "scale"),
    "laplace": ("mean", "scale"),
    "student_t": ("mean", "scale", "df"),
    "negative_binomial": ("mean", "dispersion"),
}
"""Each likelihood's parameters, in the order of a model's last axis."""

DEFAULT_LEVELS = (0.05, 0.5, 0.95)


def parameter_columns(likelihood: str | None) -> list[str]:
    """Returns the names along the last axis of a predictor's `parameters`."""
    return [*PARAMETERS[likelihood], "nonnegative"] if likelihood else []


def law(likelihood: str) -> "type[Law]":
    """Returns the class that computes with a likelihood's parameters."""
    check_choice("likelihood", likelihood, PARAMETERS)
    import keras

    if (backend := keras.backend.backend()) != "tensorflow":
        raise ValueError(
            "A `likelihood` runs on TensorFlow Probability, which needs "
            f"KERAS_BACKEND=tensorflow, and this is {backend}."
        )
    from keras_gnl.likelihoods.laws import LAWS

    return LAWS[likelihood]


def check_levels(levels: float | Sequence[float]) -> list[float]:
    """Returns one level or several as a list, if all lie between 0 and 1."""
    found = list(levels) if isinstance(levels, Iterable) else [levels]
    if not found or not all(
        isinstance(level, numbers.Real) and 0 < float(level) < 1
        for level in found
    ):
        raise ValueError(
            "`levels` must be numbers between 0 and 1, such as [0.05, 0.95]. "
            f"Received: levels={levels!r}"
        )
    return list(map(float, found))
