"""Edges between nodes that move together within a step."""

from typing import Any

import keras
from keras import ops

from keras_gnl.graphs.bank import Bank
from keras_gnl.graphs.design import LARGEST_DEVIATION
from keras_gnl.layers.attending import add_evidence, shares_of
from keras_gnl.tensors import Shape, Tensor, register

LEAST_SHARE = 0.01


@register
class SameStepCell(keras.layers.Layer):
    """Attends to the graphs that have lately best linked the nodes' errors.

    Each graph of the `bank` explains a node's one-step error by other nodes'
    errors in the same row. The input is `(batch, nodes, 2)`: the error in units
    of its usual size, and 1 where there is one. The output and the state are
    each graph's evidence, `(batch, nodes, graphs)`. The weights are set from
    data and not trained.

    Args:
        num_graphs: Graphs in the bank.
    """

    def __init__(self, num_graphs: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_graphs = self.state_size = self.output_size = num_graphs

    def build(self, input_shape: Shape) -> None:
        nodes = input_shape[1]
        self.bank, self.noise, self.tempo = (
            self.add_weight(shape, start, trainable=False, name=name)
            for name, shape, start in [
                ("links", (nodes, self.num_graphs, nodes), "zeros"),
                ("noise", (nodes, 1), "ones"),
                ("tempo", (3,), "zeros"),
            ]
        )

    def start_from(self, bank: Bank) -> None:
        """Sets the weights to those of a fitted bank with one lag."""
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
        left = errors - ops.einsum("bj,jki->bik", errors[..., 0], self.bank)
        left *= inputs[..., 1:] / self.noise
        evidence = add_evidence(states[0], left, self.tempo)
        return evidence, [evidence]

    def shares(self, evidence: Tensor) -> Tensor:
        """Returns each node's attention to each graph."""
        return shares_of(evidence, self.tempo, LEAST_SHARE)

    def graph(self, evidence: Tensor) -> Tensor:
        """Returns symmetric partial correlations `(batch, nodes, nodes)`.

        Each end of an edge estimates it. Their mean is weighted by their
        size, since one of them may not have found it.
        """
        shares = self.shares(evidence) / self.noise
        edges = ops.einsum("jki,bik->bji", self.bank, shares) * self.noise
        sizes = ops.abs(edges)
        total = edges * sizes + ops.swapaxes(edges * sizes, 1, 2)
        mean = ops.divide_no_nan(total, sizes + ops.swapaxes(sizes, 1, 2))
        return ops.clip(mean, -1, 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_graphs": self.num_graphs}
