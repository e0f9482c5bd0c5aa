"""Lets a trained model learn from rows that it has not seen.

    add regimes -> measure the errors -> refit in closed form, or train on

The validation rows at the end of a fit are such rows, and so are the new rows
of an update. The intervals are sized between the steps: on rows that the
weights have not seen, but free of the errors that a missing regime makes.
"""

import math
import sys
import time

import numpy as np
import pandas as pd

from keras_gnl.cleaning.panels import clean, summary
from keras_gnl.data.limits import refuse_many_nodes
from keras_gnl.data.panel import Panel
from keras_gnl.data.schema import Schema
from keras_gnl.data.seen import Seen
from keras_gnl.data.tables import Tables
from keras_gnl.data.windows import Windows
from keras_gnl.inference.evaluation import with_baselines
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models import NetworkModel
from keras_gnl.models.gnl.model import GNL
from keras_gnl.models.gnl.updating import GNLUpdater
from keras_gnl.models.updating import Updater, copy_weights
from keras_gnl.training.calibration import adapt_input_errors, recalibrate
from keras_gnl.training.checkpoints import as_predictor, as_state
from keras_gnl.training.combining import combine
from keras_gnl.training.data import (
    Split,
    TrainingData,
    refuse_empty_columns,
    refuse_too_short,
    windows_for,
)
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.shifts import follow_shifts
from keras_gnl.training.trainer import Trainer

SEQUEL_SHARE = 0.25
"""Training on takes at most this share of the steps of a whole training."""

MIN_REPLAY = 256
"""Earlier windows that are mixed with the new ones, lest they be forgotten."""

RENEWAL_WINDOWS, RENEWAL_HORIZONS = 300, 20
"""So many new windows, or a quarter of all rows, replace the intervals' size.

Fewer move it part of the way. They must also span so many horizons, since the
windows within one share their errors.
"""


def conclude(
    trainer: Trainer,
    data: TrainingData,
    num_steps: int,
    deadline: float,
    bar: ProgressBar,
    refit_by: float = math.inf,
) -> Predictor:
    """Ends a fit whose training took `num_steps`, and returns its predictor.

    After the time `refit_by`, no regime is added, and no refit is begun or
    refined. The validation rows are then left for an update.
    """
    fresh = data.validation.origins
    updater = _updater(trainer.predictor, data.windows, data.hints)
    late = _late(data.windows.panel, fresh + 1)
    updater.set_nodes(np.where(late, -1, np.arange(len(late))))
    updater.deadline = refit_by
    if not updater.is_late():
        updater.add_regimes(fresh[0] + 1)
    trainer = trainer.alone_for(_with_model(trainer.predictor, updater.model))
    if late.any():  # Their intervals have no other rows to take a shape from.
        trainer.training = data.windows
    # Only an estimate that has taken all the time goes without it.
    if num_steps or not updater.is_late():
        combine(trainer.predictor, data.windows.panel, fresh)
    trainer.calibrate()
    learned = data.windows
    if not updater.is_late():
        updater.refit(1)
    elif not updater.trains:
        learned = data.training
    if updater.trains:
        steps = int(SEQUEL_SHARE * num_steps)
        trainer.train_on(_mixed(data.windows, fresh), steps, deadline, bar)
    # A new optimizer has no moments, which would triple a saved file.
    trainer.renew_recipe()
    trainer.predictor.seen = Seen(0).after(learned.panel)
    return trainer.predictor


def update_predictor(
    old: Predictor,
    table: Tables,
    past: Tables | None,
    future: Tables | None,
    deadline: float,
    verbose: bool,
) -> Predictor:
    """Does the work of `Forecaster.update`, and leaves `old` as it is."""
    runs = old.schema.runs(table)
    schema = old.schema.with_nodes_of(runs)
    if added := [n for n in schema.nodes if n not in old.schema.nodes]:
        refuse_empty_columns(runs, added)
        most, name = old.model.most_nodes, old.settings["model"]
        refuse_many_nodes(len(schema.nodes), most, name)
    if added and old.likelihood != "negative_binomial":
        columns = [run.filter(added) for run in runs.values()]
        schema = schema.with_offsets(values=columns)
    cleaning = clean(schema.encode(runs, old.horizon, past, future))
    panel = cleaning.panel
    panel.require_future(panel.rows())
    is_new = old.seen.is_new(panel)
    if schema is old.schema and not is_new.any():
        return old
    if (longest := max(map(len, panel.runs.values()))) <= old.window:
        raise ValueError(
            f"An update needs the {old.window} rows before the new ones too. "
            f"Received: {longest} rows"
        )
    if verbose and cleaning.reasons[is_new].any():
        print(summary(cleaning.spans(schema.nodes)), file=sys.stderr)
    places = pd.Index(old.schema.nodes).get_indexer(schema.nodes)
    if old.seen.share(panel) == 1:
        late = _late(panel, np.flatnonzero(is_new))
        places[late & (places[~late] >= 0).any()] = -1
    with ProgressBar(verbose, deadline - time.monotonic()).ticking() as bar:
        predictor = as_predictor(as_state(old))
        windows = windows_for(predictor.model, panel, old.window)
        if not np.array_equal(places, np.arange(len(old.schema.nodes))):
            predictor = _with_nodes(
                predictor, schema, windows, places, deadline, bar
            )
        follow_shifts(predictor, cleaning, old.seen.share(panel) == 1)
        fresh = windows.origins[is_new[windows.origins + 1]]
        if np.isfinite(panel.values[fresh + 1]).any():
            predictor = _learn(predictor, windows, fresh, deadline, bar)
        predictor.seen = old.seen.after(panel)
        predictor.schema = with_baselines(schema, panel)
        bar.finish("Updated")
    return predictor


def _learn(
    predictor: Predictor,
    windows: Windows,
    fresh: np.ndarray,
    deadline: float,
    bar: ProgressBar,
) -> Predictor:
    """Returns the predictor after the windows at the origins `fresh`."""
    updater, seen = _updater(predictor, windows), predictor.seen
    # An old file doesn't say what it has seen, but never the last eighth.
    unseen = fresh
    if not seen.runs and len(fresh) > RENEWAL_WINDOWS:
        unseen = fresh[-max(len(fresh) // 8, RENEWAL_WINDOWS) :]
    updater.add_regimes(unseen[0] + 1)
    predictor = _with_model(predictor, updater.model)
    if (share := seen.share(windows.panel)) == 1:
        combine(predictor, windows.panel, unseen)
    _renew_intervals(predictor, windows, unseen)
    updater.refit(share)
    trainer = Trainer(Split(windows, windows), predictor)
    if updater.trains:
        steps = int(SEQUEL_SHARE * trainer.num_steps())
        trainer.train_on(_mixed(windows, fresh), steps, deadline, bar)
        trainer.renew_recipe()
    return predictor


def _updater(
    predictor: Predictor, windows: Windows, hints: tuple = (None, None)
) -> Updater:
    kind = GNLUpdater if isinstance(predictor.model, GNL) else Updater
    return kind(predictor.model, windows, predictor.settings["options"], hints)


def _late(panel: Panel, fresh: np.ndarray) -> np.ndarray:
    """Marks the series that, unlike others, have most values in `fresh` rows.

    A model knows next to nothing of them, so they are estimated as new nodes.
    """
    observed = np.isfinite(panel.values)
    new = observed[fresh].sum(axis=0)
    old = observed.sum(axis=0) - new
    return (old < new) & (old < old.max() / 2)


def _with_model(old: Predictor, model: NetworkModel) -> Predictor:
    """Returns the predictor of `model`, which has the same nodes."""
    if model is old.model:
        return old
    new = Predictor(model, old.schema, old.window, old.settings, old.seen)
    for name in ("guard", "input_errors", "width"):
        getattr(new, name).set_weights(getattr(old, name).get_weights())
    return new


def _mixed(windows: Windows, fresh: np.ndarray) -> Windows:
    """Returns the windows at `fresh`, and about as many of the others."""
    others = np.setdiff1d(windows.origins, fresh)
    drawn = np.random.default_rng(fresh[-1]).permutation(others)
    origins = np.union1d(fresh, drawn[: max(len(fresh), MIN_REPLAY)])
    return windows.in_order(origins, windows.batch_size)


def _renew_intervals(
    predictor: Predictor, windows: Windows, origins: np.ndarray
) -> None:
    total = predictor.seen.num_rows + len(origins)
    enough = max(RENEWAL_WINDOWS, RENEWAL_HORIZONS * predictor.horizon)
    share = min(1, len(origins) / min(enough, total / 4))
    sample = windows.in_order(predictor.sample_origins(origins), 1)
    before = predictor.get_weights()
    recalibrate(predictor, sample)
    for weight, old in zip(predictor.weights, before, strict=True):
        if not np.array_equal(new := weight.numpy(), old):
            weight.assign(old + share * (new - old))


def _with_nodes(
    old: Predictor,
    schema: Schema,
    windows: Windows,
    places: np.ndarray,
    deadline: float,
    bar: ProgressBar,
) -> Predictor:
    """Returns a predictor for the nodes of `schema`, with the others' weights.

    `places` is as for `Updater.set_nodes`.
    """
    refuse_too_short(windows.panel, old.window, old.horizon)
    updater = _updater(old, windows)
    updater.set_nodes(places)
    new = Predictor(updater.model, schema, old.window, old.settings, old.seen)
    new.guard.cell.adapt(windows.panel.values)
    for was, now in zip(old.guard.weights, new.guard.weights, strict=True):
        now.assign(
            np.where(places[:, None] < 0, now.numpy(), was.numpy()[places])
        )
    trainer = Trainer(Split(*windows.split()), new)
    if not updater.estimates_nodes:
        steps = int(SEQUEL_SHARE * trainer.num_steps())
        trainer.train(steps, deadline, [], bar)
    if places.min() < 0 or not updater.estimates_nodes:
        trainer.training = windows  # A new series may have no earlier rows.
        trainer.calibrate()
    else:
        pairs = zip(old.width.weights, new.width.weights, strict=True)
        copy_weights(pairs, places, len(old.schema.nodes))
        adapt_input_errors(new, windows.panel, new.settings["coverage"])
    trainer.renew_recipe()
    return new
