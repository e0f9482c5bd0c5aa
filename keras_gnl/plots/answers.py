"""Why a forecast is as it is, where a fault began, and what follows from it."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from keras_gnl.data.tables import Tables
from keras_gnl.graphs import selection
from keras_gnl.plots import canvas
from keras_gnl.plots.forecasts import forecast, matching
from keras_gnl.plots.matrices import heat_map

MAX_BARS, MAX_CURVES = 12, 6


def explanation(
    parts: pd.DataFrame,
    node: Hashable = None,
    step: int | None = None,
    run: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws what moves one forecast away from its level, as bars.

    Args:
        parts: A result of `explain`. Of many origins, the last is drawn.
        node: The series; by default, the first.
        step: The step; by default, the first.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.
    """
    selection.check_columns(parts, ["origin", "time", "step", "node", "part"])
    rows = matching(selection.of_run(parts, run), "node", node)
    rows = matching(rows, "step", step)
    rows = rows[rows["origin"] == rows["origin"].max()]
    labels = [
        part if pd.isna(source) or part == "own" else f"{part}: {source}"
        for part, source in zip(rows["part"], rows["source"], strict=True)
    ]
    sizes = rows["contribution"].set_axis(labels)
    total, level = sizes.sum(min_count=1), sizes.pop("level")
    sizes = sizes.sort_values(key=abs, ascending=False)
    if len(sizes) > MAX_BARS:
        others = pd.Series({"others": sizes.iloc[MAX_BARS - 1 :].sum()})
        sizes = pd.concat([sizes.iloc[: MAX_BARS - 1], others])
    ax = _bars(sizes, ax)
    name, time = rows[["node", "time"]].iloc[0]
    title = f"{canvas.short(name)} at {canvas.time_text(time)}: {total:.4g}"
    ax.set_title(title, fontsize="medium", **canvas.literal([title]))
    ax.set_xlabel(f"added to the level of {level:.4g}")
    return ax


def root_causes(
    causes: pd.DataFrame, run: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draws the scores of the likeliest causes, each with its onset.

    Args:
        causes: A result of `root_causes`.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.
    """
    selection.check_columns(causes, ["node", "score", "time"])
    rows = selection.of_run(causes, run).nlargest(MAX_BARS, "score")
    ax = _bars(rows.set_index("node")["score"], ax)
    onsets = [f"from {canvas.time_text(time)}" for time in rows["time"]]
    ax.bar_label(ax.containers[-1], onsets, padding=3, fontsize="small")  # type: ignore[arg-type]
    ax.margins(x=0.3)
    ax.set_xlabel("score, in standard deviations")
    return ax


def what_if(
    forecasts: pd.DataFrame,
    table: Tables | None = None,
    node: Hashable = None,
    run: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws one series' forecast under a scenario, beside the plain one.

    Args:
        forecasts: A result of `what_if`.
        table: The series, to draw its last rows too.
        node: The series; by default, the first that follows the scenario.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.
    """
    selection.check_columns(forecasts[:0], ["time", "step", "node", "effect"])
    rows = selection.of_run(forecasts, run)
    if node is None:
        is_set = rows["node"].isin(rows.query("lower == upper")["node"])
        follows = (rows["effect"].abs() > 0) & ~is_set
        node = rows["node"].iloc[follows.argmax()]
    ax = forecast(forecasts, table, node, run=run, ax=ax)
    rows = matching(rows, "node", node).set_index("time")
    ax.plot(rows["forecast"] - rows["effect"], "C1--", marker=".")
    scenario, *actual, plain = ax.lines[-2 - (table is not None) :]
    texts = ["scenario", "plain forecast", "actual"][: 2 + len(actual)]
    canvas.legend(ax, [scenario, plain, *actual], texts)
    return ax


def responses(
    responses: pd.DataFrame,
    source: Hashable = None,
    run: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws the six largest responses to one source, with their bands.

    Args:
        responses: A result of `responses`.
        source: The series that gets the impulse; by default, the first.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.
    """
    selection.check_columns(responses, ["source", "target", "step", "response"])
    rows = matching(selection.of_run(responses, run), "source", source)
    sizes = rows["response"].abs().groupby(rows["target"], sort=False).max()
    targets = sizes[sizes > 0].nlargest(MAX_CURVES).index
    ax, lines = canvas.axes(ax, 7, 4), []
    steps = range(1, responses["step"].max() + 1)
    for target in targets:
        curve = rows[rows["target"] == target].set_index("step")
        curve = curve[["response", "lower", "upper"]].reindex(steps).fillna(0)
        lines += ax.plot(curve["response"], marker=".")
        ax.fill_between(
            steps, curve["lower"], curve["upper"], alpha=0.2,
            color=lines[-1].get_color(), linewidth=0,
        )  # fmt: skip
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.spines[["top", "right"]].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label = f"response to one unit of {canvas.short(rows['source'].iloc[0])}"
    ax.set_ylabel(label, **canvas.literal([label]))
    ax.set_xlabel("step")
    canvas.legend(ax, lines, [canvas.short(target) for target in targets])
    return ax


def spillover(
    shares: pd.DataFrame, run: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draws the shares that come from other series, as a heat map.

    The title has their mean sum, which is the total spillover index.

    Args:
        shares: A result of `spillover`.
        run: The run to draw, if there are several.
        ax: The axes to draw on; by default, those of a new figure.
    """
    selection.check_columns(shares, ["source", "target", "share"])
    rows = selection.of_run(shares, run)
    nodes = rows["target"].unique()
    rows = rows[rows["source"] != rows["target"]]
    edges = rows.assign(
        strength=rows["share"], selected=rows["share"] > 0, lag=1, sign=0
    )
    ax = heat_map(edges, nodes=nodes, ax=ax)
    index = rows["share"].sum() / len(nodes)
    ax.set_title(f"total spillover: {index:.0%}", fontsize="medium")
    ax.child_axes[-1].set_ylabel("share of the target's variance")
    return ax


def _bars(sizes: pd.Series, ax: Axes | None) -> Axes:
    """Draws a labelled bar for each size, red if positive and else blue."""
    ax = canvas.axes(ax, 7, 1.4 + 0.28 * len(sizes))
    texts, places = list(map(canvas.short, sizes.index)), range(len(sizes))
    ax.barh(places, sizes, color=np.where(sizes < 0, "C0", "C3").tolist())
    ax.set_yticks(places, texts, **canvas.literal(texts))
    ax.yaxis.set_inverted(True)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
