"""What the default model learns from further rows without gradients."""

import dataclasses
import functools
from typing import Any

import keras
import numpy as np
import scipy.sparse

from keras_gnl import switching_var
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.models.base import standard_panel
from keras_gnl.models.gnl.model import GNL
from keras_gnl.models.gnl.reading import hindsight
from keras_gnl.models.gnl.resizing import with_graphs, with_nodes
from keras_gnl.models.updating import Updater
from keras_gnl.switching_var import Bank, Config, known_regimes
from keras_gnl.switching_var.changes import error_ranges, find_changes
from keras_gnl.switching_var.estimator import fit_lagged
from keras_gnl.switching_var.hindsight import Hindsight
from keras_gnl.switching_var.known_regimes import KnownRegimes

LEAST_SCAN = 600
"""Rows that are searched, lest a change hide in a run of small updates."""

CONTEXT_ROWS = 1000
"""Earlier rows that a new regime is estimated beside, to share their terms."""

SHARP_ODDS, SHARP_TEMPERATURE = 10, 0.4
"""The least gating by which one target's errors alone can tell its regime."""

LASTING_ODDS, SIMULTANEOUS = 30, 0.7
"""See `_lasting`; the second is the share of their rows that changes share."""


class GNLUpdater(Updater[GNL]):
    """Keeps the bank's regimes, adds new ones, and refits their edges."""

    estimates_nodes = True
    _since = 0
    """The first row of the panel that `known` covers."""

    @property
    def trains(self) -> bool:
        """Whether training once beat the initial estimate."""
        return bool(self.model.networks[0].leave.kernel.numpy().any())

    @functools.cached_property
    def known(self) -> Hindsight:
        """The model's view of as many rows as the estimator reads."""
        panel, window = self.windows.panel, self.windows.window
        filled = np.flatnonzero(np.isfinite(panel.values).any(axis=1))
        filled = np.intersect1d(filled - 1, panel.origins(window, 1))
        most = Config().num_rows(panel.values.shape[1])
        first = filled[-most] if len(filled) > most else 0
        return hindsight(self.model, panel, window, max(first, self._since))

    def add_regimes(self, first: int) -> None:
        rows, ranges = self.windows.panel.rows(), self.model.ranges
        begin = int(rows.searchsorted(first))
        begin = min(begin, max(len(rows) - LEAST_SCAN, len(rows) // 2))
        since = rows[max(0, begin - CONTEXT_ROWS)]
        if ranges is None:
            usual = int(self.known.rows.searchsorted(rows[begin] - 1))
            ranges = error_ranges(self.known, usual, None)
            self.known, self._since = self.known.since(since), since
        elif since:
            self._forget(since)
        first = int(self.known.rows.searchsorted(rows[begin] - 1))
        changes = find_changes(self.known, first, ranges, self.deadline)
        during = known_regimes.new_regime(self.known, changes)
        if during.any() and not self.is_late():
            self._add(during, known_regimes.with_sources(self.known, changes))
        count = len(self.known.rows)
        self.model.ranges = error_ranges(self.known, count, ranges)
        if since:
            self._forget(0)

    def refit(self, share: float) -> None:
        """A trained network rests on its estimate, and so trains on instead."""
        if self.trains:
            return
        model, regimes = self.model, KnownRegimes.of(self.known)
        if share < 1:
            self._refine(regimes, share)
            return
        panel = standard_panel(model, self.windows.panel)
        result = switching_var.fit(panel, self._config(), regimes)
        layer, chosen = model.rnn.cell.attention, model.estimate
        bank, own = layer.bank.numpy(), layer.own.numpy()
        lagged = dataclasses.replace(result.lagged, gating=self.known.gating)
        model.initialize(dataclasses.replace(result, lagged=lagged))
        _move(layer.bank, bank, ~regimes.held.T)
        _move(layer.own, own, ~regimes.held[..., None])
        if chosen.get("switching") in ("together", "gradual"):
            model.estimate["switching"] = chosen["switching"]

    def drop_edges(self) -> None:
        """Removes the lagged edges for good, and refits each node's own."""
        model, regimes = self.model, KnownRegimes.of(self.known)
        bank, readout = self._estimate(regimes, linked=False)
        layer = model.rnn.cell.attention
        own = layer.own.numpy()
        layer.initialize(dataclasses.replace(bank, gating=self.known.gating))
        _move(layer.own, own, ~regimes.held[..., None])
        layer.bank.constraint = keras.constraints.MaxNorm(0)
        if not self.trains:
            model.readout.assign(readout)

    def _resize(self, places: np.ndarray) -> None:
        """New nodes get their edges, and so do those that lose a source."""
        old = self.model.rnn.cell.attention
        lost = ~np.isin(old.candidates().sources, places)
        lost = (old.bank.numpy().any(axis=(0, 2)) & lost).any(axis=0)
        count = self.options.get("num_candidates") or len(places)
        count = old.num_slots - 1 if old.num_slots else count
        self.model = with_nodes(
            self.model, self.windows, places, count, self.hints
        )
        layer = self.model.rnn.cell.attention
        # Their own estimate numbered its regimes in another order.
        _move(layer.bank, 0, places < 0)
        _move(layer.own, 0, (places < 0)[:, None, None])
        self._forget()
        regimes = KnownRegimes.of(self.known)
        stale = ((places < 0) | lost[places])[:, None]
        bank, readout = self._estimate(regimes)
        self._take(bank, stale & (regimes.held | (places < 0)[:, None]))
        _move(self.model.readout, readout, stale[..., None])
        _move(layer.noise, bank.noise[:, None], stale)

    def _refine(self, regimes: KnownRegimes, share: float) -> None:
        """Averages the edges that a table of recent rows finds again.

        Weak edges, and the readout, would be lost on so few rows.
        """
        edges, _ = self._laid_out(self._estimate(regimes)[0])
        bank = self.model.rnn.cell.attention.bank
        found = (bank.numpy() != 0) & (edges != 0) & regimes.held.T
        _move(bank, edges, share * found)

    def _add(self, during: np.ndarray, lists: Candidates) -> None:
        """Gives the targets a new regime, for the rows `during[target]`."""
        known, changed = self.known, during.any(axis=1)
        count = known.predictions.shape[1]
        most = self.options.get("num_graphs") or max(count, Config.max_graphs)
        graphs, taken = known_regimes.make_room(known, changed, most)
        regimes = KnownRegimes.of(known).with_new(during, graphs, taken)
        limits = (int(known.observed.any(axis=0).sum()),) * 2
        bank, readout = self._estimate(
            regimes, candidates=lists, row_limits=limits
        )
        self.model = with_graphs(self.model, self.windows, graphs, lists)
        self._take(bank, taken)
        if not self.trains:
            _move(self.model.readout, readout, changed[:, None, None])
        if count > 1:
            gating = _sharpened(known.gating)
        else:
            gating = bank.gating if changed.all() else _lasting(during)
        if graphs.shape[1] > 1:
            self.model.rnn.cell.attention.gating.assign(gating)

    def _config(self) -> Config:
        """Keeps what the first fit chose. Its edges stand in for its hint."""
        model, lists = self.model, self.known.candidates
        adjacency = self.hints[0]
        if adjacency is None and model.hinted:
            slot, target = self.known.edges.any(axis=(0, 2)).nonzero()
            adjacency = scipy.sparse.csr_array(
                (np.ones(len(slot)), (lists.sources[slot, target], target)),
                (len(self.known.noise),) * 2,
            )
        seasonal = model.baseline.kernel.numpy()[:, : model.season_terms.width]
        return dataclasses.replace(
            model.estimator_config(self.windows, adjacency),
            candidates=lists,
            seasonal=bool(seasonal.any()),
            deadline=self.deadline,
        )

    def _estimate(
        self, regimes: KnownRegimes, **settings: Any
    ) -> tuple[Bank, np.ndarray]:
        """Returns a bank and a readout in the model's present units.

        All graphs share the weights of products, so there are none.
        """
        panel = standard_panel(self.model, self.windows.panel)
        config = dataclasses.replace(self._config(), max_products=0, **settings)
        return fit_lagged(panel, config, self.known.parts, regimes)[1:]

    def _take(self, bank: Bank, where: np.ndarray) -> None:
        """Sets the graphs `where[target, graph]` to those of `bank`."""
        layer = self.model.rnn.cell.attention
        edges, own = self._laid_out(bank)
        _move(layer.bank, edges, where.T)
        _move(layer.own, own, where[..., None])
        self._forget()

    def _laid_out(self, bank: Bank) -> tuple[np.ndarray, np.ndarray]:
        """Returns `bank` as the attention's weights `bank` and `own`."""
        layer = self.model.rnn.cell.attention
        before = layer.get_weights()
        layer.initialize(bank)
        weights = layer.bank.numpy(), layer.own.numpy()
        layer.set_weights(before)
        return weights

    def _forget(self, since: int | None = None) -> None:
        vars(self).pop("known", None)
        if since is not None:
            self._since = since


def _move(weight: keras.Variable, values: Any, share: Any) -> None:
    """Takes a weight that `share` of the way to `values`."""
    weight.assign((1 - share) * weight.numpy() + share * values)


def _lasting(during: np.ndarray) -> np.ndarray:
    """Returns the gating for a first, rare change: a long memory, by Bayes.

    Targets that have changed at about the same time pool their evidence.
    """
    changed = during[during.any(axis=1)]
    shared = changed.all(axis=0).sum() / changed.any(axis=0).sum()
    if len(changed) > 1 and shared > SIMULTANEOUS:
        return np.log([LASTING_ODDS, 0.01, 0.5])
    return np.log([LASTING_ODDS, 0.5, 0.01 / len(during)])


def _sharpened(gating: np.ndarray) -> np.ndarray:
    rise = max(0, np.log(SHARP_TEMPERATURE) - np.logaddexp(*gating[1:]))
    return np.r_[max(gating[0], np.log(SHARP_ODDS)), gating[1:] + rise]
