"""The calls of `Forecaster` that ask why, and what if."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.checks import check_count
from keras_gnl.data.tables import Tables
from keras_gnl.diagnostics.dynamics import Dynamics
from keras_gnl.diagnostics.explanations import explanation_frame
from keras_gnl.diagnostics.graph_methods import GraphMethods
from keras_gnl.diagnostics.responses import LocalVAR
from keras_gnl.diagnostics.root_causes import root_cause_frame
from keras_gnl.diagnostics.scenarios import scenario_frame
from keras_gnl.graphs.edge_table import with_runs
from keras_gnl.inference.spans import last_span, scored_span, span

USUAL_STEPS = 10
"""Steps for a model whose horizon of 1 would show no effect along an edge."""


class Questions(GraphMethods):
    """The part of `Forecaster` that follows effects along its graph."""

    def explain(
        self,
        table: Tables,
        start: Any = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `origin, time, step, node, part, source, contribution`.

        A forecast's contributions add up to it. `part` is `level`, `season`,
        `own`, `edge`, `covariate` or `context`, and `source` names the series
        or covariate, if any. Parts of zero are left out.

        Args:
            table: The series.
            start: The first origin, for the forecasts of `backtest`. By
                default, those of `predict` are explained.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        predictor, ahead = self.predictor, start is None
        dynamics = Dynamics.of(predictor, "explain")
        if ahead:
            found = last_span(predictor, table, past, future)
        else:
            found = scored_span(predictor, table, past, future, start)
        return explanation_frame(predictor, dynamics, *found, ahead)

    def root_causes(
        self,
        table: Tables,
        start: Any,
        end: Any = None,
        target: Hashable | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `node, score, time`: where a disturbance began.

        All nodes are listed, the most likely first. `score` is the size of the
        disturbance that traces back to the node, in standard deviations, and
        `time` is its onset there. Chance alone gives scores of up to about 4.

        Args:
            table: The series. Its rows before `start` show what is usual, so
                pass a few hundred.
            start: The first row of the span to search.
            end: Its last row; by default, the table's.
            target: A node, to trace only what disturbed it.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        predictor = self.predictor
        panel = predictor.schema.encode(table, predictor.horizon, past, future)
        rows = panel.origins_between(1, start, end, 1)
        panel.require_future(rows)
        runs = panel.run_numbers(rows)
        frames = [
            root_cause_frame(predictor, panel, rows[runs == run], target)
            for run in np.unique(runs)
        ]
        return pd.concat(frames, ignore_index=True)

    def what_if(
        self,
        table: Tables,
        scenario: pd.DataFrame,
        times: Iterable | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `predict`'s columns and `effect`, if some values are set.

        `effect` is the difference from the plain forecast. It reaches other
        nodes along the present lagged edges, so one step later at the soonest.

        Args:
            table: At least `window` rows.
            scenario: A wide table of some nodes' next values, in which NaN
                leaves a value free. Its rows are labelled by the times ahead,
                or else numbered from 0 for the first step.
            times: As for `predict`.
            past: Covariates known up to the origin.
            future: Covariates for the window and the steps ahead.
        """
        predictor = self.predictor
        dynamics = Dynamics.of(predictor, "what_if")
        found = last_span(predictor, table, past, future, times)
        return scenario_frame(predictor, dynamics, *found, scenario)

    def responses(
        self,
        table: Tables,
        at: Any = None,
        steps: int | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `source, target, step, response, lower, upper`.

        That is how far the target moves, `step` rows after the source rose by
        one unit. The band has the forecaster's `coverage`, and takes the
        selected edges as given. Above 500 series, negligible rows are left out.

        Args:
            table: The series.
            at: The time whose graph holds; by default, the last row.
            steps: The last step; by default the horizon, or 10 if that is 1.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        return self._ask(LocalVAR.responses, table, at, steps, past, future)

    def spillover(
        self,
        table: Tables,
        at: Any = None,
        steps: int | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Returns `source, target, share`: Diebold and Yilmaz's table.

        It splits the variance of each target's forecast error, `steps` ahead,
        by the source of the shocks, itself included. A target's shares add up
        to 1. The arguments are those of `responses`.
        """
        return self._ask(LocalVAR.spillover, table, at, steps, past, future)

    def _ask(
        self,
        question: Callable[[LocalVAR, int], pd.DataFrame],
        table: Tables,
        at: Any,
        steps: int | None,
        *covariates: Tables | None,
    ) -> pd.DataFrame:
        """Puts a question to the system that holds `at` a time of each run."""
        predictor, (past, future) = self.predictor, covariates
        dynamics = Dynamics.of(predictor, question.__name__)
        usual = predictor.horizon if predictor.horizon > 1 else USUAL_STEPS
        steps = check_count("steps", usual if steps is None else steps)
        if at is None:
            panel, rows = last_span(predictor, table, past, future)
        else:
            panel, rows = span(predictor, table, past, future, at, at)
            # A label such as a date may name several rows.
            rows = rows[np.diff(panel.run_numbers(rows), append=-1) != 0]
        frames = []
        for row in rows:
            frame = question(LocalVAR(predictor, dynamics, panel, row), steps)
            frames.append(with_runs(frame, panel, np.full(len(frame), row)))
        return pd.concat(frames, ignore_index=True)
