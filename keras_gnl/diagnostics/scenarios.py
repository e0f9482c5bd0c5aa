"""Forecasts under a scenario that sets some nodes' next values.

The graphs are run on twice from the origin, with and without the scenario. The
difference is its effect, and is added to the plain forecast. A value that is
set no longer follows its own sources: this is Pearl's do-operator.
"""

import numpy as np
import pandas as pd
from keras import ops

from keras_gnl.compiled import run_compiled
from keras_gnl.data.panel import Panel
from keras_gnl.data.tables import as_numbers, list_names, name_text, to_pandas
from keras_gnl.diagnostics.dynamics import Dynamics, states_at
from keras_gnl.inference.frames import forecast_frame
from keras_gnl.inference.predictor import FORECASTS, Predictor
from keras_gnl.models.gnl.reading import next_by_graph


def scenario_frame(
    predictor: Predictor,
    dynamics: Dynamics,
    panel: Panel,
    origins: np.ndarray,
    scenario: pd.DataFrame,
) -> pd.DataFrame:
    """Does the work of `Forecaster.what_if`."""
    steps = range(1, predictor.horizon + 1)
    wanted = _as_array(predictor, scenario, panel, origins[:, None] + steps)
    frame = forecast_frame(predictor, panel, origins, steps, True)
    plain = frame["forecast"].to_numpy().reshape(wanted.shape)
    floor = ops.convert_to_numpy(predictor.width.nonnegative) > 0
    floor = floor & (frame["lower"].to_numpy().reshape(plain.shape) >= 0)
    floor = np.where(floor, 0, -np.inf)
    states = states_at(predictor, panel, origins)
    effect = _effects(dynamics, states, wanted - plain, floor - plain).ravel()
    wanted, dtype = wanted.ravel(), plain.dtype
    for name in FORECASTS:
        moved = np.maximum(frame[name] + effect, floor.ravel())
        frame[name] = np.where(np.isnan(wanted), moved, wanted).astype(dtype)
    effect = frame["forecast"] - plain.ravel()
    frame.insert(list(frame).index("upper") + 1, "effect", effect)
    return frame


def _effects(
    dynamics: Dynamics,
    state: dict[str, np.ndarray],
    given: np.ndarray,
    least: np.ndarray,
) -> np.ndarray:
    """Returns effects `(origins, horizon, nodes)` that are `given` or follow.

    Those that follow, where `given` is NaN, are no lower than `least`.
    """
    lags, seen = (np.stack([state[name]] * 2) for name in ("lags", "seen"))
    level, effects = np.zeros_like(given[:, 0]), np.empty_like(given)
    for step in range(given.shape[1]):
        inputs = {"lags": np.concatenate(lags), "seen": np.concatenate(seen)}
        by_graph = run_compiled(next_by_graph, dynamics.layer, inputs)["next"]
        plain, moved = np.vecdot(
            by_graph.reshape(2, *state["attention"].shape), state["attention"]
        )
        effect = np.fmax(
            level + (moved - plain) * dynamics.unit, least[:, step]
        )
        effect = np.where(np.isnan(given[:, step]), effect, given[:, step])
        moved = plain + (effect - level) / dynamics.unit
        level += dynamics.smoothing * (effect - level)
        lags, seen = np.roll(lags, 1, axis=-1), np.roll(seen, 1, axis=-1)
        lags[..., 0], seen[..., 0], effects[:, step] = (plain, moved), 1, effect
    return effects


def _as_array(
    predictor: Predictor, scenario: pd.DataFrame, panel: Panel, rows: np.ndarray
) -> np.ndarray:
    """Returns the scenario at the panel's `rows`, as `(*rows.shape, nodes)`."""
    schema, horizon = predictor.schema, rows.shape[1]
    if not isinstance(
        scenario := to_pandas(scenario), pd.DataFrame | pd.Series
    ):
        raise ValueError(
            "`scenario` must be a table with a column for each node that it "
            f"sets. Received: {type(scenario).__name__}"
        )
    scenario = pd.DataFrame(scenario)
    names = pd.Index(map(name_text, schema.nodes))
    counts = scenario.index.equals(pd.RangeIndex(len(scenario)))
    if counts and set(map(name_text, scenario)) <= set(names):
        scenario = as_numbers(scenario, schema.missing_value)
        steps = np.broadcast_to(np.arange(horizon), rows.shape).ravel()
        places = scenario.index.get_indexer(steps)
    else:
        scenario, *others = schema.runs(scenario).values()
        if others:
            raise ValueError("`scenario` must be one table, with no runs.")
        times = schema.localize(scenario.index, "`scenario`")
        places = times.get_indexer(panel.labels[rows.ravel()])
    nodes = names.get_indexer(list(map(name_text, scenario)))
    if (nodes < 0).any():
        unknown = list_names(scenario.columns[nodes < 0])
        raise ValueError(f"`scenario` has the unknown columns {unknown}.")
    if len(stray := np.setdiff1d(np.arange(len(scenario)), places)):
        first, last = panel.labels[rows[-1, [0, -1]]]
        raise ValueError(
            f"`scenario` has a row for {scenario.index[stray[0]]}, but the "
            f"{horizon} steps ahead run from {first} to {last}."
        )
    values = np.full((len(scenario) + 1, len(names)), np.nan)
    values[:-1, nodes] = scenario.to_numpy()
    return values[places.reshape(rows.shape)]
