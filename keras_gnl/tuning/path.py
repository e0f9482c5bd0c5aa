"""One training that moves from a small `beta` to a large one, and its plot."""

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_gnl.checks import check_count
from keras_gnl.data.tables import Tables
from keras_gnl.optimizers import ProximalOptimizer
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.schedule import budget
from keras_gnl.training.trainer import Trainer
from keras_gnl.tuning import trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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

    Whatever `prepare` fits by `beta`, such as the default model's initial
    estimate, is fitted anew at each one, and is kept unless training beats it.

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
    deadline = time.monotonic() + budget(max_minutes)
    check_count("num_trials", num_trials, 2)
    if "beta" in arguments:
        raise ValueError("A path varies `beta`. Give `beta_range` instead.")
    # This also refuses a model that has no `beta`.
    data = trials.as_data(table, {**arguments, "beta": 0.0})
    del data.settings["options"]["beta"]
    trainer = Trainer(data, data.predictor(data.prepared_model()))
    model = trainer.model
    betas = np.geomspace(
        *trials.beta_limits(beta_range, trainer.recipe), num_trials
    )
    whole = trainer.num_steps(epochs)
    steps = [whole, *[math.ceil(WARM_SHARE * whole)] * (num_trials - 1)]

    rows: list[dict[str, float]] = []
    initial, reached = model.get_weights(), None
    for number, beta in enumerate(betas.tolist()):
        with ProgressBar(bool(verbose)) as bar:
            model.set_weights(initial)
            _set_beta(trainer, beta)
            model.prepare(data.training, *data.hints)
            earlier, initial = initial, model.get_weights()
            now, share = time.monotonic(), steps[number] / sum(steps[number:])
            outcome = trainer.train(
                steps[number],
                now + share * (deadline - now),
                [],
                bar,
                warm=reached and _carried_over(reached, earlier, initial),
            )
            rows.append({"beta": beta, **trials.scores(trainer, outcome)})
            trainer.end_progress(bar, f"beta={beta:.3g}", outcome)
        reached = outcome.reached
        if min(rows, key=lambda row: row["val_loss"]) is rows[-1]:
            best_beta, best = beta, model.get_weights()
    _set_beta(trainer, best_beta)
    model.set_weights(best)
    forecaster = trials.as_forecaster(data, model, beta=best_beta)
    return trials.Result(forecaster, pd.DataFrame(rows))


def plot_path(trials: pd.DataFrame) -> "Figure":
    """Draws validation loss, edges and zeros against `beta`.

    Args:
        trials: From `beta_path`, or from a `search` that varied `beta`.
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    if "beta" not in trials:
        raise ValueError("These trials did not vary `beta`.")
    labels = {
        "val_loss": "validation loss",
        "edges": "edges",
        "zero_share": "share of zeros",
    }
    shown = [name for name in labels if name in trials]
    rows = trials.dropna(subset="val_loss").sort_values("beta")
    best = rows["beta"].iloc[rows["val_loss"].argmin()]
    figure = Figure((6, 0.6 + 1.5 * len(shown)), layout="constrained")
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(panels, shown, strict=True):
        axes.semilogx(rows["beta"], rows[name].astype(float), marker="o")
        axes.axvline(best, color="grey", linestyle="--")
        axes.set_ylabel(labels[name])
    panels[0].set_title(f"Least validation loss at β = {best:.3g}")
    panels[-1].set_xlabel("β")
    panels[-1].minorticks_off()
    narrow = rows["beta"].max() < 100 * rows["beta"].min()
    ticks = LogLocator(subs=(1, 2, 5) if narrow else (1,))
    panels[-1].xaxis.set(major_locator=ticks, major_formatter="{x:g}")
    return figure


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
    """Returns the trained weights, but the new estimate's where it changed."""
    return [
        trained if np.array_equal(before, after) else after
        for trained, before, after in zip(reached, old, new, strict=True)
    ]
