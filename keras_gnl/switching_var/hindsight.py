"""What a fitted bank makes of a table, once all of its rows are known.

    loss[t, k, i] = error[t, k, i]^2 + rho * sum over j != i of error[t, k, j]^2

Each target's graph follows a hidden Markov chain with that loss. `rho` is the
weight that the bank's own attention gives to the errors of other nodes.
"""

import dataclasses
import functools

import numpy as np
import scipy.special

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var.config import MAX_SQUARED_ERROR
from keras_gnl.switching_var.decomposition import Decomposition
from keras_gnl.switching_var.hmm import forward_backward

SWITCH_RATE = 0.01
"""The chance that a chain draws a new graph at a row."""


@dataclasses.dataclass(frozen=True)
class Hindsight:
    """A bank of graphs, with each graph's predictions for some rows.

    Attributes:
        parts: The table, split by the model's own baseline and levels.
        rows: The rows that are predicted from.
        predictions: The deviations after those, `(target, graph, rows)`.
        candidates: The source in each slot.
        edges: Weights `(channels, slot, graph, target)`. The first channels are
            the lags, and then any even functions of them.
        own: Each node's weights on itself, `(target, graph, count)`.
        num_lags: Past values that a source offers.
        even: Whether it offers an even function of each.
        noise: Each node's usual one-step error.
        gating: As in `Bank`.
    """

    parts: Decomposition
    rows: np.ndarray
    predictions: np.ndarray
    candidates: Candidates
    edges: np.ndarray
    own: np.ndarray
    num_lags: int
    even: bool
    noise: np.ndarray
    gating: np.ndarray

    def since(self, row: int) -> "Hindsight":
        """Returns the view of the predictions for `row` and later rows."""
        first = self.rows.searchsorted(row - 1)
        rows, predictions = self.rows[first:], self.predictions[..., first:]
        return dataclasses.replace(self, rows=rows, predictions=predictions)

    @property
    def together(self) -> bool:
        """Whether all targets switch at the same times, or nearly so.

        They do if the others' errors far outweigh a target's own.
        """
        alone, together = np.exp(self.gating[1:])
        return bool(together * (len(self.noise) - 1) > 4 * alone)

    @functools.cached_property
    def observed(self) -> np.ndarray:
        """Where the predicted values are not missing, `(target, rows)`."""
        return np.isfinite(self.parts.rest[self.rows + 1].T)

    @functools.cached_property
    def errors_by_graph(self) -> np.ndarray:
        """The errors `(target, graph, rows)` in noise units; 0 if missing."""
        errors = self.parts.deviations[self.rows + 1].T[:, None]
        weights = self.observed / self.noise[:, None]
        return (errors - self.predictions) * weights[:, None]

    @functools.cached_property
    def probs(self) -> np.ndarray:
        """Each graph's probability, `(target, graph, rows)`."""
        if self.predictions.shape[1] == 1:
            return np.ones_like(self.predictions)
        losses = np.minimum(self.errors_by_graph**2, MAX_SQUARED_ERROR)
        rho = float(scipy.special.expit(self.gating[2] - self.gating[1]))
        losses += rho * (losses.sum(axis=0) - losses)
        rates = np.full(len(losses), SWITCH_RATE)
        return forward_backward(np.ascontiguousarray(losses.T), rates)[0].T

    @functools.cached_property
    def errors(self) -> np.ndarray:
        """The errors `(target, rows)` by the graphs that hold."""
        return np.einsum("nkr,nkr->nr", self.errors_by_graph, self.probs)
