"""Chooses how many rows a forecast reads."""

import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema

MARGIN = 4
"""Rows beyond a season, which show how much has changed since."""

MAX_VALUES = 60_000
"""Bound on nodes times the rows that cover a season."""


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
    wanted = max(24, 2 * horizon, *(6 * p for p in periods if p <= 24))
    affordable = 48 if num_nodes <= 50 else 24 if num_nodes <= 500 else 12
    longest = min(longest, MAX_VALUES // num_nodes, spare // 3)
    seasons = [
        cycles * period + MARGIN
        for period in periods
        for cycles in ([1] if period <= 24 else [1, 2, 3])
        if cycles * period + MARGIN <= longest
    ]
    return max(1, min(wanted, affordable, spare // 4), *seasons)
