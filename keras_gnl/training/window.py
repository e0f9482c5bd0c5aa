"""Chooses how many rows a forecast reads."""

import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema

MARGIN = 4
"""Rows beyond a season, which show how much has changed since."""

MAX_VALUES = 60_000
"""Bound on nodes times the rows of a window that is longer than usual."""

DEFAULT_WINDOW = 24
"""Twice the longest lag that is sought, however many series there are."""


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
