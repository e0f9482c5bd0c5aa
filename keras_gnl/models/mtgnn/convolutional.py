"""What Graph WaveNet shares with MTGNN, which took over its recipe."""

import dataclasses
from typing import Any

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.windows import Windows
from keras_gnl.models.base import Inputs
from keras_gnl.models.mtgnn.node_series import NodeSeries
from keras_gnl.models.recipe import Recipe
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.optimizers.coupled_adam import CoupledAdam
from keras_gnl.tensors import Shape, Tensor

MILES_PER_HOUR = 12.0
"""About one standard unit of METR-LA, in whose units the recipe was tuned."""


class ConvolutionalModel(ReferenceModel):
    """Convolutions in time and hops along graphs, with skip connections.

    The subclasses describe the arguments, and give their defaults.
    """

    batch_size = 64
    option_names: tuple[str, ...] = (
        "units",
        "skip_units",
        "head_units",
        "num_hops",
        "embedding_units",
        "dropout",
        "learning_rate",
        "weight_decay",
    )

    def __init__(
        self,
        horizon: int,
        units: int,
        skip_units: int,
        head_units: int,
        num_hops: int,
        embedding_units: int,
        dropout: float,
        learning_rate: float,
        weight_decay: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(horizon, **kwargs)
        self.units = check_count("units", units)
        self.skip_units = check_count("skip_units", skip_units)
        self.head_units = check_count("head_units", head_units)
        self.num_hops = check_count("num_hops", num_hops)
        self.embedding_units = check_count("embedding_units", embedding_units)
        self.dropout = check_number("dropout", dropout, below=1)
        self.learning_rate = check_number("learning_rate", learning_rate)
        self.weight_decay = check_number("weight_decay", weight_decay)

    def build_series(
        self, values_shape: Shape, num_future: int, least_length: int
    ) -> None:
        """Sets `series`, for convolutions that need so many steps."""
        seasonal = bool(self.season_terms.harmonics)
        self.series = NodeSeries(
            values_shape, num_future, self.horizon, seasonal, least_length
        )

    def node_series(self, inputs: Inputs) -> Tensor:
        """Returns `(nodes, batch, length, width)`, without gaps."""
        return self.series(inputs, self.filled(inputs["values"]))

    def recipe(self, windows: Windows) -> Recipe:
        # The loss is in standard units, so that no series counts for more by
        # its unit. The decay and the clipping shrink with it.
        optimizer = CoupledAdam(
            self.learning_rate,
            l2=self.weight_decay / MILES_PER_HOUR,
            global_clipnorm=5 / MILES_PER_HOUR,
        )
        return dataclasses.replace(
            super().recipe(windows), optimizer=optimizer, anneal=False
        )
