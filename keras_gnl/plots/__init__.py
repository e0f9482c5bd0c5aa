"""Draws forecasts, graphs, regimes, causes and effects with matplotlib."""

from keras_gnl.plots.answers import (
    explanation,
    responses,
    root_causes,
    spillover,
    what_if,
)
from keras_gnl.plots.forecasts import forecast
from keras_gnl.plots.matrices import heat_map, heat_maps
from keras_gnl.plots.networks import network
from keras_gnl.plots.reliability import calibration
from keras_gnl.plots.timelines import edge_weights, regimes

__all__ = [
    "calibration",
    "edge_weights",
    "explanation",
    "forecast",
    "heat_map",
    "heat_maps",
    "network",
    "regimes",
    "responses",
    "root_causes",
    "spillover",
    "what_if",
]
