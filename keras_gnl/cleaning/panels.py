"""Cleans the rows that a model learns from, and lists what that changed."""

import dataclasses
import itertools
import warnings
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from keras_gnl.cleaning import faults
from keras_gnl.data.panel import Features, Panel
from keras_gnl.data.tables import list_names
from keras_gnl.graphs.edge_table import with_runs

REASONS = ("stuck", "wild", "shifted")
STUCK, WILD, SHIFTED = 1, 2, 3

ECHO_ROWS, ECHO_SIZE = 4, 1.5
"""A shock's effect comes within so many rows, and is so large a departure."""

EXPLAINED = 4
"""A covariate stands apart by so many of its standard deviations."""

MANY_OUTAGES = 0.005
"""The share of all cells from which doubtful zeros are worth a warning."""


@dataclasses.dataclass(frozen=True)
class Cleaning:
    """A panel without its faults.

    Attributes:
        panel: Stuck and wild cells are missing, and those before a level shift
            are moved to the last level.
        reasons: Each cell's place in `REASONS`, counted from 1; 0 if it stands.
    """

    panel: Panel
    reasons: np.ndarray

    def spans(self, nodes: Sequence[Hashable]) -> pd.DataFrame:
        """Returns `node, start, end, cells, reason`, in order of time."""
        reasons = np.pad(self.reasons, [(1, 1), (0, 0)]).T
        node, row = np.nonzero(np.diff(reasons))
        starts = np.flatnonzero(reasons[node, row + 1])
        starts = starts[np.argsort(row[starts], kind="stable")]
        node, start, stop = node[starts], row[starts], row[starts + 1]
        columns = {
            "node": pd.Index(nodes)[node],
            "start": self.panel.labels[start],
            "end": self.panel.labels[stop - 1],
            "cells": stop - start,
            "reason": np.array(REASONS)[self.reasons[start, node] - 1],
        }
        return with_runs(pd.DataFrame(columns), self.panel, start)


def summary(spans: pd.DataFrame) -> str:
    """Returns a sentence for each reason among `Cleaning.spans`."""
    sentences = []
    for reason, found in spans.groupby("reason"):
        cells, nodes = found["cells"].sum(), list_names(found["node"].unique())
        sentences.append(
            f"Earlier rows of {nodes} are moved to the level after a shift."
            if reason == "shifted"
            else f"Set aside as {reason}: {cells:,} cell{'s' * int(cells > 1)} "
            f"of {nodes}, from {found['start'].iloc[0]} on."
        )
    return "\n".join(sentences)


def warn_of_outages(values: np.ndarray, nodes: Sequence[Hashable]) -> None:
    """Warns of zeros that may stand for no value. Only the user can tell."""
    counts = np.array([faults.outages(s[np.isfinite(s)]) for s in values.T])
    if counts.sum() > MANY_OUTAGES * np.isfinite(values).sum():
        names = list_names(itertools.compress(nodes, counts))
        warnings.warn(
            f"The series {names} leap to 0 and back, in {counts.sum():,} "
            "cells, which count as real values. If 0 means no reading, set "
            "missing_value=0 (--missing-value 0).",
            stacklevel=4,
        )


def clean(panel: Panel) -> Cleaning:
    """Sets stuck and wild cells aside, and undoes level shifts.

    What a covariate explains is no fault, and neither is a shock that has
    effects. Covariates lose their wild cells too.
    """
    past, future = map(_without_outliers, (panel.past, panel.future))
    values = np.array(panel.values, order="F")
    panel = dataclasses.replace(panel, values=values, past=past, future=future)
    reasons, sizes = np.zeros_like(values, "int8"), np.zeros_like(values)
    for node in range(values.shape[1]):
        _mark_faults(panel, node, reasons[:, node], sizes[:, node])
    for cell in _shocks(values, sizes, reasons == WILD):
        reasons[cell] = 0
    values[reasons > 0] = np.nan
    for node, run in itertools.product(
        range(values.shape[1]), panel.runs.values()
    ):
        if len(run) > 2 * faults.MEDIAN_ROWS:
            _undo_shifts(panel, node, run, reasons[:, node])
    values = np.ascontiguousarray(values)
    return Cleaning(dataclasses.replace(panel, values=values), reasons)


def _mark_faults(
    panel: Panel, node: int, reasons: np.ndarray, sizes: np.ndarray
) -> None:
    """Fills in one node's `reasons`, and the `sizes` of its departures."""
    series = panel.values[:, node]
    rows = np.flatnonzero(np.isfinite(series))
    if len(rows) < faults.MIN_STUCK_ROWS:
        return
    marks = faults.stuck(series[rows])
    if not _explained(panel, node, rows, marks):
        reasons[rows[marks]], rows = STUCK, rows[~marks]
    marks, found = faults.outliers(series[rows])
    if not _explained(panel, node, rows, marks):
        reasons[rows[marks]] = WILD
    sizes[rows] = found.clip(max=faults.ABSURD)


def _shocks(
    values: np.ndarray, sizes: np.ndarray, wild: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Yields the wild cells that are innovation outliers (Fox, 1972).

    Such a cell has an echo: a cause or an effect of a like size a few rows
    away, where those are too rare to be there by chance.
    """
    large = (sizes > ECHO_SIZE) & (sizes < faults.ABSURD)
    ordered = np.sort(sizes[large])
    rows, nodes = np.nonzero(wild & large)
    low, high = np.outer([0.1, 10], sizes[rows, nodes])
    alike = ordered.searchsorted(high) - ordered.searchsorted(low)
    for at in np.flatnonzero(alike * 2 * ECHO_ROWS < len(values) / 4):
        row, node = rows[at], nodes[at]
        near = np.r_[
            max(0, row - ECHO_ROWS) : row,
            row + 1 : min(len(values), row + ECHO_ROWS + 1),
        ]
        echoes = (
            large[near] & (sizes[near] > low[at]) & (sizes[near] < high[at])
        )
        # Neither a code that repeats nor a burst of faults is an effect.
        echoes &= (values[near] != values[row, node]) & ~(
            wild[near] & wild[row]
        )
        if echoes.any():
            yield row, node


def _undo_shifts(
    panel: Panel, node: int, run: range, reasons: np.ndarray
) -> None:
    """Moves a node's values in one run to their last level, and marks them."""
    series = panel.values[:, node]
    rows = run.start + np.flatnonzero(np.isfinite(series[run.start : run.stop]))
    shifts = faults.level_shifts(series[rows]) if len(rows) else []
    bounds = itertools.pairwise([0, *shifts, len(rows)])
    if not shifts or any(
        _explained(panel, node, rows, np.isin(rows, rows[start:stop]))
        for start, stop in bounds
    ):
        return
    moved = faults.at_last_level(series[rows], shifts)
    if (moved != series[rows]).any():
        earlier = reasons[rows[0] : rows[shifts[-1]]]
        series[rows], earlier[earlier == 0] = moved, SHIFTED


def _explained(
    panel: Panel, node: int, rows: np.ndarray, marks: np.ndarray
) -> bool:
    """Tells whether some covariate stands apart in the marked rows too."""
    if not (marks.any() and panel.future.width + panel.past.width):
        return False
    known = [
        panel.future.of_node(rows, node),
        panel.past.of_node(rows - 1, node),
    ]
    frame = pd.DataFrame(np.hstack(known), dtype="float64")
    groups = frame.groupby(marks)
    within = (frame - groups.transform("mean")).std()
    return bool(
        (groups.mean().diff().iloc[-1].abs() > EXPLAINED * within).any()
    )


def _without_outliers(features: Features) -> Features:
    shared, per_node = features.shared.copy(), features.per_node.copy()
    for column in [*shared.T, *per_node.reshape(len(per_node), -1).T]:
        rows = np.flatnonzero(np.isfinite(column))
        # A covariate's rare, large values may be just what it is there for.
        if len(rows):
            marks, sizes = faults.outliers(column[rows])
            column[rows[marks & (sizes > faults.ABSURD / 10)]] = np.nan
    return Features(shared, per_node, features.given)
