"""How the default model reads a window, before it forecasts."""

from typing import TYPE_CHECKING, NamedTuple

from keras import ops

from keras_gnl.layers import NodeRNN
from keras_gnl.layers.lasso_attention import LassoState
from keras_gnl.models.base import Inputs
from keras_gnl.tensors import Tensor, split_missing

if TYPE_CHECKING:
    from keras_gnl.models.gnl.model import GNL

CELL_EMBEDDING_UNITS = 4
LARGEST_INPUT = 8.0
"""The network sees standard values clipped here; the linear path does not."""


class Reading(NamedTuple):
    """What the model makes of a window.

    Attributes:
        rows: The GDU cell's inputs.
        states: The GDU cell's last states.
        level_states: The level cell's, after a step.
        history: Each node's deviations, newest first, `(batch, nodes, rows)`.
        level: Each node's last level, `(batch, nodes, 1)`.
        baseline: Its baseline at the origin and each step ahead, `(batch,
            nodes, 1 + horizon)`.
        known: Its covariates at the origin and ahead, `(batch, nodes, count)`.
        terms: The seasonal terms at the origin, `(batch, 1, terms)`.
    """

    rows: Tensor
    states: list[Tensor]
    level_states: list[Tensor]
    history: Tensor
    level: Tensor
    baseline: Tensor
    known: Tensor
    terms: Tensor


def read_window(
    model: "GNL", inputs: Inputs, state: list[Tensor] | None, training: bool
) -> Reading:
    """Does the work of `GNL.read`."""
    values, horizon = inputs["values"], model.horizon
    empty = ops.pad(
        ops.zeros_like(values[..., :1]), [(0, 0), (0, horizon), (0, 0), (0, 0)]
    )
    future = (
        split_missing(inputs["future"])[0]
        if "future" in inputs
        else empty[..., :0]
    )
    terms = empty[:, :, 0, :0]
    if model.season_terms.width:
        terms = model.season_terms(inputs["phases"])
    baseline = model.baseline(terms, future)[..., None]
    rest = values[..., :1] - baseline[:, :-horizon]
    levels, level_states = (
        model.levels.step(rest, state[-3:])
        if state
        else (model.levels(rest), [])
    )
    past = split_missing(values[..., 1:])[0]
    others = [baseline[:, :-horizon], past, future[:, :-horizon]]
    identity = empty[:, :-horizon] + model.embedding[:, :CELL_EMBEDDING_UNITS]
    rows = ops.concatenate([levels[..., :2], clipped(others), identity], -1)
    if state:
        states = model.rnn.step(rows, state[1:-3])[1]
    elif training and (rows.shape[1] or 0) > 2:
        states = _truncated(model.rnn, rows[:, -model.trained_rows :])
    else:
        states = model.rnn(rows)[1:]
    ahead = [future[:, -step] for step in range(horizon + 1, 0, -1)]
    length = model.readout.shape[1] - 2
    history = ops.transpose(ops.flip(levels[..., 0], 1), (0, 2, 1))
    history = (
        ops.concatenate([history, state[0]], axis=-1)
        if state
        else ops.pad(history, [(0, 0), (0, 0), (0, length)])
    )
    return Reading(
        rows,
        list(states),
        level_states,
        history=history[..., :length],
        level=levels[:, -1, :, 2:],
        baseline=ops.transpose(baseline[:, -horizon - 1 :, :, 0], (0, 2, 1)),
        known=ops.concatenate([past[:, -1], *ahead], axis=-1),
        terms=terms[:, -horizon - 1, None],
    )


def clipped(parts: list[Tensor]) -> Tensor:
    """Joins features in standard units, and bounds them."""
    return ops.clip(
        ops.concatenate(parts, axis=-1), -LARGEST_INPUT, LARGEST_INPUT
    )


def _truncated(rnn: NodeRNN, rows: Tensor) -> list[Tensor]:
    """Returns the last states, with gradients through two rows only.

    Going back through a loop costs five times as much as running it. Two rows
    hold one prediction and its error, and every row ends some window. Only
    that error stays in the `misfit`.
    """
    states = [ops.stop_gradient(state) for state in rnn(rows[:, :-2])[1:]]
    hidden, *others = rnn.step(rows[:, -2:-1], states)[1]
    lasso = LassoState(*others)
    lasso = lasso._replace(misfit=ops.zeros_like(lasso.misfit))
    return rnn.step(rows[:, -1:], [hidden, *lasso])[1]
