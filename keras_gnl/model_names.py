"""The table of models. It imports nothing, so that `--help` can read it."""

MODEL_CLASSES = {
    "gnl": "gnl.model:GNL",
    "gnl_paper": "gnl_paper:GNLPaper",
    "mtgnn": "mtgnn.model:MTGNN",
    "tpgnn": "tpgnn:TPGNN",
    "gtrans": "gtrans.model:GTrans",
    "graph_wavenet": "mtgnn.graph_wavenet:GraphWaveNet",
    "gman": "gman:GMAN",
    "lstm": "baselines.lstm:LSTM",
    "gcn": "baselines.gcn:GCN",
    "gat": "baselines.gat:GAT",
    "mlp_ae": "gtrans.mlp_ae:MLPAE",
    "lstm_ae": "gtrans.lstm_ae:LSTMAE",
    "gcn_lstm": "gtrans.gcn_lstm:GCNLSTM",
    "linear": "baselines.linear:Linear",
    "glasso": "baselines.glasso:GLasso",
    "tvgl": "baselines.tvgl:TVGL",
}
"""Each model's name, and its module and class in `keras_gnl.models`."""
