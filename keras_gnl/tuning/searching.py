"""From a table to the best of several trials, in one call."""

import contextlib
import io
import os
import tempfile
from collections.abc import Sequence
from typing import Any

import keras_tuner
import pandas as pd
from keras_tuner.src.distribute.utils import has_chief_oracle, is_chief_oracle

from keras_gnl.checks import check_choice, check_count
from keras_gnl.data.tables import Tables
from keras_gnl.training.schedule import budget
from keras_gnl.tuning.hypermodel import GNLHyperModel
from keras_gnl.tuning.trials import Result

TUNERS = {
    "bayesian": keras_tuner.BayesianOptimization,
    "random": keras_tuner.RandomSearch,
}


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
