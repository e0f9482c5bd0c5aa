"""Exports a Keras model that was trained without `Forecaster`."""

import os
from pathlib import Path

from keras_gnl.checks import check_number
from keras_gnl.data.windows import Windows
from keras_gnl.inference.predictor import Predictor
from keras_gnl.models import NetworkModel
from keras_gnl.serving.saved_model import export_predictor
from keras_gnl.training.calibration import fit_bounds


def export(
    model: NetworkModel,
    base_path: str | os.PathLike[str],
    windows: Windows,
    coverage: float = 0.9,
) -> Path:
    """Does `Forecaster.export` for a bare model, and returns the new folder.

    Args:
        model: A trained model of `gnl.models`.
        base_path: The folder of the numbered versions.
        windows: Windows of a table like the one that trained the model. They
            give the nodes, calendar, covariates and window. They also size the
            intervals, so pass ones that were not trained on.
        coverage: The share of values that `lower` and `upper` should enclose.
    """
    check_number("coverage", coverage, 0.01, 1)
    if not isinstance(windows, Windows) or windows.schema is None:
        raise ValueError(
            "`windows` must be `Windows` that were made from a table. "
            f"Received: {type(windows).__name__}"
        )
    _refuse_mismatch(model, windows)
    predictor = Predictor(model, windows.schema, windows.window, {})
    sampled = windows.in_order(predictor.sample_origins(windows.origins), 1)
    fit_bounds(predictor, sampled, sampled, coverage)
    return export_predictor(predictor, base_path)


def _refuse_mismatch(model: NetworkModel, windows: Windows) -> None:
    if not isinstance(model, NetworkModel) or not model.built:
        raise ValueError("`model` must be a trained model of `gnl.models`.")
    panel, (nodes, features) = windows.panel, model.scaling.center.shape
    counts = {
        "steps ahead": (model.horizon, windows.horizon),
        "nodes": (nodes, panel.values.shape[1]),
        "past covariates": (features - 1, panel.past.width),
        "future covariates": (
            model.future_scaling.center.shape[1],
            panel.future.width,
        ),
        "seasons": (len(model.season_terms.harmonics), panel.phases.shape[1]),
    }
    for what, (wanted, given) in counts.items():
        if wanted != given:
            raise ValueError(
                f"The model has {wanted} {what}, but the windows have {given}."
            )
