"""Lists how the rows of a table depart from the regimes that a model knows."""

import dataclasses

import numpy as np
import pandas as pd
import scipy.stats

from keras_gnl.cleaning.panels import SHIFTED, WILD, clean
from keras_gnl.data.panel import Panel
from keras_gnl.graphs.edge_table import with_runs
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.gnl.model import GNL
from keras_gnl.models.gnl.reading import hindsight
from keras_gnl.switching_var.changes import (
    ALARM_RATE,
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
        panel, shifts = _without_shifts(panel, first)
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
        found = find_changes(known, begin, ranges)
        for row, node, p in shifts:
            start = int(rows.searchsorted(row).clip(max=len(rows) - 1))
            found.append(Change(start, len(rows), node, node, "level", p))
    frame = pd.DataFrame(sorted(found), columns=Change._fields).query(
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


def _without_shifts(
    panel: Panel, first: int
) -> tuple[Panel, list[tuple[int, int, float]]]:
    """Takes out wild cells, and the plain level shifts from row `first` on.

    Left in, a shift would seem to change the series' edges too.

    Returns:
        The panel, and each shift's row, node and p-value.
    """
    reasons, shifts = clean(panel).reasons, []
    values = np.where(reasons == WILD, np.nan, panel.values)
    for node in np.flatnonzero(
        (reasons[max(first - 1, 0) :] == SHIFTED).any(axis=0)
    ):
        row = 1 + np.flatnonzero(reasons[:, node] == SHIFTED)[-1]
        before, after = np.split(values[:, node], [row])
        # Every third row, since neighbouring ones are not independent.
        test = scipy.stats.ttest_ind(before[::3], after[::3], nan_policy="omit")
        if (p := test.pvalue * values.size) < ALARM_RATE:
            after -= np.nanmean(after) - np.nanmean(before)
            shifts.append((row, int(node), p))
    return dataclasses.replace(panel, values=values), shifts
