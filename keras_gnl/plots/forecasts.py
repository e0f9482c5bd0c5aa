"""Forecasts and their intervals, beside the series."""

from collections.abc import Hashable

import pandas as pd
from matplotlib.axes import Axes

from keras_gnl.data.tables import Tables, list_names, name_text
from keras_gnl.graphs import selection
from keras_gnl.plots import canvas

COLUMNS = ["origin", "time", "step", "node"]
MIN_HISTORY, HORIZONS = 60, 6
"""Rows that are drawn before a forecast: so many, or so many horizons."""


def forecast(
    forecasts: pd.DataFrame,
    table: Tables | None = None,
    node: Hashable = None,
    step: int | None = None,
    run: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws one series' forecast, with its interval as a band.

    Args:
        forecasts: A result of `predict`, `backtest` or `cross_validate`.
        table: The series, to draw its rows before the forecast too.
        node: The series to draw; by default, the first.
        step: The one step to draw. By default, all steps of a single origin,
            or the first step of many.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.

    Example:

    >>> rows = {"origin": 4, "time": [5, 6], "step": [1, 2], "node": "a"}
    >>> values = {"forecast": [1.0, 2.0], "lower": 0.0, "upper": 3.0}
    >>> forecast(pd.DataFrame(rows | values)).lines[0].get_ydata().tolist()
    [1.0, 2.0]
    """
    selection.check_columns(forecasts, COLUMNS)
    rows = matching(selection.of_run(forecasts, run), "node", node)
    name, horizon = name_text(rows["node"].iloc[0]), int(rows["step"].max())
    label = "forecast"
    if step is not None or rows["origin"].nunique() > 1:
        rows = matching(rows, "step", step)
        label += f", step {rows['step'].iloc[0]}"
    rows = rows.set_index("time").sort_index()
    actual, times = rows.get("actual"), rows.index
    if table is not None:
        series = canvas.wide_run(table, run).rename(columns=name_text)
        if name not in series:
            raise ValueError(f"The table has no series {name!r}.")
        first = series.index.searchsorted(times[0])
        first -= max(MIN_HISTORY, HORIZONS * horizon)
        actual = series[name].iloc[max(0, first) :].loc[: times[-1]]

    ax = canvas.axes(ax, 10, 3.8)
    marker = "." * (len(rows) < 30)
    handles = [
        *ax.plot(rows["forecast"], "C0", linewidth=1.4, marker=marker),
        ax.fill_between(
            times, rows["lower"], rows["upper"], color="C0", alpha=0.2,
            # The band of a single time has no area, and is drawn as a bar.
            linewidth=8 * (len(rows) == 1),
        ),
    ]  # fmt: skip
    texts = [label, "interval"]
    if actual is not None:
        handles += ax.plot(actual, "0.2", linewidth=0.9, zorder=1.5)
        texts.append("actual")
    canvas.time_axis(ax, times)
    ax.margins(x=0.01)
    ax.set_ylabel(canvas.short(name), **canvas.literal([name]))
    canvas.legend(ax, handles, texts)
    return ax


def matching(rows: pd.DataFrame, column: str, wanted: object) -> pd.DataFrame:
    """Returns the rows with that value, or else with the column's first."""
    names = {name_text(name): name for name in rows[column].unique().tolist()}
    text = next(iter(names), "") if wanted is None else name_text(wanted)
    if text not in names:
        raise ValueError(
            f"`{column}` must be one of {list_names(names.values())}. "
            f"Received: {column}={wanted!r}"
        )
    return rows[rows[column] == names[text]]
