"""A whole fit: prepares or resumes, trains, and learns the last rows."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import keras

from keras_gnl.cleaning.panels import summary
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.recipe import granted
from keras_gnl.models.verdicts import warn_if_beaten
from keras_gnl.training.checkpoints import Checkpoint, as_predictor
from keras_gnl.training.data import TrainingData
from keras_gnl.training.distributed.cluster import rank
from keras_gnl.training.progress import ProgressBar
from keras_gnl.training.trainer import Trainer
from keras_gnl.training.updating import conclude

LAST_SHARE = 0.1
"""The share of a limited time that is kept for the validation rows, if that is
more than the initial estimate took."""

REFIT_SHARE = 0.6
"""A hurried refit takes at most this share of the initial estimate's time."""


def fit_predictor(
    data: TrainingData,
    seconds: float,
    callbacks: Sequence[keras.callbacks.Callback],
    verbose: bool,
    checkpoint: Checkpoint | None,
) -> tuple[Predictor, bool]:
    """Returns the fitted predictor, and whether this process is the chief.

    It takes about that many `seconds`, besides the wait for other workers.
    """

    def fit(make_trainer: Callable[..., Trainer]) -> Predictor:
        spent = checkpoint.open(data.digest()) if checkpoint else 0
        began = time.monotonic()
        deadline = began + seconds - spent
        if verbose and len(data.set_aside):
            print(summary(data.set_aside), file=sys.stderr)
        with ProgressBar(verbose, seconds - spent).ticking() as bar:
            if checkpoint and checkpoint.found:
                bar.set_description("Resuming")
                predictor = as_predictor(checkpoint.found)
            else:
                predictor = data.predictor(data.prepared_model(seconds))
            trainer = make_trainer(data, predictor)
            if not seconds and trainer.recipe.fitted_start:
                # The estimate alone must not depend on the clock.
                trainer.max_windows = len(data.windows.origins)
            now = time.monotonic()
            prepared = now - began
            stop = now + (1 - LAST_SHARE) * (deadline - now)
            stop = min(stop, deadline - prepared)
            outcome = trainer.train(
                trainer.num_steps(),
                stop,
                callbacks,
                bar,
                checkpoint=checkpoint,
                probe=not callbacks,
            )
            warn_if_beaten(
                data.validation,
                partial(predictor.forecast_array, data.validation.panel),
            )
            steps = 0 if outcome.interrupted else outcome.num_steps
            refit_by = began + granted(seconds) - REFIT_SHARE * prepared
            predictor = conclude(trainer, data, steps, deadline, bar, refit_by)
            trainer.end_progress(bar, "Fitted", outcome)
        return predictor

    if keras.backend.backend() == "tensorflow":
        from keras_gnl.training.distributed.replicas import replica_group
        from keras_gnl.training.distributed.trainer import fit_together

        with replica_group() as group:
            if group:
                return fit_together(group, data, fit), group.is_chief
    elif rank() is not None:
        raise ValueError(
            "TF_CONFIG names a cluster, which needs KERAS_BACKEND=tensorflow."
        )
    return fit(Trainer), True
