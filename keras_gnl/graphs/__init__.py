"""Estimates, tables and scores of graphs, all `[source, target]`."""

from keras_gnl.graphs.scoring import average_precision

__all__ = ["average_precision"]
