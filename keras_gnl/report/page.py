"""Assembles the sections, the script and plotly.js into one page."""

import html
import json
from importlib.resources import files
from string import Template

import pandas as pd
from plotly.offline import get_plotlyjs

from keras_gnl.report.influence import Edges, change_section, drivers_section
from keras_gnl.report.outlook import outlook_section
from keras_gnl.report.section import Section, axis_values
from keras_gnl.report.skill import skill_section

NO_GRAPH = Section(
    "Unknown: this model has no graph. It forecasts each series alone.",
    "",
    None,
)


def render_report(
    *,
    title: str,
    history: pd.DataFrame,
    scores: pd.DataFrame,
    forecast: pd.DataFrame,
    graph: pd.DataFrame | None,
    graph_times: pd.Index,
    coverage: float,
) -> str:
    """Renders scores, a forecast and a graph as one offline HTML page.

    The page stays under 10 MB at 2,000 nodes and 200 graph times. It embeds
    a bounded part of large inputs and says what it leaves out. Times with a
    zone appear as wall-clock time.

    Args:
        title: Plain text for the page's heading.
        history: Table of shape `(time, nodes)`, indexed by dates or numbers,
            with NaN for missing values.
        scores: One row per `method` (`"model"`, `"last_value"` and
            `"seasonal"`) and `step`, with `mae`, `rmse`, `mape` (percent),
            `r2`, `coverage` (share) and `count`. Scores may be NaN.
        forecast: One row per `step` after the end of `history` and `node`,
            with `time` (NaT when unknown), `forecast`, `lower` and `upper`.
        graph: One row per non-zero edge, with `time`, `source`, `target` and
            `weight`. May be empty, or `None` for a model without a graph.
        graph_times: The distinct times at which the graph was read, in
            order, including those without an edge.
        coverage: Nominal share of values inside the intervals, such as 0.9.

    Returns:
        The page, to be saved as UTF-8.
    """
    sections = {
        "skill": skill_section(scores, coverage),
        "outlook": outlook_section(history, forecast, coverage),
        "drivers": NO_GRAPH,
        "change": NO_GRAPH,
    }
    if graph is not None:
        edges = Edges(graph, graph_times, history.columns)
        sections["drivers"] = drivers_section(edges)
        sections["change"] = change_section(edges)
    first, last = axis_values(history.index[[0, -1]])
    text = {
        "title": title,
        "extent": f"{history.shape[1]:,} series · {len(history):,} rows · "
        f"{first} to {last}",
    }
    data: dict[str, object] = {"names": [str(name) for name in history.columns]}
    for key, section in sections.items():
        text[f"{key}_answer"] = section.answer
        text[f"{key}_note"] = section.note
        data[key] = section.chart

    assets = files("keras_gnl.report")
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        {key: html.escape(value) for key, value in text.items()},
        # Without "<", no name can close the script element that holds it.
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
        plotly=get_plotlyjs(),
        script=(assets / "page.js").read_text("utf-8"),
    )
