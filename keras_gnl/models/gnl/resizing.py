"""Rebuilds the default model with other nodes or graphs, weights and all."""

import numpy as np
import pandas as pd

from keras_gnl.data.windows import Windows
from keras_gnl.graphs.candidates import Candidates
from keras_gnl.layers.edge_lists import EdgeLists
from keras_gnl.models.gnl.model import GNL
from keras_gnl.models.updating import copy_weights


def with_nodes(
    old: GNL,
    windows: Windows,
    places: np.ndarray,
    num_candidates: int,
    hints: tuple,
) -> GNL:
    """Returns a copy for the nodes of `windows`; new ones are estimated there.

    `places` is as for `copy_weights`, and `hints` are for `prepare`.
    """
    new = _built_like(old, windows, num_candidates=num_candidates)
    if places.min() < 0:
        new.prepare(windows, *hints)
    layer = old.rnn.cell.attention
    graphs = np.tile(np.arange(layer.num_graphs), (layer.noise.shape[0], 1))
    _copy(old, new, places, graphs)
    if old.ranges is not None:
        usual = np.median(old.ranges, axis=1, keepdims=True)
        new.ranges = np.where(places < 0, usual, old.ranges[:, places])
    return new


def with_graphs(
    old: GNL, windows: Windows, graphs: np.ndarray, lists: Candidates
) -> GNL:
    """Returns a copy that has the old `graphs[target, graph]`, on `lists`."""
    new = _built_like(old, windows, num_graphs=graphs.shape[1])
    _copy(old, new, np.arange(len(graphs)), graphs, lists)
    return new


def _built_like(old: GNL, windows: Windows, **sizes: int) -> GNL:
    config = old.get_config()
    config["architecture"] |= sizes
    new, (inputs, _) = old.from_config(config), windows.cut(windows.origins[:1])
    new.build({key: (None, *part.shape[1:]) for key, part in inputs.items()})
    return new


def _copy(
    old: GNL,
    new: GNL,
    places: np.ndarray,
    graphs: np.ndarray,
    lists: Candidates | None = None,
) -> None:
    before, after = old.rnn.cell.attention, new.rnn.cell.attention
    values = {weight.name: weight.numpy() for weight in before.weights}
    values["own"] = np.take_along_axis(values["own"], graphs[..., None], 1)
    if before.num_graphs > 1:
        values["share_kernel"] = values["share_kernel"][:, graphs[0]]
    bank = np.take_along_axis(values.pop("bank"), graphs.T[None, None], 2)
    _copy_edges(before, after, bank, places, lists)
    values.pop("sources", None)
    pairs = [(values[w.name], w) for w in after.weights if w.name in values]
    done = [*before.weights, *after.weights]
    if old.architecture.num_same_step:
        before, after = old.same_step, new.same_step
        _copy_edges(before, after, before.bank.numpy(), places)
        pairs += [(before.noise, after.noise), (before.gating, after.gating)]
        done += [*before.weights, *after.weights]
    skipped = set(map(id, done))
    rest = ([w for w in m.weights if id(w) not in skipped] for m in (old, new))
    copy_weights([*pairs, *zip(*rest, strict=True)], places, len(graphs))


def _copy_edges(
    old: EdgeLists,
    new: EdgeLists,
    bank: np.ndarray,
    places: np.ndarray,
    lists: Candidates | None = None,
) -> None:
    """Moves `bank[..., slot, graph, target]` onto the lists of `new`."""
    sources, count = old.candidates().sources, bank.shape[-1]
    bank = np.moveaxis(bank, (-3, -1), (0, 1))
    if lists is None:
        used = bank.reshape(*sources.shape, -1).any(axis=2)
        moved = pd.Index(places[places >= 0]).get_indexer(np.arange(count))
        wanted = np.where(used, moved[sources], -1)[:, places]
        lists = new.candidates().including(np.where(places < 0, -1, wanted))
    keys = pd.Index((sources * count + np.arange(count)).ravel())
    found = keys.get_indexer((places[lists.sources] * count + places).ravel())
    moved = bank.reshape(-1, *bank.shape[2:])[found]
    moved[found < 0] = 0
    moved = moved.reshape(*lists.sources.shape, *bank.shape[2:])
    moved = np.moveaxis(moved, (0, 1), (-3, -1))
    new.set_candidates(lists)
    new.bank.assign(np.where(places < 0, new.bank.numpy(), moved))
