"""Takes out of each series what its own past, trend and seasons explain."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from keras_gnl.linalg import residuals

MIN_ROWS = 10
ROUNDING = 2e-7
"""The relative error of values that were stored in single precision."""


def innovations(
    values: np.ndarray,
    runs: Iterable[range] | None = None,
    seasonal: np.ndarray | None = None,
) -> np.ndarray:
    """Returns each series' one-step surprises, with variance 1.

    Unrelated random walks are strongly correlated; their surprises are not.

    Args:
        values: Array `(rows, nodes)`, with NaN for missing values.
        runs: The rows of each run; by default, all rows are one run. Each
            run has a level of its own, and no lag reaches into another.
        seasonal: Further terms `(rows, count)` to take out of every series.

    Returns:
        An array shaped like `values`. It is NaN where a value or the one
        before it is missing, and for a series that holds no surprise or has
        fewer than `MIN_ROWS` such pairs of values.
    """
    num_rows = len(values)
    run, clock = np.full(num_rows, -1), np.zeros(num_rows)
    for number, rows in enumerate(runs or [range(num_rows)]):
        run[rows], clock[rows] = number, np.arange(len(rows))
    shared = [clock] if seasonal is None else [clock, seasonal]
    result = np.full(values.shape, np.nan)
    for node in range(values.shape[1]):
        series = pd.Series(values[:, node], dtype="float64")
        change = series.diff().where(clock > 0)
        used = change.notna().to_numpy()
        if used.sum() < MIN_ROWS:
            continue
        # An unknown earlier change counts as none, so a gap costs one row.
        earlier = change.groupby(run).shift([1, 2]).fillna(0)
        terms = np.column_stack([change, series.shift(), earlier, *shared])
        terms = pd.DataFrame(terms[used, : 1 + used.sum() // 4])
        terms = (terms - terms.groupby(run[used]).transform("mean")).to_numpy()
        errors = residuals(terms[:, 1:], terms[:, 0])
        if errors.std() > ROUNDING * series.abs().mean():
            result[used, node] = errors / errors.std()
    return result
