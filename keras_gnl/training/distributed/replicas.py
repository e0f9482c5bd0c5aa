"""The replicas of a strategy, and how their workers talk to each other."""

import contextlib
import functools
import io
import json
import signal
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_gnl.tensors import Tensor
from keras_gnl.training.checkpoints import State, read_state, write_state
from keras_gnl.training.distributed.cluster import WorkerLostError, rank

STRATEGIES = (
    tf.distribute.MirroredStrategy,
    tf.distribute.MultiWorkerMirroredStrategy,
    tf.distribute.OneDeviceStrategy,
)
LOST_WORKER_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)
"""The ways in which TensorFlow reports that another worker has gone."""


class ReplicaGroup:
    """The replicas of `strategy`. All workers must make the same calls.

    Attributes:
        size: Replicas on all workers together.
        is_cluster: Whether some of them are in other processes.
        in_sync: False after a failed exchange, which no other may follow.
    """

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.size = strategy.num_replicas_in_sync
        self.is_cluster = self.size > len(strategy.extended.worker_devices)
        self.is_chief = (
            not self.is_cluster or strategy.extended.should_checkpoint
        )
        self.in_sync = True
        self._traced_broadcast = tf.function(
            self.broadcast, [tf.TensorSpec([None], "int64")], autograph=False
        )

    def all_reduce(self, replica: Callable[[Tensor], Tensor]) -> Tensor:
        """Returns the sum of what `replica` returns for each one's number."""

        def summed() -> Tensor:
            context = tf.distribute.get_replica_context()
            own = replica(tf.cast(context.replica_id_in_sync_group, "int32"))
            return context.all_reduce("SUM", own)

        sums = self.strategy.run(summed)
        return self.strategy.experimental_local_results(sums)[0]

    def broadcast(self, values: Tensor) -> Tensor:
        """Returns the chief's `values`, for which others pass any so shaped."""
        if not self.is_cluster:
            return values
        return self.all_reduce(
            lambda number: tf.where(number == 0, values, tf.zeros_like(values))
        )

    def broadcast_ints(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """As `broadcast`, for whole numbers and outside a traced function."""
        with self.communicating():
            return self._traced_broadcast(np.asarray(numbers, "int64")).numpy()

    def send(self, state: State) -> None:
        """Passes `state` from the chief to the others, which `receive` it."""
        file = io.BytesIO()
        write_state(file, state)
        data = file.getvalue()
        padded = data + bytes(-len(data) % 8)
        with self.communicating():
            self.broadcast_ints([len(data)])
            self.broadcast_ints(np.frombuffer(padded, "int64"))

    def receive(self) -> State:
        """Waits for what the chief sends."""
        (size,) = self.broadcast_ints([0])
        padded = self.broadcast_ints(np.zeros((size + 7) // 8, "int64"))
        return read_state(io.BytesIO(padded.tobytes()[:size]))

    def check_same(self, facts: State) -> None:
        """Raises on every worker unless all of them pass the same `facts`."""
        texts = [json.dumps(fact, sort_keys=True) for fact in facts.values()]
        own = np.array([zlib.crc32(text.encode()) for text in texts])
        with self.communicating():
            differs = (self.broadcast_ints(own) != own).astype("int64")
            counts = tf.function(
                lambda: self.all_reduce(lambda _: tf.constant(differs)),
                autograph=False,
            ).get_concrete_function()()
        for name, count in zip(facts, counts.numpy(), strict=True):
            if count:
                raise ValueError(
                    f"The workers have different {name}. Give each the same."
                )

    @contextlib.contextmanager
    def communicating(self) -> Iterator[None]:
        """Holds Ctrl-C back, which would put the workers out of sync."""
        pressed: list[int] = []
        try:
            with on_ctrl_c(lambda number, frame: pressed.append(number)):
                yield
        except Exception as error:
            self.in_sync = False
            if self.is_cluster and isinstance(error, LOST_WORKER_ERRORS):
                raise WorkerLostError(
                    "A worker of the cluster has gone. Start all of them again."
                ) from error
            raise
        if pressed:
            signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def replica_group() -> Iterator[ReplicaGroup | None]:
    """Yields the group that the scope, `TF_CONFIG` or several GPUs call for.

    The block runs outside any scope, so that the model has plain variables.
    """
    if tf.distribute.has_strategy():
        strategy = tf.distribute.get_strategy()
        if not isinstance(strategy, STRATEGIES):
            raise ValueError(
                "`fit` takes the scope of a mirrored strategy or of one "
                f"device. Received: {type(strategy).__name__}"
            )
        # A scope belongs to the default graph, even when nothing is traced.
        with (
            tf.Graph().as_default(),
            tf.__internal__.eager_context.eager_mode(),
        ):
            yield ReplicaGroup(strategy)
    elif rank() is not None:
        yield ReplicaGroup(_joined())
    elif len(tf.config.list_logical_devices("GPU")) > 1:
        yield ReplicaGroup(tf.distribute.MirroredStrategy())
    else:
        yield None


@functools.cache
def _joined() -> tf.distribute.Strategy:
    """Waits for the other workers. A process can do so only once."""
    try:
        # Python would not hear Ctrl-C before they have come.
        with on_ctrl_c(signal.SIG_DFL):
            return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise ValueError(
            "TensorFlow has started already, so it can't join the cluster of "
            "TF_CONFIG. Call `fit` first, or begin with a "
            "MultiWorkerMirroredStrategy and call `fit` in its scope."
        ) from error


@contextlib.contextmanager
def on_ctrl_c(handler: Any) -> Iterator[None]:
    """Sets the signal's handler in the main thread, which alone hears it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
