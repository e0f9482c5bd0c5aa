"""Cuts a table into folds with rolling origins (Tashman, 2000)."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from keras_gnl.checks import check_count
from keras_gnl.data.holdout import Holdout
from keras_gnl.data.tables import Runs, Tables, as_runs


class Fold(NamedTuple):
    """The arguments of one fit, and of the backtest that follows it.

    Attributes:
        stop: The first origin of the next fold; `None` where runs are held.
    """

    fitting: dict[str, Any]
    scoring: dict[str, Any]
    stop: Any


def rolling_folds(
    table: Tables,
    num_folds: int,
    settings: Mapping[str, Any],
    covariates: Mapping[str, Tables | None],
) -> Iterator[Fold]:
    """Divides the later half of the rows or, for several runs, of them."""
    runs = as_runs(table, settings["missing_value"])
    (name, rows), *others = runs.items()
    total, unit = (len(runs), "runs") if others else (len(rows), "rows")
    if check_count("num_folds", num_folds) >= total:
        raise ValueError(
            f"num_folds={num_folds} needs at least {num_folds + 1} {unit}. "
            f"Received: {total} {unit}"
        )
    first = min(total // 2, total - num_folds)
    bounds = np.linspace(first, total, num_folds + 1).astype(int).tolist()
    for kept, end in itertools.pairwise(bounds):
        holdout = Holdout(runs, 1 - kept / total, covariates)
        if others:
            scored, stop = dict(list(runs.items())[kept:end]), None
        else:
            scored = {name: rows.iloc[: end + settings["horizon"] - 1]}
            stop = rows.index[end - 1]
        yield Fold(
            {"table": holdout.training, **holdout.covariates(slice(kept))},
            {
                "table": Runs(scored),
                "start": holdout.start,
                **holdout.covariates(slice(kept, end)),
            },
            stop,
        )
