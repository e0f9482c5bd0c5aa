"""Keras layers for series `(batch, time, nodes, features)`."""

from keras_gnl.layers.gdu_cell import GDUCell
from keras_gnl.layers.lasso_attention import LassoAttention
from keras_gnl.layers.level_cell import LevelCell
from keras_gnl.layers.node_rnn import NodeRNN
from keras_gnl.layers.scaling import Scaling
from keras_gnl.layers.season_terms import SeasonTerms
from keras_gnl.layers.softmax_attention import SoftmaxAttention

__all__ = [
    "GDUCell",
    "LassoAttention",
    "LevelCell",
    "NodeRNN",
    "Scaling",
    "SeasonTerms",
    "SoftmaxAttention",
]
