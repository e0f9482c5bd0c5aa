"""Edges between nodes that move together within a step."""

from typing import Any

from keras import ops

from keras_gnl.layers.attending import add_loss, attention_of
from keras_gnl.layers.edge_lists import EdgeLists
from keras_gnl.switching_var.bank import Bank
from keras_gnl.switching_var.config import MAX_DEVIATION
from keras_gnl.tensors import Shape, Tensor

MIN_SHARE = 0.01


class SameStepCell(EdgeLists):
    """Attends to the graphs that have lately best linked the nodes' errors.

    Each graph of the `bank` explains a node's one-step error by other nodes'
    errors in the same row. The input is `(batch, nodes, 2)`: the error in units
    of its usual size, and 1 where there is one. The output and the state are
    each graph's discounted loss, `(batch, nodes, graphs)`. The weights are
    set from data and not trained.

    Args:
        num_graphs: Graphs in the bank.
        num_slots: As for `LassoAttention`.
    """

    def __init__(
        self, num_graphs: int, num_slots: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(num_slots, **kwargs)
        self.num_graphs = self.state_size = self.output_size = num_graphs

    def build(self, input_shape: Shape) -> None:
        nodes = input_shape[1]
        slots = self.build_lists(nodes)
        self.bank, self.noise, self.gating = (
            self.add_weight(shape, start, trainable=False, name=name)
            for name, shape, start in [
                ("links", (slots, self.num_graphs, nodes), "zeros"),
                ("noise", (nodes, 1), "ones"),
                ("gating", (3,), "zeros"),
            ]
        )

    def initialize(self, bank: Bank) -> None:
        """Sets the weights to those of a fitted bank with one lag."""
        self.set_candidates(bank.candidates)
        self.bank.assign(bank.linear[0])
        self.noise.assign(bank.noise[:, None])
        self.gating.assign(bank.gating)

    def edges(self) -> Tensor:
        return self.bank[None]

    def get_initial_state(self, batch_size: Any = None) -> list[Tensor]:
        shape = (batch_size, self.noise.shape[0], self.num_graphs)
        return [ops.zeros(shape, self.compute_dtype)]

    def call(
        self, inputs: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        errors = ops.clip(inputs[..., :1], -MAX_DEVIATION, MAX_DEVIATION)
        explained = self.carry_each(errors[None, ..., 0])
        left = errors - ops.swapaxes(explained[0], 1, 2)
        left *= inputs[..., 1:] / self.noise
        losses = add_loss(states[0], left, self.gating)
        return losses, [losses]

    def attention(self, losses: Tensor) -> Tensor:
        """Returns each node's attention to each graph."""
        return attention_of(losses, self.gating, MIN_SHARE)

    def graph(self, losses: Tensor, present: Tensor) -> Tensor:
        """Returns each target's partial correlations `(batch, slot, target)`.

        Both ends of an edge estimate it; `Pairs.mutual` joins them.
        """
        attention = self.attention(losses) * present / self.noise
        edges = ops.einsum("jki,bik->bji", self.bank, attention)
        return edges * self.by_slot(present * self.noise)
