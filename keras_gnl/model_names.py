"""The table of models. It imports nothing, so that `--help` can read it."""

MODEL_CLASSES = {
    "gnl": "GNL",
    "gnl_paper": "GNLPaper",
    "mtgnn": "MTGNN",
    "tpgnn": "TPGNN",
    "gtrans": "GTrans",
    "graph_wavenet": "GraphWaveNet",
    "gman": "GMAN",
    "lstm": "LSTM",
    "gcn": "GCN",
    "gat": "GAT",
    "mlp_ae": "MLPAE",
    "lstm_ae": "LSTMAE",
    "gcn_lstm": "GCNLSTM",
    "linear": "Linear",
    "glasso": "GLasso",
    "tvgl": "TVGL",
}
"""Each model's name, which is its module in `keras_gnl.models`, and class."""
