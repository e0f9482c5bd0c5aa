"""What a fitted model learns from further rows without gradients."""

import copy
import math
import time
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from keras_gnl.data.windows import Windows
from keras_gnl.models.base import NetworkModel
from keras_gnl.models.baselines.linear import Linear


class Updater[Model: NetworkModel]:
    """Takes the steps of an update that any model has.

    Args:
        model: The fitted model. A step that changes its sizes replaces it.
        windows: All windows of a table with the model's nodes.
        options: Those that the user gave the model.
        hints: `adjacency` and `static` as for `prepare`, where they are known.
    """

    estimates_nodes = False
    """Whether `set_nodes` leaves a usable model, with no training."""

    deadline = math.inf
    """The `time.monotonic()` after which an estimate is not refined."""

    def __init__(
        self,
        model: Model,
        windows: Windows,
        options: dict[str, Any],
        hints: tuple[Any, Any] = (None, None),
    ) -> None:
        self.model, self.windows = model, windows
        self.options, self.hints = options, hints

    @property
    def trains(self) -> bool:
        """Whether the model's weights come from gradients."""
        return bool(self.model.trainable_weights)

    def is_late(self) -> bool:
        """Tells whether the `deadline` has passed."""
        return time.monotonic() > self.deadline

    def set_nodes(self, places: np.ndarray) -> None:
        """Goes over to the nodes of `windows`, and estimates the new ones.

        Nodes go first and come after that, so that a node axis tells by its
        length.

        Args:
            places: Each one's place among the model's nodes, or -1.
        """
        given, kept = (self.windows, self.hints), np.flatnonzero(places >= 0)
        if len(kept) < self.model.scaling.center.shape[0]:
            self.windows, self.hints = copy.copy(self.windows), (None, None)
            self.windows.panel = self.windows.panel.of_nodes(kept)
            self._resize(places[kept])
            self.windows, self.hints = given
        if len(kept) < len(places):
            self._resize(np.where(places < 0, -1, np.cumsum(places >= 0) - 1))

    def add_regimes(self, first: int) -> None:
        """Adds any graph that the panel's rows from `first` on call for."""

    def refit(self, share: float) -> None:
        """Renews the weights that have a closed form.

        Args:
            share: How much the windows count against what the model has seen;
                1 if they hold all of that.
        """
        if isinstance(self.model, Linear):
            self.model.refit(self.windows, share)

    def _resize(self, places: np.ndarray) -> None:
        """Does `set_nodes` where nodes only go, or only come."""
        old = self.model
        self.model = old.from_config(old.get_config())
        self.model.prepare(self.windows, *self.hints)
        if old.trainable_weights:
            pairs = zip(old.weights, self.model.weights, strict=True)
            copy_weights(pairs, places, old.scaling.center.shape[0])


def copy_weights(
    pairs: Iterable[tuple[Any, keras.Variable]],
    places: np.ndarray,
    num_old: int,
) -> None:
    """Copies all that the kept nodes have, and all that nodes share.

    An axis is one of nodes if its length has changed as their number has. A
    weight whose shape has changed in another way is left as it is.

    Args:
        pairs: Each old weight or array, with its new counterpart.
        places: Each new node's place among the old ones, or -1.
        num_old: The number of old nodes.
    """
    kept = np.flatnonzero(places >= 0)
    for source, target in pairs:
        sizes = list(zip(source.shape, target.shape, strict=True))
        if all(a == b or (a, b) == (num_old, len(places)) for a, b in sizes):
            to = [np.arange(b) if a == b else kept for a, b in sizes]
            at = [np.arange(a) if a == b else places[kept] for a, b in sizes]
            values = np.array(target.numpy())
            values[np.ix_(*to)] = np.asarray(source)[np.ix_(*at)]
            target.assign(values)
