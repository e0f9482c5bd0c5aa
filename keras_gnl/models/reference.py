"""What the published models that `gnl` is compared with share."""

import keras
import numpy as np
from keras import ops

from keras_gnl.data.windows import Windows
from keras_gnl.graphs.glasso import GraphicalLasso, estimate_adjacency
from keras_gnl.layers.gcn_layer import normalize_adjacency
from keras_gnl.losses import MaskedMAE
from keras_gnl.models.base import Inputs, NetworkModel
from keras_gnl.models.recipe import Recipe
from keras_gnl.tensors import Shape, Tensor, split_missing


class ReferenceModel(NetworkModel):
    """A model that reads filled z-scores and is trained by Adam on the MAE."""

    hints: tuple[str, ...] = ()
    learning_rate: float
    most_passes = 100

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: np.ndarray | None,
        static: np.ndarray | None,
    ) -> None:
        super().fit_start(windows, shapes, adjacency, static)
        self.fit_weights(windows, adjacency)

    def fit_weights(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> None:
        """Sets those weights of the built model that come from the data."""

    def training_values(self, windows: Windows) -> np.ndarray:
        """Returns the standardised rows `(rows, nodes)`, with NaN."""
        panel = windows.panel
        return self.scaling.of_series(panel.values[panel.rows()])

    def hint_or_estimate(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> np.ndarray:
        """Returns the hint, or without one the graphical lasso's graph."""
        if adjacency is not None:
            return adjacency
        values, most = self.training_values(windows), GraphicalLasso.most_nodes
        if values.shape[1] > most:
            raise ValueError(
                f"{type(self).__name__} estimates its graph for at most "
                f"{most:,} series. Pass an `adjacency`. "
                f"Received: {values.shape[1]:,} series"
            )
        return estimate_adjacency(values)

    def fit_links(
        self, windows: Windows, adjacency: np.ndarray | None
    ) -> np.ndarray:
        """Returns `hint_or_estimate`, normalised and with self-links."""
        return normalize_adjacency(self.hint_or_estimate(windows, adjacency))

    def filled(self, values: Tensor) -> Tensor:
        """Carries the series forward over gaps; covariates' gaps become 0."""
        series = self.levels(values[..., :1])[..., :1]
        return ops.concatenate([series, split_missing(values)[0][..., 1:]], -1)

    def window_features(self, inputs: Inputs) -> Tensor:
        """Returns all that each node knows, `(batch, nodes, width)`.

        Its window comes first, oldest row first, and then each covariate's.
        """
        parts = [self.filled(inputs["values"])]
        if "future" in inputs:
            parts.append(split_missing(inputs["future"])[0])
        flat = [
            ops.reshape(
                ops.transpose(part, (0, 2, 3, 1)),
                (-1, part.shape[2], part.shape[1] * part.shape[3]),
            )
            for part in parts
        ]
        return ops.concatenate(flat, axis=-1)

    def window_width(self, values_shape: Shape, num_future: int) -> int:
        """Returns the width of `window_features`."""
        _, window, _, features = values_shape
        return window * features + (window + self.horizon) * num_future

    def recipe(self, windows: Windows) -> Recipe:
        return Recipe(
            optimizer=keras.optimizers.Adam(self.learning_rate, epsilon=1e-8),
            loss=MaskedMAE(node_weights=1 / self.scaling.spread.numpy()[:, 0]),
            num_steps=self.most_passes * len(windows),
            anneal=True,
        )


def as_graphs(graph: Tensor, inputs: Inputs) -> Tensor:
    """Returns `(batch, source, target)` without self-links.

    Args:
        graph: One graph for each window, or one for all.
        inputs: The batch.
    """
    batch, nodes = ops.shape(inputs["values"])[0], graph.shape[-1]
    return ops.broadcast_to(graph * (1 - ops.eye(nodes)), (batch, nodes, nodes))
