"""Estimates, tables and scores of graphs, all `[source, target]`."""

from keras_gnl.graphs.conversion import to_networkx, write_graphml
from keras_gnl.graphs.glasso import GraphicalLasso
from keras_gnl.graphs.scoring import average_precision
from keras_gnl.graphs.tvgl import TVGL

__all__ = [
    "TVGL",
    "GraphicalLasso",
    "average_precision",
    "to_networkx",
    "write_graphml",
]
