"""The errors of several models, by time of fitting and by step ahead."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

NAIVE_LINES = {"last_value": "--", "seasonal": ":"}


def draw(scores: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """Does the work of `Comparison.plot`."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    by_time, by_step = figure.subplots(1, 2, sharey=True)
    for number, name in enumerate(scores["model"].unique()):
        curve, steps = (
            frame[frame["model"] == name] for frame in (curves, scores)
        )
        style: dict[str, Any]
        if name in NAIVE_LINES:
            style = {"color": "black", "linestyle": NAIVE_LINES[name]}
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
    by_step.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axes in (by_time, by_step):
        axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
