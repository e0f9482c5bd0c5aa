"""Optimizers that train any Keras model to exact zeros."""

from keras_gnl.optimizers.proximal_adam import ProximalAdam

__all__ = ["ProximalAdam"]
