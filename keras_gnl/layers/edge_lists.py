"""Gives a layer's bank of graphs a list of sources for each target."""

from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.tensors import Tensor, fixed


class NoSelfLinks(keras.constraints.Constraint):
    """Zeroes a bank `(channels, slot, graphs, target)` where `apart()` is 0."""

    def __init__(self, apart: Callable[[], Tensor]) -> None:
        self.apart = apart

    def __call__(self, bank: Tensor) -> Tensor:
        return bank * self.apart()[:, None]


class EdgeLists(keras.layers.Layer):
    """A layer whose weights of pairs are laid out as `[slot, target]`.

    Args:
        num_slots: The length of each target's list, which holds the target
            too. With `None`, slot j is node j, and pairs are held densely.
    """

    def __init__(self, num_slots: int | None, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.num_slots = num_slots

    def build_lists(self, nodes: int) -> int:
        """Makes the lists, and returns their length."""
        self._nodes = nodes
        if self.num_slots is None:
            return nodes
        # TensorFlow can't keep a variable of 32-bit integers on a GPU.
        self.sources = self.add_weight(
            (self.num_slots, nodes),
            fixed(Candidates.first(self.num_slots, nodes).sources),
            dtype="float32",
            autocast=False,
            trainable=False,
            name="sources",
        )
        return self.num_slots

    def candidates(self) -> Candidates:
        """Returns the lists."""
        if self.num_slots is None:
            return Candidates.everyone(self._nodes)
        return Candidates(self.sources.numpy().astype(int))

    def set_candidates(self, candidates: Candidates) -> None:
        """Replaces the lists by others of the same length."""
        if self.num_slots:
            self.sources.assign(candidates.sources.astype("float32"))

    def edges(self) -> Tensor:
        """Returns the weights `(channels, slot, graphs, target)`."""
        return self.bank

    def apart(self) -> Tensor:
        """Returns 1 for the slots that hold another node than the target."""
        nodes = np.arange(self._nodes, dtype="float32")
        sources = self.sources if self.num_slots else nodes[:, None]
        return ops.cast(ops.not_equal(sources, nodes), self.variable_dtype)

    def by_slot(self, values: Tensor) -> Tensor:
        """Returns the sources' `(..., nodes, 1)` as `(..., slot, target)`."""
        if self.num_slots is None:
            return values
        return ops.take(values[..., 0], self._places(), axis=-1)

    def carry(self, channels: slice, sent: Tensor) -> Tensor:
        """Returns each target's weighted sums of its sources' features.

        Args:
            channels: Those of `edges` that carry them.
            sent: Features `(batch, nodes, width)`.

        Returns:
            A tensor `(channels, graphs, target, batch, width)`.
        """
        edges = self.edges()[channels]
        if self.num_slots is None:
            return ops.einsum("cjki,bjd->ckibd", edges, sent)
        places = ops.transpose(self._places())
        listed = ops.take(ops.swapaxes(sent, 0, 1), places, axis=0)
        return ops.einsum("cjki,ijbd->ckibd", edges, listed)

    def carry_each(self, sent: Tensor) -> Tensor:
        """As `carry`, where each channel has its own `(batch, nodes)`.

        Returns:
            A tensor `(channels, batch, graphs, target)`.
        """
        edges = self.edges()
        channels, slots, graphs, nodes = edges.shape
        if self.num_slots is None:
            sums = ops.matmul(sent, ops.reshape(edges, (channels, slots, -1)))
            return ops.reshape(sums, (channels, -1, graphs, nodes))
        # With the nodes first, a gather copies whole rows, which is faster.
        places = ops.transpose(self._places())
        listed = ops.take(ops.transpose(sent, (2, 0, 1)), places, axis=0)
        return ops.einsum("cjki,ijcb->cbki", edges, listed)

    def _places(self) -> Tensor:
        return ops.cast(self.sources, "int32")
