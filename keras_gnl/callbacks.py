"""Shows the sparse weights to validation, checkpoints and the logs."""

import itertools
from typing import Any

import keras
import numpy as np

from keras_gnl.layers import LassoAttention
from keras_gnl.layers.linked_attention import LinkedAttention
from keras_gnl.optimizers import AcceleratedProximalGradient
from keras_gnl.optimizers.proximal_optimizer import choose, proximal_optimizer
from keras_gnl.regularizers import pruned

__all__ = ["SparseIterate", "sparsity"]

Logs = dict[str, Any] | None


class SparseIterate(keras.callbacks.Callback):
    """Keeps the extrapolated point out of sight, and logs the sparsity.

    With `AcceleratedProximalGradient`, the model holds the sparse iterate
    from the end of an epoch to the next step, and training goes on exactly as
    if it had not. With any optimizer, each epoch's logs gain the entries of
    `sparsity`.

    The models of this package add it themselves. For others, put it first
    among the callbacks.

    Args:
        every_batch: Whether to show the iterate after each batch too, as a
            `ModelCheckpoint` with a `save_freq` in batches needs. It is slower.

    Example:

    >>> model = keras.Sequential([keras.layers.Dense(1)])
    >>> model.compile(AcceleratedProximalGradient(0.1, beta=100.0), "mse")
    >>> ones = np.ones((4, 1))
    >>> fitted = model.fit(ones, ones, callbacks=[SparseIterate()], verbose=0)
    >>> fitted.history["zero_share"]
    [1.0]
    """

    def __init__(self, every_batch: bool = False) -> None:
        super().__init__()
        self.every_batch = every_batch
        self._settled = True

    def settle(self) -> None:
        """Puts the sparse iterate in the model until the next step."""
        if not self._settled and (optimizer := self._accelerated()):
            optimizer.settle()
        self._settled = True

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        if self._settled and (optimizer := self._accelerated()):
            optimizer.extrapolate()
        self._settled = False

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        # After an epoch's last batch, so that callbacks listed earlier see it.
        if self.every_batch or batch + 1 == self.params.get("steps"):
            self.settle()

    def on_test_begin(self, logs: Logs = None) -> None:
        self.settle()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.settle()
        if logs is not None:
            logs.update(sparsity(self.model))

    def _accelerated(self) -> AcceleratedProximalGradient | None:
        found = proximal_optimizer(self.model)
        return found if isinstance(found, AcceleratedProximalGradient) else None


def with_sparse_iterate(callbacks: Any) -> list[keras.callbacks.Callback]:
    """Returns `model.fit`'s callbacks, led by a `SparseIterate` that suits."""
    if isinstance(callbacks, keras.callbacks.CallbackList):
        callbacks = callbacks.callbacks
    others = keras.tree.flatten(callbacks) if callbacks else []
    often = any(isinstance(getattr(c, "save_freq", ""), int) for c in others)
    return [SparseIterate(every_batch=often), *others]


def sparsity(model: keras.Model) -> dict[str, float]:
    """Returns `zero_share` and `edges`, each where the model has one.

    `zero_share` is the share of the penalised weights that are zero. `edges`
    counts the pairs of nodes that the attention of a `GDUCell` can link.
    Under a regularizer, an edge below `EDGE_THRESHOLD` counts as zero.
    """
    variables, optimizer = model.trainable_weights, proximal_optimizer(model)
    penalized = [variable for variable in variables if variable.regularizer]
    if optimizer and (optimizer.beta or not penalized):
        chosen = choose(variables, optimizer.penalize, optimizer.exclude)
        penalized = list(itertools.compress(variables, chosen))
    logs = {}
    if zeros := [_counted(variable).ravel() == 0 for variable in penalized]:
        logs["zero_share"] = float(np.concatenate(zeros).mean())
    links = []
    for layer in model._flatten_layers():
        if isinstance(layer, LassoAttention):
            links.append(_counted(layer.bank).any(axis=(0, 2)))
        elif isinstance(layer, LinkedAttention):
            links.append(layer.links.numpy() != 0)
    if links:
        logs["edges"] = int(np.any(links, axis=0).sum())
    return logs


def _counted(variable: keras.Variable) -> np.ndarray:
    return pruned(variable) if variable.regularizer else variable.numpy()
