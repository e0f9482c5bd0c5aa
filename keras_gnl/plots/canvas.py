"""Axes, text and lines, alike in all plots."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from keras_gnl.data.tables import Tables, as_runs
from keras_gnl.graphs.selection import choose_run

MAX_NAMED_LINES = 10
MAX_LINES = 60
MAX_LETTERS = 24


def axes(
    ax: Axes | None, width: float, height: float, layout: str = "constrained"
) -> Axes:
    """Returns `ax`, or the axes of a new figure of that many inches."""
    if ax is not None:
        return ax
    return plt.subplots(figsize=(width, height), layout=layout)[1]


def short(name: Hashable) -> str:
    """Returns a name as text, with the middle of a long one left out."""
    text, half = str(name), MAX_LETTERS // 2
    return (
        text if len(text) <= 2 * half else f"{text[:half]}…{text[1 - half :]}"
    )


def literal(texts: Iterable[str]) -> dict[str, Any]:
    """Returns text properties that show `texts` letter for letter.

    Installed fonts stand in for letters that the usual one lacks.
    """
    fonts, families = mpl.font_manager, list(mpl.rcParams["font.family"])
    usual = fonts.get_font(fonts.findfont(fonts.FontProperties()))
    lacking = set(map(ord, "".join(texts))) - usual.get_charmap().keys()
    for font in fonts.fontManager.ttflist if lacking else []:
        found = lacking & fonts.get_font(font.fname).get_charmap().keys()
        if found and not font.name.startswith("Last Resort"):
            families.append(font.name)
            lacking -= found
    return {"parse_math": False, "usetex": False, "family": families}


def legend(
    ax: Axes, handles: Sequence[Artist], texts: Sequence[str], **place: Any
) -> None:
    """Adds a legend, by default to the right of the axes."""
    place = place or {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    # matplotlib would leave out a label that starts with an underscore.
    box = ax.legend(
        handles, ["-"] * len(texts), frameon=False, fontsize="small", **place
    )
    properties = literal(texts)
    for label, text in zip(box.get_texts(), texts, strict=True):
        label.set(text=text, **properties)


def note(ax: Axes, text: str) -> None:
    """Says in the middle of the axes why they are empty."""
    ax.text(
        0.5, 0.5, text, ha="center", va="center", color="0.4",
        transform=ax.transAxes,
    )  # fmt: skip


def time_text(time: Any) -> str:
    """Returns a time without the hours or seconds that are zero."""
    if not isinstance(time, pd.Timestamp):
        return f"{time:.10g}"
    text = str(time.tz_localize(None))
    return text.removesuffix(" 00:00:00").removesuffix(":00")


def time_axis(ax: Axes, times: pd.Index) -> None:
    """Labels the horizontal axis briefly, in the zone of `times`."""
    ax.margins(x=0)
    ax.spines[["top", "right"]].set_visible(False)
    if isinstance(times, pd.DatetimeIndex):
        locator = dates.AutoDateLocator(times.tz, maxticks=9, minticks=4)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(
            dates.ConciseDateFormatter(locator, times.tz)
        )


def wide_run(table: Tables, run: Hashable) -> pd.DataFrame:
    """Returns one run of the series as a wide table."""
    runs = as_runs(table)
    return runs[choose_run(runs, run)]


def draw_series(ax: Axes, series: pd.DataFrame) -> list[Artist]:
    """Draws the series, and returns the labelled lines for a legend.

    Series whose levels or sizes differ widely are standardised. Of many, an
    even sample is drawn in grey, under the median of all.
    """
    spread = series.std()
    whole = series.max().max() - series.min().min()
    if whole > 30 * spread[spread > 0].quantile(0.2, "lower"):
        series = (series - series.mean()) / spread.where(spread > 0, 1)
        ax.set_ylabel("standardised")
    if series.shape[1] <= MAX_NAMED_LINES:
        lines = ax.plot(series.index, series.to_numpy(), linewidth=0.9)
        for line, name in zip(lines, series, strict=True):
            line.set_label(short(name))
    else:
        sample = series.iloc[:, :: -(-series.shape[1] // MAX_LINES)]
        ax.plot(series.index, sample.to_numpy(), "0.5", lw=0.4, alpha=0.25)
        label = f"median of {series.shape[1]}"
        lines = ax.plot(series.median(axis=1), "k", lw=1, label=label)
    time_axis(ax, series.index)
    return list(lines)
