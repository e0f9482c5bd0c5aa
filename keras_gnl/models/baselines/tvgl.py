"""A linear model along the edges of the time-varying graphical lasso."""

from keras_gnl.graphs.tvgl import estimate_last_adjacency
from keras_gnl.models.baselines.glasso import GLasso
from keras_gnl.tensors import register


@register
class TVGL(GLasso):
    """`GLasso`, with the graph of the last slice of the training rows.

    Example:

    >>> import keras_gnl as gnl
    >>> windows = gnl.Windows(gnl.simulate.figure_one(99).table, window=4)
    >>> model = TVGL(num_lags=2)
    >>> model.prepare(windows)
    >>> tuple(model.graph(windows[0][0]).shape)
    (32, 4, 4)
    """

    estimate = staticmethod(estimate_last_adjacency)
