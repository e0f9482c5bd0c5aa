"""Impulse responses and variance shares, under the graph at one time.

    response[h] = sum over lags l of response[h - l] @ A[l];  response[0] = I
    share[j, i] ~ sum over h < steps of (S @ response[h])[j, i]^2 / S[j, j]

`S` is the covariance of the one-step errors. See Lütkepohl, *New Introduction
to Multiple Time Series Analysis* (2005), and for the shares, which need no
order of the series, Diebold and Yilmaz (2012).

Matrices are `[source, target]`. In a large network they are sparse, and lose
what is negligible after each step, so that not all pairs are formed.
"""

import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse
import scipy.stats

from keras_gnl.data.panel import Panel
from keras_gnl.diagnostics.dynamics import PRIOR_ROWS, Dynamics, states_at
from keras_gnl.graphs.edge_table import MAX_GRAPH_ROWS, pair_table
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.gnl.architecture import ALL_PAIRS_NODES
from keras_gnl.models.gnl.reading import hindsight
from keras_gnl.switching_var.config import MAX_DEVIATION

type Matrix = Any
"""An array, dense or sparse."""

NEGLIGIBLE = 0.01
"""A response below so many of the target's usual deviations."""

NUM_DRAWS = 64
"""Draws of the coefficients, from which the responses' spread is taken."""

NEARBY_VALUES, NEARBY_ROWS = 2_000_000, (200, 2000)
"""Bounds on the rows that show the errors' and the regressors' moments."""

FALSE_PAIRS = 0.05
"""The chance that any two independent errors pass for correlated."""


class LocalVAR:
    """The linear system that holds at one row of a panel."""

    def __init__(
        self, predictor: Predictor, dynamics: Dynamics, panel: Panel, row: int
    ) -> None:
        self.predictor, self.dynamics = predictor, dynamics
        self.nodes = len(dynamics.unit)
        attention = states_at(predictor, panel, np.array([row]))["attention"][0]
        self.source, self.target, self.weights = dynamics.coefficients(
            attention
        )
        count = int(np.clip(NEARBY_VALUES // self.nodes, *NEARBY_ROWS))
        stop = min(panel.rows()[-1] + 1, max(row + count // 2, count))
        nearby = panel.of_rows(np.arange(stop - count, stop))
        self.known = hindsight(dynamics.model, nearby, predictor.window)
        # How much each row tells of each target's present graph.
        self.relevance = self.known.observed * np.einsum(
            "nk,nkr->nr",
            attention / attention.max(1)[:, None],
            self.known.probs,
        )

    def responses(self, steps: int) -> pd.DataFrame:
        """Does the work of `Forecaster.responses`."""
        central = list(self._propagate(self.weights, steps))[1:]
        squares = [0 * each for each in central]
        for weights in self._draws():
            _, *drawn = self._propagate(weights, steps)
            for step, each in enumerate(drawn):
                squares[step] += (each - central[step]) ** 2 / NUM_DRAWS
        columns = []
        for step, each in enumerate(central):
            ends = _listed(each)
            found = _at(each, *ends), _at(squares[step], *ends)
            columns.append([*ends, np.full(len(ends[0]), step), *found])
        source, target, ahead, response, variance = map(
            np.concatenate, zip(*columns, strict=True)
        )
        unit = self.dynamics.unit[target] / self.dynamics.unit[source]
        level = (1 + self.predictor.settings["coverage"]) / 2
        width = np.float32(scipy.stats.norm.ppf(level)) * np.sqrt(variance)
        frame = pair_table(
            self.predictor.schema.nodes,
            source,
            target,
            step=ahead + 1,
            response=response * unit,
            lower=(response - width) * unit,
            upper=(response + width) * unit,
        )
        order = np.lexsort((target, source))
        return frame.take(order).reset_index(drop=True)

    def spillover(self, steps: int) -> pd.DataFrame:
        """Does the work of `Forecaster.spillover`."""
        impact = self._impact()
        parts = sum(
            (impact @ each) ** 2
            for each in self._propagate(self.weights, steps - 1)
        )
        source, target = _listed(parts)
        shares = _at(parts, source, target).astype("float64")
        shares /= np.bincount(target, shares)[target]
        names = self.predictor.schema.nodes
        return pair_table(names, source, target, share=shares)

    def _propagate(self, weights: np.ndarray, steps: int) -> Iterator[Matrix]:
        """Yields the responses from step 0 on, in units of deviations."""
        shape, ends = (self.nodes,) * 2, (self.source, self.target)
        lags = [
            scipy.sparse.csr_array((lag[held], np.array(ends)[:, held]), shape)
            for lag, held in zip(weights.T, weights.T != 0, strict=True)
        ]
        first = scipy.sparse.eye_array(self.nodes, dtype="f4", format="csr")
        first = first if self.nodes > ALL_PAIRS_NODES else first.toarray()
        kept = scipy.sparse.diags_array(self.dynamics.smoothing, format="csr")
        recent, level, count = [first], first @ kept, 0
        yield first
        for _ in range(steps):
            deviations: Matrix = sum(map(operator.matmul, recent, lags))
            if scipy.sparse.issparse(deviations):
                deviations = deviations.multiply(abs(deviations) > NEGLIGIBLE)
            response = level + deviations
            if (count := count + response.size) > MAX_GRAPH_ROWS:
                raise ValueError(
                    f"There would be over {MAX_GRAPH_ROWS:,} responses, which "
                    f"is the limit. Ask for fewer. Received: steps={steps}"
                )
            yield response
            level = level + deviations @ kept
            recent = [deviations, *recent[: len(lags) - 1]]

    def _draws(self) -> Iterator[np.ndarray]:
        """Yields weights from the normal law of their least-squares estimate.

        Which of them are zero is taken as known.
        """
        known, random = self.known, np.random.default_rng(0)
        series = known.parts.deviations.T.clip(-MAX_DEVIATION, MAX_DEVIATION)
        usual = max(1, int(known.observed.any(axis=0).sum()))
        fitted = float(self.dynamics.model.estimate.get("num_rows", usual))
        entry, lag = np.nonzero(self.weights)
        shifts = np.zeros((len(entry), NUM_DRAWS), "float32")
        by_target = pd.Series(entry).groupby(self.target[entry]).indices
        for target, terms in by_target.items():
            rows = (known.rows - lag[terms, None]).clip(0)
            design = series[self.source[entry[terms], None], rows].astype("f8")
            moments = design * self.relevance[target] @ design.T
            moments += (
                np.eye(len(terms)) * PRIOR_ROWS * known.noise[target] ** 2
            )
            root = np.linalg.cholesky(moments * fitted / usual).T
            normal = random.standard_normal((len(terms), NUM_DRAWS))
            normal /= np.sqrt(np.mean(normal**2, axis=1, keepdims=True))
            shifts[terms] = self._noise[target] * scipy.linalg.solve_triangular(
                root, normal
            )
        for shift in shifts.T:
            weights = self.weights.copy()
            weights[entry, lag] += shift
            yield weights

    @functools.cached_property
    def _errors(self) -> np.ndarray:
        """The weighted errors `(nodes, rows)`, in the model's noise units."""
        errors = self.known.errors.clip(-MAX_DEVIATION, MAX_DEVIATION)
        return errors * np.sqrt(self.relevance)

    @functools.cached_property
    def _noise(self) -> np.ndarray:
        """Each node's usual one-step error under the present graph."""
        squares = np.square(self._errors).sum(axis=1) + PRIOR_ROWS
        rows = self.relevance.sum(axis=1) + PRIOR_ROWS
        return self.known.noise * np.sqrt(squares / rows)

    def _impact(self) -> scipy.sparse.csr_array:
        """Returns the errors that go with one usual error of each source.

        Correlations that chance could give count as none, or in a wide table
        they would add up to a large share.
        """
        lists = self.dynamics.model.candidates("same_step")
        errors, pairs = self._errors, lists.pairs(both_ways=True)
        norms = np.linalg.norm(errors, axis=1, keepdims=True)
        errors = errors / norms.clip(1e-9)
        products, variances = (
            pairs.mutual(lists.inner(each[:, None], each[None])[:, 0, 0].T)
            for each in (errors, errors**2)
        )
        limit = scipy.stats.chi2.isf(FALSE_PAIRS / self.nodes**2, 1)
        real = products**2 > limit * variances
        ends = pairs.source[real], pairs.target[real]
        correlation = scipy.sparse.csr_array(
            (products[real], ends), (self.nodes,) * 2
        ) + scipy.sparse.eye_array(self.nodes)
        return correlation @ scipy.sparse.diags_array(self._noise)


def _listed(matrix: Matrix) -> tuple[np.ndarray, ...]:
    """Returns all pairs of a dense matrix, and those that a sparse one has."""
    if scipy.sparse.issparse(matrix):
        return matrix.sorted_indices().nonzero()
    return tuple(np.indices(matrix.shape).reshape(2, -1))


def _at(matrix: Matrix, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return matrix[source, target] if len(source) else np.zeros(0, "float32")
