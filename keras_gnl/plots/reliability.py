"""Whether a distribution's quantiles hold what they promise."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from keras_gnl.graphs import selection
from keras_gnl.plots import canvas

MAX_STEPS = 6


def calibration(shares: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draws the share of values below each quantile against its level.

    A right distribution follows the diagonal. A flatter curve means that it is
    too narrow. Of many steps, six evenly spaced ones are drawn.

    Args:
        shares: A result of `Distribution.calibration`.
        ax: The axes to draw on; by default, those of a new figure.

    Example:

    >>> shares = {"step": 1, "level": [0.1, 0.9], "observed": [0.2, 0.8]}
    >>> ax = calibration(pd.DataFrame(shares))
    """
    selection.check_columns(shares, ["step", "level", "observed"])
    curves = shares.pivot(index="level", columns="step", values="observed")
    count = min(MAX_STEPS, curves.shape[1])
    places = np.linspace(0, curves.shape[1] - 1, count).round().astype(int)
    colors = mpl.colormaps["viridis"](np.linspace(0, 0.85, count))
    ax = canvas.axes(ax, 5.4, 4.4)
    ax.plot([0, 1], [0, 1], color="0.7", linewidth=0.8, linestyle="--")
    lines = [
        ax.plot(curves.iloc[:, place], color=color, marker=".")[0]
        for place, color in zip(places, colors, strict=True)
    ]
    ax.set(xlabel="level of the quantile", ylabel="share of values below it")
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    canvas.legend(ax, lines, [f"step {s}" for s in curves.columns[places]])
    return ax
