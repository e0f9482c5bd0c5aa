"""Fits a `Spread` to a model's errors, in NumPy, so that nothing compiles.

Arrays here have the axes `(windows, nodes, ..., horizon)`: a window at a node
is one example.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from keras import ops

from keras_gnl.significance import sure_gain
from keras_gnl.tensors import Tensor
from keras_gnl.uncertainty.spread import LARGEST_LOG, UNITS, Spread

BATCH_SIZE = 256
MAX_STEPS, MAX_PASSES = 1500, 30
RATE, DECAY = 0.01, 0.1
NUM_STRETCHES = 10
MIN_GAIN = 0.02
"""What the network must save on held-out windows, in the cost's unit."""

Cost = Callable[..., tuple[np.ndarray, np.ndarray]]
"""Takes logs `(..., outputs, horizon)` and the examples' further arrays.

Returns the costs `(..., horizon)`, NaN where the target is missing, and their
slopes in the logs, 0 there.
"""


@dataclasses.dataclass(frozen=True)
class Examples:
    """What a `Spread` reads and gives for some windows, in order of time."""

    liveliness: np.ndarray
    features: np.ndarray
    outputs: np.ndarray
    forecast: np.ndarray
    actual: np.ndarray
    terms: np.ndarray

    @classmethod
    def gather(
        cls, spread: Spread, batches: Iterable[Sequence[Tensor]]
    ) -> "Examples":
        """Takes batches of the layer's three inputs, and the targets."""
        found = []
        for batch in batches:
            values, forecast, terms, actual = map(ops.convert_to_tensor, batch)
            parts = [
                *spread.read(values, forecast),
                Spread.call(spread, values, forecast, terms),
                forecast,
                actual,
            ]
            arrays = [np.moveaxis(np.asarray(part), -1, 1) for part in parts]
            found.append([*arrays, np.asarray(terms)])
        return cls(*map(np.concatenate, zip(*found, strict=True)))

    def usual_errors(self, spread: Spread) -> np.ndarray:
        """Returns `(horizon, nodes)`: the mean errors at the usual moves."""
        errors = np.abs(self.actual - self.forecast) / self.liveliness
        move = spread.usual_move.numpy()
        usual = np.ma.masked_invalid(errors).mean(axis=0).T.filled(np.nan)
        return np.maximum(np.where(np.isnan(usual), move, usual), 1e-3 * move)


def adam(
    weights: list[np.ndarray],
    slopes: Callable[[], list[np.ndarray]],
    num_steps: int,
    rate: float,
    decay: float = 0.0,
) -> Iterator[int]:
    """Changes `weights` in place at a falling rate, yielding at each step."""
    moments = [np.zeros((2, *weight.shape), "f4") for weight in weights]
    for step in range(1, num_steps + 1):
        now = rate * min(step / 20, 1 - step / num_steps)
        for weight, slope, (mean, square) in zip(
            weights, slopes(), moments, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            size = np.sqrt(square / (1 - 0.99**step)) + 1e-8
            weight -= now * (mean / size + decay * weight)
        yield step


def fit_network(
    spread: Spread, examples: Examples, cost: Cost, *data: np.ndarray
) -> None:
    """Trains the layer's network, and keeps it only if it clearly helps.

    The last quarter of the windows is held out, to stop and to judge it.

    Args:
        spread: A layer whose network still gives 1.
        examples: Its inputs.
        cost: Scores the logs of the network's output.
        *data: The further arrays that `cost` takes.
    """
    count, nodes = examples.features.shape[:2]
    random, cut = np.random.default_rng(0), count - count // 4
    if count - cut < 4 * NUM_STRETCHES:
        return
    enter = spread.enter.numpy().T.copy()
    node_bias = np.zeros((nodes, UNITS), "f4")
    leave = np.zeros(spread.leave.shape[::-1], "f4")
    shift = np.zeros((spread.num_outputs, spread.horizon), "f4")
    weights = [enter, node_bias, leave, shift]

    def run(window: np.ndarray, node: np.ndarray) -> tuple[np.ndarray, ...]:
        inputs = np.hstack(
            [examples.features[window, node], examples.terms[window]]
        )
        hidden = np.maximum(inputs @ enter + node_bias[node], 0)
        logs = (hidden @ leave).reshape(-1, *shift.shape) + shift
        bounded = logs.clip(-LARGEST_LOG, LARGEST_LOG)
        costs, slope = cost(bounded, *(part[window, node] for part in data))
        return inputs, hidden, costs, slope * (logs == bounded)

    def slopes() -> list[np.ndarray]:
        window, node = random.integers([[cut], [nodes]], size=(2, BATCH_SIZE))
        inputs, hidden, _, slope = run(window, node)
        flat = slope.reshape(BATCH_SIZE, -1)
        back = flat @ leave.T * (hidden > 0)
        by_node = np.zeros_like(node_bias)
        np.add.at(by_node, node, back)
        return [inputs.T @ back, by_node, hidden.T @ flat, slope.sum(axis=0)]

    def held_out() -> np.ndarray:
        pairs = np.arange(cut * nodes, count * nodes)
        costs = (
            run(*np.divmod(stretch, nodes))[2]
            for stretch in np.array_split(pairs, NUM_STRETCHES)
        )
        return np.array([c[~np.isnan(c)].sum() / c.size for c in costs])

    steps = np.clip(MAX_PASSES * cut * nodes // BATCH_SIZE, 64, MAX_STEPS)
    start, best = held_out(), []
    least = start
    for step in adam(weights, slopes, int(steps), RATE, DECAY):
        if step in steps >> np.arange(6):
            costs = held_out()
            if costs.mean() < least.mean():
                least, best = costs, [weight.copy() for weight in weights]
    if sure_gain(start - least) > MIN_GAIN:
        spread.enter.assign(best[0].T)
        spread.node_bias.assign(best[1].T)
        spread.leave.assign(best[2].T)
        spread.bias.assign(spread.bias.numpy() + best[3][..., None])
