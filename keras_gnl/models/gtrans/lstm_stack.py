"""Several LSTMs, one on top of the other."""

from typing import Any

import keras

from keras_gnl.layers.node_lstm_cell import NodeLSTMCell
from keras_gnl.layers.node_rnn import NodeRNN
from keras_gnl.tensors import Shape, Tensor, derive_seed


class LSTMStack(keras.layers.Layer):
    """Maps `(batch, time, nodes, channels)` to the top LSTM's outputs.

    Args:
        units: Width of each node's state.
        num_layers: Number of LSTMs.
        seed: Seed of the weights.
    """

    def __init__(
        self, units: int, num_layers: int, seed: int | None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.rnns = [
            NodeRNN(
                NodeLSTMCell(units, derive_seed(seed, number)),
                return_sequences=True,
            )
            for number in range(num_layers)
        ]

    def build(self, input_shape: Shape) -> None:
        for rnn in self.rnns:
            rnn.build(input_shape)
            input_shape = rnn.compute_output_shape(input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        for rnn in self.rnns:
            inputs = rnn(inputs)
        return inputs
