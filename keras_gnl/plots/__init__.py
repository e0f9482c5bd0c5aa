"""Draws forecasts, graphs, regimes and calibration with matplotlib."""

from keras_gnl.plots.forecasts import forecast
from keras_gnl.plots.matrices import heat_map, heat_maps
from keras_gnl.plots.networks import network
from keras_gnl.plots.reliability import calibration
from keras_gnl.plots.timelines import edge_weights, regimes

__all__ = [
    "calibration",
    "edge_weights",
    "forecast",
    "heat_map",
    "heat_maps",
    "network",
    "regimes",
]
