"""Draws how the trials' scores follow `beta`."""

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_path(trials: pd.DataFrame) -> "Figure":
    """Draws validation loss, edges and zeros against `beta`.

    Args:
        trials: From `beta_path`, or from a `search` that varied `beta`.
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    if "beta" not in trials:
        raise ValueError("These trials did not vary `beta`.")
    labels = {
        "val_loss": "validation loss",
        "edges": "edges",
        "zero_share": "share of zeros",
    }
    shown = [name for name in labels if name in trials]
    rows = trials.dropna(subset="val_loss").sort_values("beta")
    best = rows["beta"].iloc[rows["val_loss"].argmin()]
    figure = Figure((6, 0.6 + 1.5 * len(shown)), layout="constrained")
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(panels, shown, strict=True):
        axes.semilogx(rows["beta"], rows[name].astype(float), marker="o")
        axes.axvline(best, color="grey", linestyle="--")
        axes.set_ylabel(labels[name])
    panels[0].set_title(f"Least validation loss at β = {best:.3g}")
    panels[-1].set_xlabel("β")
    panels[-1].minorticks_off()
    narrow = rows["beta"].max() < 100 * rows["beta"].min()
    ticks = LogLocator(subs=(1, 2, 5) if narrow else (1,))
    panels[-1].xaxis.set(major_locator=ticks, major_formatter="{x:g}")
    return figure
