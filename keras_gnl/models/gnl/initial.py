"""Fits the default model's start, and builds the model to its sizes."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse

from keras_gnl.data.windows import Windows
from keras_gnl.models.gnl.recipe import beta_per_effect
from keras_gnl.switching_var.decomposition import decompose
from keras_gnl.switching_var.design import DEFAULT_LAGS
from keras_gnl.switching_var.estimator import Search, fit_linear_start
from keras_gnl.switching_var.stepwise import entry_threshold
from keras_gnl.tensors import Shape

if TYPE_CHECKING:
    from keras_gnl.models.gnl.model import GNL

MIN_SHARE = 0.003
"""A drifting edge fades out slowly, so only very little attention is none."""


def strictness_of(model: "GNL", nodes: int, num_rows: int) -> float:
    """Returns the factor by which `beta` scales the evidence an edge needs.

    It is the inverse of the rule by which the recipe chooses `beta`.
    """
    if model.beta is None:
        return 1.0
    threshold = (
        num_rows * (model.beta / beta_per_effect(nodes, model.horizon)) ** 2
    )
    return max(1.0, threshold) / entry_threshold(nodes, DEFAULT_LAGS)


def start_gnl(
    model: "GNL",
    windows: Windows,
    shapes: dict[str, Shape],
    adjacency: scipy.sparse.csr_array | None,
    static: np.ndarray | None,
) -> None:
    """Does the work of `GNL.fit_start`. A built model keeps its sizes."""
    panel, nodes = windows.panel, windows.panel.values.shape[1]
    search = Search(
        windows.window,
        model.num_slots(nodes) or nodes,
        model.num_lags,
        model.num_graphs,
        strictness_of(model, nodes, len(windows.origins)),
        adjacency,
        means=model.likelihood in ("normal", "negative_binomial"),
    )
    if model.built:
        attention = model.rnn.cell.attention
        search = dataclasses.replace(
            search,
            num_same_step=model.num_same_step or None,
            even=attention.even,
            most_products=attention.num_products,
        )
    parts = decompose(model, panel, lambda parts: search.misfit(panel, parts))
    start = fit_linear_start(panel, parts, model.horizon, search)
    if not model.built:
        model.num_lags, _, model.num_graphs, _ = start.lagged.linear.shape
        model.found = {
            "even": bool(len(start.lagged.even)),
            "num_products": len(start.lagged.axes),
            "least_share": MIN_SHARE,
        }
        model.num_same_step = len(start.same_step.constant)
        model.num_static = 0 if static is None else static.shape[1]
        model.build(shapes)
    if model.num_same_step:
        model.same_step.start_from(start.same_step)
    if static is not None:
        model.static.assign(static)
    model.baseline.kernel.assign(parts.baseline)
    for name, values in parts.settings.items():
        getattr(model.levels.cell, name).assign(values[:, None])
    model.rnn.cell.attention.start_from(start.lagged)
    model.readout.assign(start.readout)
