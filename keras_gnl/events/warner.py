"""Warns of an extreme step before it is seen."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from keras_gnl.checks import check_count, check_number, optional
from keras_gnl.data.covariates import adjacency_matrix
from keras_gnl.data.panel import Panel
from keras_gnl.data.sampling import thin
from keras_gnl.data.tables import Tables
from keras_gnl.events.base import BaseEventModel, split
from keras_gnl.events.levels import Level, Levels, Quantiles, check_levels
from keras_gnl.events.scores import score_frame
from keras_gnl.events.task import SPANS, EventTask
from keras_gnl.events.warning_model import WarningModel
from keras_gnl.forecaster import Forecaster
from keras_gnl.graphs.edge_table import with_runs
from keras_gnl.inference.spans import span

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_FITTED_VALUES = 6_000_000
"""Origins times nodes that `fit` reads, for training and for validation."""


class Warnings(NamedTuple):
    """The result of `Warner.warn`.

    Attributes:
        nodes: `origin, node, probability, alarm`. The probability is NaN for a
            node that has no level, or has not been `calm`.
        network: `origin, probability, alarm`.
    """

    nodes: pd.DataFrame
    network: pd.DataFrame


class Warner(BaseEventModel[WarningModel]):
    """Gives the probability of an extreme value *before* it is seen.

    It learns from the forecast, the recent values of the node, its neighbours
    and its leaders, the covariates, and the node's rate in each season. A
    missing value is not extreme.

    Args:
        forecaster: A fitted forecaster of any model, for up to 3,000 series.
        above: A greater value is extreme. One number, or one for each node as
            a dict or Series; nodes that it leaves out have no such level.
        below: Likewise, a smaller value is extreme.
        quantile: Sets each node's level from its training rows: 0.99 for
            `above`, 0.01 for `below`, or a pair for both.
        within: The event is an extreme value in any of this many next steps.
        calm: Warn only of onsets, after this many rows without an extreme.
        min_nodes: Nodes with an event that make an event of the network.
        fpr: The false positive rate of alarms on validation rows. By default
            their threshold gives the best F1 there.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.network(4, 600, "steady").table
    >>> forecaster = gnl.Forecaster(model="linear").fit(table, verbose=0)
    >>> warner = gnl.events.Warner(forecaster, quantile=0.95).fit(table)
    >>> list(warner.warn(table).nodes)
    ['origin', 'node', 'probability', 'alarm']
    """

    fitted_type = WarningModel

    def __init__(
        self,
        forecaster: Forecaster,
        above: Level = None,
        below: Level = None,
        quantile: Quantiles = None,
        within: int = 1,
        calm: int = 0,
        min_nodes: int = 1,
        fpr: float | None = None,
    ) -> None:
        super().__init__(
            forecaster,
            within=check_count("within", within),
            calm=check_count("calm", calm, 0),
            min_nodes=check_count("min_nodes", min_nodes),
            fpr=optional(check_number, "fpr", fpr, 0, 1),
        )
        nodes = forecaster.nodes
        self._settings |= check_levels(nodes, above, below, quantile)
        if min_nodes > len(nodes) or calm > SPANS[-1]:
            raise ValueError(
                f"`min_nodes` can be at most {len(nodes)}, and `calm` at most "
                f"{SPANS[-1]}. Received: min_nodes={min_nodes}, calm={calm}"
            )

    @property
    def levels(self) -> pd.DataFrame:
        """Each node's `above` and `below`; NaN where it has none."""
        levels, offset = self._fitted.levels, self._predictor.schema.offset()
        return pd.DataFrame(
            {"above": levels.above + offset, "below": levels.below + offset},
            pd.Index(self._predictor.schema.nodes, name="node"),
        )

    def fit(
        self,
        table: Tables,
        adjacency: pd.DataFrame | None = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> "Warner":
        """Learns to warn, and returns this warner.

        Args:
            table: The table that the forecaster was fitted to. Its training
                rows give the levels and the model; its validation rows
                calibrate the probabilities and give the thresholds.
            adjacency: Which nodes are neighbours, as for `Forecaster.fit`.
            past: Covariates known up to the origin.
            future: Covariates known ahead.
        """
        predictor, settings = self._predictor, self._settings
        nodes = predictor.schema.nodes
        links = np.zeros((len(nodes), len(nodes)), "float32")
        if adjacency is not None:
            links = np.abs(adjacency_matrix(adjacency, nodes))
        panel, _ = span(predictor, table, past, future)
        training, validation = (
            thin(origins, MAX_FITTED_VALUES // len(nodes))
            for origins in split(panel, predictor.window, settings["within"])
        )
        levels = Levels.fit(
            panel.values[panel.for_training().rows()],
            nodes,
            predictor.schema.offset(),
            *(settings[name] for name in ("above", "below", "quantile")),
        )
        task = EventTask(predictor, panel, levels, settings)
        self._result = WarningModel.fit(task, training, validation, links)
        return self

    def warn(
        self,
        table: Tables,
        start: Any = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> Warnings:
        """Warns of the steps after the last row, or after each from `start`.

        A warning reads its origin and up to 1,024 rows before it. It makes do
        with the forecaster's `window`, but is better with them all.
        """
        window, horizon = self._predictor.window, self._predictor.horizon
        panel = self._predictor.schema.encode(table, horizon, past, future)
        origins = panel.origins_between(window, start, None, 1)
        if start is None:
            origins = origins[~panel.has_next(origins)]
        reach = np.arange(1 - window, horizon + 1)
        panel.require_future((origins[:, None] + reach).ravel())
        chances, _ = self._fitted.predict(self._task(panel), origins)
        nodes, network = (
            self._frame(panel, "origin", origins, probability=p, alarm=p > at)
            for p, at in zip(chances, self._fitted.thresholds, strict=True)
        )
        return Warnings(nodes, network)

    def evaluate(
        self,
        table: Tables,
        start: Any,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Scores the warnings from the origin `start` on, beside simple rules.

        Returns:
            `scope, method, tpr, fpr, precision, accuracy, f1, auroc,
            average_precision, events, count`. The scopes are `node` and
            `network`. The methods are `model`; `forecast`, the point forecast
            alone; `persistence`; `seasonal`; and `never`. Validation rows chose
            each rule's form and threshold.
        """
        fitted = self._fitted
        task, origins = self._scored(table, start, past, future)
        chances, forms = fitted.predict(task, origins)
        return score_frame(
            task.labels(origins),
            model=(chances, fitted.thresholds),
            **fitted.rules.apply(forms),
        )

    def events(
        self,
        table: Tables,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> pd.DataFrame:
        """Lists extreme values, or with `calm` onsets: `time, node, value`."""
        schema = self._predictor.schema
        panel = schema.encode(table, self._predictor.horizon, past, future)
        task, rows = self._task(panel), np.arange(len(panel.values))
        is_first = task.total("extreme", rows, task.calm + 1) == 1
        rows, nodes = np.nonzero(task.levels.passed(panel.values) & is_first)
        columns = {
            "time": panel.labels[rows],
            "node": pd.Index(schema.nodes)[nodes],
            "value": panel.table[panel.places[rows], nodes],
        }
        return with_runs(pd.DataFrame(columns), panel, rows)

    def plot_latent(
        self,
        table: Tables,
        start: Any = None,
        ax: "Axes | None" = None,
        *,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> "Axes":
        """Draws a t-SNE map of up to 300 cases with an event and 300 without.

        It maps the model's `latent` state at the origin. For a model without
        one it maps the warning's features, and the title says so.
        """
        from keras_gnl.events.latent import plot_latent  # Needs matplotlib.

        task, origins = self._scored(table, start, past, future)
        return plot_latent(task, self._fitted, origins, ax)

    def _task(self, panel: Panel) -> EventTask:
        levels = self._fitted.levels
        return EventTask(self._predictor, panel, levels, self._settings)

    def _scored(
        self,
        table: Tables,
        start: Any,
        past: Tables | None,
        future: Tables | None,
    ) -> tuple[EventTask, np.ndarray]:
        """Returns the origins from `start` on whose outcome is in the table."""
        panel, origins = span(self._predictor, table, past, future, start)
        within = self._settings["within"]
        if not panel.has_next(origins, within).any():
            raise ValueError(
                f"Fewer than within={within} rows follow the origin "
                f"{panel.labels[origins[0]]}, so there is nothing to compare "
                "with. Start earlier."
            )
        return self._task(panel), origins[panel.has_next(origins, within)]
