"""What the chief and the other workers do in a fit on several replicas."""

import functools
import math
import signal
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import keras_gnl
from keras_gnl.inference.predictor import Predictor
from keras_gnl.tensors import Tensor
from keras_gnl.training.checkpoints import as_predictor, as_state
from keras_gnl.training.data import TrainingData
from keras_gnl.training.devices import precision
from keras_gnl.training.distributed.replicas import ReplicaGroup, on_ctrl_c
from keras_gnl.training.trainer import Trainer

END = -1
"""In place of a step's number, it tells the workers that training is over."""

SEED_GAP, DRAWS_A_STEP = 7919, 256
"""How far the random states of two replicas, and of two steps, lie apart."""


def fit_together(
    group: ReplicaGroup, data: TrainingData, fit: Callable[..., Predictor]
) -> Predictor:
    """Runs `fit(make_trainer)` on the chief; every worker gets its result."""
    # Larger batches, and so fewer steps, leave no replica idle.
    windows = data.training
    windows.batch_size = group.size * math.ceil(windows.batch_size / group.size)
    make_trainer = functools.partial(DistributedTrainer, group)
    if group.is_cluster:
        group.check_same(
            {
                "versions of keras-gnl": keras_gnl.__version__,
                "settings": data.settings,
                "tables, covariates or hints": data.digest(),
            }
        )
    if not group.is_chief:
        with on_ctrl_c(signal.SIG_IGN):
            while (told := group.receive())["task"] == "train":
                make_trainer(data, as_predictor(told)).serve()
            if told["task"] == "fail":
                raise ValueError(f"The chief's fit ended with {told['cause']}")
            return as_predictor(told)
    try:
        predictor = fit(make_trainer)
    except BaseException as error:
        if group.is_cluster and group.in_sync:
            group.send({"task": "fail", "cause": repr(error)})
        raise
    if group.is_cluster:
        group.send({"task": "keep", **as_state(predictor)})
    return predictor


class DistributedTrainer(Trainer):
    """Sums the replicas' gradients, and then takes the step of one device.

    A replica is a pure function of the weights, which XLA can compile. The
    optimizer sees only the sum, so its clipping and its proximal step are
    those of one device.
    """

    def __init__(
        self, group: ReplicaGroup, data: TrainingData, predictor: Predictor
    ) -> None:
        super().__init__(data, predictor)
        self.group, self.xla = group, self.suits_xla(self.num_steps())
        # Each head of each replica gets as many windows as any other.
        unit = group.size * self.recipe.batches_a_step
        self._shared_size = unit * math.ceil(self.step_size / unit)
        self._sum = tf.function(self._summed, autograph=False)
        self._apply = tf.function(
            self._applied, jit_compile=self.xla, autograph=False
        )

    def optimize(self, *arguments: Any, **named: Any) -> None:
        """Runs the loop on the chief, while the other workers `serve`."""
        if self.group.is_cluster:
            self.group.send({"task": "train", **as_state(self.predictor)})
        try:
            super().optimize(*arguments, **named)
        finally:
            if self.group.in_sync:
                self._exchange(END, self.training.origins)

    def train_step(self, number: int, origins: np.ndarray) -> dict[str, float]:
        with self.group.communicating():
            sums = self._exchange(number, origins)
        return {"loss": float(self._apply(sums))}

    def serve(self) -> None:
        """Takes part in the chief's steps, until its loop has ended."""
        while self._exchange(0, self.training.origins) is not None:
            pass

    def _exchange(self, number: int, origins: np.ndarray) -> Tensor | None:
        """Returns the sums for the step that the chief names, if it does."""
        told = np.append(number, np.resize(origins, self._shared_size))
        if self.group.is_cluster:
            told = self.group.broadcast_ints(told)
        if told[0] == END:
            return None
        with self.group.communicating():
            batch = self.training.cut(told[1:])
            return self._sum(np.asarray(told[0]), *batch)

    def _summed(self, number: Tensor, inputs: dict, targets: Tensor) -> Tensor:
        weights = self.group.broadcast(_joined(self.model.weights))
        seeds = [state.value[0] for state in self.model.random_states()]
        given = weights, seeds, number, inputs, targets
        # Traced outside the strategy, it is traced once for all replicas.
        with precision(self.model):
            replica = tf.function(
                self._replica, jit_compile=self.xla, autograph=False
            ).get_concrete_function(tf.constant(0), *given)
        return self.group.all_reduce(lambda place: replica(place, *given))

    def _replica(
        self,
        place: Tensor,
        weights: Tensor,
        seeds: list[Tensor],
        number: Tensor,
        inputs: dict[str, Tensor],
        targets: Tensor,
    ) -> Tensor:
        """Returns one replica's part of the loss, gradients and statistics."""
        model, size = self.model, self.group.size
        values = _split(weights, model.weights)
        states = [
            tf.stack(
                [
                    seed + SEED_GAP * tf.cast(place, seed.dtype),
                    DRAWS_A_STEP * tf.cast(number, seed.dtype),
                ]
            )
            for seed in seeds
        ]
        held = list(zip(model.weights, values, strict=True))
        inputs, targets, portion = _shard(inputs, targets, place, size)
        with (
            tf.GradientTape() as tape,
            keras.StatelessScope(
                [*held, *zip(model.random_states(), states, strict=True)],
                collect_losses=True,
            ) as scope,
        ):
            trained = [value for weight, value in held if weight.trainable]
            tape.watch(trained)
            outputs = model(inputs, training=True)
            loss = model.compute_loss(inputs, targets, outputs, portion)
        self._moved, gradients = _where_given(
            model.trainable_weights, tape.gradient(loss, trained)
        )
        # Such as the running means of batch normalisation.
        self._renewed, statistics = _where_given(
            model.weights,
            [
                None if (new := scope.get_current_value(weight)) is old else new
                for weight, old in held
            ],
        )
        return _joined([loss, *gradients, *statistics]) / size

    def _applied(self, sums: Tensor) -> Tensor:
        parts = _split(sums[1:], [*self._moved, *self._renewed])
        count = len(self._moved)
        self.recipe.optimizer.apply(parts[:count], self._moved)
        for weight, value in zip(self._renewed, parts[count:], strict=True):
            weight.assign(value)
        return sums[0]


def _shard(
    inputs: dict[str, Tensor], targets: Tensor, place: Tensor, size: int
) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """Returns every `size`-th window from `place` on, and their weights.

    A loss is a mean over what was observed. Weighted by its replica's portion
    of that, it counts as if it were divided by the count of the whole batch.
    `inputs["portions"]` does the same for a loss on the last row, and is for
    the nodes that were observed both there and 0, 1, ... rows before.
    """
    rows = tf.range(0, targets.shape[0], size) + place

    def portions(missing: Tensor, axes: tuple[int, ...]) -> Tensor:
        observed = tf.cast(~missing, "float32")
        return tf.math.divide_no_nan(
            size * tf.reduce_sum(tf.gather(observed, rows), axes),
            tf.reduce_sum(observed, axes),
        )

    gaps = tf.math.is_nan(inputs["values"][:, ::-1, :, 0])
    own = {name: tf.gather(part, rows) for name, part in inputs.items()}
    own["portions"] = portions(gaps | gaps[:, :1], (0, 2))
    portion = portions(tf.math.is_nan(targets), (0, 1, 2, 3))
    return own, tf.gather(targets, rows), tf.fill(rows.shape, portion)


def _where_given(
    weights: Sequence[keras.Variable], values: Sequence[Tensor | None]
) -> tuple[list[keras.Variable], list[Tensor]]:
    kept = [n for n, value in enumerate(values) if value is not None]
    return [weights[n] for n in kept], [values[n] for n in kept]


def _joined(parts: Sequence[Tensor]) -> Tensor:
    """Returns one vector, since each exchange between workers has a delay."""
    return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)


def _split(vector: Tensor, weights: Sequence[keras.Variable]) -> list[Tensor]:
    parts = tf.split(vector, [math.prod(weight.shape) for weight in weights])
    return [
        tf.reshape(part, weight.shape)
        for part, weight in zip(parts, weights, strict=True)
    ]
