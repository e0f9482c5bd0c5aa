"""Ridge and lasso vector autoregressions, on which the graph peers build."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

Runs = Sequence[np.ndarray]

LAG_ORDERS = (1, 2, 3, 5)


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
        values, steps = filled(runs, known), places_in_runs(runs)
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


def places_in_runs(runs: Runs) -> np.ndarray:
    """Returns each row's place in its run."""
    return np.concatenate([np.arange(len(run)) for run in runs])


def first_rows(runs: Runs, count: int) -> Runs:
    """Returns the first `count` rows, still as runs."""
    starts = np.flatnonzero(places_in_runs(runs)[:count] == 0)
    return np.split(np.concatenate(runs)[:count], starts[1:])


def filled(runs: Runs, known: int | None = None) -> np.ndarray:
    """Returns all rows standardised, with gaps filled by an AR(1) model."""
    table = pd.DataFrame(np.concatenate(runs), dtype="float64")
    table = (table - table[:known].mean()) / table[:known].std().replace(0, 1)
    memory = (table * table.shift())[:known].mean().fillna(0).clip(-1, 1)
    values = table.to_numpy("float32", copy=True)
    follows = places_in_runs(runs) > 0
    for row in np.flatnonzero(np.isnan(values).any(axis=1)):
        guess = memory.to_numpy() * values[row - 1] if follows[row] else 0
        values[row] = np.where(np.isnan(values[row]), guess, values[row])
    return values


def validated(
    runs: Runs, path: Path, penalties: np.ndarray
) -> tuple[int, np.ndarray]:
    """Returns the lag order and the one penalty that forecast best."""
    steps, errors = places_in_runs(runs), {}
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


def ridge_path(data: Regression, penalties: np.ndarray) -> Iterator[np.ndarray]:
    gram, cross = data.moments()
    sizes, axes = np.linalg.eigh(gram.astype("float64"))
    for penalty in penalties:
        yield axes @ (axes.T @ cross / (sizes.clip(0) + penalty)[:, None])


def lasso_path(data: Regression, penalties: np.ndarray) -> Iterator[np.ndarray]:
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


def lasso_scores(data: Regression, penalty: np.ndarray) -> np.ndarray:
    """Ranks the pairs without an edge too, by how near they are to one."""
    (weights,) = lasso_path(data, penalty)
    gram, cross = data.moments()
    return edge_sizes(weights) + 1e-3 * edge_sizes(cross - gram @ weights)


def edge_sizes(weights: np.ndarray) -> np.ndarray:
    """Returns the norm over lags of weights `(lags * source, target)`."""
    nodes = weights.shape[1]
    sizes = np.linalg.norm(weights.reshape(-1, nodes, nodes), axis=0)
    return sizes * (1 - np.eye(nodes))
