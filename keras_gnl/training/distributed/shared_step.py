"""A training step whose batch the replicas of a team share."""

import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from keras_gnl.data.windows import Windows
from keras_gnl.models import NetworkModel, Recipe
from keras_gnl.tensors import Tensor
from keras_gnl.training.distributed.replicas import ReplicaGroup
from keras_gnl.training.steps import Step, precision

END = -1
"""In place of a step's number, it tells the workers that training is over."""

SEED_GAP, DRAWS_A_STEP = 7919, 256
"""How far the random states of two replicas, and of two steps, lie apart."""


class SharedStep(Step):
    """Sums the replicas' gradients, and then takes the step of one device.

    A replica is a pure function of the weights, which XLA can compile. The
    optimizer sees only the sum, so its clipping and its proximal step are
    those of one device.

    Args:
        team: The replicas. The other arguments are those of `Step`.
    """

    def __init__(
        self,
        model: NetworkModel,
        recipe: Recipe,
        windows: Windows,
        num_steps: int,
        team: ReplicaGroup,
    ) -> None:
        super().__init__(model, recipe, windows, num_steps)
        self.team = team
        # Each head of each replica gets as many windows as any other.
        unit = team.size * recipe.batches_a_step
        self._shared_size = unit * math.ceil(self.size / unit)
        self._sum = tf.function(self._summed, autograph=False)
        self._apply = tf.function(
            self._applied, jit_compile=self.xla, autograph=False
        )

    def __call__(self, number: int, origins: np.ndarray) -> dict[str, float]:
        with self.team.talking():
            sums = self._exchange(number, origins)
        return {"loss": float(self._apply(sums))}

    def serve(self) -> None:
        """Takes part in the chief's steps, until it calls `end`."""
        while self._exchange(0, self.windows.origins) is not None:
            pass

    def end(self) -> None:
        """Lets the other workers return from `serve`."""
        if self.team.in_step:
            self._exchange(END, self.windows.origins)

    def _exchange(self, number: int, origins: np.ndarray) -> Tensor | None:
        """Returns the sums for the step that the chief names, if it does."""
        told = np.append(number, np.resize(origins, self._shared_size))
        if self.team.is_cluster:
            told = self.team.share(told)
        if told[0] == END:
            return None
        with self.team.talking():
            return self._sum(np.asarray(told[0]), *self.windows.cut(told[1:]))

    def _summed(self, number: Tensor, inputs: dict, targets: Tensor) -> Tensor:
        weights = self.team.chiefs(_joined(self.model.weights))
        seeds = [state.value[0] for state in self.model.random_states()]
        given = weights, seeds, number, inputs, targets
        # Traced outside the strategy, it is traced once for all replicas.
        with precision(self.model):
            replica = tf.function(
                self._replica, jit_compile=self.xla, autograph=False
            ).get_concrete_function(tf.constant(0), *given)
        return self.team.run(lambda place: replica(place, *given))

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
        model, size = self.model, self.team.size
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
