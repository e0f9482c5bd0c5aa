"""TVGL's solver against independent ones, and its estimator over time."""

import functools
import warnings

import cvxpy as cp
import hypothesis
import hypothesis.strategies as st
import numpy as np
import pandas as pd
import pytest
import sklearn.covariance
from sklearn.exceptions import ConvergenceWarning

from keras_gnl.graphs import tvgl
from keras_gnl.graphs.tvgl import PENALTIES, TVGL, solve_tvgl

COUNTS = np.array([12, 20, 9, 15])
each_penalty = pytest.mark.parametrize("penalty", PENALTIES)


def covariances(seed=0):
    random = np.random.default_rng(seed)
    mixing = np.eye(4) + 0.4 * random.normal(size=(4, 4))
    rows = [random.normal(size=(count, 4)) @ mixing for count in COUNTS]
    return np.array([np.cov(part.T, bias=True) for part in rows])


def solve(matrices, counts, alpha, beta, penalty="l1"):
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        return solve_tvgl(matrices, counts, alpha, beta, penalty, 1e-6, 5000)


def by_cvxpy(matrices, alpha, beta, penalty):
    thetas = [cp.Variable((4, 4), symmetric=True) for _ in matrices]
    cost, constraints = 0, []
    for count, matrix, theta in zip(COUNTS, matrices, thetas, strict=True):
        cost += count * (cp.trace(matrix @ theta) - cp.log_det(theta))
        cost += alpha * cp.sum(cp.abs(cp.multiply(theta, 1 - np.eye(4))))
    for before, after in zip(thetas, thetas[1:], strict=False):
        change = after - before
        if penalty == "node":
            half = cp.Variable((4, 4))
            constraints.append(cp.upper_tri(half + half.T - change) == 0)
            constraints.append(cp.diag(2 * half - change) == 0)
            change = half
        cost += beta * cp.sum(
            {
                "l1": cp.abs(change),
                "laplacian": cp.square(change),
                "linf": cp.max(cp.abs(change), axis=0),
            }.get(penalty, cp.norm(change, 2, axis=0))
        )
    cp.Problem(cp.Minimize(cost), constraints).solve(solver=cp.CLARABEL)
    return np.array([theta.value for theta in thetas])


def switching(seed=0):
    """`a` goes with `b` for 400 rows, and then with `c`."""
    values = np.random.default_rng(seed).normal(size=(810, 4))
    values[:400, 0] += values[:400, 1]
    values[400:, 0] -= values[400:, 2]
    return pd.DataFrame(values, columns=list("abcd"))


@each_penalty
@pytest.mark.parametrize("beta", [0.7, 3])
def test_the_solution_is_cvxpys(penalty, beta):
    found = solve(covariances(), COUNTS, 1.5, beta, penalty)
    expected = by_cvxpy(covariances(), 1.5, beta, penalty)
    np.testing.assert_allclose(found, expected, atol=2e-3)
    assert (found == 0).any() and np.ptp(found, axis=0).max() > 0.05
    assert np.abs(expected[found == 0]).max() < 1e-4


@pytest.mark.filterwarnings("ignore:Objective did not converge")
@hypothesis.settings(max_examples=8)
@hypothesis.given(seed=st.integers(0, 99), alpha=st.floats(0.5, 5))
def test_free_changes_give_a_graphical_lasso_for_each_slice(seed, alpha):
    matrices = covariances(seed)
    expected = [
        sklearn.covariance.graphical_lasso(
            matrix, alpha / count, tol=1e-8, enet_tol=1e-12, max_iter=1000
        )[1]
        for matrix, count in zip(matrices, COUNTS, strict=True)
    ]
    found = solve(matrices, COUNTS, alpha, 0)
    np.testing.assert_allclose(found, expected, atol=2e-3, rtol=1e-3)


@each_penalty
def test_dear_changes_give_one_matrix(penalty):
    found = solve(covariances(), COUNTS, 0, 1e6, penalty)
    pooled = np.linalg.inv(np.average(covariances(), 0, COUNTS))
    np.testing.assert_allclose(found, [pooled] * 4, atol=2e-3)


def test_one_slice_without_a_penalty_gives_the_inverse():
    matrices = covariances()[:1]
    found = solve(matrices, COUNTS[:1], 0, 1)
    np.testing.assert_allclose(found, np.linalg.inv(matrices), atol=2e-3)


@each_penalty
def test_one_edge_gives_way_to_another(penalty):
    graph = TVGL(penalty).fit(switching().cumsum()).graph()
    spans = graph.query("source < target").groupby(["source", "target"])["time"]
    assert list(spans.groups) == [("a", "b"), ("a", "c")]
    np.testing.assert_allclose(spans.min(), [0, 400], atol=60)
    np.testing.assert_allclose(spans.max(), [400, 809], atol=60)
    assert graph["time"].max() == 809


def test_the_last_adjacency_is_the_latest_graph():
    weights = TVGL().last_adjacency(switching().to_numpy())
    assert np.argwhere(weights).tolist() == [[0, 2], [2, 0]]


def test_runs_share_no_edge_and_an_absent_node_has_none():
    table = switching()
    table.loc[650:, "c"] = np.nan
    graph = (
        TVGL().fit([table[:400], table[400:]]).graph().query("source == 'a'")
    )
    assert graph.groupby("run")["target"].agg(set).tolist() == [{"b"}, {"c"}]
    assert 625 < graph["time"].max() < 675


def test_given_prices_and_slices_are_used():
    def weights(**options):
        graph = TVGL(slice_rows=200, alpha=0.01, **options).fit(switching())
        return graph.graph().query("source == 'a' and target == 'b'")["weight"]

    assert weights(beta=0).nunique() == 4
    assert np.ptp(weights(beta=100)) < 0.01


def test_stopping_early_warns(monkeypatch):
    hurried = functools.partial(solve_tvgl, max_steps=3)
    monkeypatch.setattr(tvgl, "solve_tvgl", hurried)
    with pytest.warns(ConvergenceWarning, match="before it converged"):
        TVGL().fit(switching())


def test_refusals():
    with pytest.raises(ValueError, match="`penalty` must be one of 'l1'"):
        TVGL("l3")
    with pytest.raises(ValueError, match="`slice_rows`.*at least 5"):
        TVGL(slice_rows=1)
    with pytest.raises(ValueError, match="at most 100 slices.*`slice_rows`"):
        TVGL(slice_rows=5).estimate(np.zeros((600, 200)), [range(600)])
