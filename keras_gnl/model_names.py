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
    "gcn": "baselines.graph_networks:GCN",
    "gat": "baselines.graph_networks:GAT",
    "mlp_ae": "gtrans.autoencoders:MLPAE",
    "lstm_ae": "gtrans.autoencoders:LSTMAE",
    "gcn_lstm": "gtrans.model:GCNLSTM",
    "linear": "baselines.linear:Linear",
    "glasso": "baselines.linear:GLasso",
    "tvgl": "baselines.linear:TVGL",
}
"""Each model's name, and its module and class in `keras_gnl.models`."""
