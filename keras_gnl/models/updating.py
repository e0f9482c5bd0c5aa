"""What a fitted model learns from further rows without gradients."""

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
    """

    def __init__(
        self, model: Model, windows: Windows, options: dict[str, Any]
    ) -> None:
        self.model, self.windows, self.options = model, windows, options

    estimates_nodes = False
    """Whether `set_nodes` leaves a usable model, with no training."""

    @property
    def trains(self) -> bool:
        """Whether the model's weights come from gradients."""
        return bool(self.model.trainable_weights)

    def set_nodes(self, windows: Windows, places: np.ndarray) -> None:
        """Goes over to a table with more nodes, or else with fewer.

        Args:
            windows: Those of that table.
            places: Each of its nodes' place among the present ones, or -1.
        """
        old = self.model
        self.model, self.windows = old.from_config(old.get_config()), windows
        self.model.prepare(windows)
        if old.trainable_weights:
            pairs = zip(old.weights, self.model.weights, strict=True)
            copy_weights(pairs, places, old.scaling.center.shape[0])

    def add_regimes(self, first: int) -> None:
        """Adds any graph that the panel's rows from `first` on call for."""

    def refit(self, share: float, adjacency: Any = None) -> None:
        """Renews the weights that have a closed form.

        Args:
            share: How much the windows count against what the model has seen;
                1 if they hold all of that.
            adjacency: As for `prepare`.
        """
        if isinstance(self.model, Linear):
            self.model.refit(self.windows, share)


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
