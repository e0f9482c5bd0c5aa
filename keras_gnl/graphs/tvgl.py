"""A sparse same-step graph that changes: the time-varying lasso, by ADMM."""

import math
import warnings
from collections.abc import Callable, Iterable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from keras_gnl.checks import check_choice, check_count, check_number, optional
from keras_gnl.graphs.correlations import Correlations
from keras_gnl.graphs.estimator import Estimate, GraphEstimator

MAX_ENTRIES = 4_000_000
"""The limit on slices × nodes², at which the solver holds about 1 GB."""

DEFAULT_ENTRIES = 250_000
DEFAULT_ROWS = 25

Proximal = Callable[[np.ndarray, float], np.ndarray]
RELAXATION = 1.7


class TVGL(GraphEstimator):
    """Finds which series move together within a step, slice by slice.

    The time-varying graphical lasso (Hallac et al., KDD 2017) cuts each run
    into slices and penalises edges, and changes between slices. Like
    `GraphicalLasso`, it reads what each series' own past, trend and seasons
    leave unexplained. It looks ahead: each slice's graph has seen the whole
    run. It takes up to 500 series, and 4,000,000 slices × series².

    Args:
        penalty: The kind of change to expect. `"l1"`: a few edges at a time.
            `"l2"`: everything, but rarely. `"laplacian"`: slow drift.
            `"linf"`: blocks of edges. `"node"`: one node's edges.
        slice_rows: Rows in a slice; those left over are spread among the
            slices. `None` gives 25, or more for a long or wide table.
        alpha: The penalty on an edge for each row; higher gives fewer edges.
            `None` sets it from the size of the table, and keeps only the
            edges that are more than chance.
        beta: The penalty on a change for each row of a slice; higher gives a
            steadier graph. `None` sets it from the size of the table.
        missing_value: A value that stands for "not observed", like NaN.
        freq: As for `Forecaster`.

    Example:

    >>> values = np.random.default_rng(0).normal(size=(600, 3))
    >>> values[:300, 0] += values[:300, 1]
    >>> values[300:, 0] += values[300:, 2]
    >>> graph = TVGL().fit(values).graph(start=100, stride=400)
    >>> graph[graph.source == 0][["time", "target"]].values.tolist()
    [[100, 1], [500, 2]]
    """

    most_nodes = 500

    def __init__(
        self,
        penalty: str = "l1",
        slice_rows: int | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        missing_value: float | None = None,
        freq: str | None = None,
    ) -> None:
        super().__init__(alpha, missing_value, freq)
        self.penalty = check_choice("penalty", penalty, PENALTIES)
        self.slice_rows = optional(check_count, "slice_rows", slice_rows, 5)
        self.beta = optional(check_number, "beta", beta)

    def estimate(self, values: np.ndarray, runs: Iterable[range]) -> Estimate:
        parts = [
            self._estimate_run(values, slices)
            for slices in self._cut(list(runs), values.shape[1])
        ]
        return Estimate(*map(np.concatenate, zip(*parts, strict=True)))

    def _cut(self, runs: list[range], num_nodes: int) -> list[list[np.ndarray]]:
        """Returns the rows of each slice of each run."""
        usual = np.clip(DEFAULT_ENTRIES // num_nodes**2, 6, 100)
        rows = self.slice_rows or max(
            DEFAULT_ROWS, sum(map(len, runs)) // usual
        )
        counts = [max(1, len(run) // rows) for run in runs]
        if sum(counts) * num_nodes**2 > MAX_ENTRIES:
            raise ValueError(
                f"TVGL takes at most {MAX_ENTRIES // num_nodes**2:,} slices "
                f"of {num_nodes} series, and each run needs one. Raise "
                f"`slice_rows`, or pass fewer rows. Received: {sum(counts):,} "
                "slices"
            )
        return list(map(np.array_split, runs, counts))

    def _estimate_run(
        self, values: np.ndarray, slices: list[np.ndarray]
    ) -> Estimate:
        correlations = Correlations.of([values[rows] for rows in slices])
        count, num_nodes = correlations.counts.max(), values.shape[1]
        alpha, beta = _defaults(self.penalty, count, len(slices), num_nodes)
        precisions = solve_tvgl(
            correlations.matrices,
            correlations.counts,
            count * (alpha if self.alpha is None else self.alpha),
            count * (beta if self.beta is None else self.beta),
            self.penalty,
        )
        starts = np.array([rows[0] for rows in slices])
        return Estimate.of(starts, correlations, precisions, self.alpha is None)


def _defaults(
    penalty: str, count: float, num_slices: int, num_nodes: int
) -> tuple[float, float]:
    """Returns `alpha` and `beta` for slices of `count` rows.

    Chance moves a correlation's sum over L slices by √(L / count). The two
    penalties share the work of holding that at zero, evenly for the shortest
    segment that is expected: the root of the number of slices.
    """
    segment = math.sqrt(num_slices)
    chance = math.sqrt(segment / count)
    # Each penalty resists noise in its dual norm, which grows with the nodes.
    beta = {
        "l1": chance,
        "l2": 0.5 * chance * math.sqrt(num_nodes),
        "laplacian": segment**2 / 8,
        "linf": 0.4 * chance * num_nodes,
        "node": chance * math.sqrt(num_nodes),
    }[penalty]
    return 1.5 * chance / segment, beta


def _soft(values: np.ndarray, size: float) -> np.ndarray:
    return values - values.clip(-size, size)


def _shrink_columns(values: np.ndarray, size: float) -> np.ndarray:
    norms = np.linalg.norm(values, axis=-2, keepdims=True)
    return values * (1 - size / norms.clip(1e-300 + size))


def _damp(values: np.ndarray, size: float) -> np.ndarray:
    return values / (1 + 2 * size)


def _clip_columns(values: np.ndarray, size: float) -> np.ndarray:
    sums = -np.sort(-np.abs(values), axis=-2).cumsum(axis=-2)
    ranks = np.arange(1, values.shape[-2] + 1)[:, None]
    bound = ((sums - size) / ranks).max(axis=-2, keepdims=True).clip(0)
    return values.clip(-bound, bound)


def _shrink_nodes(values: np.ndarray, size: float) -> np.ndarray:
    """The proximal step of the least Σ‖V_j‖ with V + Vᵀ = X.

    Writing ‖V_j‖ as the least (‖V_j‖² / s_j + s_j) / 2 gives the result in
    closed form for any sizes s, and each round sets s_j to ‖V_j‖.
    """
    values = (values + values.mT) / 2
    squares = values**2
    norms = np.sqrt(squares.sum(axis=-1))
    sizes = (norms - size / 2).clip(0)
    for _ in range(100):
        spread = 2 * (sizes[..., None] + sizes[..., None, :]) + size + 1e-100
        ratio = 2 * np.sqrt((squares / spread**2).sum(axis=-1))
        sizes, before = sizes * ratio, sizes
        if np.abs(sizes - before).max(initial=0) <= 1e-4 * size:
            break
    return values * (1 - size / spread)


PENALTIES: dict[str, Proximal] = {
    "l1": _soft,
    "l2": _shrink_columns,
    "laplacian": _damp,
    "linf": _clip_columns,
    "node": _shrink_nodes,
}


def solve_tvgl(
    covariances: np.ndarray,
    counts: np.ndarray,
    alpha: float,
    beta: float,
    penalty: str,
    tolerance: float = 1e-3,
    max_steps: int = 500,
) -> np.ndarray:
    """Minimises the time-varying graphical lasso's objective by ADMM.

        Σ_t n_t (tr(S_t Θ_t) − log det Θ_t) + alpha Σ_t Σ_{i≠j} |Θ_t[i, j]|
            + beta Σ_t ψ(Θ_t − Θ_{t−1})

    Args:
        covariances: The matrices S, `(slices, nodes, nodes)`.
        counts: The rows n of each slice.
        alpha: The penalty on an edge.
        beta: The penalty on a change.
        penalty: The name of ψ in `PENALTIES`.
        tolerance: The relative residuals at which to stop.
        max_steps: The steps after which to stop, with a warning.

    Returns:
        The precisions Θ, `(slices, nodes, nodes)`.
    """
    num_slices, num_nodes, _ = covariances.shape
    # Each Θ has a copy for sparsity and one for the link to each neighbour.
    slices = np.arange(num_slices)
    owner = np.concatenate([slices, slices[:-1], slices[1:]])
    cuts = [num_slices, 2 * num_slices - 1]
    num_copies = np.bincount(owner)[:, None, None]
    copies = np.tile(np.eye(num_nodes), (len(owner), 1, 1))
    duals, rho = np.zeros_like(copies), float(np.mean(counts))
    for step in range(1, max_steps + 1):
        total, earlier, later = np.split(copies - duals, cuts)
        total[:-1] += earlier
        total[1:] += later
        pull = counts[:, None, None] / (rho * num_copies)
        theta = _likelihood_step(total / num_copies, covariances, pull)[owner]
        duals += RELAXATION * theta + (1 - RELAXATION) * copies
        single, earlier, later = np.split(duals, cuts)
        change = PENALTIES[penalty](later - earlier, 2 * beta / rho)
        sparse = _soft(single, alpha / rho)
        np.copyto(sparse, single, where=np.eye(num_nodes, dtype=bool))
        both, before = earlier + later, copies
        copies = np.concatenate(
            [sparse, (both - change) / 2, (both + change) / 2]
        )
        duals -= copies
        if step % 5:
            continue
        size = np.linalg.norm(theta)
        primal = np.linalg.norm(theta - copies) / size
        dual = np.linalg.norm(copies - before) / (
            np.linalg.norm(duals) + 0.01 * size
        )
        if max(primal, dual) < tolerance:
            break
        # Balancing the residuals suits the step to the data's conditioning.
        factor = np.sqrt((primal + 1e-12) / (dual + 1e-12)).clip(0.25, 4)
        if step <= 200 and not 0.5 < factor < 2:
            rho, duals = rho * factor, duals / factor
    else:
        warnings.warn(
            "TVGL stopped before it converged, so weak edges may be wrong. A "
            "higher `alpha` or `slice_rows` converges sooner.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return (sparse + sparse.mT) / 2


def _likelihood_step(
    near: np.ndarray, covariances: np.ndarray, pull: np.ndarray
) -> np.ndarray:
    """Minimises pull · (tr(SΘ) − log det Θ) + ‖Θ − near‖² / 2."""
    sizes, axes = np.linalg.eigh((near + near.mT) / 2 - pull * covariances)
    sizes = sizes[:, None, :]
    return (axes * (sizes + np.sqrt(sizes**2 + 4 * pull)) / 2) @ axes.mT
