"""Quantiles, samples, probabilities and scores of a likelihood's forecasts."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.tables import Tables, list_names
from keras_gnl.inference.frames import (
    MAX_FORECAST_ROWS,
    backtest_frame,
    next_frame,
)
from keras_gnl.likelihoods import (
    DEFAULT_LEVELS,
    PARAMETERS,
    check_levels,
    parameter_columns,
)
from keras_gnl.likelihoods.arrays import compute

KEYS = ["origin", "time", "step", "node", "run"]
CALIBRATION_LEVELS = (0.01, *np.arange(1, 20) / 20, 0.99)


def likelihood_of(predictor: Any) -> str:
    """Returns the name of the likelihood that a distribution needs."""
    if not predictor.likelihood:
        raise ValueError(
            "The model has no likelihood, so it gives only intervals. Fit one "
            f"with `likelihood=` one of {', '.join(map(repr, PARAMETERS))}."
        )
    return predictor.likelihood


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
    name, data = likelihood_of(predictor), (past, future)
    if start is None and steps is None and stride == 1:
        frame = next_frame(predictor, table, times, *data, name)
    elif start is not None and times is None:
        span = (start, steps, stride)
        frame = backtest_frame(predictor, table, *span, *data, name)
    else:
        raise ValueError(
            "`steps` and `stride` need a `start`; `times` goes without."
        )
    return Distribution(frame, name)


class Distribution:
    """The forecast distribution of each step and node, from some origins.

    `Forecaster.distribution` makes one. Results begin with the columns `origin,
    time, step, node[, run]`. A series that is never negative gets no negative
    quantile or sample: that probability lies at 0.

    Attributes:
        likelihood: Its name.
        frame: The table of `predict` or `backtest`, with a column for each of
            the likelihood's parameters, and `nonnegative`.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.figure_one(300).table
    >>> forecaster = gnl.Forecaster(model="linear", likelihood="normal")
    >>> ahead = forecaster.fit(table, verbose=0).distribution(table)
    >>> list(ahead.quantiles([0.1, 0.9]))[3:]
    ['node', 'level', 'quantile']
    >>> list(ahead.probability(2.5))[3:]
    ['node', 'above', 'below']
    """

    def __init__(self, frame: pd.DataFrame, likelihood: str) -> None:
        self.frame, self.likelihood = frame, likelihood

    def quantiles(
        self, levels: float | Sequence[float] = DEFAULT_LEVELS
    ) -> pd.DataFrame:
        """Returns `level, quantile`, for levels between 0 and 1."""
        wanted = np.array(check_levels(levels))
        self._refuse_too_many(len(wanted))
        found = self._compute("quantile", wanted[:, None])
        return self._long("level", wanted, "quantile", found)

    def sample(self, count: int = 100, seed: int = 0) -> pd.DataFrame:
        """Returns `sample, value`: `count` draws for each step and node.

        Steps and nodes are drawn independently, so the draws of one number
        are no joint scenario, and their sums vary too little.
        """
        self._refuse_too_many(check_count("count", count))
        random = np.random.default_rng(check_count("seed", seed, 0))
        seeds = random.integers(2**31, size=(count, len(self.frame)))
        found = self._compute("draw", seeds)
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
        losses = (self._compute("pinball", actual, level) for level in wanted)
        found = {
            "crps": self._compute("crps", actual),
            "pinball": sum(losses) / len(wanted),
            "coverage": self._compute("covers", actual, *wanted[[0, -1]]),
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

    def _tails(self, limits: np.ndarray) -> np.ndarray:
        return np.array([self._compute(s, limits) for s in ("above", "below")])

    def _compute(self, method: str, *arguments: Any) -> np.ndarray:
        parameters = self.frame[parameter_columns(self.likelihood)].to_numpy()
        return compute(self.likelihood, method, parameters, *arguments)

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
