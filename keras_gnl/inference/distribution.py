"""Quantiles, samples, probabilities and scores of forecasts."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.tables import Tables, list_names
from keras_gnl.inference.frames import (
    MAX_FORECAST_ROWS,
    backtest_frame,
    next_frame,
)
from keras_gnl.inference.predictor import FORECASTS
from keras_gnl.likelihoods import (
    DEFAULT_LEVELS,
    check_levels,
    parameter_columns,
)
from keras_gnl.likelihoods.arrays import CHUNK_VALUES, compute
from keras_gnl.uncertainty.error_model import NUM_FACTORS, SIDES, ErrorModel

KEYS = ["origin", "time", "step", "node", "run"]
CALIBRATION_LEVELS = (0.01, *np.arange(1, 20) / 20, 0.99)
CRPS_LEVELS = (np.arange(50) + 0.5) / 50
"""Without a likelihood, the CRPS is twice the mean pinball loss at these."""


def distribution_of(
    predictor: Any,
    table: Tables,
    start: Any = None,
    steps: int | Sequence[int] | None = None,
    stride: int = 1,
    *,
    times: Iterable | None = None,
    past: Tables | None = None,
    future: Tables | None = None,
) -> "Distribution":
    """Does the work of `Forecaster.distribution`."""
    name, data = predictor.likelihood, (past, future)
    if start is None and steps is None and stride == 1:
        frame = next_frame(predictor, table, times, *data, name)
    elif start is not None and times is None:
        span = (start, steps, stride)
        frame = backtest_frame(predictor, table, *span, *data, name)
    else:
        raise ValueError(
            "`steps` and `stride` need a `start`; `times` goes without."
        )
    return Distribution(frame, name, predictor.error_model())


class Distribution:
    """The forecast distribution of each step and node, from some origins.

    `Forecaster.distribution` makes one. Results begin with the columns `origin,
    time, step, node[, run]`. A series that is never negative gets no negative
    quantile or sample: that probability lies at 0.

    Attributes:
        likelihood: Its name, if the model has one. Otherwise the quantiles are
            those of past errors, scaled to each forecast's interval.
        frame: The table of `predict` or `backtest`, with a column for each of
            a likelihood's parameters, and `nonnegative`.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.figure_one(300).table
    >>> forecaster = gnl.Forecaster(model="linear")
    >>> ahead = forecaster.fit(table, verbose=0).distribution(table)
    >>> list(ahead.quantiles([0.1, 0.9]))[3:]
    ['node', 'level', 'quantile']
    >>> list(ahead.probability(2.5))[3:]
    ['node', 'above', 'below']
    """

    def __init__(
        self, frame: pd.DataFrame, likelihood: str | None, errors: ErrorModel
    ) -> None:
        self.frame, self.likelihood, self._errors = frame, likelihood, errors
        self._num_nodes = len(errors.nonnegative)

    def quantiles(
        self, levels: float | Sequence[float] = DEFAULT_LEVELS
    ) -> pd.DataFrame:
        """Returns `level, quantile`, for levels between 0 and 1."""
        wanted = np.array(check_levels(levels))
        self._refuse_too_many(len(wanted))
        found = self._quantiles(wanted[:, None])
        return self._long("level", wanted, "quantile", found)

    def sample(self, count: int = 100, seed: int = 0) -> pd.DataFrame:
        """Returns `sample, value`: `count` paths from each origin.

        The draws of one number hang together over steps and nodes as past
        errors did, so their sums have the right spread. Origins are drawn
        independently.
        """
        self._refuse_too_many(check_count("count", count))
        random = np.random.default_rng(check_count("seed", seed, 0))
        keys = self._keys()[:: self._num_nodes]
        origins = keys.groupby(list(keys.filter(["origin", "run"])), sort=False)
        origin, step = origins.ngroup().to_numpy(), keys["step"].to_numpy() - 1
        shape = (len(self._errors.gains), NUM_FACTORS + self._num_nodes)
        size = max(1, CHUNK_VALUES // math.prod(shape))
        # Paths are numbered by sample, then by origin.
        paths = (np.arange(count)[:, None] * origins.ngroups + origin).ravel()
        step, z = np.tile(step, count), np.empty((len(paths), self._num_nodes))
        for first in range(0, paths[-1] + 1, size):
            rows = slice(*paths.searchsorted([first, first + size]))
            drawn = paths[rows] - first
            noise = random.standard_normal((drawn[-1] + 1, *shape))
            z[rows] = self._errors.correlate(noise)[drawn, step[rows]]
        found = self._quantiles(scipy.special.ndtr(z.reshape(count, -1)))
        return self._long("sample", np.arange(count), "value", found)

    def probability(
        self, threshold: float | Mapping[Hashable, float] | pd.Series
    ) -> pd.DataFrame:
        """Returns `above, below`: the chances of strictly passing `threshold`.

        Args:
            threshold: One number, or one for each node, by its name.
        """
        nodes = self.frame["node"]
        if not isinstance(threshold, Mapping | pd.Series):
            threshold = dict.fromkeys(nodes.unique(), threshold)
        if lacking := [n for n in nodes.unique() if n not in threshold]:
            raise ValueError(
                f"`threshold` lacks the nodes {list_names(lacking)}."
            )
        by_node = {
            node: check_number("threshold", threshold[node], -np.inf)
            for node in nodes.unique()
        }
        limits = nodes.map(by_node).to_numpy(float)
        above, below = self._tails(limits).astype("float32")
        return self._keys().assign(above=above, below=below)

    def scores(
        self, levels: float | Sequence[float] = DEFAULT_LEVELS
    ) -> pd.DataFrame:
        """Returns `step, crps, pinball, coverage, count`, of observed targets.

        The pinball loss is the mean over `levels`. Coverage is the share of
        targets between the quantiles of the lowest and the highest level.
        """
        wanted, actual = np.sort(check_levels(levels)), self._actual()
        above, below = self._tails(actual)
        found = {
            "crps": self._compute("crps", actual)
            if self.likelihood
            else 2 * self._pinball(CRPS_LEVELS),
            "pinball": self._pinball(wanted),
            "coverage": (below < wanted[-1]) & (above <= 1 - wanted[0]),
        }
        steps = self._by_step(pd.DataFrame(found))
        return steps.mean().assign(count=steps.size()).reset_index()

    def calibration(self) -> pd.DataFrame:
        """Returns `step, level, observed`, for `plots.calibration`.

        `observed` is the share of targets below the quantile at `level`. One
        that equals it, as counts do, counts in part, so that a right
        distribution gives `level` itself.
        """
        above, below = self._tails(self._actual())
        equal = np.maximum(1 - above - below, 1e-12)
        shares = {
            level: self._by_step(
                pd.Series(((level - below) / equal).clip(0, 1))
            ).mean()
            for level in CALIBRATION_LEVELS
        }
        frame = pd.DataFrame(shares).rename_axis(columns="level")
        return frame.stack().rename("observed").reset_index()

    def _actual(self) -> np.ndarray:
        if "actual" not in self.frame:
            raise ValueError(
                "The steps after the table have no values to score. Pass "
                "`start` to `distribution`."
            )
        return self.frame["actual"].to_numpy(float)

    def _by_step(self, values: pd.DataFrame | pd.Series) -> Any:
        seen = self.frame["actual"].notna().to_numpy()
        steps = pd.Index(self.frame["step"][seen])
        return values[seen].groupby(steps)

    def _pinball(self, levels: np.ndarray) -> np.ndarray:
        """Returns each row's mean pinball loss over `levels`."""
        total, actual = np.zeros(len(self.frame)), self._actual()
        for level in levels:
            errors = actual - self._quantiles(level[None, None])[0]
            total += np.maximum(level * errors, (level - 1) * errors)
        return total / len(levels)

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Returns `(count, rows)`, for levels `(count, rows or 1)`."""
        if self.likelihood:
            return self._compute("quantile", levels)
        bounds, found = self._bounds(), np.empty((len(levels), len(self.frame)))
        size = max(1, CHUNK_VALUES // len(self.frame))
        for first in range(0, len(levels), size):
            z = scipy.special.ndtri(levels[first : first + size])
            z = z.reshape(len(z), -1, min(z.shape[1], self._num_nodes))
            values = self._errors.values(bounds, z)
            found[first : first + size] = values.reshape(len(z), -1)
        return found

    def _tails(self, limits: np.ndarray) -> np.ndarray:
        if self.likelihood:
            return np.array([self._compute(s, limits) for s in SIDES])
        bounds, limits = self._bounds(), limits.reshape(-1, self._num_nodes)
        z = [
            -s * self._errors.scores(bounds, limits, s) for s in SIDES.values()
        ]
        return scipy.special.ndtr(z).reshape(len(z), -1)

    def _bounds(self) -> np.ndarray:
        values = self.frame[list(FORECASTS)].to_numpy(float).T
        return values.reshape(len(values), -1, self._num_nodes)

    def _compute(self, method: str, *arguments: Any) -> np.ndarray:
        parameters = self.frame[parameter_columns(self.likelihood)].to_numpy()
        return compute(str(self.likelihood), method, parameters, *arguments)

    def _refuse_too_many(self, each: int) -> None:
        if (count := each * len(self.frame)) > MAX_FORECAST_ROWS:
            raise ValueError(
                f"The result would have {count:,} rows, and the limit is "
                f"{MAX_FORECAST_ROWS:,}. Ask for fewer, or raise `stride`."
            )

    def _keys(self) -> pd.DataFrame:
        return self.frame.filter(KEYS)

    def _long(
        self, key: str, labels: np.ndarray, name: str, values: np.ndarray
    ) -> pd.DataFrame:
        rows = np.arange(len(self.frame)).repeat(len(labels))
        columns = {
            key: np.tile(labels, len(self.frame)),
            name: values.T.ravel().astype(self.frame["forecast"].dtype),
        }
        return self._keys().iloc[rows].reset_index(drop=True).assign(**columns)
