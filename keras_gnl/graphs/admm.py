"""The time-varying graphical lasso's solver (Hallac et al., KDD 2017)."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

Proximal = Callable[[np.ndarray, float], np.ndarray]
RELAXATION = 1.7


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
