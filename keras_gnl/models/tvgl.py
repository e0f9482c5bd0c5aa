"""A linear model along the edges of the time-varying graphical lasso."""

from keras_gnl.graphs.tvgl import estimate_last_adjacency
from keras_gnl.models.glasso import GLasso
from keras_gnl.tensors import register


@register
class TVGL(GLasso):
    """`GLasso`, with the graph of the last slice of the training rows."""

    estimate = staticmethod(estimate_last_adjacency)
