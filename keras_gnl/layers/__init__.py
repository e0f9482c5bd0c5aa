"""Keras layers for series `(batch, time, nodes, features)`."""

from keras_gnl.layers.gdu_cell import GDUCell
from keras_gnl.layers.graph_layers import GCNLayer, GraphAttention
from keras_gnl.layers.lasso_attention import LassoAttention
from keras_gnl.layers.level_cell import LevelCell
from keras_gnl.layers.linked_attention import (
    MeanAttention,
    NoAttention,
    SoftmaxAttention,
)
from keras_gnl.layers.multi_attention import MultiAttentionBlock
from keras_gnl.layers.node_rnn import NodeLSTMCell, NodeRNN
from keras_gnl.layers.polynomial_graph import PolynomialGraph
from keras_gnl.layers.scaling import Scaling
from keras_gnl.layers.season_terms import SeasonTerms
from keras_gnl.layers.transformer import FeedForward, TimeAttention

__all__ = [
    "FeedForward",
    "GDUCell",
    "GraphAttention",
    "GCNLayer",
    "LassoAttention",
    "LevelCell",
    "MultiAttentionBlock",
    "MeanAttention",
    "NoAttention",
    "NodeLSTMCell",
    "NodeRNN",
    "PolynomialGraph",
    "Scaling",
    "SeasonTerms",
    "SoftmaxAttention",
    "TimeAttention",
]
