"""Gathers a model's evidence on some rows, and lists their root causes."""

import itertools
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
import scipy.ndimage
import scipy.sparse

from keras_gnl.data.panel import Panel
from keras_gnl.data.tables import list_names, name_text
from keras_gnl.diagnostics.blame import Evidence, Tracer
from keras_gnl.diagnostics.dynamics import Dynamics
from keras_gnl.graphs.edge_table import with_runs
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models.gnl.model import GNL
from keras_gnl.models.gnl.reading import PIECE, hindsight
from keras_gnl.switching_var.config import DEFAULT_LAGS

USUAL_VALUES, USUAL_ROWS = 200_000, (PIECE, 1000)
"""Bounds on the earlier rows that show what is usual."""

STILL_SHARE = 1e-3
"""The share of its size by which a series that mostly is still may move."""

MIN_NOISE = 0.05
"""The least usual error of a series, in units of its deviations."""


def root_cause_frame(
    predictor: Predictor,
    panel: Panel,
    rows: np.ndarray,
    target: Hashable | None,
) -> pd.DataFrame:
    """Does the work of `Forecaster.root_causes`, for the `rows` of one run."""
    nodes, asked = pd.Index(predictor.schema.nodes), None
    names = list(map(name_text, nodes))
    if target is not None and name_text(target) not in names:
        raise ValueError(
            f"`target` must be one of the nodes {list_names(nodes)}. "
            f"Received: target={target!r}"
        )
    if np.isnan(panel.values[rows]).all():
        first, last = panel.labels[rows[[0, -1]]]
        raise ValueError(f"The rows from {first} to {last} hold no value.")
    tracer, read = _tracer(predictor, panel, rows)
    span = slice(len(read) - len(rows), len(read))
    if target is not None:
        is_target = np.array(names) == name_text(target)
        if not tracer.seen[span, is_target].any():
            raise ValueError(
                f"The target {target!r} has no value in the span, or next to "
                "none before it."
            )
        asked = tracer.disturbance(span) * is_target
    score, onset = tracer.trace(span, asked)
    order = np.argsort(-score, kind="stable")
    onset = read[onset[order]]
    columns = {"node": nodes[order], "score": score[order]}
    frame = pd.DataFrame({**columns, "time": panel.labels[onset]})
    return with_runs(frame, panel, onset)


def blamed_nodes(
    predictor: Predictor, panel: Panel, rows: np.ndarray, asked: np.ndarray
) -> Iterator[np.ndarray]:
    """Yields the nodes that are to blame for each row, the worst first.

    Args:
        predictor: The model.
        panel: The table.
        rows: Rows in rising order.
        asked: The squared disturbance to trace at each, `(rows, nodes)`.
    """
    for _, block in itertools.groupby(
        zip(rows, asked, strict=True), lambda pair: pair[0] // PIECE
    ):
        alarms, sizes = zip(*block, strict=True)
        stretch = np.arange(alarms[0], alarms[-1] + 1)
        tracer, read = _tracer(predictor, panel, stretch)
        for row, size in zip(alarms, sizes, strict=True):
            stop = len(read) + row - alarms[-1]
            span = slice(stop - 1 - 2 * tracer.reach, stop)
            blame = tracer.trace(span, size).score ** 2
            count = np.sum(blame > size[size > 0].min() / 2)
            yield np.argsort(-blame)[: max(count, 1)]


def _tracer(
    predictor: Predictor, panel: Panel, rows: np.ndarray
) -> tuple[Tracer, np.ndarray]:
    """Returns a tracer, and the rows that it has read, which end in `rows`.

    Those before are the latest, but for long gaps, or negative if none is left.
    """
    count = int(np.clip(USUAL_VALUES // panel.values.shape[1], *USUAL_ROWS))
    held = np.r_[np.isfinite(panel.values[: rows[0]]).any(axis=1), True]
    near = scipy.ndimage.maximum_filter1d(held, 2 * predictor.window + 1)
    lead = np.r_[np.arange(-count, 0), np.flatnonzero(near[:-1])][-count:]
    read = np.r_[lead, rows]
    excerpt, least = panel.of_rows(read), _least_spread(panel, lead)
    if isinstance(model := predictor.model, GNL):
        evidence = _graphs_evidence(predictor, excerpt, len(rows), least)
    else:
        errors = _forecast_errors(predictor, panel, read)
        values = model.scaling.of_series(excerpt.values)
        given = _links(predictor, *predictor.schema.links())
        evidence = Evidence(
            values,
            errors,
            errors,
            noise=np.ones(errors.shape[1]),
            least=least / model.scaling.spread.numpy()[:, 0],
            lagged=0 * given,
            same_step=given,
            given=given,
            reach=DEFAULT_LAGS,
        )
    # The last rows before may already belong to the disturbance.
    return Tracer(evidence, np.arange(count - DEFAULT_LAGS)), read


def _least_spread(panel: Panel, rows: np.ndarray) -> np.ndarray:
    """Returns a floor, in its own units, for each series that mostly is still.

    Its rows say little of how far it may jump, so its size is the yardstick.
    """
    values = panel.actual(rows[rows >= 0])
    moves = np.abs(np.diff(values, axis=0))
    still = (moves == 0).sum(axis=0) > (moves > 0).sum(axis=0)
    return STILL_SHARE * still * np.fmax.reduce(np.abs(values), initial=0)


def _graphs_evidence(
    predictor: Predictor, panel: Panel, num_recent: int, least: np.ndarray
) -> Evidence:
    """Reads a panel by the default model's graphs, with no guard before them.

    The edges are those that hold in its last `num_recent` rows.
    """
    dynamics = Dynamics.of(predictor, "root_causes")
    model = dynamics.model
    known = hindsight(model, panel, predictor.window)
    errors = np.full_like(panel.values, np.nan)
    errors[known.rows + 1] = np.where(
        known.observed, known.errors * known.noise[:, None], np.nan
    ).T
    attention = known.probs[..., -num_recent:].mean(axis=2)
    sizes = np.linalg.norm(dynamics.mixed(attention), axis=-1)
    same_step = given = _links(predictor, *predictor.schema.links())
    if model.architecture.num_same_step:
        slot, target = np.nonzero(model.same_step.bank.numpy().any(axis=1))
        source = model.candidates("same_step").sources[slot, target]
        # These have no direction, unless a given link tells it.
        same_step = given + (_links(predictor, source, target) > given.T)
    levels = known.parts.settings
    return Evidence(
        (known.parts.rest - levels["initial_level"]) / levels["scale"],
        known.parts.deviations,
        errors,
        known.noise.clip(MIN_NOISE),
        least / dynamics.unit,
        _links(predictor, dynamics.source, dynamics.target, sizes),
        same_step,
        given,
        known.num_lags,
    )


def _links(
    predictor: Predictor,
    source: np.ndarray,
    target: np.ndarray,
    sizes: np.ndarray | float = 1.0,
) -> scipy.sparse.csr_array:
    shape = (len(predictor.schema.nodes),) * 2
    sizes = np.broadcast_to(sizes, len(source))
    return scipy.sparse.csr_array((sizes, (source, target)), shape)


def _forecast_errors(
    predictor: Predictor, panel: Panel, rows: np.ndarray
) -> np.ndarray:
    """Returns any model's one-step errors at `rows`, in standard units."""
    margins = predictor.window, predictor.horizon
    panel = panel.of_rows(np.pad(rows, margins, constant_values=-1))
    origins = predictor.window - 1 + np.flatnonzero(rows >= 0)
    errors = np.full_like(panel.values[: len(rows)], np.nan)
    errors[rows >= 0] = np.concatenate(
        [
            each["actual"][:, 0] - each["forecast"][:, 0]
            for _, each in predictor.forecasts(panel, origins)
        ]
    )
    return errors / predictor.model.scaling.spread.numpy()[:, 0]
