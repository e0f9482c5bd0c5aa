"""Other ways to find a graph, with settings chosen without the true one.

Each takes runs, a list of arrays `(time, nodes)` with NaN for missing values,
and returns non-negative scores `[source, target]` with a zero diagonal. Series
are standardised, and a missing value is predicted from the series' last one.
Run this file for the processor time of each.
"""

import argparse
import dataclasses
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
import scipy.ndimage
import sklearn.covariance

from keras_gnl.data import simulate
from keras_gnl.graphs.correlations import partial_correlations
from keras_gnl.graphs.innovations import innovations
from keras_gnl.graphs.tvgl import TVGL

Runs = Sequence[np.ndarray]
LAG_ORDERS = (1, 2, 3, 5)
WINDOWS = (30, 60, 120, 240, 480, 960)
RIDGE_PENALTIES = np.geomspace(10, 1e-5, 13)
LASSO_PENALTIES = np.array([4, 2.8, 2, 1.4, 1, 0.5, 0.2])
"""In standard errors of a weight."""


@dataclasses.dataclass(frozen=True)
class Regression:
    """The rows of a vector autoregression.

    Attributes:
        rows: The place of each among the rows of all runs, end to end.
        design: The latest values first, as `(rows, lags * source)`.
        targets: The filled values `(rows, target)`.
        observed: Which targets are not filled.
    """

    rows: np.ndarray
    design: np.ndarray
    targets: np.ndarray
    observed: np.ndarray

    @classmethod
    def of(
        cls, runs: Runs, lags: int, known: int | None = None
    ) -> "Regression":
        """Lays the runs out, with scales from their first `known` rows."""
        values, steps = _filled(runs, known), _steps(runs)
        rows = np.flatnonzero(steps >= lags)
        design = np.hstack([values[rows - 1 - lag] for lag in range(lags)])
        observed = np.isfinite(np.concatenate(runs))
        return cls(rows, design, values[rows], observed[rows])

    def between(self, first: float, last: float) -> "Regression":
        """Returns the rows after `first`, up to and including `last`."""
        part = slice(*np.searchsorted(self.rows, [first, last], side="right"))
        return Regression(*(array[part] for array in vars(self).values()))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the design's covariance with itself and with the targets."""
        centred = self.design - self.design.mean(axis=0)
        count = len(centred)
        return centred.T @ centred / count, centred.T @ self.targets / count

    def error(self, weights: np.ndarray, later: "Regression") -> float:
        """Returns the mean squared error on the observed `later` targets."""
        design = later.design - self.design.mean(axis=0)
        errors = design @ weights + self.targets.mean(axis=0) - later.targets
        return float(
            np.sum(errors**2 * later.observed) / (later.observed.sum() + 1)
        )


Path = Callable[[Regression, np.ndarray], Iterator[np.ndarray]]


def ridge_var(runs: Runs) -> np.ndarray:
    """A ridge VAR; lag order and penalty by error on the last fifth."""
    lags, penalty = _validated(runs, _ridge_path, RIDGE_PENALTIES)
    return _sizes(*_ridge_path(Regression.of(runs, lags), penalty))


def lasso_var(runs: Runs) -> np.ndarray:
    """A lasso VAR; lag order and penalty by error on the last fifth."""
    lags, penalty = _validated(runs, _lasso_path, LASSO_PENALTIES)
    return _lasso_scores(Regression.of(runs, lags), penalty)


def partial_correlation(runs: Runs) -> np.ndarray:
    """Same-step partial correlations, with Ledoit and Wolf's shrinkage."""
    estimator = sklearn.covariance.LedoitWolf().fit(_filled(runs))
    return np.abs(partial_correlations(estimator.precision_))


def pcmci(runs: Runs) -> np.ndarray:
    """tigramite's PCMCI with ParCorr, up to the lasso VAR's lag order.

    The score is the largest absolute test statistic over the lags.
    """
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    lags, _ = _validated(runs, _lasso_path, LASSO_PENALTIES)
    values = _filled(runs).astype("float64")
    parts = np.split(values, np.flatnonzero(_steps(runs) == 0)[1:])
    mode = "multiple" if len(parts) > 1 else "single"
    frame = DataFrame(dict(enumerate(parts)), analysis_mode=mode)
    result = PCMCI(frame, ParCorr()).run_pcmci(tau_min=1, tau_max=lags)
    scores = np.abs(np.nan_to_num(result["val_matrix"][..., 1:])).max(axis=-1)
    return scores * (1 - np.eye(len(scores)))


def rolling_lasso_var(runs: Runs, rows: np.ndarray) -> np.ndarray:
    """A lasso VAR on the window that ends at each of `rows`.

    Scales, lag order, window and penalty come from the rows up to the first
    of `rows`; the last three by the error of forecasts.

    Args:
        runs: The series.
        rows: Places among the rows of all runs, end to end.

    Returns:
        Scores `(rows, source, target)`.
    """
    known = min(rows) + 1
    lags, _ = _validated(_head(runs, known), _lasso_path, LASSO_PENALTIES)
    whole = Regression.of(runs, lags, known)
    count = np.clip(2000 // whole.targets.shape[1], 20, 150)
    ends = np.linspace(known / 2, known - 9, count).round()
    penalties = LASSO_PENALTIES[:5]
    errors = np.zeros((len(WINDOWS), len(penalties)))
    for (number, window), end in itertools.product(enumerate(WINDOWS), ends):
        past, later = (
            whole.between(end - window, end),
            whole.between(end, end + 8),
        )
        path = _lasso_path(past, penalties)
        errors[number] += [past.error(weights, later) for weights in path]
    window, best = np.argwhere(errors == errors.min())[0]
    return np.stack(
        [
            _lasso_scores(
                whole.between(row - WINDOWS[window], row), penalties[[best]]
            )
            for row in rows
        ]
    )


def tvgl(runs: Runs, rows: np.ndarray, ahead: bool = False) -> np.ndarray:
    """TVGL on each row's surprises, stacked with the values one lag before.

    The lag is the lasso VAR's strongest. Slices have 25 rows. Each of `rows`
    gets the last slice of a fit to the 200 rows up to it. With `ahead`, one fit
    runs from 200 before the first to the end, which no forecaster could know.
    The other arguments and the result are those of `rolling_lasso_var`.
    """
    head = _head(runs, min(rows) + 1)
    lags, penalty = _validated(head, _lasso_path, LASSO_PENALTIES)
    (weights,) = _lasso_path(Regression.of(head, lags), penalty)
    nodes = weights.shape[1]
    lag = 1 + np.argmax(
        [_sizes(part).sum() for part in np.split(weights, lags)]
    )
    values = _filled(runs)
    earlier = np.where(
        _steps(runs)[:, None] >= lag, np.roll(values, lag, 0), np.nan
    )
    cuts = np.cumsum([0, *map(len, runs)])
    surprises = innovations(values, list(map(range, cuts, cuts[1:])))
    stacked = np.hstack([earlier, surprises])

    def estimate(wanted: np.ndarray, stop: int) -> np.ndarray:
        span = range(max(min(wanted) - 199, 0), stop)
        found = TVGL(slice_rows=25).estimate(stacked, [span])
        # Pairs without an edge are ranked too, below those with one.
        rest = scipy.ndimage.gaussian_filter1d(found.unshrunk, 2, axis=0)
        scores = np.abs(found.weights) + 1e-3 * np.abs(rest)
        slices = np.searchsorted(found.starts, wanted, side="right") - 1
        return scores[slices, :nodes, nodes:] * (1 - np.eye(nodes))

    if ahead:
        return estimate(rows, len(values))
    return np.concatenate([estimate(row, row[0] + 1) for row in rows[:, None]])


STATIC = {
    peer.__name__: peer
    for peer in (ridge_var, lasso_var, partial_correlation, pcmci)
}
CHANGING: dict[str, Callable[[Runs, np.ndarray], np.ndarray]] = {
    "rolling_lasso_var": rolling_lasso_var,
    "tvgl": tvgl,
    "tvgl_looking_ahead": functools.partial(tvgl, ahead=True),
}


def _steps(runs: Runs) -> np.ndarray:
    """Returns each row's place in its run."""
    return np.concatenate([np.arange(len(run)) for run in runs])


def _head(runs: Runs, count: int) -> Runs:
    """Returns the first `count` rows, still as runs."""
    starts = np.flatnonzero(_steps(runs)[:count] == 0)
    return np.split(np.concatenate(runs)[:count], starts[1:])


def _filled(runs: Runs, known: int | None = None) -> np.ndarray:
    """Returns all rows standardised, with gaps filled by an AR(1) model."""
    table = pd.DataFrame(np.concatenate(runs), dtype="float64")
    table = (table - table[:known].mean()) / table[:known].std().replace(0, 1)
    memory = (table * table.shift())[:known].mean().fillna(0).clip(-1, 1)
    values, follows = table.to_numpy("float32", copy=True), _steps(runs) > 0
    for row in np.flatnonzero(np.isnan(values).any(axis=1)):
        guess = memory.to_numpy() * values[row - 1] if follows[row] else 0
        values[row] = np.where(np.isnan(values[row]), guess, values[row])
    return values


def _validated(
    runs: Runs, path: Path, penalties: np.ndarray
) -> tuple[int, np.ndarray]:
    """Returns the lag order and the one penalty that forecast best."""
    steps, errors = _steps(runs), {}
    orders = [lags for lags in LAG_ORDERS if 4 * lags <= max(steps.max(), 4)]
    cut = 0.8 * len(steps)
    for lags in orders:
        whole = Regression.of(runs, lags)
        past, later = whole.between(-1, cut), whole.between(cut, np.inf)
        # All orders are judged on the same rows.
        usable = steps[later.rows, None] >= orders[-1]
        later = dataclasses.replace(later, observed=later.observed & usable)
        for number, weights in enumerate(path(past, penalties)):
            errors[lags, number] = past.error(weights, later)
    lags, number = min(errors, key=errors.__getitem__)
    return lags, penalties[[number]]


def _ridge_path(
    data: Regression, penalties: np.ndarray
) -> Iterator[np.ndarray]:
    gram, cross = data.moments()
    sizes, axes = np.linalg.eigh(gram.astype("float64"))
    for penalty in penalties:
        yield axes @ (axes.T @ cross / (sizes.clip(0) + penalty)[:, None])


def _lasso_path(
    data: Regression, penalties: np.ndarray
) -> Iterator[np.ndarray]:
    """Solves all targets at once by ADMM, each penalty from the one before.

    A target's own last value is free, and its penalty scales with what that
    value leaves unexplained.
    """
    gram, cross = data.moments()
    explained = np.diag(cross) ** 2 / np.diag(gram)[: cross.shape[1]].clip(1e-6)
    noise = np.sqrt((data.targets.var(axis=0) - explained).clip(1e-4))
    unit = (
        noise
        / len(data.rows) ** 0.5
        * (1 - np.eye(len(gram), len(noise), dtype="f4"))
    )
    rho = float(np.median(noise)) ** 2 / 2
    inverse = np.linalg.inv(gram + rho * np.eye(len(gram), dtype="f4"))
    start, inverse = inverse @ cross, rho * inverse
    weights, dual = np.zeros((2, *cross.shape), "f4")
    for penalty in penalties:
        bound = float(penalty) / rho * unit
        for _ in range(500):
            dense = start + inverse @ (weights - dual)
            total = 1.6 * dense - 0.6 * weights + dual
            dual = np.minimum(np.maximum(total, -bound), bound)
            weights, before = total - dual, weights
            change = max(
                abs(weights - dense).max(), abs(weights - before).max()
            )
            if change < 0.02 * unit.max():
                break
        yield weights


def _lasso_scores(data: Regression, penalty: np.ndarray) -> np.ndarray:
    """Ranks the pairs without an edge too, by how near they are to one."""
    (weights,) = _lasso_path(data, penalty)
    gram, cross = data.moments()
    return _sizes(weights) + 1e-3 * _sizes(cross - gram @ weights)


def _sizes(weights: np.ndarray) -> np.ndarray:
    """Returns the norm over lags of weights `(lags * source, target)`."""
    nodes = weights.shape[1]
    sizes = np.linalg.norm(weights.reshape(-1, nodes, nodes), axis=0)
    return sizes * (1 - np.eye(nodes))


def main() -> None:
    peers: dict[str, Callable[..., np.ndarray]] = {**STATIC, **CHANGING}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", nargs="+", type=int, default=[10, 30, 100])
    parser.add_argument(
        "--peers", nargs="+", choices=peers, default=list(peers)
    )
    parser.add_argument("--lag", type=int, default=1)
    flags = parser.parse_args()
    for nodes, name in itertools.product(flags.nodes, flags.peers):
        runs = [simulate.network(nodes, lag=flags.lag).table.to_numpy()]
        rows = [np.arange(2400, 3000, 10)] if name in CHANGING else []
        began = time.process_time()
        peers[name](runs, *rows)
        seconds = time.process_time() - began
        print(f"{nodes:4} nodes  {name:20} {seconds:6.2f} s", flush=True)


if __name__ == "__main__":
    main()
