"""The distributions, on TensorFlow Probability and in double precision."""

from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from keras_gnl.tensors import Tensor

tfd = tfp.distributions
Distribution = Any


class Law:
    """Independent distributions, one for each entry of a forecast.

    Args:
        parameters: A model's output `(..., parameters)`. One more column may
            follow, which is 1 where the series is never negative. There, the
            probability of negative values is put at 0.
    """

    name: str
    num_parameters = 2
    powers: tuple[float, ...] = (1.0,)
    """How each output of the head first follows the window's movement."""

    def __init__(self, parameters: Tensor) -> None:
        columns = tf.unstack(_double(parameters), axis=-1)
        self.distribution = self.make(*columns[: self.num_parameters])
        self.floor = _double(-np.inf)
        for nonnegative in columns[self.num_parameters :]:
            self.floor = tf.where(nonnegative > 0, _double(0), self.floor)

    def make(self, *parameters: Tensor) -> Distribution:
        raise NotImplementedError

    @staticmethod
    def link(forecast: Tensor, *outputs: Tensor) -> list[Tensor]:
        """Returns the parameters, given a forecast and the head's outputs."""
        return [forecast, *outputs]

    @staticmethod
    def start(errors: np.ndarray, actual: np.ndarray) -> list[np.ndarray]:
        """Returns the head's usual outputs.

        Args:
            errors: The mean absolute errors `(horizon, nodes)`.
            actual: The targets `(windows, nodes, horizon)`, with NaN.
        """
        return [errors]

    @staticmethod
    def check(values: np.ndarray) -> None:
        """Refuses values that the distribution can't have given."""

    def log_prob(self, values: Tensor) -> Tensor:
        return self.distribution.log_prob(_double(values))

    def quantile(self, level: Tensor) -> Tensor:
        """Returns NaN for a level that is not between 0 and 1."""
        level = _double(level)
        level = tf.where((level > 0) & (level < 1), level, np.nan)
        return self._cut(self._quantile(level))

    def sample(self, count: int, seed: int | Tensor) -> Tensor:
        """Returns `count` draws, on a new first axis."""
        return self._cut(self.distribution.sample(count, seed=(seed, 0)))

    def above(self, threshold: Tensor) -> Tensor:
        """Returns the probability of a value greater than `threshold`."""
        threshold = _double(threshold)
        return tf.where(
            threshold < self.floor, _double(1), self._above(threshold)
        )

    def below(self, threshold: Tensor) -> Tensor:
        """Returns the probability of a value less than `threshold`."""
        threshold = _double(threshold)
        return tf.where(
            threshold <= self.floor, _double(0), self._below(threshold)
        )

    def crps(self, values: Tensor) -> Tensor:
        """Returns the continuous ranked probability score, without a floor."""
        loc, scale = self.distribution.loc, self.distribution.scale
        values = _double(values)
        z = (values - loc) / scale
        density = scale * self.distribution.prob(values)
        middle = z * (2 * self.distribution.cdf(values) - 1)
        return scale * (middle + self._crps_rest(z, density))

    def pinball(self, values: Tensor, level: Tensor) -> Tensor:
        """Returns the pinball loss of the quantile at `level`."""
        errors, level = _double(values) - self.quantile(level), _double(level)
        return tf.maximum(level * errors, (level - 1) * errors)

    def covers(self, values: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """Returns 1 for values between the quantiles at two levels, or 0."""
        below, above = self.below(values), self.above(values)
        return _double((below < high) & (above <= 1 - low))

    def _cut(self, values: Tensor) -> Tensor:
        return tf.where(values < self.floor, self.floor, values)

    def _quantile(self, level: Tensor) -> Tensor:
        return self.distribution.quantile(level)

    def _above(self, threshold: Tensor) -> Tensor:
        # By symmetry. One minus the CDF would lose a far tail.
        return self._below(2 * self.distribution.loc - threshold)

    def _below(self, threshold: Tensor) -> Tensor:
        return self.distribution.cdf(threshold)

    def _crps_rest(self, z: Tensor, density: Tensor) -> Tensor:
        raise NotImplementedError


class Normal(Law):
    name = "normal"
    make = tfd.Normal

    def _crps_rest(self, z: Tensor, density: Tensor) -> Tensor:
        return 2 * density - np.pi**-0.5


class Laplace(Law):
    name = "laplace"
    make = tfd.Laplace

    def _crps_rest(self, z: Tensor, density: Tensor) -> Tensor:
        return 2 * density * (1 + tf.abs(z)) - 0.75


class StudentT(Law):
    """Its degrees of freedom exceed 1, so that it has a mean."""

    name = "student_t"
    num_parameters = 3
    powers = (1.0, 0.0)

    def make(self, *parameters: Tensor) -> Distribution:
        mean, scale, df = parameters
        return tfd.StudentT(df, mean, scale)

    @staticmethod
    def link(forecast: Tensor, *outputs: Tensor) -> list[Tensor]:
        return [forecast, outputs[0], 1 + outputs[1]]

    @staticmethod
    def start(errors: np.ndarray, actual: np.ndarray) -> list[np.ndarray]:
        return [errors, np.full_like(errors, 4)]

    def _crps_rest(self, z: Tensor, density: Tensor) -> Tensor:
        df, lgamma = self.distribution.df, tf.math.lgamma
        ratio = lgamma(df - 0.5) - lgamma(df)
        ratio += 2 * (lgamma((df + 1) / 2) - lgamma(df / 2))
        pairs = tf.sqrt(df / np.pi) * tf.exp(ratio)
        return 2 * (density * (df + z**2) - pairs) / (df - 1)


class NegativeBinomial(Law):
    """Counts whose variance is `mean + dispersion * mean**2`.

    The mean is a softplus of the point forecast. The head's second output is
    the width of its bend.
    """

    name = "negative_binomial"
    powers = (0.0, 0.0)

    def make(self, *parameters: Tensor) -> Distribution:
        self.mean, self.dispersion = parameters
        odds = self.mean * self.dispersion
        return tfd.NegativeBinomial(1 / self.dispersion, tf.math.log(odds))

    @staticmethod
    def link(forecast: Tensor, *outputs: Tensor) -> list[Tensor]:
        dispersion, bend = outputs
        mean = bend * (tf.nn.softplus(forecast / bend) + 1e-3)
        return [mean, dispersion + 1e-9]

    @staticmethod
    def start(errors: np.ndarray, actual: np.ndarray) -> list[np.ndarray]:
        mean = np.ma.masked_invalid(actual).mean(axis=0).filled(0).T + 1e-3
        excess = np.maximum(2 * errors**2 - mean, mean / 10)
        return [excess / mean**2, np.minimum(errors, mean) / 2]

    @staticmethod
    def check(values: np.ndarray) -> None:
        if (stray := (values < 0) | (values % 1 > 0)).any():
            raise ValueError(
                "likelihood='negative_binomial' is for counts: whole numbers "
                f"of at least 0. Received: {values[stray][0]:g}"
            )

    def crps(self, values: Tensor) -> Tensor:
        values, count = _double(values), self.distribution.total_count
        shifted = tfd.NegativeBinomial(count + 1, self.distribution.logits)
        error = values * (2 * _at_most(self.distribution, values) - 1)
        error -= self.mean * (2 * _at_most(shifted, values - 1) - 1)
        # The mean distance of two draws is an integral of the characteristic
        # function. Over the log of tan(t / 2), trapezoids suit it.
        step, variance = 0.75, self.distribution.variance()[..., None]
        tangent = np.exp(np.arange(-12, 12, step)) / tf.sqrt(1 + variance)
        growth = 4 * variance / count[..., None] / (1 + tangent**-2)
        terms = -tf.math.expm1(-count[..., None] * tf.math.log1p(growth))
        return error - step * tf.reduce_sum(terms / tangent, -1) / (2 * np.pi)

    def _quantile(self, level: Tensor) -> Tensor:
        """Bisects between the bounds of Cantelli's inequality."""
        deviation, odds = self.distribution.stddev(), level / (1 - level)
        low = tf.math.ceil(self.mean - deviation / tf.sqrt(odds)) - 1
        high = tf.math.ceil(self.mean + deviation * tf.sqrt(odds))

        def halve(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
            middle = tf.math.ceil((low + high) / 2)
            enough = _at_most(self.distribution, middle) >= level
            return tf.where(enough, low, middle), tf.where(enough, middle, high)

        return tf.while_loop(
            lambda low, high: tf.reduce_any(high - low > 1),
            halve,
            (tf.maximum(low, -1), high),
            maximum_iterations=64,
        )[1]

    def _above(self, threshold: Tensor) -> Tensor:
        return 1 - _at_most(self.distribution, threshold)

    def _below(self, threshold: Tensor) -> Tensor:
        return _at_most(self.distribution, tf.math.ceil(threshold) - 1)


LAWS: dict[str, type[Law]] = {
    kind.name: kind for kind in (Normal, Laplace, StudentT, NegativeBinomial)
}


def _double(values: Tensor) -> Tensor:
    return tf.cast(
        tf.convert_to_tensor(values, dtype_hint="float64"), "float64"
    )


def _at_most(counts: Distribution, values: Tensor) -> Tensor:
    """Returns the CDF, which TensorFlow Probability has only at counts."""
    return tf.where(values < 0, _double(0), counts.cdf(tf.floor(values)))
