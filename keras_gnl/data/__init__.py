"""Tables, calendars, windows and simulated networks."""

from keras_gnl.data import simulate

__all__ = ["simulate"]
