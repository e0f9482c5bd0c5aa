"""From a table to checked windows: sizes, limits and the split."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

import keras_gnl
from keras_gnl.cleaning.panels import clean, warn_of_outages
from keras_gnl.data.covariates import adjacency_links, static_features
from keras_gnl.data.limits import refuse_long_window, refuse_many_nodes
from keras_gnl.data.panel import MIN_WINDOWS, Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import season_settings
from keras_gnl.data.tables import (
    Runs,
    Tables,
    as_runs,
    list_names,
    name_text,
)
from keras_gnl.data.windows import Windows
from keras_gnl.inference.evaluation import with_baselines
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models import MODELS, NetworkModel
from keras_gnl.training.window import choose_window


@dataclasses.dataclass
class Split:
    """The windows that a trainer learns from, and those that it checks on."""

    training: Windows
    validation: Windows


class TrainingData(Split):
    """A checked table, cut into windows, to which models can be fitted.

    Args:
        settings: The arguments of `Forecaster`'s constructor.
        table: As for `Forecaster.fit`, like the arguments after it.

    Attributes:
        windows: Those of all rows.
    """

    def __init__(
        self,
        settings: dict[str, Any],
        table: Tables,
        past: Tables | None = None,
        future: Tables | None = None,
        adjacency: pd.DataFrame | None = None,
        static: pd.DataFrame | None = None,
    ) -> None:
        horizon, window = settings["horizon"], settings["window"]
        table = as_runs(table, settings["missing_value"])
        past, future = (
            None if given is None else as_runs(given)
            for given in (past, future)
        )
        schema = Schema.infer(
            table, settings["missing_value"], settings["freq"], past, future
        )
        nodes = schema.nodes
        kind = MODELS[settings["model"]]
        refuse_many_nodes(len(nodes), kind.most_nodes, settings["model"])
        refuse_long_window(len(nodes), max(window or 1, horizon))
        self.hints = (
            None if adjacency is None else adjacency_links(adjacency, nodes),
            None if static is None else static_features(static, nodes),
        )
        schema = schema.with_links(self.hints[0])
        # Counts would be no counts, less an offset.
        is_counted = settings["likelihood"] == "negative_binomial"
        schema = schema.with_offsets(
            values=None if is_counted else table, past=past, future=future
        )
        cleaning = clean(schema.encode(table, horizon, past, future))
        panel, self.set_aside = cleaning.panel, cleaning.spans(nodes)
        if settings["missing_value"] is None:
            warn_of_outages(panel.values, nodes)
        known = panel.for_training()
        schema = schema.with_seasons(known)
        panel = schema.timed(panel)
        panel.require_future(panel.rows())
        late = next(iter(table.values())).attrs.get("late", [])
        refuse_empty_columns(table, [n for n in nodes if n not in late])
        self.settings, self.schema = settings, with_baselines(schema, panel)
        model = self._new_model()
        window = window or model.suited_window(
            choose_window(panel, schema, horizon, kind.longest_window)
        )
        refuse_too_short(panel, window, horizon)
        self.windows = windows_for(model, panel, window)
        super().__init__(*self.windows.split())

    def digest(self, *more: Any) -> str:
        """Returns a short name for all that a fit depends on, and `more`."""
        panel, (links, static) = self.validation.panel, self.hints
        described = [
            keras_gnl.__version__,
            self.settings,
            self.schema.get_config(),
            [(run.start, run.stop) for run in panel.runs.values()],
            [hint is None for hint in self.hints],
            *more,
        ]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        arrays = [panel.values, panel.phases, static]
        if links is not None:
            arrays += [links.indptr, links.indices, links.data]
        for features in (panel.past, panel.future):
            arrays += [features.shared, features.per_node]
        for array in arrays:
            if array is not None:
                digest.update(array.ravel().view("u1").data)
        return digest.hexdigest()[:16]

    def _new_model(self, **options: Any) -> NetworkModel:
        settings = self.settings
        return MODELS[settings["model"]](
            settings["horizon"],
            **season_settings(self.schema.seasons),
            seed=settings["seed"],
            likelihood=settings["likelihood"],
            **{**settings["options"], **options},
        )

    def prepared_model(
        self, seconds: float = math.inf, **options: Any
    ) -> NetworkModel:
        """Returns a new, prepared model; `options` add to the settings'.

        `seconds` is the time that is left for the fit.
        """
        model = self._new_model(**options)
        model.plan(self.training, seconds)
        model.prepare(self.training, *self.hints)
        # A series that starts in the validation rows has no other units.
        late = np.isnan(self.training.panel.values).all(axis=0)
        if late.any():
            series = pd.DataFrame(self.windows.panel.values, dtype="float64")
            spread = series.std().where(lambda spread: spread > 0, 1.0)
            model.scaling.move(late * series.mean(), spread.where(late, 1.0))
        return model

    def predictor(self, model: NetworkModel, **options: Any) -> Predictor:
        """Returns the predictor of a prepared model with these `options`."""
        options = {**self.settings["options"], **options}
        settings = {**self.settings, "options": options}
        predictor = Predictor(
            model, self.schema, self.training.window, settings
        )
        predictor.guard.cell.adapt(self.validation.panel.values)
        return predictor


def windows_for(model: NetworkModel, panel: Panel, window: int) -> Windows:
    """Returns all windows that a row follows, in batches that suit `model`."""
    size = model.suited_batch(window, panel.values.shape[1])
    origins = panel.origins(window, 1)
    return Windows(panel, window, model.horizon, size, origins=origins)


def refuse_too_short(panel: Panel, window: int, horizon: int) -> None:
    """Refuses a table that leaves too little to train on or to validate."""
    kept = dataclasses.replace(panel, runs=panel.training_runs())
    training = kept.training_origins(window, horizon)
    checked = panel.validation_origins(window)
    whole = kept.origins(window, horizon)
    if len(training) < MIN_WINDOWS or not (len(checked) and len(whole)):
        needed = math.ceil((window + max(horizon, MIN_WINDOWS)) * 8 / 7)
        lengths = list_names(len(run) for run in panel.runs.values())
        raise ValueError(
            f"window={window} and horizon={horizon} need at least {needed} "
            f"rows in a run, to train and to validate. Received: {lengths} rows"
        )
    if np.isnan(panel.values[training + 1]).all():
        raise ValueError(
            f"The rows before {panel.labels[checked[0] + 1]} train the model, "
            "but they hold next to no value. Drop the empty rows at the start."
        )
    if np.isnan(panel.values[checked + 1]).all():
        raise ValueError(
            f"The rows from {panel.labels[checked[0] + 1]} on validate the "
            "model, but they hold no value. Drop the empty rows at the end."
        )


def refuse_empty_columns(runs: Runs, nodes: list[Hashable]) -> None:
    """Refuses those of `nodes` that have no value."""
    names, texts = np.array(nodes, object), list(map(name_text, nodes))
    seen = [
        run.rename(columns=name_text)[texts].notna().any()
        for run in runs.values()
    ]
    if (empty := ~np.any(seen, axis=0)).any():
        raise ValueError(
            f"The columns {list_names(names[empty])} hold no value in the rows "
            "to fit. Drop them."
        )
