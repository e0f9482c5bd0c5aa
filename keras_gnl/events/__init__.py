"""Extreme events: lists of them, warnings before, and detection after."""

from keras_gnl.data.event_lists import read_events, tabulate
from keras_gnl.data.grid import Grid
from keras_gnl.events.detector import Detector
from keras_gnl.events.warner import Warner

__all__ = ["Detector", "Grid", "Warner", "read_events", "tabulate"]
