"""Looks into the default model's banks of graphs."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator

import numpy as np
from keras import ops

from keras_gnl.data.panel import Panel
from keras_gnl.graphs.edge_table import sign_of
from keras_gnl.layers.lasso_attention import LassoAttention, LassoState
from keras_gnl.models.base import standard_panel
from keras_gnl.models.gnl.network import GNLNetwork
from keras_gnl.models.gnl.same_step import SameStepCell
from keras_gnl.switching_var import Config, refit_halves
from keras_gnl.tensors import Tensor

MIN_REFIT_ROWS = 40


class GraphInspector:
    """One kind of edge of a prepared `GNL`: `"lagged"` or `"same_step"`."""

    def __init__(
        self,
        model: GNLNetwork,
        kind: str,
        penalty_scale: Callable[[int], float],
    ) -> None:
        self.penalty_scale = penalty_scale
        self.model, self.same_step = model, kind == "same_step"
        if self.same_step and not model.architecture.num_same_step:
            raise ValueError(
                "This model has no same-step edges, since it was built before "
                "it saw its table or saved in format 1. Fit a new one."
            )
        self.layer: LassoAttention | SameStepCell = (
            model.same_step if self.same_step else model.rnn.cell.attention
        )

    def read(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Returns the `graph`, and the `attention` to the bank's graphs."""
        model = self.model
        inputs = model.standardize(inputs)
        if not self.same_step:
            states = model.encode(inputs).states
            attention = LassoState(*states[1:]).attention
            return {
                "graph": model.rnn.cell.graph(states),
                "attention": attention,
            }
        present, losses = self._follow_errors(model.encode(inputs).rows)
        return {
            "graph": model.same_step.graph(losses, present),
            "attention": model.same_step.attention(losses),
        }

    def bank(self) -> np.ndarray:
        """Returns the weights `(channels, slot, graph, target)`."""
        bank = self.layer.bank.numpy()
        return bank[None] if self.same_step else bank

    def sizes(self, attention: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Returns the root mean square of the lagged `graph` over windows.

        Args:
            attention: The attention after each, `(windows, target, graphs)`.
            seen: Their observed values, `(windows, rows, nodes)`.
        """
        bank, lags = self.bank(), self.model.rnn.cell.attention.num_lags
        present = np.ascontiguousarray(seen[:, -lags:].any(axis=1).T, "float32")
        attention = np.ascontiguousarray(attention.T) * present
        lists = self.layer.candidates()
        squares = np.zeros(lists.sources.shape)
        pairs = itertools.combinations_with_replacement(
            range(len(attention)), 2
        )
        for one, other in pairs:
            overlap = np.einsum(
                "cji,cji->ji", bank[:, :, one], bank[:, :, other]
            )
            both = (attention[one] * attention[other])[:, None]
            overlap *= lists.inner(both, present[None])[:, 0, 0].T
            squares += overlap if one == other else 2 * overlap
        return np.sqrt(squares.clip(0) / len(seen))

    def lags_and_signs(
        self, attention: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each lagged edge's main lag and its sign `[slot, target]`.

        Args:
            attention: The mean attention `(target, graphs)`.
        """
        layer, bank = self.model.rnn.cell.attention, self.bank()
        lags = layer.num_lags
        energy = np.square(bank[: layer.num_fixed])
        energy = energy.reshape(-1, lags, *bank.shape[1:]).sum(axis=0)
        energy[0] += np.square(bank[len(bank) - layer.num_products :]).sum(0)
        mean, size = (
            np.einsum("jki,ik->ji", part, attention)
            for part in (bank[:lags].sum(axis=0), np.sqrt(energy.sum(axis=0)))
        )
        main = np.einsum("ljki,ik->lji", energy, attention).argmax(axis=0)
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

    def config(self, window: int) -> Config:
        """Returns the estimator's settings, with what the fit has chosen."""
        model = self.model
        seasonal = model.baseline.kernel.numpy()[:, : model.season_terms.width]
        return Config(
            window,
            candidates=model.candidates(),
            num_lags=model.architecture.num_lags,
            seasonal=bool(seasonal.any()),
        )

    def refits(
        self, panel: Panel, window: int, count: int
    ) -> Iterator[np.ndarray]:
        """Yields the edges `[slot, target]` found on halves of `panel`."""
        model, num_lags = self.model, self.model.architecture.num_lags
        rows = panel.origins(min(num_lags, window), 1)
        usable = np.isfinite(panel.values[rows + 1]).any(axis=1).sum()
        if usable < MIN_REFIT_ROWS:
            raise ValueError(
                f"Refits need {MIN_REFIT_ROWS} rows with values, after the "
                f"first {num_lags} of a run. Received: {usable}"
            )
        scale = self.penalty_scale(len(panel.rows()))
        config = dataclasses.replace(self.config(window), penalty_scale=scale)
        standard, seed = standard_panel(model, panel), model.seed or 0
        linked = self.layer.candidates() if self.same_step else None
        return refit_halves(standard, config, count, seed, linked)

    def _follow_errors(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Returns which nodes are present, and the same-step losses."""
        attention, cell = self.model.rnn.cell.attention, self.model.same_step
        # Errors are too large until the lags have filled.
        first = min(attention.num_lags, rows.shape[1] // 2)

        def step(time: Tensor, states: list[Tensor]) -> list[Tensor]:
            row, (*old, losses) = rows[:, time], states
            error = (
                row[..., :1] - LassoState(*old).prediction()
            ) / attention.noise
            counted = row[..., 1:2] * ops.cast(time >= first, row.dtype)
            losses, _ = cell(
                ops.concatenate([error * counted, counted], -1), [losses]
            )
            return [*attention(row, None, old)[1], losses]

        batch = ops.shape(rows)[0]
        states = self.model.rnn.get_initial_state(batch)[1:]
        *states, losses = ops.fori_loop(
            0, rows.shape[1], step, states + cell.get_initial_state(batch)
        )
        return LassoState(*states).present(), losses
