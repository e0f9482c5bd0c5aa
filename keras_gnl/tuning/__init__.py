"""Chooses `beta` and other options: by keras-tuner, or along a path."""

from keras_gnl.tuning.hypermodel import GNLHyperModel, search
from keras_gnl.tuning.path import beta_path, plot_path
from keras_gnl.tuning.trials import Result

__all__ = ["GNLHyperModel", "Result", "beta_path", "plot_path", "search"]
