"""Looks into the default model's banks of graphs."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from keras import ops

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.edge_table import sign_of
from keras_gnl.layers.lasso_attention import LassoAttention, LassoState
from keras_gnl.models.gnl.initial import strictness_of
from keras_gnl.models.gnl.same_step import SameStepCell
from keras_gnl.switching_var.decomposition import decompose
from keras_gnl.switching_var.estimator import Search
from keras_gnl.switching_var.selection import (
    refit_halves,
    select,
    select_same_step,
)
from keras_gnl.tensors import Tensor

if TYPE_CHECKING:
    from keras_gnl.models.gnl.model import GNL


MIN_REFIT_ROWS = 40


@dataclasses.dataclass(frozen=True)
class Study:
    """One kind of edge of a prepared model.

    Attributes:
        model: The model.
        same_step: Whether the edges are the same-step ones, or the lagged.
    """

    model: "GNL"
    same_step: bool

    def __post_init__(self) -> None:
        if self.same_step and not self.model.num_same_step:
            raise ValueError(
                "This model has no same-step edges, since it was built before "
                "it saw its table or saved in format 1. Fit a new one."
            )

    @property
    def layer(self) -> LassoAttention | SameStepCell:
        """The layer that holds the bank."""
        model = self.model
        return model.same_step if self.same_step else model.rnn.cell.attention

    def read(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Returns the `graph`, and the `shares` of the bank's graphs in it."""
        model = self.model
        inputs = model.standardize(inputs)
        if not self.same_step:
            states = model.read(inputs).states
            shares = LassoState(*states[1:]).shares
            return {"graph": model.rnn.cell.graph(states), "shares": shares}
        present, evidence = self._follow_errors(model.read(inputs).rows)
        return {
            "graph": model.same_step.graph(evidence, present),
            "shares": model.same_step.shares(evidence),
        }

    def bank(self) -> np.ndarray:
        """Returns the weights `(channels, slot, graph, target)`."""
        bank = self.layer.bank.numpy()
        return bank[None] if self.same_step else bank

    def noise(self) -> np.ndarray:
        """Returns each target's one-step error, in the units of its edges."""
        return self.model.rnn.cell.attention.noise.numpy()[:, 0]

    def sizes(self, shares: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Returns the root mean square of the lagged `graph` over windows.

        Args:
            shares: The attention after each, `(windows, target, graphs)`.
            seen: Their observed values, `(windows, rows, nodes)`.
        """
        bank, lags = self.bank(), self.model.rnn.cell.attention.num_lags
        present = np.ascontiguousarray(seen[:, -lags:].any(axis=1).T, "float32")
        shares = np.ascontiguousarray(shares.T) * present
        lists = self.layer.candidates()
        squares = np.zeros(lists.sources.shape)
        pairs = itertools.combinations_with_replacement(range(len(shares)), 2)
        for one, other in pairs:
            overlap = np.einsum(
                "cji,cji->ji", bank[:, :, one], bank[:, :, other]
            )
            both = (shares[one] * shares[other])[:, None]
            overlap *= lists.inner(both, present[None])[:, 0, 0].T
            squares += overlap if one == other else 2 * overlap
        return np.sqrt(squares.clip(0) / len(seen))

    def lags_and_signs(
        self, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each lagged edge's main lag and its sign `[slot, target]`.

        Args:
            shares: The mean attention `(target, graphs)`.
        """
        attention, bank = self.model.rnn.cell.attention, self.bank()
        lags = attention.num_lags
        energy = np.square(bank[: attention.num_fixed])
        energy = energy.reshape(-1, lags, *bank.shape[1:]).sum(axis=0)
        energy[0] += np.square(bank[len(bank) - attention.num_products :]).sum(
            0
        )
        mean, size = (
            np.einsum("jki,ik->ji", part, shares)
            for part in (bank[:lags].sum(axis=0), np.sqrt(energy.sum(axis=0)))
        )
        main = np.einsum("ljki,ik->lji", energy, shares).argmax(axis=0)
        return 1 + main, sign_of(mean, size)

    @contextlib.contextmanager
    def without(self, pairs: np.ndarray) -> Iterator[None]:
        """Switches the lagged edges `pairs[slot, target]` off for a while."""
        variable, bank = self.model.rnn.cell.attention.bank, self.bank()
        try:
            variable.assign(bank * ~pairs[:, None])
            yield
        finally:
            variable.assign(bank)

    def refits(
        self, panel: Panel, window: int, count: int
    ) -> Iterator[np.ndarray]:
        """Yields the edges `[slot, target]` found on halves of `panel`."""
        model, nodes = self.model, panel.values.shape[1]
        rows = panel.origins(min(model.num_lags or 1, window), 1)
        usable = np.isfinite(panel.values[rows + 1]).any(axis=1).sum()
        if usable < MIN_REFIT_ROWS:
            raise ValueError(
                f"Refits need {MIN_REFIT_ROWS} rows with values, after the "
                f"first {model.num_lags} of a run. Received: {usable}"
            )
        strictness = strictness_of(model, nodes, len(panel.rows()))
        lists = model.candidates()
        search = Search(window, lists, model.num_lags, strictness=strictness)
        seasonal = model.baseline.kernel.numpy()[:, : model.season_terms.width]
        parts = decompose(model, panel, seasonal=bool(seasonal.any()))
        design = search.design(panel, parts)[0].clipped()
        most = search.most_graphs(design)
        mixture = select(design, most)
        if self.same_step:
            mixture = select_same_step(mixture, most, self.layer.candidates())
        return refit_halves(mixture, count, model.seed or 0)

    def _follow_errors(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Returns which nodes are present, and the same-step evidence."""
        attention, cell = self.model.rnn.cell.attention, self.model.same_step
        # Errors are too large until the lags have filled.
        first = min(attention.num_lags, rows.shape[1] // 2)

        def step(time: Tensor, states: list[Tensor]) -> list[Tensor]:
            row, (*old, evidence) = rows[:, time], states
            error = (
                row[..., :1] - LassoState(*old).prediction()
            ) / attention.noise
            counted = row[..., 1:2] * ops.cast(time >= first, row.dtype)
            evidence, _ = cell(
                ops.concatenate([error * counted, counted], -1), [evidence]
            )
            return [*attention(row, None, old)[1], evidence]

        batch = ops.shape(rows)[0]
        states = self.model.rnn.get_initial_state(batch)[1:]
        *states, evidence = ops.fori_loop(
            0, rows.shape[1], step, states + cell.get_initial_state(batch)
        )
        return LassoState(*states).present(), evidence
