"""Fits several models to one table at an equal budget, and scores them."""

import dataclasses
import math
import sys
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import pandas as pd

from keras_gnl.checks import check_count, check_number
from keras_gnl.data.holdout import Holdout
from keras_gnl.data.tables import Tables
from keras_gnl.forecaster import Forecaster
from keras_gnl.inference.evaluation import pool_steps, score_frame
from keras_gnl.inference.spans import scored_span
from keras_gnl.models import MODELS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NAIVE = {"last_value": "--", "seasonal": ":", "median": "-."}
"""The naive forecasts, and their lines in a plot."""

MAX_SNAPSHOTS = 10
CURVE_VALUES = 200_000
"""Bound on the values in the windows that score one point of a curve."""


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The result of `compare`. The naive forecasts count as models in it.

    Attributes:
        table: `model, mae, rmse, mape, mase, r2, coverage, seconds, note`,
            best first. Scores average the steps; `seconds` is the fit's time.
        scores: `model` and the columns of `Forecaster.evaluate`, by step.
        curves: `model, seconds, mae`: the test error of the weights that
            validation had chosen by then, on a sample of the origins.
        forecasters: The fitted models, by name.
    """

    table: pd.DataFrame
    scores: pd.DataFrame
    curves: pd.DataFrame
    forecasters: dict[str, Forecaster]

    def plot(self) -> "Figure":
        """Draws the error against the time of fitting and the step ahead."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        figure = Figure(figsize=(10, 4), layout="constrained")
        by_time, by_step = figure.subplots(1, 2, sharey=True)
        for number, name in enumerate(self.scores["model"].unique()):
            curve = self.curves[self.curves["model"] == name]
            steps = self.scores[self.scores["model"] == name]
            style: dict[str, Any]
            if name in NAIVE:
                style = {"color": "black", "linestyle": NAIVE[name]}
                by_time.axhline(curve["mae"].item(), **style)
                style["marker"] = "_"
            else:
                # The colours repeat after ten.
                style = {"color": f"C{number}", "marker": "os"[number > 9]}
                by_time.plot(
                    curve["seconds"], curve["mae"], markevery=[-1], **style
                )
            by_step.plot(
                steps["step"], steps["mae"], label=name, markersize=4, **style
            )
        by_time.set(xlabel="Seconds of fitting", ylabel="Test MAE", xlim=0)
        by_step.set(xlabel="Steps ahead")
        by_step.xaxis.set_major_locator(
            MaxNLocator(integer=True, min_n_ticks=1)
        )
        for axes in (by_time, by_step):
            axes.grid(alpha=0.3)
        figure.legend(loc="outside right upper", frameon=False)
        return figure


def compare(
    table: Tables,
    models: Sequence[str] | Mapping[str, Mapping[str, Any]],
    max_minutes: float = 1.0,
    test: float = 0.2,
    stride: int = 1,
    adjacency: pd.DataFrame | None = None,
    static: pd.DataFrame | None = None,
    verbose: str | int = "auto",
    *,
    past: Tables | None = None,
    future: Tables | None = None,
    **settings: Any,
) -> Comparison:
    """Fits each model in turn, and scores it on a tail that none has seen.

    A model that takes no `adjacency` or no `static` is fitted without it. One
    that refuses the table gets no scores. The column `note` says so.

    Args:
        table: A wide or long table, or a list of runs.
        models: Their names, or a dict from each name to its options.
        max_minutes: Time for each fit. A model may need less.
        test: The last share of the rows, or of several runs, which is scored.
        stride: Rows from one scored origin to the next.
        adjacency: As for `Forecaster.fit`, like the arguments after it.
        **settings: Arguments of every `Forecaster`, such as `horizon`.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.figure_one().table
    >>> result = gnl.compare(table, ["linear", "glasso"], verbose=0)
    >>> sorted(result.table["model"])
    ['glasso', 'last_value', 'linear', 'median', 'seasonal']
    """
    check_number("max_minutes", max_minutes)
    check_count("stride", stride)
    if isinstance(models, str) or not len(models):
        raise ValueError(
            "`models` must list at least one name, as in ['gnl', 'linear']. "
            f"Received: models={models!r}"
        )
    options = models if isinstance(models, Mapping) else {n: {} for n in models}
    forecasters = {
        name: Forecaster(model=name, **{**settings, **given})
        for name, given in options.items()
    }
    _refuse_unequal_settings(options)
    holdout = Holdout(table, test, {"past": past, "future": future})
    hints = {"adjacency": adjacency, "static": static}
    hints = {key: hint for key, hint in hints.items() if hint is not None}
    scores, curves, seconds, refusals = {}, {}, {}, []
    notes = dict.fromkeys(NAIVE, "")
    for name, forecaster in forecasters.items():
        if verbose:
            print(f"{name}:", file=sys.stderr)
        used = MODELS[name](**options[name]).hints
        clock = _Snapshots()
        try:
            forecaster.fit(
                holdout.training,
                max_minutes=max_minutes,
                callbacks=[clock],
                verbose=verbose,
                **{key: hint for key, hint in hints.items() if key in used},
                **holdout.covariates(slice(holdout.kept)),
            )
        except ValueError as error:
            refusals.append(error)
            notes[name] = f"refused: {error}"
            continue
        clock.keep(forecaster.model)
        seconds[name] = clock.kept[-1][0]
        scores[name], curves[name] = _score(holdout, stride, forecaster, clock)
        unused = " and ".join(key for key in hints if key not in used)
        notes[name] = unused and f"fitted without {unused}"
    if not scores:
        raise refusals[0]
    by_step = _named(scores)
    return Comparison(
        _ranking(by_step, seconds, notes),
        by_step,
        _learning_curves(_named(curves)),
        {name: forecasters[name] for name in scores},
    )


def _refuse_unequal_settings(options: Mapping[str, Mapping[str, Any]]) -> None:
    for name, given in options.items():
        if shared := set(given) - set(MODELS[name].option_names):
            raise ValueError(
                f"{sorted(shared)} must be the same for all models. Pass "
                f"them to `compare` itself, not as options of {name!r}."
            )


class _Snapshots(keras.callbacks.Callback):
    """Keeps the best weights so far, with the seconds since it was made."""

    def __init__(self) -> None:
        super().__init__()
        self.began, self.best = time.monotonic(), math.inf
        self.kept: list[tuple[float, list[np.ndarray]]] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if logs["val_loss"] < self.best:
            self.best = logs["val_loss"]
            self.keep(self.model)

    def keep(self, model: keras.Model) -> None:
        if len(self.kept) == MAX_SNAPSHOTS:
            del self.kept[1::2]
        self.kept.append((time.monotonic() - self.began, model.get_weights()))


def _score(
    holdout: Holdout, stride: int, forecaster: Forecaster, clock: _Snapshots
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns scores and a curve. The last snapshot stays in the model."""
    predictor = forecaster.predictor
    panel, origins = scored_span(
        predictor,
        holdout.test,
        start=holdout.start,
        stride=stride,
        **holdout.covariates(slice(holdout.kept, None)),
    )
    each = max(predictor.window, forecaster.horizon) * len(forecaster.nodes)
    count = min(len(origins), max(32, CURVE_VALUES // each))
    sample = origins[np.arange(count) * len(origins) // count]
    points = []
    for seconds, weights in clock.kept:
        forecaster.model.set_weights(weights)
        scores = score_frame(predictor, panel, sample)
        points.append(_pooled(scores, "method").assign(seconds=seconds))
    if count < len(origins):
        scores = score_frame(predictor, panel, origins)
    return scores, pd.concat(points)


def _pooled(scores: pd.DataFrame, by: str) -> pd.DataFrame:
    """Returns one row for each value of `by`, averaged over the steps."""
    rows = {
        name: pool_steps(steps.drop(columns=[by, "step"]))
        for name, steps in scores.groupby(by, sort=False)
    }
    return pd.DataFrame(rows).T.drop(columns="count").reset_index(names=by)


def _named(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Joins the models' rows, and then the naive forecasts' rows once."""
    parts = [
        frame[frame["method"] == "model"].assign(method=name)
        for name, frame in frames.items()
    ]
    first = next(iter(frames.values()))
    joined = pd.concat([*parts, first[first["method"] != "model"]])
    return joined.rename(columns={"method": "model"}).reset_index(drop=True)


def _learning_curves(points: pd.DataFrame) -> pd.DataFrame:
    """Leaves each naive forecast one point, since it takes no time."""
    points.loc[points["model"].isin(NAIVE), "seconds"] = 0.0
    return points[["model", "seconds", "mae"]].drop_duplicates(
        ["model", "seconds"], keep="last", ignore_index=True
    )


def _ranking(
    scores: pd.DataFrame, seconds: dict[str, float], notes: dict[str, str]
) -> pd.DataFrame:
    """Returns one row for each model, best first; the refused come last."""
    table = _pooled(scores, "model").set_index("model")
    table = table.reindex(list(dict.fromkeys([*table.index, *notes])))
    table = table.assign(seconds=pd.Series(seconds), note=pd.Series(notes))
    return table.sort_values("mae", kind="stable").reset_index()
