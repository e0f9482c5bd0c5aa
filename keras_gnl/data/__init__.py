"""Tables, calendars, windows, simulated networks and public data sets."""

from keras_gnl.data import datasets, simulate

__all__ = ["datasets", "simulate"]
