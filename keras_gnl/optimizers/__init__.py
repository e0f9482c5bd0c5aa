"""Optimizers that train any Keras model to exact zeros."""

from keras_gnl.optimizers.proximal_adam import ProximalAdam
from keras_gnl.optimizers.proximal_gradient import (
    AcceleratedProximalGradient,
    ProximalGradient,
)
from keras_gnl.optimizers.proximal_optimizer import ProximalOptimizer

__all__ = [
    "AcceleratedProximalGradient",
    "ProximalAdam",
    "ProximalGradient",
    "ProximalOptimizer",
]
