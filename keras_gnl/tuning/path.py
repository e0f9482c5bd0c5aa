"""One training that moves from a small `beta` to a large one."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.checks import check_count
from keras_gnl.data.tables import Tables
from keras_gnl.optimizers import ProximalOptimizer
from keras_gnl.training.fitting import end_progress, progress_bar
from keras_gnl.training.trainer import Trainer
from keras_gnl.tuning import trials

WARM_SHARE = 0.2
"""The steps at each further `beta`, as a share of a whole training."""


def beta_path(
    table: Tables,
    num_trials: int = 10,
    beta_range: Sequence[float] | None = None,
    epochs: int | None = None,
    max_minutes: float | None = None,
    verbose: str | int = "auto",
    **arguments: Any,
) -> trials.Result:
    """Returns the best forecaster and the trials, in order of `beta`.

    The least `beta` gets a whole training. Each further one goes on from the
    weights before it, for a fifth of the steps. The path runs upwards because
    a network whose weights are all zero has no gradient to leave by.

    Whatever `prepare` fits by `beta`, such as the default model's linear
    start, is fitted anew at each one, and stands unless training beats it.

    Args:
        table: The series, as for `Forecaster.fit`.
        num_trials: Values of `beta`, evenly spaced on a log scale.
        beta_range: The least and the largest. By default the model chooses.
        epochs: Passes over the training windows in a whole training, at most.
        max_minutes: Time for the whole path.
        verbose: 0 prints nothing; otherwise progress goes to stderr.
        **arguments: Those of `Forecaster`, such as `horizon` and `model`, and
            `adjacency`, `static`, `past` and `future`.
    """
    deadline = time.monotonic() + trials.budget(max_minutes)
    check_count("num_trials", num_trials, 2)
    if "beta" in arguments:
        raise ValueError("A path varies `beta`. Give `beta_range` instead.")
    # This also refuses a model that has no `beta`.
    problem = trials.as_problem(table, {**arguments, "beta": 0.0})
    del problem.settings["options"]["beta"]
    trainer = problem.trainer(problem.prepared_model())
    model = trainer.model
    betas = np.geomspace(
        *trials.beta_limits(beta_range, trainer.recipe), num_trials
    )
    whole = trainer.num_steps(epochs)
    steps = [whole, *[math.ceil(WARM_SHARE * whole)] * (num_trials - 1)]

    rows: list[dict[str, float]] = []
    start, reached = model.get_weights(), None
    for number, beta in enumerate(betas.tolist()):
        with progress_bar(bool(verbose)) as bar:
            model.set_weights(start)
            _set_beta(trainer, beta)
            model.prepare(problem.training, *problem.hints)
            earlier, start = start, model.get_weights()
            now, share = time.monotonic(), steps[number] / sum(steps[number:])
            outcome = trainer.train(
                steps[number],
                now + share * (deadline - now),
                [],
                bar,
                warm=reached and _carried_over(reached, earlier, start),
            )
            rows.append({"beta": beta, **trials.scores(trainer, outcome)})
            end_progress(bar, f"beta={beta:.3g}", model, outcome)
        reached = outcome.reached
        if min(rows, key=lambda row: row["val_loss"]) is rows[-1]:
            best_beta, best = beta, model.get_weights()
    _set_beta(trainer, best_beta)
    model.set_weights(best)
    forecaster = trials.as_forecaster(problem.trainer(model, beta=best_beta))
    return trials.Result(forecaster, pd.DataFrame(rows))


def _set_beta(trainer: Trainer, beta: float) -> None:
    """Keeps the optimizer, and so the compiled step, where that can be done."""
    model: Any = trainer.model
    optimizer, model.beta = trainer.recipe.optimizer, beta
    if isinstance(optimizer, ProximalOptimizer) and optimizer.beta:
        optimizer.beta = beta
    else:
        trainer.renew_recipe()


def _carried_over(
    reached: list[np.ndarray], old: list[np.ndarray], new: list[np.ndarray]
) -> list[np.ndarray]:
    """Returns the trained weights, but the new start's where it changed."""
    return [
        trained if np.array_equal(before, after) else after
        for trained, before, after in zip(reached, old, new, strict=True)
    ]
