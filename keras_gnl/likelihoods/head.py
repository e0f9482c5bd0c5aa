"""The layer that turns a model's point forecast into a distribution."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from keras_gnl.likelihoods.laws import Law
from keras_gnl.tensors import Tensor, split_missing
from keras_gnl.uncertainty.spread import LARGEST_LOG, Spread
from keras_gnl.uncertainty.spread_fitting import Examples, adam, fit_network

STEPS, RATE = 150, 0.1
STEP_VALUES = 10_000
CALIBRATION_VALUES = 200_000


class LikelihoodHead(Spread):
    """Gives a likelihood's parameters `(batch, horizon, nodes, parameters)`.

    It takes what `Spread` does, but windows of any length. It reads the last
    rows, as many as it was built for.
    """

    def __init__(
        self, law: type[Law], horizon: int, num_terms: int, **kwargs: Any
    ) -> None:
        super().__init__(horizon, len(law.powers), num_terms, **kwargs)
        self.law = law
        self._traced = tf.function(
            self._differentiate,
            [
                tf.TensorSpec((None, self.num_outputs, horizon)),
                *[tf.TensorSpec((None, horizon))] * 2,
            ],
            autograph=False,
        )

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
        bias = np.zeros_like(usual)
        power = np.array(self.law.powers, "f4")[:, None]
        lively = examples.liveliness[..., None]
        random = np.random.default_rng(0)
        size = max(8, STEP_VALUES // forecast[0].size)

        def slopes() -> list[np.ndarray]:
            at = random.permutation(len(forecast))[:size]
            start = usual * lively[at] ** power
            _, slope = self._cost(bias, start, forecast[at], actual[at])
            by_power = (slope * np.log(lively[at])).sum(axis=(0, 1, 3))
            return [slope.sum(axis=0), by_power[:, None]]

        for _ in adam([bias, power], slopes, STEPS, RATE):
            bias.clip(-LARGEST_LOG, LARGEST_LOG, out=bias)
        self.bias.assign(np.moveaxis(bias, 0, -1))
        self.power.assign(power[..., None])
        start = usual * lively**power * np.exp(bias)
        fit_network(self, examples, self._cost, start, forecast, actual)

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
        logs = np.zeros((self.num_outputs, 1), "f4")
        for step in 2.0 ** np.arange(1, -9, -1):
            slopes = self._cost(logs, *data)[1][:, :, 0].sum(axis=(0, 2))
            logs[0] -= step * np.sign(slopes.clip(-seen, seen).sum())
        self.usual.assign(self.usual.numpy() * np.exp(logs)[..., None])

    def _targets(self, examples: Examples) -> np.ndarray:
        """Leaves constant series out: no scale is small enough for them."""
        actual = examples.actual
        self.law.check(actual)
        high, low = (f.reduce(actual, (0, 2)) for f in (np.fmax, np.fmin))
        return np.where((high > low)[:, None], actual, np.nan)

    def _cost(
        self,
        logs: np.ndarray,
        start: np.ndarray,
        forecast: np.ndarray,
        actual: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `Cost` of the outputs `start * exp(logs)`, in nats."""
        outputs = start * np.exp(logs)
        costs, slopes = self._traced(
            outputs.reshape(-1, self.num_outputs, self.horizon),
            *(part.reshape(-1, self.horizon) for part in (forecast, actual)),
        )
        return (
            costs.numpy().reshape(actual.shape),
            slopes.numpy().reshape(outputs.shape) * outputs,
        )

    def _differentiate(
        self, outputs: Tensor, forecast: Tensor, actual: Tensor
    ) -> tuple[Tensor, Tensor]:
        targets, seen = split_missing(actual)
        with tf.GradientTape() as tape:
            tape.watch(outputs)
            parameters = self.law.link(forecast, *tf.unstack(outputs, axis=1))
            costs = -self.law(tf.stack(parameters, -1)).log_prob(targets)
            costs = tf.where(seen > 0, costs, np.nan)
        return costs, tape.gradient(costs, outputs)
