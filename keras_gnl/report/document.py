"""The report on a fitted forecaster, for a file or a notebook."""

import contextlib
import html
import math
import os
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.cleaning.panels import clean
from keras_gnl.compiled import Arrays
from keras_gnl.data.panel import Panel
from keras_gnl.data.tables import Tables, list_names
from keras_gnl.diagnostics.changes import change_frame
from keras_gnl.diagnostics.dynamics import Dynamics
from keras_gnl.diagnostics.explanations import explanation_frame
from keras_gnl.diagnostics.graph_checks import graph_reliance
from keras_gnl.files import replacing
from keras_gnl.forecaster import Forecaster
from keras_gnl.graphs.edge_table import MAX_GRAPH_ROWS, with_runs
from keras_gnl.graphs.selection import GRAPH_COLUMNS
from keras_gnl.inference.evaluation import NAIVE, score_frame
from keras_gnl.inference.frames import forecast_frame, graph_frame
from keras_gnl.inference.predictor import Predictor
from keras_gnl.inference.spans import last_span, scored_span
from keras_gnl.report.data import Graphs, ReportData
from keras_gnl.report.page import render_page

MAX_TIMES = {"lagged": 200, "same_step": 16}
MAX_ROWS = MAX_GRAPH_ROWS // 4
"""Rows of a graph; the rest of the limit is for times with unusually many."""


class Report:
    """One offline page on a forecaster's skill, forecast, graph and limits.

    It is the `report.html` of `keras-gnl fit`. A notebook shows it when it is
    a cell's last value.

    Args:
        forecaster: A fitted forecaster.
        table: The series. The forecast is for the steps after the last row.
        start: The first origin to score, after which training saw no row.
            Without it and `test_runs`, the table's last eighth is scored. The
            page says if the model has learned from the scored rows.
        test_runs: The runs to score, which training did not see.
        scored_model: A forecaster of the same series to score in its place,
            such as `forecaster` before it was updated with those rows.
        title: The page's heading.
        times: As for `Forecaster.predict`.
        past: Covariates known up to the origin.
        future: Covariates for the table and the steps ahead.

    Attributes:
        scores: As from `Forecaster.evaluate`.
        forecast: As from `Forecaster.predict`.
        graph: As from `Forecaster.graph`, at up to 200 evenly spaced times.
        html: The page.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.network(4, 600, "steady").table
    >>> forecaster = gnl.Forecaster(model="linear").fit(table[:500], verbose=0)
    >>> report = gnl.Report(forecaster, table, start=499)
    >>> report.scores["count"].tolist()
    [400, 400, 400, 400]
    """

    def __init__(
        self,
        forecaster: Forecaster,
        table: Tables,
        start: Any = None,
        *,
        test_runs: Sequence[Hashable] | None = None,
        scored_model: Forecaster | None = None,
        title: str = "Forecast report",
        times: Iterable | None = None,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> None:
        predictor = forecaster.predictor
        ahead = last_span(predictor, table, past, future, times)
        steps = range(1, predictor.horizon + 1)
        self.forecast = forecast_frame(predictor, *ahead, steps, True)
        parts = _last_parts(predictor, *ahead)
        del ahead  # A large table is not held twice.
        panel, origins = scored_span(predictor, table, past, future, start)
        if test_runs is not None:
            places = pd.Index(panel.runs).get_indexer(test_runs)
            if (places < 0).any():
                raise ValueError(
                    f"`test_runs` must be among {list_names(panel.runs)}. "
                    f"Received: {list_names(test_runs)}"
                )
            origins = origins[np.isin(panel.run_numbers(origins), places)]
        elif start is None:
            origins = panel.validation_origins(predictor.window)
        if not len(origins):
            raise ValueError(
                f"No window of {predictor.window} rows is followed by a row "
                "to score. Name an earlier `start`, or longer runs."
            )
        scored = (scored_model or forecaster).predictor
        layouts = [
            (each.schema.nodes, each.schema.seasons, each.window, each.horizon)
            for each in (predictor, scored)
        ]
        if layouts[0] != layouts[1]:
            raise ValueError(
                "`scored_model` must have the forecaster's nodes, seasons, "
                "window and horizon."
            )
        # An older file doesn't say which rows it has seen.
        told = start is not None or test_runs is not None
        unseen = bool(told or scored.seen.runs) and bool(
            scored.seen.is_new(panel)[origins + 1].all()
        )
        found = collect(
            predictor, panel, origins, self.forecast, parts, unseen, scored
        )
        self.scores = found.scores
        self.graph = pd.DataFrame(columns=GRAPH_COLUMNS)
        if found.lagged:
            self.graph = found.lagged.edges
        self.html = render_page(found, title)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page; a failure leaves an old file whole."""
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Report" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 800px; border: 0"></iframe>'
        )


def collect(
    predictor: Predictor,
    panel: Panel,
    origins: np.ndarray,
    forecast: pd.DataFrame,
    parts: pd.DataFrame | None,
    unseen: bool,
    scored: Predictor,
) -> ReportData:
    """Scores `scored` from `origins` on, and reads the predictor's graphs."""
    model, sample = predictor.model, predictor.sample_origins(origins)
    sample = sample[:: math.ceil(len(sample) / MAX_TIMES["lagged"])]
    scores, by_origin, by_node = _scores(scored, panel, origins)
    changes = None
    reliance, lagged, same_step = math.nan, None, None
    if model.has_graph:
        lagged = read_graphs(predictor, panel, "lagged")
    if lagged and model.has_bank:
        reliance = graph_reliance(scored, panel, sample)
        # A model from a file of format 1 refuses same-step edges.
        with contextlib.suppress(ValueError):
            same_step = read_graphs(predictor, panel, "same_step")
        new = np.flatnonzero(predictor.seen.is_new(panel))
        # So does a table that is too short refuse this test.
        with contextlib.suppress(ValueError):
            changes = change_frame(
                predictor, panel, min([origins[0], *new[:1]])
            )
    *_, last = panel.runs.values()
    rows = slice(last.start, last.stop)
    return ReportData(
        history=pd.DataFrame(
            panel.actual(rows),
            panel.labels[rows],
            pd.Index(predictor.schema.nodes),
            copy=False,
        ),
        runs=list(panel.runs),
        forecast=forecast,
        coverage=predictor.settings["coverage"],
        scores=scores,
        scored=_times(panel, origins),
        unseen=unseen,
        by_origin=by_origin,
        by_node=by_node,
        reliance=reliance,
        lagged=lagged,
        same_step=same_step,
        changes=changes,
        set_aside=clean(panel).spans(predictor.schema.nodes),
        parts=parts,
    )


def _last_parts(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> pd.DataFrame | None:
    """Explains the last run's first and last step, if the model can."""
    if not predictor.model.has_bank:
        return None
    dynamics = Dynamics.of(predictor, "explain")
    ends = sorted({1, predictor.horizon})
    return explanation_frame(
        predictor, dynamics, panel, origins[-1:], True, ends
    )


def read_graphs(predictor: Predictor, panel: Panel, kind: str) -> Graphs:
    """Reads the graph at evenly spaced times that end with the last row.

    At first they are as many as complete graphs would allow. The gaps are then
    halved for as long as the rows allow, so no graph is read in vain.
    """
    origins = panel.origins(predictor.window, 0)[::-1]
    origins = origins[:: math.ceil(len(origins) / MAX_TIMES[kind])]
    sure = max(1, MAX_ROWS // max(1, len(predictor.pairs(kind).source)))
    stride = 2 ** ((len(origins) - 1) // sure).bit_length()
    parts = [graph_frame(predictor, panel, origins[::stride][::-1], kind)]
    while stride > 1 and 2 * sum(map(len, parts)) <= MAX_ROWS:
        between = origins[stride // 2 :: stride][::-1]
        parts.append(graph_frame(predictor, panel, between, kind))
        stride //= 2
    edges, rows = pd.concat(parts), origins[::stride][::-1]
    times, seen = _times(panel, rows), np.isfinite(panel.values[rows]).sum(1)
    gaps = np.flatnonzero(seen < np.quantile(seen, 0.9) / 2).tolist()
    order = np.argsort(Graphs(edges, times).places(), kind="stable")
    return Graphs(edges.take(order).reset_index(drop=True), times, gaps)


def _scores(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Returns the tables `scores`, `by_origin` and `by_node`, in one pass."""
    sums, counts = np.zeros((3 + len(NAIVE), panel.values.shape[1])), []

    def observe(outputs: Arrays, naive: Arrays) -> None:
        actual = outputs["actual"]
        forecasts = [outputs["forecast"], *naive.values()]
        errors = np.abs([each - actual for each in forecasts])
        seen = np.isfinite(errors).all(axis=0)
        inside = (outputs["lower"] <= actual) & (actual <= outputs["upper"])
        terms = np.where(seen, [seen, inside, *errors], 0)
        sums[:] += terms.sum(axis=(1, 2), dtype=float)
        counts.append(terms[:2].sum(axis=(2, 3), dtype=float))

    scores = score_frame(predictor, panel, origins, observe=observe)
    count, covered = np.concatenate(counts, axis=1)
    coverage, mae, *rivals = sums[1:] / np.where(sums[0], sums[0], np.nan)
    by_node = {"mae": mae, "naive": np.min(rivals, 0), "coverage": coverage}
    return (
        scores,
        _times(panel, origins).assign(count=count, covered=covered),
        pd.DataFrame(by_node),
    )


def _times(panel: Panel, rows: np.ndarray) -> pd.DataFrame:
    return with_runs(pd.DataFrame({"time": panel.labels[rows]}), panel, rows)
