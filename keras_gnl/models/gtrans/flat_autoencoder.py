"""The two ends of the autoencoders that read all nodes as one vector."""

from keras import ops

from keras_gnl.layers.torch_defaults import Seeds, seed_stream
from keras_gnl.models.base import Inputs
from keras_gnl.models.gtrans.autoencoder import Autoencoder
from keras_gnl.models.reference import as_graphs
from keras_gnl.tensors import Tensor, dense, glorot


class FlatAutoencoder(Autoencoder):
    """One embedding for a whole row, and a dense layer back to the nodes.

    It is given no graph. The one that it reports is how far the target's next
    value moves when the source's last one rises by 1, in standard units.

    A subclass implements `build_middle`, `first_kernel`, `encode_flat` and
    `decode_flat`. The arguments are those of `Autoencoder`.
    """

    def build_layers(self, window: int, nodes: int, width: int) -> None:
        seeds = seed_stream(self.seed)
        self.num_nodes = nodes
        self.build_middle(window, nodes * width, seeds)
        self.readout = dense(
            self.units, self.horizon * nodes, glorot(next(seeds), 0)
        )

    def build_middle(self, window: int, width: int, seeds: Seeds) -> None:
        """Creates the layers before the readout, for rows of `width`."""
        raise NotImplementedError

    def encode_flat(self, rows: Tensor) -> Tensor:
        """Maps `(batch, window, width)` to `(batch, window, units)`."""
        raise NotImplementedError

    def decode_flat(self, embeddings: Tensor) -> Tensor:
        """Returns what the readout reads, shaped like `embeddings`."""
        raise NotImplementedError

    def encode(self, rows: Tensor, training: bool = False) -> Tensor:
        _, window, nodes, width = rows.shape
        return self.encode_flat(ops.reshape(rows, (-1, window, nodes * width)))

    def decode(self, embeddings: Tensor) -> Tensor:
        shape = (-1, embeddings.shape[1], self.horizon, self.num_nodes)
        return ops.reshape(self.readout(self.decode_flat(embeddings)), shape)

    def graph(self, inputs: Inputs | Tensor) -> Tensor:
        inputs = self.standardize(inputs)
        rows = self.rows(inputs)
        _, window, nodes, width = rows.shape
        place = ops.eye(window)[-1, :, None, None] * ops.eye(width)[0]

        def next_values(push: Tensor) -> Tensor:
            embeddings = self.encode(rows + place * push[:, None])
            return self.decode(embeddings)[:, -1, 0]

        # One source at a time bounds the memory. The last push is none at all.
        found = ops.map(next_values, ops.eye(nodes + 1, nodes))
        return as_graphs(ops.swapaxes(found[:-1] - found[-1], 0, 1), inputs)
