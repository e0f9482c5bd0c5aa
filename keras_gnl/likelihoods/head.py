"""The layer that turns a model's point forecast into a distribution."""

import functools
from typing import Any

import numpy as np
from keras import ops

from keras_gnl.likelihoods.laws import LAWS, Law
from keras_gnl.tensors import Tensor, split_missing
from keras_gnl.uncertainty.fitting import Cost, Examples, fit_network
from keras_gnl.uncertainty.optimization import (
    Objective,
    compiled,
    gradient,
    minimize,
)
from keras_gnl.uncertainty.scale_network import LARGEST_LOG, ScaleNetwork

STEPS, RATE = 150, 0.1
STEP_VALUES = 10_000
CALIBRATION_VALUES = 200_000


class LikelihoodHead(ScaleNetwork):
    """Gives a likelihood's parameters `(batch, horizon, nodes, parameters)`.

    It takes what `ScaleNetwork` does, but windows of any length. It reads the
    last rows, as many as it was built for.
    """

    def __init__(
        self, law: type[Law], horizon: int, num_terms: int, **kwargs: Any
    ) -> None:
        super().__init__(horizon, len(law.powers), num_terms, **kwargs)
        self.law = law

    def call(self, values: Tensor, forecast: Tensor, terms: Tensor) -> Tensor:
        outputs = super().call(values, ops.stop_gradient(forecast), terms)
        parameters = self.law.link(forecast, *ops.unstack(outputs, axis=1))
        return ops.stack(parameters, axis=-1)

    def read(self, values: Tensor, forecast: Tensor) -> tuple[Tensor, Tensor]:
        before = [(0, 0), (self.window, 0), (0, 0)]
        padded = ops.pad(values, before, constant_values=np.nan)
        return super().read(padded[:, -self.window :], forecast)

    def fit(self, examples: Examples) -> None:
        """Fits by maximum likelihood, after `adapt`, to fixed forecasts."""
        forecast, actual = examples.forecast, self._targets(examples)
        errors = examples.usual_errors(self)
        usual = np.stack(self.law.start(errors, examples.actual))
        self.usual.assign(usual)
        usual = np.moveaxis(usual, -1, 0).astype("f4")
        volatility = examples.volatility[..., None]
        random = np.random.default_rng(0)
        size = max(8, STEP_VALUES // forecast[0].size)
        batches = [random.permutation(len(actual))[:size] for _ in range(STEPS)]
        bias, power = minimize(
            _objective(self.law.name),
            [np.zeros_like(usual), np.array(self.law.powers, "f4")[:, None]],
            np.array(batches, "int32"),
            [usual, volatility, forecast, actual],
            RATE,
        )[-1]
        bias = bias.clip(-LARGEST_LOG, LARGEST_LOG)
        self.bias.assign(np.moveaxis(bias, 0, -1))
        self.power.assign(power[..., None])
        start = usual * volatility**power * np.exp(bias)
        cost = _cost(self.law.name)
        fit_network(self, examples, cost, start, forecast, actual)

    def calibrate(self, examples: Examples) -> None:
        """Renews one factor on all scales or dispersions, from new windows.

        It is the likeliest one, found by bisection, except that the pull of
        each series is bounded: one that goes wild can't widen all the others.
        """
        every = slice(
            None, None, examples.actual.size // CALIBRATION_VALUES + 1
        )
        whole = (examples.outputs, examples.forecast, self._targets(examples))
        data = [part[every] for part in whole]
        seen = np.isfinite(data[-1]).sum(axis=(0, 2))
        logs = np.zeros((len(seen), self.num_outputs, 1), "f4")
        for step in 2.0 ** np.arange(1, -9, -1):
            slopes = compiled(_slopes, self.law.name)(logs, *data)[:, 0, 0]
            logs[:, 0] -= step * np.sign(slopes.clip(-seen, seen).sum())
        self.usual.assign(self.usual.numpy() * np.exp(logs[0])[..., None])

    def _targets(self, examples: Examples) -> np.ndarray:
        """Leaves constant series out: no scale is small enough for them."""
        actual = examples.actual
        self.law.check(actual)
        high, low = (f.reduce(actual, (0, 2)) for f in (np.fmax, np.fmin))
        return np.where((high > low)[:, None], actual, np.nan)


@functools.cache
def _cost(name: str) -> Cost:
    """The negative log-likelihood of the outputs `start * exp(logs)`."""
    law = LAWS[name]

    def cost(
        logs: Tensor, start: Tensor, forecast: Tensor, actual: Tensor
    ) -> Tensor:
        outputs = ops.unstack(start * ops.exp(logs), len(law.powers), axis=-2)
        laws = law(ops.stack(law.link(forecast, *outputs), axis=-1))
        targets, seen = split_missing(actual)
        return ops.where(seen > 0, -laws.log_prob(targets), 0.0)

    return cost


@functools.cache
def _objective(name: str) -> Objective:
    """Scores a bias and a power of the volatility on a batch of windows."""

    def objective(
        weights: list[Tensor], batch: Tensor, usual: Tensor, *data: Tensor
    ) -> Tensor:
        bias, power = weights
        volatility, *pair = (ops.take(part, batch, axis=0) for part in data)
        return _cost(name)(bias + power * ops.log(volatility), usual, *pair)

    return objective


def _slopes(name: str, logs: Tensor, *data: Tensor) -> Tensor:
    return gradient(lambda weights: _cost(name)(*weights, *data), [logs])[0]
