"""Other ways to find a graph, with settings chosen without the true one.

Each takes runs, a list of arrays `(time, nodes)` with NaN for missing values,
and returns non-negative scores `[source, target]` with a zero diagonal. Series
are standardised, and a missing value is predicted from the series' last one.
Run this file for the processor time of each.
"""

import argparse
import functools
import itertools
import time
from collections.abc import Callable

import numpy as np
import scipy.ndimage
import sklearn.covariance

from benchmarks.autoregression import (
    Regression,
    Runs,
    edge_sizes,
    filled,
    first_rows,
    lasso_path,
    lasso_scores,
    places_in_runs,
    ridge_path,
    validated,
)
from keras_gnl.data import simulate
from keras_gnl.graphs.correlations import partial_correlations
from keras_gnl.graphs.innovations import innovations
from keras_gnl.graphs.tvgl import TVGL

WINDOWS = (30, 60, 120, 240, 480, 960)
RIDGE_PENALTIES = np.geomspace(10, 1e-5, 13)
LASSO_PENALTIES = np.array([4, 2.8, 2, 1.4, 1, 0.5, 0.2])
"""In standard errors of a weight."""


def ridge_var(runs: Runs) -> np.ndarray:
    """A ridge VAR; lag order and penalty by error on the last fifth."""
    lags, penalty = validated(runs, ridge_path, RIDGE_PENALTIES)
    return edge_sizes(*ridge_path(Regression.of(runs, lags), penalty))


def lasso_var(runs: Runs) -> np.ndarray:
    """A lasso VAR; lag order and penalty by error on the last fifth."""
    lags, penalty = validated(runs, lasso_path, LASSO_PENALTIES)
    return lasso_scores(Regression.of(runs, lags), penalty)


def partial_correlation(runs: Runs) -> np.ndarray:
    """Same-step partial correlations, with Ledoit and Wolf's shrinkage."""
    estimator = sklearn.covariance.LedoitWolf().fit(filled(runs))
    return np.abs(partial_correlations(estimator.precision_))


def pcmci(runs: Runs) -> np.ndarray:
    """tigramite's PCMCI with ParCorr, up to the lasso VAR's lag order.

    The score is the largest absolute test statistic over the lags.
    """
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    lags, _ = validated(runs, lasso_path, LASSO_PENALTIES)
    values = filled(runs).astype("float64")
    parts = np.split(values, np.flatnonzero(places_in_runs(runs) == 0)[1:])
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
    lags, _ = validated(first_rows(runs, known), lasso_path, LASSO_PENALTIES)
    whole = Regression.of(runs, lags, known)
    count = np.clip(2000 // whole.targets.shape[1], 20, 150)
    ends = np.linspace(known / 2, known - 9, count).round()
    penalties = LASSO_PENALTIES[:5]
    errors = np.zeros((len(WINDOWS), len(penalties)))
    for (number, window), end in itertools.product(enumerate(WINDOWS), ends):
        past = whole.between(end - window, end)
        later = whole.between(end, end + 8)
        path = lasso_path(past, penalties)
        errors[number] += [past.error(weights, later) for weights in path]
    window, best = np.argwhere(errors == errors.min())[0]
    return np.stack(
        [
            lasso_scores(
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
    head = first_rows(runs, min(rows) + 1)
    lags, penalty = validated(head, lasso_path, LASSO_PENALTIES)
    (weights,) = lasso_path(Regression.of(head, lags), penalty)
    nodes = weights.shape[1]
    lag = 1 + np.argmax(
        [edge_sizes(part).sum() for part in np.split(weights, lags)]
    )
    values = filled(runs)
    earlier = np.where(
        places_in_runs(runs)[:, None] >= lag, np.roll(values, lag, 0), np.nan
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
