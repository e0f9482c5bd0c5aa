"""Makes `compile()` and `fit` do for a model what `Forecaster` does."""

import contextlib
import dataclasses
import inspect
import itertools
import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import pandas as pd

from keras_gnl.callbacks import Logs, with_sparse_iterate
from keras_gnl.cleaning.panels import clean, summary
from keras_gnl.data.stitching import stitch
from keras_gnl.data.windows import Windows
from keras_gnl.losses import MaskedLoss
from keras_gnl.metrics import MaskedMetric
from keras_gnl.models.recipe import Recipe, annealed
from keras_gnl.models.resumable import ResumableModel
from keras_gnl.models.verdicts import warn_if_beaten
from keras_gnl.optimizers.proximal_optimizer import proximal_optimizer
from keras_gnl.regularizers import prune
from keras_gnl.significance import clearly_positive

Arguments = dict[str, Any]
"""Those of `keras.Model.fit`, by name."""

STITCHED_BATCH = 256


class PlainModel(ResumableModel):
    """The part of `NetworkModel` that stands in for Keras's own training."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.prepared = False
        self._awaited: Any = None
        self._holds_estimate = self._follows_recipe = False

    def compile(
        self, optimizer: Any = None, loss: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        """As in Keras; an optimizer or loss that is left out is the model's.

        Those depend on the data, so the next `fit` makes them.
        """
        super().compile(optimizer, loss, *args, **kwargs)
        self._follows_recipe = optimizer is None
        given = _bound(super().compile, optimizer, loss, *args, **kwargs)
        metrics = [given["metrics"], given["weighted_metrics"]]
        self._metrics_skip_gaps = all(
            isinstance(metric, MaskedMetric | None)
            for metric in keras.tree.flatten(metrics)
        )
        # In a function, Keras does not take the metrics for the model's parts.
        self._awaited = (lambda: given) if None in (optimizer, loss) else None

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """As `keras.Model.fit`, on `Windows`, arrays or a data set of batches.

        It sets the data's faults aside, and the first time it runs `prepare`.
        The model's own optimizer follows its recipe's schedule and, given
        validation data, ends with the weights of the best epoch.
        """
        given = _bound(super().fit, *args, **kwargs)
        _split_validation(given)
        strategy = getattr(self, "distribute_strategy", None)
        with strategy.scope() if strategy else contextlib.nullcontext():
            if not self.compiled:
                self.compile()
            samples, weighted = self._samples(given)
            windows = self._cleaned(samples, given["verbose"])
            distinct = np.unique(windows.origins)
            whole = windows.in_order(distinct, windows.batch_size)
            # A trained model that was saved unprepared keeps its weights.
            trained = self.optimizer and int(self.optimizer.iterations)
            if not (self.prepared or trained):
                self.prepare(whole)
            recipe = self._complete(whole)

        if isinstance(given["validation_data"], Windows):
            given["validation_data"] = self.timed(given["validation_data"])
        guarded = recipe and recipe.fitted_start and self._holds_estimate
        self._holds_estimate = False
        holds_out = guarded and not weighted and len(distinct) >= 8
        if holds_out := holds_out and given["validation_data"] is None:
            held = distinct[len(distinct) * 7 // 8 :]
            given["validation_data"] = whole.in_order(held, whole.batch_size)
            windows.origins = windows.origins[windows.origins < held[0]]
        same = np.array_equal(windows.panel.values, samples.panel.values, True)
        if (
            isinstance(given["x"], Windows)
            or holds_out
            or not (same or weighted)
        ):
            self._replace_data(given, windows, samples)
        if recipe:
            return self._fit_by(recipe, given, bool(guarded))
        return self._fit(given)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """As in Keras; `Windows` get the model's seasons."""
        x = self.timed(x) if isinstance(x, Windows) else x
        return super().evaluate(x, *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """As in Keras; `Windows` get the model's seasons."""
        x = self.timed(x) if isinstance(x, Windows) else x
        return super().predict(x, *args, **kwargs)

    def load_weights(self, *args: Any, **kwargs: Any) -> None:
        """As in Keras. A later `fit` goes on from those weights."""
        super().load_weights(*args, **kwargs)
        self.prepared, self._holds_estimate = True, False

    def get_compile_config(self) -> dict[str, Any] | None:
        config = super().get_compile_config()
        return config and {**config, "follows_recipe": self._follows_recipe}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        config = dict(config)
        follows = config.pop("follows_recipe", False)
        super().compile_from_config(config)
        self._follows_recipe = follows

    def _samples(self, given: Arguments) -> tuple[Windows, bool]:
        """Returns the training data, and whether its samples have weights."""
        x, weights = given["x"], [given["sample_weight"], given["class_weight"]]
        weighted = any(each is not None for each in weights)
        if isinstance(x, Windows):
            return self.adopt(x), weighted
        if given["y"] is not None:
            windows = stitch(_batches((x, given["y"])), self.horizon)
            nodes = windows.panel.values.shape[1]
            if self._follows_recipe and not given["batch_size"]:
                given["batch_size"] = self.suited_batch(windows.window, nodes)
            windows.batch_size = given["batch_size"] or 32
            return windows, weighted
        if isinstance(x, Iterator):
            x, rest = itertools.tee(x)
            given["x"] = (batch for batch in rest)
        steps = given["steps_per_epoch"]
        batches = itertools.islice(x, steps and steps * given["epochs"])
        first = next(batches, None)
        if not isinstance(first, tuple | list) or len(first) < 2:
            raise ValueError(
                "`fit` needs windows and their targets. `Windows(table, "
                f"window, horizon={self.horizon})` cuts both from a table or "
                f"an array (time, nodes). Received: {type(x).__name__}"
            )
        windows = stitch(itertools.chain([tuple(first)], batches), self.horizon)
        return windows, weighted or len(first) > 2

    def _cleaned(self, windows: Windows, verbose: Any = 0) -> Windows:
        """Returns the windows of the cleaned panel, and tells what changed."""
        cleaning = clean(windows.panel)
        if verbose and cleaning.reasons.any():
            numbers = range(cleaning.reasons.shape[1])
            nodes = windows.schema.nodes if windows.schema else numbers
            print(summary(cleaning.spans(nodes)))
        return windows.of_panel(cleaning.panel)

    def _complete(self, windows: Windows) -> Recipe | None:
        """Compiles what was left out; returns the recipe if it is followed."""
        if not (self._awaited or self._follows_recipe):
            return None
        follows = self._follows_recipe
        penalties = [weight.regularizer for weight in self.weights]
        recipe = self.training_recipe(windows)
        if not follows:
            for weight, penalty in zip(self.weights, penalties, strict=True):
                weight.regularizer = penalty
        if self._awaited:
            own = {"optimizer": recipe.optimizer, "loss": recipe.loss}
            given = {k: v for k, v in self._awaited().items() if v is not None}
            self.compile(**own | given)
            self._follows_recipe = follows
        return recipe if follows else None

    def _replace_data(
        self, given: Arguments, windows: Windows, raw: Windows
    ) -> None:
        """Has Keras train on the cleaned `windows`."""
        if not (isinstance(self.loss, MaskedLoss) and self._metrics_skip_gaps):
            # Keras's own losses and metrics would turn NaN at a new gap.
            values = windows.panel.values
            filled = pd.DataFrame(values).ffill().bfill().to_numpy()
            values = np.where(np.isnan(raw.panel.values), values, filled)
            windows.panel = dataclasses.replace(windows.panel, values=values)
        if steps := given["steps_per_epoch"]:
            count = steps * given["epochs"] * windows.batch_size
            count = max(count, len(windows.origins))
            windows.origins = np.resize(windows.origins, count)
        if given["shuffle"] and (self._follows_recipe or not raw.schema):
            windows.shuffle(self.seed)
        given.update(x=windows, y=None, batch_size=None)

    def _fit(self, given: Arguments, *own: keras.callbacks.Callback) -> Any:
        sparse, *others = with_sparse_iterate(given["callbacks"])
        try:
            return super().fit(**given | {"callbacks": [sparse, *own, *others]})
        finally:
            # Keras does this too, but not after Ctrl-C.
            if optimizer := proximal_optimizer(self):
                optimizer.finalize_variable_values(self.trainable_weights)

    def _fit_by(self, recipe: Recipe, given: Arguments, guarded: bool) -> Any:
        """Trains with the schedule and the choice of weights of `recipe`."""
        if not self.trainable_weights:
            return keras.callbacks.History()
        own = [Annealing()] if recipe.anneal else []
        validation = given["validation_data"]
        if validation is not None:
            best = keras.callbacks.EarlyStopping(
                patience=math.inf, restore_best_weights=True
            )
            own.append(best)
            unread = dict.fromkeys(given) | {"x": validation, "epochs": 1}
            unread["steps_per_epoch"] = given["validation_steps"]
            if isinstance(validation, tuple | list):
                unread.update(x=validation[0], y=validation[1])
            validation = self._cleaned(self._samples(unread)[0])
            if isinstance(given["validation_data"], Iterator):
                given["validation_data"] = unread["x"]
            origins = np.unique(validation.origins)
            validation = validation.in_order(origins, validation.batch_size)
        if guarded := guarded and validation is not None:
            initial = self.get_weights()
            before = self._window_losses(validation)
        history = self._fit(given, *own)
        if recipe.prune:
            prune(self)
        if guarded and not clearly_positive(
            before - self._window_losses(validation)
        ):
            self.set_weights(initial)
            if given["verbose"]:
                print(
                    "Training did not beat the initial estimate, which stays."
                )
        if validation is not None:
            warn_if_beaten(
                validation,
                lambda origins: self._outputs(validation, origins)[..., 0],
            )
        return history

    def _outputs(self, windows: Windows, origins: np.ndarray) -> np.ndarray:
        some = windows.in_order(origins, windows.batch_size)
        return self.predict(some, verbose=0)

    def _window_losses(self, windows: Windows) -> np.ndarray:
        """Returns the compiled loss on each window."""
        steps = np.arange(1, self.horizon + 1)
        targets = windows.panel.values[windows.origins[:, None] + steps]
        pair = targets[..., None], self._outputs(windows, windows.origins)
        loss = keras.losses.get(self.loss)
        losses = getattr(loss, "call", loss)(*map(keras.ops.array, pair))
        return np.reshape(losses, (len(targets), -1)).mean(axis=1)


class Annealing(keras.callbacks.Callback):
    """Warms the learning rate up and lets it decay, over all epochs.

    Between epochs the optimizer holds the peak, for files and other callbacks.
    """

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        optimizer, epochs = self.model.optimizer, self.params["epochs"]
        if not batch:
            self._peak = float(optimizer.learning_rate)
        steps = self.params["steps"] or math.inf
        done = (self._epoch + batch / steps) / epochs
        # Where the steps are not known, the rate moves by epochs.
        step = 1 / ((self.params["steps"] or 1) * epochs)
        optimizer.learning_rate = self._peak * annealed(done, step)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.model.optimizer.learning_rate = self._peak


def _bound(method: Any, *args: Any, **kwargs: Any) -> Arguments:
    """Returns all arguments of a call by name, with the defaults."""
    bound = inspect.signature(method).bind(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


def _batches(arrays: tuple) -> Iterator[tuple]:
    for start in range(0, len(arrays[1]), STITCHED_BATCH):
        yield _rows(arrays, slice(start, start + STITCHED_BATCH))


def _rows(arrays: tuple, rows: slice) -> tuple:
    return keras.tree.map_structure(
        lambda part: None if part is None else part[rows], arrays
    )


def _split_validation(given: Arguments) -> None:
    """Does Keras's `validation_split` early, so that `prepare` is blind too."""
    share, names = given["validation_split"], ("x", "y", "sample_weight")
    if share and given["y"] is not None and given["validation_data"] is None:
        arrays = tuple(given[name] for name in names)
        cut = math.floor(len(given["y"]) * (1 - share))
        given.update(zip(names, _rows(arrays, slice(cut)), strict=True))
        given["validation_data"] = _rows(arrays, slice(cut, None))
