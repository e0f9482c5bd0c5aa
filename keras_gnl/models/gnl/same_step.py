"""Edges between nodes that move together within a step."""

from typing import Any

from keras import ops

from keras_gnl.layers.attending import add_evidence, shares_of
from keras_gnl.layers.edge_lists import EdgeLists
from keras_gnl.switching_var.bank import Bank
from keras_gnl.switching_var.design import LARGEST_DEVIATION
from keras_gnl.tensors import Shape, Tensor, register

MIN_SHARE = 0.01


@register
class SameStepCell(EdgeLists):
    """Attends to the graphs that have lately best linked the nodes' errors.

    Each graph of the `bank` explains a node's one-step error by other nodes'
    errors in the same row. The input is `(batch, nodes, 2)`: the error in units
    of its usual size, and 1 where there is one. The output and the state are
    each graph's evidence, `(batch, nodes, graphs)`. The weights are set from
    data and not trained.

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
        self.bank, self.noise, self.tempo = (
            self.add_weight(shape, start, trainable=False, name=name)
            for name, shape, start in [
                ("links", (slots, self.num_graphs, nodes), "zeros"),
                ("noise", (nodes, 1), "ones"),
                ("tempo", (3,), "zeros"),
            ]
        )

    def start_from(self, bank: Bank) -> None:
        """Sets the weights to those of a fitted bank with one lag."""
        self.set_candidates(bank.candidates)
        self.bank.assign(bank.linear[0])
        self.noise.assign(bank.noise[:, None])
        self.tempo.assign(bank.tempo)

    def get_initial_state(self, batch_size: Any = None) -> list[Tensor]:
        shape = (batch_size, self.noise.shape[0], self.num_graphs)
        return [ops.zeros(shape, self.compute_dtype)]

    def call(
        self, inputs: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        errors = ops.clip(
            inputs[..., :1], -LARGEST_DEVIATION, LARGEST_DEVIATION
        )
        explained = self.carry_each(self.bank[None], errors[None, ..., 0])
        left = errors - ops.swapaxes(explained[0], 1, 2)
        left *= inputs[..., 1:] / self.noise
        evidence = add_evidence(states[0], left, self.tempo)
        return evidence, [evidence]

    def shares(self, evidence: Tensor) -> Tensor:
        """Returns each node's attention to each graph."""
        return shares_of(evidence, self.tempo, MIN_SHARE)

    def graph(self, evidence: Tensor, present: Tensor) -> Tensor:
        """Returns each target's partial correlations `(batch, slot, target)`.

        Both ends of an edge estimate it; `Pairs.mutual` joins them.
        """
        shares = self.shares(evidence) * present / self.noise
        edges = ops.einsum("jki,bik->bji", self.bank, shares)
        return edges * self.by_slot(present * self.noise)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_graphs": self.num_graphs,
            "num_slots": self.num_slots,
        }
