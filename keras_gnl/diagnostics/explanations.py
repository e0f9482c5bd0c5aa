"""Splits forecasts into their parts, by taking one input away at a time.

    edges -> context -> past covariates -> own rows -> future ones -> seasons

A part is what the forecast loses at its turn, and the level is what is left. So
the parts add up, whatever the network computes. Each costs one forecast.
"""

import math
from collections.abc import Iterator, Sequence

import keras
import numpy as np
import pandas as pd
import scipy.sparse
from keras import ops

from keras_gnl.compiled import Arrays, run_compiled, split_origins
from keras_gnl.data.panel import Panel
from keras_gnl.data.windows import Windows
from keras_gnl.diagnostics.dynamics import Dynamics
from keras_gnl.inference.frames import MAX_FORECAST_ROWS, forecast_frame
from keras_gnl.inference.predictor import Predictor
from keras_gnl.layers.lasso_attention import LassoState
from keras_gnl.tensors import Tensor

PARTS = ("level", "season", "own", "edge", "covariate", "context")
LEVEL, SEASON, OWN, EDGE, COVARIATE, CONTEXT = range(len(PARTS))
NO_SOURCE = -1

ROUNDING = 1e-5
"""A part below this share of a usual deviation is none."""


def explanation_frame(
    predictor: Predictor,
    dynamics: Dynamics,
    panel: Panel,
    origins: np.ndarray,
    ahead: bool,
    kept: Sequence[int] | None = None,
) -> pd.DataFrame:
    """Does the work of `Forecaster.explain`, for `forecast_frame`'s rows.

    `kept` are the steps to explain; by default, all.
    """
    schema, horizon = predictor.schema, predictor.horizon
    steps = np.array(kept or range(1, horizon + 1))
    covariates = [
        name
        for names in (schema.past, schema.future)
        for name in (*names.per_node, *names.shared)
    ]
    node, part, source = _columns(dynamics, len(covariates))
    if (count := len(origins) * len(steps) * len(node)) > MAX_FORECAST_ROWS:
        raise ValueError(
            f"The result would have up to {count:,} rows, and the limit is "
            f"{MAX_FORECAST_ROWS:,}. Name a later `start`, or cut the table."
        )
    nodes = len(schema.nodes)
    windows = Windows(panel, predictor.window, horizon, origins=origins)
    parts = np.concatenate(
        [
            _parts(
                predictor,
                dynamics,
                windows.cut(batch)[0] | predictor.earlier(panel, batch),
            )[:, steps - 1]
            for batch in split_origins(origins, predictor.window, nodes, False)
        ]
    )[panel.has_next(origins[:, None], steps) | ahead].astype("float64")
    parts[np.abs(parts) < ROUNDING * dynamics.unit[node]] = 0
    frame = forecast_frame(predictor, panel, origins, list(steps), ahead)
    forecast = frame["forecast"].to_numpy().reshape(-1, nodes)
    parts[:, part == LEVEL] = forecast - _sum_by(node, parts, nodes)
    order = np.lexsort((part, node))
    row, column = np.nonzero(((parts != 0) | (part == LEVEL))[:, order])
    column = order[column]
    keys = frame.filter(["origin", "time", "step", "node", "run"])
    frame = keys.take(row * nodes + node[column]).reset_index(drop=True)
    names = pd.Index([*schema.nodes, *covariates, None], object)
    frame.insert(4, "part", pd.Index(PARTS)[part[column]])
    frame.insert(5, "source", names.infer_objects()[source[column]])
    frame.insert(6, "contribution", parts[row, column])
    return frame


def _columns(dynamics: Dynamics, num_covariates: int) -> list[np.ndarray]:
    """Returns the node, the part and the source of each column of `_parts`."""
    nodes = np.arange(len(dynamics.unit))
    blocks: list[tuple] = [
        (nodes, LEVEL, NO_SOURCE),
        (nodes, SEASON, NO_SOURCE),
        (nodes, OWN, nodes),
        (dynamics.target, EDGE, dynamics.source),
        *((nodes, COVARIATE, len(nodes) + n) for n in range(num_covariates)),
        (nodes, CONTEXT, NO_SOURCE),
    ]
    return list(np.hstack([np.broadcast_arrays(*block) for block in blocks]))


def _parts(
    predictor: Predictor, dynamics: Dynamics, inputs: Arrays
) -> np.ndarray:
    """Returns `(windows, horizon, columns)`, with zeros for the level."""
    num_past = inputs["values"].shape[-1] - 1
    outputs = [
        run_compiled(_gated, predictor, each) for each in _ablations(inputs)
    ]
    forecasts = [each["forecast"] for each in outputs]
    edges, context, *lost = -np.diff(forecasts, axis=0)
    season = lost.pop() if "phases" in inputs else 0 * edges
    # Without its rows, a series that wanders loses its level too.
    own = lost.pop(num_past) - (outputs[0]["level"] - outputs[-1]["level"])
    by_edge = _by_edge(dynamics, outputs[0], edges)
    context += edges - _sum_by(dynamics.target, by_edge, edges.shape[-1])
    return np.dstack([0 * own, season, own, by_edge, *lost, context])


def _ablations(inputs: Arrays) -> Iterator[Arrays]:
    """Yields the inputs of `_gated`, each with one more thing taken away."""
    ones = np.ones((len(inputs["values"]), 1), "float32")
    inputs = {name: array.copy() for name, array in inputs.items()}
    for edges, context in [(1, 1), (0, 1), (0, 0)]:
        inputs |= {"edges": edges * ones, "context": context * ones}
        yield inputs
    series, *past = np.moveaxis(inputs["values"], -1, 0)
    future = np.moveaxis(inputs.get("future", ones[:, :0]), -1, 0)
    seasons = [inputs["phases"]] if "phases" in inputs else []
    for view in (*past, series, *future, *seasons):
        view[:] = np.nan
        yield inputs


def _gated(predictor: Predictor, inputs: Tensor) -> dict[str, Tensor]:
    """Forecasts with the edges' and the hops' messages switched on or off."""
    model, inputs = predictor.model, dict(inputs)
    layer = model.rnn.cell.attention
    gates = {id(layer.bank): inputs.pop("edges")[0, 0]}
    context = inputs.pop("context")[0, 0]
    for head in model.networks:
        for hop in head.hops:
            gates |= dict.fromkeys(map(id, hop.message.weights), context)
    weights = [
        (
            each,
            each.value * gates[id(each)] if id(each) in gates else each.value,
        )
        for each in predictor.weights
    ]
    with keras.StatelessScope(weights):
        given, guarded = predictor.guarded(inputs)
        inputs = model.standardize(given)
        encoding = model.encode(inputs)
        state = LassoState(*encoding.states[1:])
        spread = model.scaling.spread[:, 0]
        forecast = model.decode(encoding, training=False)
        raw, share = model.scaling.restore(forecast), ops.ones_like(forecast)
        if model.combination and model.reach:
            mixed = model.combination.shares(guarded.trusted)
            share = ops.where(guarded.offset[:, -1:] == 0, mixed, share)
        naive = predictor.combined(raw, given, guarded) - raw
        return {
            "forecast": forecast * spread + naive,
            "share": share,
            "level": encoding.level[:, None, :, 0] * spread,
            "offers": layer.offers(state.lags, state.seen),
            "attention": state.attention * state.present(),
        }


def _by_edge(
    dynamics: Dynamics, state: Arrays, total: np.ndarray
) -> np.ndarray:
    """Shares what all edges bring, `(windows, horizon, nodes)`, among them.

    Each gets its own term of the linear forecast. What the network makes of
    them together is shared by the size of their weights.
    """
    target, nodes = dynamics.target, total.shape[-1]
    weights = dynamics.mixed(state["attention"])
    offers = state["offers"][:, dynamics.source]
    terms = np.vecdot(weights[..., : offers.shape[-1]], offers)[:, None]
    gains = dynamics.model.readout.numpy()[:, 1].T * dynamics.unit
    terms = terms * (gains * state["share"])[..., target]
    sizes = (np.linalg.norm(weights, axis=-1) * offers.any(axis=-1))[:, None]
    sizes /= _sum_by(target, sizes, nodes)[..., target].clip(1e-30)
    return terms + sizes * (total - _sum_by(target, terms, nodes))[..., target]


def _sum_by(node: np.ndarray, values: np.ndarray, nodes: int) -> np.ndarray:
    """Adds up the last axis of `values` for each of the `nodes`."""
    rows = values.reshape(math.prod(values.shape[:-1]), len(node))
    member = scipy.sparse.eye_array(nodes, dtype="float32", format="csr")[node]
    return (rows @ member).reshape(*values.shape[:-1], nodes)
