"""A model's options as a keras-tuner hypermodel, and the search over them."""

import contextlib
import io
import os
import tempfile
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import keras_tuner
import pandas as pd
from keras_tuner.src.distribute.utils import has_chief_oracle, is_chief_oracle
from keras_tuner.src.engine.tuner_utils import SaveBestEpoch

from keras_gnl.checks import check_choice, check_count
from keras_gnl.data.tables import Tables
from keras_gnl.forecaster import Forecaster
from keras_gnl.models import NetworkModel
from keras_gnl.optimizers.methods import METHODS
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.schedule import budget
from keras_gnl.training.trainer import Trainer
from keras_gnl.tuning import trials
from keras_gnl.tuning.trials import Result

GROUPS = {
    "beta": ("beta",),
    "method": ("method",),
    "sizes": ("units", "channels"),
    "slope": ("negative_slope",),
    "learning_rate": ("learning_rate",),
}
"""What can be varied, with the endings of the options that each covers."""

RATE_FACTOR = "rate_factor"
"""The learning rate over the usual one, which differs from method to method."""

TUNERS = {
    "bayesian": keras_tuner.BayesianOptimization,
    "random": keras_tuner.RandomSearch,
}


class GNLHyperModel(keras_tuner.HyperModel):
    """Lets any keras-tuner tuner choose a model's options for a table.

    Each trial is fitted as `Forecaster.fit` would fit it. The objective is
    `"val_loss"`: the model's loss on the validation rows, with no penalty.

    Args:
        table: The series, as for `Forecaster.fit`.
        vary: Any of `"beta"`, `"method"`, `"sizes"`, `"slope"` and
            `"learning_rate"`. By default it is `beta` or, for a model without
            one, the sizes and the learning rate. An option that is given a
            value is not varied.
        beta_range: The least and the largest `beta`, searched on a log scale.
            By default the model chooses them.
        **arguments: Those of `Forecaster`, such as `horizon` and `model`, and
            `adjacency`, `static`, `past` and `future`.

    Attributes:
        varied: The names of the options that are varied.
        fingerprint: A digest of the data, the settings and the search space.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.figure_one().table
    >>> hypermodel = GNLHyperModel(table, ["beta", "slope"], model="gnl_paper")
    >>> tuner = keras_tuner.RandomSearch(hypermodel, "val_loss", max_trials=5)
    >>> [option.name for option in tuner.oracle.get_space().space]
    ['fingerprint', 'beta', 'negative_slope']
    """

    def __init__(
        self,
        table: Tables,
        vary: str | Sequence[str] | None = None,
        beta_range: Sequence[float] | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__()
        self._data = data = trials.as_data(table, arguments)
        self._usual = usual = data.prepared_model()
        free = {
            name: getattr(usual, name)
            for name in usual.option_names
            if name not in arguments
        }
        self.varied = _varied_options(vary, free)
        recipe = usual.recipe(data.training)
        self._betas = trials.beta_limits(beta_range, recipe)
        self.fingerprint = data.digest(sorted(self.varied), self._betas)

    def build(self, hp: keras_tuner.HyperParameters) -> NetworkModel:
        """Returns the prepared and compiled model that `hp` describes."""
        if hp.Fixed("fingerprint", self.fingerprint) != self.fingerprint:
            raise keras_tuner.errors.FatalValueError(
                "This project's trials were made on other data or settings. "
                "Pass the tuner `project_name=hypermodel.fingerprint`."
            )
        options = {name: self._draw(hp, name) for name in self.varied}
        factor = options.pop("learning_rate", None)
        model: Any = self._data.prepared_model(**options)
        recipe = model.training_recipe(self._data.training)
        if factor is not None:
            model.learning_rate = factor * float(recipe.optimizer.learning_rate)
            recipe = model.training_recipe(self._data.training)
        model.compile(recipe.optimizer, recipe.loss)
        return model

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: NetworkModel,
        *,
        epochs: int | None = None,
        initial_epoch: int = 0,
        max_minutes: float | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        verbose: str | int = "auto",
        progress: str = "",
    ) -> dict[str, float]:
        """Runs one trial. `tuner.search` passes its arguments on to this.

        Args:
            hp: The trial's hyperparameters.
            model: From `build`.
            epochs: Passes over the training windows, at most. By default, as
                many as `Forecaster` makes. Hyperband sets it.
            initial_epoch: Passes that Hyperband has made already.
            max_minutes: Time for each trial.
            callbacks: Keras callbacks, as for `Forecaster.fit`.
            verbose: Read by the tuner, for its own display.
            progress: If given, the title of a progress bar for each trial.

        Returns:
            The scores that `Result` describes, and any varied learning rate.
        """
        deadline = time.monotonic() + budget(max_minutes)
        trainer = Trainer(self._data, self._data.predictor(model))
        num_steps = trainer.num_steps(epochs and max(1, epochs - initial_epoch))
        # The tuner must keep the weights that are left at the end, which may be
        # the initial estimate and so those of no epoch.
        savers = [c for c in callbacks if isinstance(c, SaveBestEpoch)]
        others = [c for c in callbacks if c not in savers]
        with ProgressBar(bool(progress)) as bar:
            outcome = trainer.train(num_steps, deadline, others, bar)
            scores = trials.scores(trainer, outcome)
            trainer.end_progress(bar, progress, outcome)
        trainer.renew_recipe()
        keras.callbacks.CallbackList(savers, model=model).on_epoch_end(
            0, scores
        )
        if "learning_rate" in self.varied:
            scores["learning_rate"] = model.get_config()["learning_rate"]
        return scores

    def forecaster(self, model: NetworkModel) -> Forecaster:
        """Returns a model from `tuner.get_best_models` as a `Forecaster`."""
        options = {name: getattr(model, name) for name in self.varied}
        return trials.as_forecaster(self._data, model, **options)

    def _draw(self, hp: keras_tuner.HyperParameters, name: str) -> Any:
        """Declares one option, and returns its value or its `RATE_FACTOR`."""
        if name == "beta":
            low, high = self._betas
            middle = (low * high) ** 0.5
            return hp.Float(name, low, high, sampling="log", default=middle)
        if name == "learning_rate":
            return hp.Float(RATE_FACTOR, 0.1, 10.0, sampling="log", default=1.0)
        if name == "negative_slope":
            return hp.Float(name, 0.0, 0.9)
        value = getattr(self._usual, name)
        if name == "method":
            return hp.Choice(name, METHODS, default=value)
        sizes = sorted({max(1, value // 2), value, 2 * value})
        return hp.Choice(name, sizes, default=value)


def _varied_options(
    vary: str | Sequence[str] | None, free: Mapping[str, Any]
) -> list[str]:
    """Returns those of the `free` options that `vary` asks for."""

    def covered(group: str) -> list[str]:
        endings = GROUPS[check_choice("vary", group, GROUPS)]
        if group == "sizes":
            return [
                name for name in free if name.endswith(endings) and free[name]
            ]
        return [name for name in free if name in endings]

    if vary is None:
        return covered("beta") or covered("sizes") + covered("learning_rate")
    groups = [vary] if isinstance(vary, str) else list(dict.fromkeys(vary))
    for group in groups:
        if not covered(group):
            warnings.warn(
                f"{group!r} is not varied: the model has no such option, or "
                "it was given a value.",
                stacklevel=2,
            )
    return [name for group in groups for name in covered(group)]


def search(
    table: Tables,
    num_trials: int = 10,
    vary: str | Sequence[str] | None = None,
    beta_range: Sequence[float] | None = None,
    tuner: str = "bayesian",
    directory: str | os.PathLike[str] | None = None,
    epochs: int | None = None,
    max_minutes: float | None = None,
    verbose: str | int = "auto",
    **arguments: Any,
) -> Result | None:
    """Returns the best forecaster and the trials, the best one first.

    Each trial is a whole fit. Besides the columns that `Result` describes,
    the table has `trial`, and `error`, which says why a trial failed.

    Under keras-tuner's `KERASTUNER_*` variables, the chief returns the result
    and each worker returns `None`.

    Args:
        table: The series, as for `Forecaster.fit`.
        num_trials: Trials in all, those already in `directory` included.
        vary: As for `GNLHyperModel`.
        beta_range: As for `GNLHyperModel`.
        tuner: `"bayesian"` or `"random"`.
        directory: Where the trials are kept, so that the same call resumes
            them. Other data or settings get another subfolder.
        epochs: Passes over the training windows in each trial, at most.
        max_minutes: Time for all the trials, in equal shares.
        verbose: 0 prints nothing; otherwise progress goes to stderr.
        **arguments: As for `GNLHyperModel`.

    Raises:
        ValueError: If every trial failed.
    """
    kind = TUNERS[check_choice("tuner", tuner, TUNERS)]
    minutes = budget(max_minutes) / 60 / check_count("num_trials", num_trials)
    if epochs is not None:
        check_count("epochs", epochs)
    if has_chief_oracle() and directory is None:
        raise ValueError("A chief and its workers need one shared `directory`.")
    hypermodel = GNLHyperModel(table, vary, beta_range, **arguments)
    with tempfile.TemporaryDirectory() as scratch:
        # keras-tuner announces a resumed search on standard output.
        with contextlib.redirect_stdout(io.StringIO()):
            searcher = kind(
                hypermodel,
                objective="val_loss",
                max_trials=num_trials if hypermodel.varied else 1,
                # It takes a seed of 0 for none.
                seed=arguments.get("seed", 0) + 1,
                max_consecutive_failed_trials=num_trials + 1,
                directory=directory or scratch,
                project_name=f"{hypermodel.fingerprint}-{tuner}-{epochs or 0}",
            )
        searcher.search(
            epochs=epochs,
            max_minutes=None if max_minutes is None else minutes,
            verbose=0,
            progress="Trial done" if verbose else "",
        )
        if has_chief_oracle() and not is_chief_oracle():
            return None
        # A chief's last record still lists its last trial as running.
        searcher.save()
        frame = _frame(searcher.oracle)
        return Result(
            hypermodel.forecaster(searcher.get_best_models()[0]), frame
        )


def _frame(oracle: keras_tuner.Oracle) -> pd.DataFrame:
    rows = []
    for trial in oracle.trials.values():
        row = {"trial": int(trial.trial_id), **trial.hyperparameters.values}
        for name in trial.metrics.metrics:
            row[name] = trial.metrics.get_last_value(name)
        failure = (trial.message or "").strip().rpartition("\n")[2]
        done = trial.status == "COMPLETED"
        rows.append({**row, "error": "" if done else failure or trial.status})
    frame = pd.DataFrame(rows).drop(columns="fingerprint")
    errors = frame.pop("error")
    if (errors != "").all():
        raise ValueError(
            f"All {len(frame)} trials failed. The last: {errors.iloc[-1]}"
        )
    kinds = {"trained": "boolean", "edges": "Int64"}
    frame = frame.astype({k: v for k, v in kinds.items() if k in frame})
    return frame.assign(error=errors).sort_values(
        "val_loss", kind="stable", ignore_index=True
    )
