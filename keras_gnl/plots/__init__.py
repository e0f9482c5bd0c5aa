"""Draws the tables of `graph`, `edges` and `regimes` with matplotlib."""

from keras_gnl.plots.matrices import heat_map, heat_maps
from keras_gnl.plots.networks import network
from keras_gnl.plots.timelines import edge_weights, regimes

__all__ = ["edge_weights", "heat_map", "heat_maps", "network", "regimes"]
