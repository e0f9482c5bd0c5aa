"""Fits a `ScaleNetwork` to a model's errors.

Arrays here have the axes `(windows, nodes, ..., horizon)`: a window at a node
is one example.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable

import numpy as np
from keras import ops

from keras_gnl.compiled import Arrays
from keras_gnl.data.windows import Windows
from keras_gnl.significance import lower_bound
from keras_gnl.tensors import Tensor
from keras_gnl.uncertainty.optimization import Objective, compiled, minimize
from keras_gnl.uncertainty.scale_network import (
    LARGEST_LOG,
    ScaleNetwork,
    network,
)

BATCH_SIZE = 256
MAX_STEPS, MAX_PASSES = 1500, 30
RATE, DECAY = 0.01, 0.1
NUM_STRETCHES = 10
MIN_GAIN = 0.02
"""What the network must save on held-out windows, in the cost's unit."""

Cost = Callable[..., Tensor]
"""Takes logs `(..., outputs, horizon)` and the examples' further arrays.

Returns the costs `(..., horizon)`, 0 where the target is missing.
"""


@dataclasses.dataclass(frozen=True)
class Examples:
    """What a `ScaleNetwork` reads and gives for windows in order of time."""

    volatility: np.ndarray
    features: np.ndarray
    outputs: np.ndarray
    forecast: np.ndarray
    actual: np.ndarray
    terms: np.ndarray

    @classmethod
    def gather(
        cls,
        layer: ScaleNetwork,
        windows: Windows,
        forecasts: Iterable[tuple[np.ndarray, Arrays]],
        origin_terms: Callable[[Arrays], Tensor],
    ) -> "Examples":
        """Takes batches of origins with a model's `forecast` for them."""
        found = []
        for origins, outputs in forecasts:
            inputs, actual = windows.cut(origins)
            values = ops.convert_to_tensor(inputs["values"][..., 0])
            forecast = ops.convert_to_tensor(outputs["forecast"])
            terms = ops.convert_to_tensor(origin_terms(inputs))
            parts = [
                *layer.read(values, forecast),
                ScaleNetwork.call(layer, values, forecast, terms),
                forecast,
                actual[..., 0],
            ]
            arrays = [np.moveaxis(np.asarray(part), -1, 1) for part in parts]
            found.append([*arrays, np.asarray(terms)])
        return cls(*map(np.concatenate, zip(*found, strict=True)))

    def usual_errors(self, layer: ScaleNetwork) -> np.ndarray:
        """Returns `(horizon, nodes)`: the mean errors at the usual moves."""
        errors = np.abs(self.actual - self.forecast) / self.volatility
        move = layer.usual_move.numpy()
        usual = np.ma.masked_invalid(errors).mean(axis=0).T.filled(np.nan)
        return np.maximum(np.where(np.isnan(usual), move, usual), 1e-3 * move)


def fit_network(
    layer: ScaleNetwork,
    examples: Examples,
    cost: Cost,
    *data: np.ndarray,
    unit: float = 1.0,
) -> None:
    """Trains the layer's network, and keeps it only if it clearly helps.

    The last quarter of the windows is held out, to stop and to judge it.

    Args:
        layer: A layer whose network still gives 0.
        examples: Its inputs.
        cost: Scores the logs of the network's output.
        *data: The further arrays that `cost` takes.
        unit: The cost of which it must save the share `MIN_GAIN`.
    """
    count, nodes = examples.features.shape[:2]
    cut = count - count // 4
    if count - cut < 4 * NUM_STRETCHES:
        return
    start = [
        layer.enter.numpy(),
        np.zeros(layer.node_bias.shape, "f4"),
        np.zeros(layer.leave.shape, "f4"),
        np.zeros((layer.num_outputs, layer.horizon), "f4"),
    ]
    by_pair = [np.concatenate(part) for part in (examples.features, *data)]
    arrays, objective = [examples.terms, *by_pair], _objective(cost)
    steps = np.clip(MAX_PASSES * cut * nodes // BATCH_SIZE, 64, MAX_STEPS)
    batches = np.random.default_rng(0).integers(
        [[cut], [nodes]], size=(steps, 2, BATCH_SIZE), dtype="int32"
    )
    later = np.mgrid[cut:count, :nodes].reshape(2, -1).astype("int32")

    def held_out(weights: list[np.ndarray]) -> np.ndarray:
        costs = compiled(objective)(weights, later, *arrays)
        return np.array(
            [c.mean() for c in np.array_split(costs, NUM_STRETCHES)]
        )

    snapshots = minimize(objective, start, batches, arrays, RATE, DECAY)
    best = min(snapshots, key=lambda weights: held_out(weights).mean())
    if lower_bound(held_out(start) - held_out(best)) > MIN_GAIN * unit:
        enter, node_bias, leave, shift = best
        layer.enter.assign(enter)
        layer.node_bias.assign(node_bias)
        layer.leave.assign(leave)
        layer.bias.assign(layer.bias.numpy() + shift[..., None])


@functools.cache
def _objective(cost: Cost) -> Objective:
    """Scores the network on a batch `(2, examples)` of windows and nodes."""

    def objective(
        weights: list[Tensor], batch: Tensor, terms: Tensor, *by_pair: Tensor
    ) -> Tensor:
        enter, node_bias, leave, shift = weights
        window, node = batch[0], batch[1]
        pair = window * ops.shape(node_bias)[1] + node
        features, *data = (ops.take(part, pair, axis=0) for part in by_pair)
        inputs = ops.concatenate([features, ops.take(terms, window, axis=0)], 1)
        offsets = ops.take(node_bias, node, axis=1)
        logs = network(enter, leave, ops.transpose(inputs), offsets)
        logs = ops.reshape(ops.transpose(logs), (-1, *ops.shape(shift))) + shift
        return cost(ops.clip(logs, -LARGEST_LOG, LARGEST_LOG), *data)

    return objective
