"""What Graph WaveNet and MTGNN share: their input, and their recipe."""

import keras
from keras import ops

from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.optimizers.coupled_adam import CoupledAdam
from keras_gnl.tensors import Shape, Tensor

MILES_PER_HOUR = 12.0
"""About one standard unit of METR-LA, in whose units the recipe was tuned."""


class ConvolutionalModel(ReferenceModel):
    """Convolutions in time and hops along graphs, with skip connections."""

    batch_size = 64
    anneal = False

    def build_series(
        self, values_shape: Shape, num_future: int, min_length: int
    ) -> None:
        """Sets the sizes of `series`, for convolutions of that reach."""
        _, self.window, self.num_nodes, _ = values_shape
        if self.window is None:
            raise ValueError(
                "This model needs a window of fixed length. "
                f"Received: shape={values_shape}"
            )
        self.seasonal = bool(self.season_terms.harmonics)
        self.length = max(self.window, min_length)
        self.width = self.row_width(values_shape, num_future)
        self.width += self.seasonal

    def series(self, inputs: Inputs) -> Tensor:
        """Lays standardised inputs out as `(nodes, batch, length, width)`.

        The channels are those of `row_features`, and the share of the shortest
        season that has gone by. Zeros go before a window that is too short.
        """
        series = self.row_features(inputs)
        if series.shape[1] != self.window:
            raise ValueError(
                f"The model was built for windows of {self.window} rows. "
                f"Received: {series.shape[1]} rows"
            )
        if self.seasonal:
            phase = inputs["phases"][:, : self.window, None, :1]
            phase = ops.zeros_like(series[..., :1]) + phase
            series = ops.concatenate([series, phase], axis=-1)
        front = (self.length - self.window, 0)
        series = ops.transpose(series, (2, 0, 1, 3))
        return ops.pad(series, ((0, 0), (0, 0), front, (0, 0)))

    def make_optimizer(self) -> keras.Optimizer:
        # The loss is in standard units, so that no series counts for more by
        # its unit. The decay and the clipping shrink with it.
        return CoupledAdam(
            self.learning_rate,
            l2=self.weight_decay / MILES_PER_HOUR,
            global_clipnorm=5 / MILES_PER_HOUR,
        )
