"""Sets each series' forecast beside its recent history."""

import numpy as np
import pandas as pd

from keras_gnl.report.section import Section, axis_values, number, pack, percent

# Values of history, forecast and bounds in the page: about 2.1 MB.
MAX_VALUES = 400_000


def outlook_section(
    history: pd.DataFrame, forecast: pd.DataFrame, coverage: float
) -> Section:
    """Answers what comes next."""
    times = forecast.drop_duplicates("step").set_index("step")["time"]
    times = times.sort_index()
    horizon = len(times)
    recent = history.iloc[-np.clip(8 * horizon, 60, 1000) :].astype(float)
    future = np.full((3, horizon, history.shape[1]), np.nan)
    future[
        :,
        times.index.get_indexer(forecast["step"]),
        history.columns.get_indexer(forecast["node"]),
    ] = forecast[["forecast", "lower", "upper"]].to_numpy(float).T

    # Series have different units, so moves are ranked by each one's spread.
    last = recent.ffill().iloc[-1].to_numpy()
    spread = recent.std().where(recent.max() > recent.min()).to_numpy()
    moves = np.nan_to_num(np.abs(future[0, -1] - last) / spread, nan=-1)
    ranked = np.argsort(-moves, kind="stable")
    mover = ranked[0]
    values = np.vstack([recent.to_numpy(), *future]).T
    shown = np.sort(ranked[: max(1, MAX_VALUES // values.shape[1])])

    name = history.columns[mover]
    end, lower, upper = map(number, future[:, -1, mover])
    ahead = "the next step" if horizon == 1 else f"the next {horizon} steps"
    interval = f"({percent(coverage)} interval {lower} to {upper})"
    if moves[mover] > 0:
        answer = (
            f"Over {ahead}, “{name}” is forecast to move most for its usual "
            f"spread, from {number(last[mover])} to {end} {interval}."
        )
    else:
        answer = f"After {ahead}, “{name}” is forecast at {end} {interval}."

    note = f"Shows the last {len(recent):,} of {len(history):,} rows."
    if len(shown) < len(values):
        note += (
            f" The list holds the {len(shown):,} of {len(values):,} series "
            "that are forecast to move most."
        )
    known = bool(times.notna().all())
    if known:
        past, coming = axis_values(recent.index), axis_values(pd.Index(times))
    else:
        past, coming = list(range(1 - len(recent), 1)), times.index.tolist()
    chart = {
        "nodes": shown.tolist(),
        "selected": int(np.searchsorted(shown, mover)),
        "past": past,
        "coming": coming,
        "axis": "" if known else "Steps after the last row",
        "interval": f"{percent(coverage)} interval",
        "values": pack(values[shown]),
    }
    return Section(answer, note, chart)
