"""Lists how the rows of a table depart from the regimes that a model knows."""

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.edge_table import with_runs
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.gnl.model import GNL
from keras_gnl.models.gnl.reading import hindsight
from keras_gnl.switching_var.changes import (
    MIN_WINDOW,
    Change,
    error_ranges,
    find_changes,
)

USUAL_ROWS = 2000
"""Earlier rows that show the errors' range, where a file doesn't hold it."""


def change_frame(
    predictor: Predictor, panel: Panel, first: int | None = None
) -> pd.DataFrame:
    """Does the work of `Forecaster.changes`, from the panel's row `first`."""
    model = predictor.model
    if not isinstance(model, GNL):
        raise ValueError(
            f"The model {type(model).__name__} can't tell what has changed. "
            'Fit one with model="gnl".'
        )
    found, rows = [], np.flatnonzero(predictor.seen.is_new(panel))
    if first is not None or len(rows):
        first = rows[0] if first is None else first
        lead = USUAL_ROWS if model.ranges is None else MIN_WINDOW
        known = hindsight(model, panel, predictor.window, first - lead)
        rows = known.rows + 1
        begin = int(rows.searchsorted(first))
        ranges = model.ranges
        if ranges is None:
            ranges = error_ranges(known, begin, None)
        # Too few new rows are tested together with those just before them.
        begin = max(0, min(begin, len(rows) - MIN_WINDOW))
        if len(rows) < MIN_WINDOW:
            raise ValueError(
                f"A test for changes needs {MIN_WINDOW + known.num_lags} rows. "
                f"Received: {len(panel.rows())} rows"
            )
        found = sorted(find_changes(known, begin, ranges))
    frame = pd.DataFrame(found, columns=Change._fields).query(
        "kind != 'offset'"
    )
    onsets, nodes = rows[frame["start"].to_numpy(int)], predictor.schema.nodes
    columns = {
        "time": panel.labels[onsets],
        **{
            end: pd.Index(nodes)[frame[end].to_numpy(int)]
            for end in ("source", "target")
        },
        "change": pd.Index(frame["kind"], dtype=str),
        "p_value": frame["p_value"].to_numpy(float),
    }
    return with_runs(pd.DataFrame(columns), panel, onsets)
