"""What a search and a path share: their input, their scores, their result."""

import math
from typing import Any, NamedTuple

import pandas as pd

from keras_gnl.callbacks import sparsity
from keras_gnl.checks import check_number
from keras_gnl.forecaster import Forecaster
from keras_gnl.models import NetworkModel, Recipe
from keras_gnl.training.data import TrainingData
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.trainer import Outcome, Trainer
from keras_gnl.training.updating import conclude

DATA_NAMES = ("past", "future", "adjacency", "static")
DEFAULT_BETA_RANGE = (1e-6, 1e-2)


class Result(NamedTuple):
    """The outcome of a search or a path.

    Attributes:
        forecaster: The trial with the least `val_loss`, which has then learned
            from the validation rows too.
        trials: One row for each trial: its options; `val_loss`, the model's
            own loss on the validation rows, with no penalty; `trained`, which
            is false where the initial estimate was kept; and `zero_share` and
            `edges`, where the model has them.
    """

    forecaster: Forecaster
    trials: pd.DataFrame


def as_data(table: Any, arguments: dict[str, Any]) -> TrainingData:
    """Sorts `arguments` into `Forecaster`'s own and those of its `fit`."""
    settings = dict(arguments)
    data = {name: settings.pop(name, None) for name in DATA_NAMES}
    return TrainingData(Forecaster(**settings).settings, table, **data)


def as_forecaster(
    data: TrainingData, model: NetworkModel, **options: Any
) -> Forecaster:
    """Ends the fit of a trained model that has these `options`."""
    trainer = Trainer(data, data.predictor(model, **options))
    with ProgressBar(False) as bar:
        predictor = conclude(trainer, data, trainer.num_steps(), math.inf, bar)
    return Forecaster.from_predictor(predictor)


def scores(trainer: Trainer, outcome: Outcome) -> dict[str, float]:
    """Returns a trial's results. One that Ctrl-C cut short has none."""
    if outcome.interrupted:
        raise KeyboardInterrupt
    return {
        "val_loss": outcome.val_loss,
        "trained": outcome.trained,
        **sparsity(trainer.model),
    }


def beta_limits(given: Any, recipe: Recipe) -> tuple[float, float]:
    """Returns the range that the user gave, or else the model's."""
    if given is None:
        return recipe.beta_range or DEFAULT_BETA_RANGE
    limits = [check_number("beta_range", value) for value in given]
    if len(limits) != 2 or not 0 < limits[0] < limits[1]:
        raise ValueError(
            "`beta_range` must be two positive numbers, the smaller first. "
            f"Received: beta_range={given!r}"
        )
    return limits[0], limits[1]
