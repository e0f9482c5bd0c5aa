"""Chooses how many rows a forecast reads."""

import numpy as np

from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema


def choose_window(panel: Panel, schema: Schema, horizon: int) -> int:
    """Covers two horizons and two short seasons, as far as the rows allow.

    Longer seasons reach the model through their phase. Each row of a window
    costs time at every node, so large networks get less.
    """
    num_nodes = len(schema.nodes)
    seasons = [
        2 * season.rows for season in schema.seasons if season.rows <= 24
    ]
    wanted = max(24, 2 * horizon, *seasons)
    affordable = 48 if num_nodes <= 50 else 24 if num_nodes <= 500 else 12
    usual_run = np.median([len(run) for run in panel.runs.values()])
    return max(1, min(wanted, affordable, int(usual_run - horizon) // 4))
