"""What the chief does in a fit, and what the other workers do meanwhile."""

import contextlib
import math
import signal
from collections.abc import Callable, Iterator

import keras_gnl
from keras_gnl.inference.predictor import Predictor
from keras_gnl.training.data import TrainingData
from keras_gnl.training.distributed.replicas import ReplicaGroup, on_ctrl_c
from keras_gnl.training.distributed.shared_step import SharedStep
from keras_gnl.training.fitting import Sharing
from keras_gnl.training.packing import as_predictor, as_state
from keras_gnl.training.trainer import Trainer


def fit_together(
    team: ReplicaGroup,
    problem: TrainingData,
    fit: Callable[[Sharing], Predictor],
) -> Predictor:
    """Runs `fit` on the chief, and returns its result on every worker."""
    # Larger batches, and so fewer steps, leave no replica idle.
    windows = problem.training
    windows.batch_size = team.size * math.ceil(windows.batch_size / team.size)

    def tell(task: str, predictor: Predictor) -> None:
        if team.is_cluster:
            team.send({"task": task, **as_state(predictor)})

    @contextlib.contextmanager
    def sharing(trainer: Trainer) -> Iterator[None]:
        trainer.step = step = _shared_step(team, trainer)
        tell("train", trainer.predictor)
        try:
            yield
        finally:
            step.end()

    if team.is_cluster:
        team.check_same(
            {
                "versions of keras-gnl": keras_gnl.__version__,
                "settings": problem.settings,
                "tables, covariates or hints": problem.digest(),
            }
        )
    if not team.is_chief:
        with on_ctrl_c(signal.SIG_IGN):
            return _follow(team, problem)
    try:
        predictor = fit(sharing)
    except BaseException as error:
        if team.is_cluster and team.in_step:
            team.send({"task": "fail", "cause": repr(error)})
        raise
    tell("keep", predictor)
    return predictor


def _follow(team: ReplicaGroup, problem: TrainingData) -> Predictor:
    while (told := team.receive())["task"] == "train":
        trainer = Trainer(
            as_predictor(told), problem.training, problem.validation
        )
        _shared_step(team, trainer).serve()
    if told["task"] == "fail":
        raise ValueError(f"The chief's fit ended with {told['cause']}")
    return as_predictor(told)


def _shared_step(team: ReplicaGroup, trainer: Trainer) -> SharedStep:
    sizes = trainer.training, trainer.num_steps()
    return SharedStep(trainer.model, trainer.recipe, *sizes, team)
