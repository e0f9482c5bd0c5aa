"""Writes a fitted model as a SavedModel that TensorFlow Serving can load."""

from keras_gnl.exporting.saved_model import export_predictor

__all__ = ["export_predictor"]
