"""Runs the default model's linear part over whole runs of a table."""

import functools

import numpy as np
from keras import ops

from keras_gnl.compiled import run_compiled, split_origins
from keras_gnl.data.panel import Panel
from keras_gnl.layers import LassoAttention, NodeRNN
from keras_gnl.models.base import standard_panel
from keras_gnl.models.gnl.network import GNLNetwork
from keras_gnl.switching_var.bank import soft_gating
from keras_gnl.switching_var.decomposition import Decomposition
from keras_gnl.switching_var.hindsight import Hindsight
from keras_gnl.tensors import Tensor

PIECE, WARM_UP = 192, 64
"""Levels are followed through pieces of a run at once, each with a lead-in."""

READ_VALUES = 2_000_000
"""Values in the pieces of one call, since TensorFlow keeps its buffers."""


def hindsight(
    model: GNLNetwork, panel: Panel, window: int, first: int = 0
) -> Hindsight:
    """Returns the graphs' predictions for the panel's rows from `first` on."""
    layer, parts = model.rnn.cell.attention, _decomposition(model, panel)
    lags, nodes = min(layer.num_lags, window), panel.values.shape[1]
    rows = panel.origins(lags, 1)
    rows = rows[rows + 1 >= min(first, rows[-1])]
    read = functools.partial(run_compiled, next_by_graph, layer)
    series = {"lags": parts.deviations, "seen": np.isfinite(parts.rest)}
    unread = [(0, 0), (0, 0), (0, layer.num_lags - lags)]
    predictions = [
        read(
            {
                name: np.pad(values[behind].mT, unread).astype("float32")
                for name, values in series.items()
            }
        )["next"]
        for batch in split_origins(rows, 1, nodes, False)
        for behind in [batch[:, None] - np.arange(lags)]
    ]
    channels = np.arange(layer.num_fixed) % layer.num_lags < lags
    steady = layer.num_graphs == 1
    return Hindsight(
        parts,
        rows,
        np.concatenate(predictions).transpose(1, 2, 0),
        layer.candidates(),
        layer.bank.numpy()[np.flatnonzero(channels)],
        layer.own.numpy(),
        lags,
        layer.even,
        layer.noise.numpy()[:, 0],
        soft_gating(nodes) if steady else layer.gating.numpy(),
    )


def _decomposition(model: GNLNetwork, panel: Panel) -> Decomposition:
    """Splits the series by the model's own baseline and level cell."""
    standard = standard_panel(model, panel)
    kernel = model.baseline.kernel.numpy()
    future = standard.future
    seasonal, own, shared = np.split(
        kernel,
        np.cumsum([standard.terms.shape[1], future.per_node.shape[2]]),
        1,
    )
    rest = standard.values - standard.terms @ seasonal.T
    rest -= np.nan_to_num(future.shared) @ shared.T
    rest -= np.vecdot(np.nan_to_num(future.per_node), own)
    runs = panel.runs.values()
    length = min(PIECE, max(map(len, runs)))
    starts, first, stop = np.array(
        [
            (start, run.start, run.stop)
            for run in runs
            for start in run[::length]
        ]
    ).T[..., None]
    rows = starts + np.arange(-WARM_UP, length)
    inside = (rows >= first) & (rows < stop)
    kept, found = inside & (rows >= starts), np.zeros((*rest.shape, 3), "f4")
    read = functools.partial(run_compiled, _levels, model.levels)
    size = 1 + READ_VALUES // (rows.shape[1] * rest.shape[1])
    for at in range(0, len(rows), size):
        some = slice(at, at + size)
        pieces = rest.take(rows[some], 0, mode="clip")
        pieces[~inside[some]] = np.nan
        found[rows[some][kept[some]]] = read({"in": pieces})["out"][kept[some]]
    settings = {w.name: w.numpy()[:, 0] for w in model.levels.cell.weights}
    return Decomposition(kernel, settings, rest, found[..., 2], found[..., 0])


def next_by_graph(
    layer: LassoAttention, inputs: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Returns each graph's `next` deviations, from `lags` and `seen`."""
    return {"next": layer.predictions(**inputs)}


def _levels(levels: NodeRNN, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    return {"out": levels(ops.expand_dims(inputs["in"], 3))}
