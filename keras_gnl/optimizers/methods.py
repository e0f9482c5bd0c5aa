"""The ways to train the lasso penalty."""

from typing import Any

import keras

from keras_gnl.optimizers.proximal_adam import ProximalAdam
from keras_gnl.optimizers.proximal_gradient import (
    AcceleratedProximalGradient,
    ProximalGradient,
)
from keras_gnl.regularizers import Frobenius, PiecewiseL1

METHODS = ("f", "pw", "pg", "apg", "proximal_adam")
REGULARIZERS = {"f": Frobenius, "pw": PiecewiseL1}
GRADIENT_METHODS = {"pg": ProximalGradient, "apg": AcceleratedProximalGradient}


def set_up(
    model: keras.Model,
    method: str,
    learning_rate: float,
    beta: float,
    penalize: str = "",
    global_clipnorm: float | None = None,
    **adam: Any,
) -> keras.Optimizer:
    """Returns the optimizer of `method`, with the penalty in just one place.

    For `"f"` and `"pw"` that place is a regularizer, which this attaches to
    the built `model`. `adam` holds settings for the methods that use Adam.
    """
    if method in REGULARIZERS:
        REGULARIZERS[method](beta).attach(model, penalize)
        beta = 0.0
    shared: dict[str, Any] = {"global_clipnorm": global_clipnorm}
    if method in GRADIENT_METHODS:
        return GRADIENT_METHODS[method](learning_rate, beta, penalize, **shared)
    return ProximalAdam(learning_rate, beta, penalize, **shared, **adam)
