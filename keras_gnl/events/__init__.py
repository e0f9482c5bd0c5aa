"""Extreme events: lists of them, warnings before, and detection after."""

from keras_gnl.data.grid import Grid
from keras_gnl.events.detector import Detector
from keras_gnl.events.warner import Warner
from keras_gnl.io.event_lists import read_events, tabulate

__all__ = ["Detector", "Grid", "Warner", "read_events", "tabulate"]
