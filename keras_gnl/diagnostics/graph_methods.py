"""The calls of `Forecaster` that tell of its graph."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from keras_gnl.checks import check_choice, check_count
from keras_gnl.cleaning.panels import clean
from keras_gnl.data.tables import Tables, as_runs
from keras_gnl.diagnostics.changes import change_frame
from keras_gnl.diagnostics.edges import edge_frame, strongest_edges
from keras_gnl.diagnostics.graph_checks import (
    Importance,
    edge_rises,
    regime_frame,
    stability_frame,
)
from keras_gnl.diagnostics.worth import graph_worth
from keras_gnl.inference.frames import graph_frame
from keras_gnl.inference.predictor import Predictor
from keras_gnl.inference.spans import scored_span, span
from keras_gnl.training.schedule import budget

KINDS = ("lagged", "same_step")
DEFAULT_EDGES = 20


class GraphMethods:
    """The part of `Forecaster` that says which series drives which."""

    _fitted: Predictor | None

    def graph(
        self,
        table: Tables,
        start: Any = None,
        end: Any = None,
        stride: int = 1,
        kind: str = "lagged",
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `time, source, target, weight`: the edges at each time.

        The graph at a time comes from the window that ends there, and is the
        one that its forecast uses. `abs(weight)` ranks influence.

        Args:
            table: The series.
            start: The first time; by default, the end of the first window.
            end: The last time.
            stride: Rows from one time to the next.
            kind: `"lagged"`: the source's past helps predict the target.
                `"same_step"`: the two move together within a step, given all
                others. Such an edge is listed both ways, and its weight is a
                partial correlation.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        check_choice("kind", kind, KINDS)
        panel, origins = span(
            self.predictor, table, past, future, start, end, stride
        )
        return graph_frame(self.predictor, panel, origins, kind)

    def edges(
        self,
        table: Tables,
        kind: str = "lagged",
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns each pair's `strength`, `p_value` and more, strongest first.

        The columns are `source, target, strength, selected, lag, sign, p_value,
        q_value`, for every pair or, in a large network, each candidate pair.
        `selected` pairs have an edge at some time in the table, and come first.
        `lag` is the rows that an effect mainly takes. `sign` is 0 if the effect
        has no one sign. `p_value` tests whether the source helps predict the
        target in this table, given its other sources, and `q_value` is the
        false discovery rate of keeping the pairs down to that `p_value`.
        """
        check_choice("kind", kind, KINDS)
        return edge_frame(
            self.predictor, *span(self.predictor, table, past, future), kind
        )

    def origins(self, table: Tables) -> pd.Index:
        """Returns the times at which a window ends, run after run.

        These are the times of `graph`, including those without an edge.
        """
        schema, window = self.predictor.schema, self.predictor.window
        runs = as_runs(table).values()
        first, *others = (
            schema.locate(run.index)[0][window - 1 :] for run in runs
        )
        return first.append(others)

    def regimes(
        self,
        table: Tables,
        kind: str = "lagged",
        target: Hashable | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `start, end, regime`: the segments in which one graph holds.

        A steady graph has one segment. Segments with one number have the same
        graph. Each `start` after the first is a time at which the graph
        changed, dated a few rows late.

        Args:
            table: The series.
            kind: As for `graph`.
            target: A node, to follow its incoming edges alone. That helps
                where nodes rewire at times of their own.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        check_choice("kind", kind, KINDS)
        panel, origins = span(self.predictor, table, past, future)
        return regime_frame(self.predictor, panel, origins, kind, target)

    def changes(
        self,
        table: Tables,
        start: Any = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `time, source, target, change, p_value`: what is new.

        It lists how the rows depart from every regime that the model knows,
        and is empty if they don't. `change` is `appeared`, `vanished` or
        `altered` for a lagged edge, and `level` or `spread` for a series, which
        is then both source and target. `time` is the estimated onset.
        `p_value` allows for all pairs, lags and times that were tried, and is
        below 0.05. The model stays as it is; `update` learns the changes.

        Args:
            table: The series, with at least 30 rows to test.
            start: The first row to test. By default, the first that the model
                has not seen.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        panel, origins = span(self.predictor, table, past, future, start)
        first = None if start is None else origins[0]
        return change_frame(self.predictor, panel, first)

    def stability(
        self,
        table: Tables,
        kind: str = "lagged",
        num_refits: int = 20,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `source, target, stability` for the pairs of `edges`.

        The rows are cut into 20 blocks, and the edges are selected anew on
        random halves of them. `stability` is the share of these refits that
        find the edge. They leave out gradient training and any `adjacency`.
        """
        check_choice("kind", kind, KINDS)
        check_count("num_refits", num_refits)
        panel, _ = span(self.predictor, table, past, future)
        panel = clean(panel).panel
        return stability_frame(self.predictor, panel, kind, num_refits)

    def importance(
        self,
        table: Tables,
        start: Any = None,
        edges: pd.DataFrame | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
        max_minutes: float | None = None,
    ) -> Importance:
        """Returns how much the error rises without lagged edges.

        A rise is a share of the MAE over all steps. The result's `graph` is the
        rise once a copy has been refitted without any edge, which takes about
        half as long as a fit. Its `edges` is a table `source, target, rise`
        for single edges, with nothing refitted.

        Args:
            table: The series.
            start: The first origin. By default the table's last eighth is
                scored; rows that the model has not seen are a harder test.
            edges: A table with `source` and `target`; by default the 20
                strongest edges. Each costs one pass over the rows.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
            max_minutes: Time for the refit's training. Too little of it
                overstates the graph's worth.
        """
        predictor, seconds = self.predictor, budget(max_minutes)
        predictor.model.study()  # Refuses before the work.
        panel, origins = scored_span(predictor, table, past, future, start)
        if start is None:
            origins = panel.validation_origins(predictor.window)
        if not len(origins):
            raise ValueError(
                "The table is too short for validation rows. Name a `start`."
            )
        if edges is None:
            edges = strongest_edges(predictor, panel, origins, DEFAULT_EDGES)
        sampled = predictor.sample_origins(origins)
        rises = edge_rises(predictor, panel, sampled, edges)
        worth = graph_worth(predictor, panel, origins, seconds)
        return Importance(worth, rises)

    @property
    def predictor(self) -> Predictor:
        """The fitted model with its intervals and its way to read tables."""
        if self._fitted is None:
            raise ValueError(
                "The forecaster is not fitted yet. Call `fit` first."
            )
        return self._fitted
