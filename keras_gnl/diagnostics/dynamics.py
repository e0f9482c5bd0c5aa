"""The default model's graphs, read as a vector autoregression.

    deviation[t] = noise + sum over lags l of deviation[t - l] @ A[l]
    value[t] = baseline[t] + level[t - 1] + unit * deviation[t]
    level[t] = level[t - 1] + smoothing * unit * deviation[t]

`A` mixes the bank's graphs by each target's attention at some time.
"""

import dataclasses

import numpy as np
from keras import ops

from keras_gnl.compiled import Arrays, run_compiled
from keras_gnl.data.panel import Panel
from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor
from keras_gnl.layers import LassoAttention
from keras_gnl.layers.lasso_attention import LassoState
from keras_gnl.models.gnl.model import GNL
from keras_gnl.tensors import Tensor

PRIOR_ROWS = 8
"""What the model knows of a series counts as so many rows of a table."""


@dataclasses.dataclass(frozen=True)
class Dynamics:
    """The edges of a `GNL` as a list, with the units of their ends.

    Attributes:
        model: The model.
        source: Each edge's source.
        target: Its target.
        weights: Its weights, `(edges, channels, graphs)`.
        unit: The size of each node's deviation of 1, in the table's units.
        smoothing: The share of a deviation that its level keeps.
    """

    model: GNL
    source: np.ndarray
    target: np.ndarray
    weights: np.ndarray
    unit: np.ndarray
    smoothing: np.ndarray

    @classmethod
    def of(cls, predictor: Predictor, call: str) -> "Dynamics":
        """Reads the predictor's model, or says that it can't answer `call`."""
        model = predictor.model
        if not isinstance(model, GNL):
            raise ValueError(
                f"The model {type(model).__name__} can't answer `{call}`, "
                "which follows effects along edges. Fit one with model='gnl'."
            )
        bank, cell = model.rnn.cell.attention.bank.numpy(), model.levels.cell
        target, slot = np.nonzero(bank.any(axis=(0, 2)).T)
        return cls(
            model,
            model.candidates().sources[slot, target],
            target,
            bank[:, slot, :, target],
            cell.scale.numpy()[:, 0] * model.scaling.spread.numpy()[:, 0],
            cell.smoothing.numpy()[:, 0],
        )

    @property
    def layer(self) -> LassoAttention:
        """The layer that holds the bank."""
        return self.model.rnn.cell.attention

    def mixed(self, attention: np.ndarray) -> np.ndarray:
        """Returns `(..., edges, channels)`, by `(..., nodes, graphs)`."""
        return np.einsum(
            "eck,...ek->...ec", self.weights, attention[..., self.target, :]
        )

    def coefficients(
        self, attention: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the source, target and `(lags,)` weights of each entry of A.

        A curved effect counts with its slope between deviations of -1 and 1.
        """
        layer, nodes = self.layer, np.arange(len(self.unit))
        pulses = np.eye(layer.num_lags, dtype="float32")
        lags = np.stack([pulses, -pulses])
        up, down = ops.convert_to_numpy(layer.offers(lags, np.ones_like(lags)))
        slopes = (up - down).T / 2
        edges = self.mixed(attention)[:, : len(slopes)] @ slopes
        own = np.einsum("nkc,nk->nc", layer.own.numpy()[..., 1:], attention)
        return (
            np.r_[self.source, nodes],
            np.r_[self.target, nodes],
            np.vstack([edges, own @ slopes[: layer.num_fixed]]),
        )


def states_at(
    predictor: Predictor, panel: Panel, origins: np.ndarray
) -> Arrays:
    """Returns `lags`, `seen` and `attention`, as the forecasts have them."""
    sizes = predictor.window, predictor.horizon
    inputs, _ = Windows(panel, *sizes, origins=origins).cut(origins)
    return run_compiled(_states, predictor, inputs)


def _states(predictor: Predictor, inputs: Tensor) -> dict[str, Tensor]:
    model = predictor.model
    encoding = model.encode(model.standardize(predictor.guarded(inputs)[0]))
    state = LassoState(*encoding.states[1:])._asdict()
    return {name: state[name] for name in ("lags", "seen", "attention")}
