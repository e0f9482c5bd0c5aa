"""Chooses how many rows a forecast reads."""

import numpy as np

from keras_gnl.data.calendar import Dated
from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import DAY, WEEK, YEAR, rows_in
from keras_gnl.layers.combination import (
    MAX_PERIODS,
    ROW_COUNTS,
    SEASON_COUNTS,
    Reach,
)

MARGIN = 4
"""Rows beyond a season, which show how much has changed since."""

MAX_VALUES = 60_000
"""Bound on nodes times the rows of a window that is longer than usual."""

DEFAULT_WINDOW = 24
"""Twice the longest lag that is sought, however many series there are."""

CYCLES = (DAY, WEEK, 52 * WEEK)
"""A dated table's naive forecasts try these. The last keeps the weekday."""

MAX_PERIOD, AMPLE_ROWS, MIN_SEASONS = 2016, 2700, 4
"""They read no more than ample rows, but for a few of the longest season."""

MAX_NAIVE_VALUES = 250_000
"""Bound on nodes times the rows that they read."""


def choose_window(
    panel: Panel, schema: Schema, horizon: int, longest: int
) -> int:
    """Covers two horizons and the seasons, as far as the rows allow.

    Each row of a window costs time at every node, so large networks get less.

    Args:
        panel: The table.
        schema: Has its nodes and seasons.
        horizon: Steps to forecast.
        longest: The most rows that the model may read to cover one season.
            Longer seasons reach it through their phase alone.
    """
    num_nodes = len(schema.nodes)
    periods = [season.rows for season in schema.seasons]
    usual_run = np.median([len(run) for run in panel.runs.values()])
    spare = int(usual_run - horizon)
    wanted = max(
        DEFAULT_WINDOW, 2 * horizon, *(6 * p for p in periods if p <= 24)
    )
    affordable = max(DEFAULT_WINDOW, MAX_VALUES // num_nodes)
    longest = min(longest, affordable, spare // 3)
    seasons = [
        cycles * period + MARGIN
        for period in periods
        for cycles in ([1] if period <= 24 else [1, 2, 3])
        if cycles * period + MARGIN <= longest
    ]
    return max(1, min(wanted, 48, affordable, spare // 4), *seasons)


def choose_reach(
    panel: Panel, schema: Schema, window: int, given: int | None
) -> Reach:
    """Chooses the seasons and the rows for a `Combination`.

    A season that is too faint for the model, or seen only once, is worth trying
    here: its forecasts get no weight if they are of no use.

    Args:
        panel: The table.
        schema: Has its calendar and seasons.
        window: Rows that the model reads.
        given: The user's window, if any. Then no more rows are read.
    """
    lengths = [len(run) for run in panel.runs.values()]
    most = given or min(
        int(np.median(lengths)) * 7 // 8, MAX_NAIVE_VALUES // len(schema.nodes)
    )
    periods = [season.rows for season in schema.seasons]
    if isinstance(schema.calendar, Dated):
        clock = panel.clock[max(panel.runs.values(), key=len)]
        periods = [
            season.rows
            for season in schema.seasons
            if season.period not in (DAY, WEEK, YEAR)
        ] + [rows_in(cycle, clock) for cycle in CYCLES if cycle < np.ptp(clock)]
    periods = [p for p in periods if 1 < p <= min(most, MAX_PERIOD)]
    periods = sorted(set(periods[:MAX_PERIODS]))
    wanted = [
        np.clip(AMPLE_ROWS, MIN_SEASONS * period, SEASON_COUNTS[-1] * period)
        for period in periods
    ]
    rows = max(window, min(most, max([ROW_COUNTS[-1], *wanted])))
    return Reach(window, int(rows), tuple(periods))
