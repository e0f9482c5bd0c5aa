"""Assembles the sections, the scripts and plotly.js into one page."""

import html
import json
from importlib.resources import files
from string import Template

import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from keras_gnl.report.accuracy import error_ratios, skill_section, trust_section
from keras_gnl.report.data import ReportData
from keras_gnl.report.forecast import ForecastSection
from keras_gnl.report.graph import (
    Network,
    change_section,
    drivers_section,
    with_changes,
)
from keras_gnl.report.listings import (
    forecast_parts,
    recent_changes,
    set_aside,
)
from keras_gnl.report.section import counted, time_texts

SCRIPTS = ("tools.js", "forecast.js", "graph.js", "page.js")


def render_page(found: ReportData, title: str) -> str:
    """Returns one offline HTML page, to be saved as UTF-8.

    The page embeds a bounded part of large tables, and says what it leaves
    out. Times with a zone appear as wall-clock time.
    """
    nodes, forecast = found.history.columns, ForecastSection(found)
    lagged, same_step = (
        None if graphs is None else Network(graphs, nodes)
        for graphs in (found.lagged, found.same_step)
    )
    rankings = [forecast.ranked, error_ratios(found).index.to_numpy()]
    rankings += [each.ranked_nodes() for each in (lagged, same_step) if each]
    shown = _best_of_each(rankings, forecast.room)
    change = with_changes(change_section(lagged), found.changes)
    drawn = change.chart.pop("edges") if change.chart else []
    drivers, linked = drivers_section(
        lagged, same_step, shown, drawn, found.changes
    )
    sections = {
        "skill": skill_section(found),
        "forecast": forecast.build(shown),
        "drivers": drivers,
        "change": change,
        "trust": trust_section(found, shown),
    }
    parts, sources = forecast_parts(found, shown)
    named = np.unique(np.concatenate([shown, linked, sources]))
    data: dict[str, object] = {
        "names": dict(zip(named.tolist(), map(str, nodes[named]), strict=True)),
        "shown": shown.tolist(),
        "picked": int(forecast.ranked[0]),
        "parts": parts,
        "listings": {
            "lately": recent_changes(found.changes),
            "aside": set_aside(found.set_aside),
        },
    }
    text = {"title": title, "extent": _extent(found, len(shown))}
    for key, section in sections.items():
        for part in ("verdict", "answer", "note"):
            text[f"{key}_{part}"] = getattr(section, part)
        text[f"{key}_tone"] = "warns" if section.warns else ""
        data[key] = section.chart
    values = json.dumps(data, allow_nan=False, ensure_ascii=False)
    return Template(_asset("page.html")).substitute(
        {key: html.escape(value) for key, value in text.items()},
        # Without "<", no name can close the script element that holds it.
        data=values.replace("<", "\\u003c"),
        style=_asset("page.css"),
        plotly=get_plotlyjs(),
        script="\n".join(map(_asset, SCRIPTS)),
    )


def _best_of_each(rankings: list[np.ndarray], count: int) -> np.ndarray:
    """Takes `count` nodes from the rankings in turn, and sorts them."""
    places = np.concatenate([np.arange(len(each)) for each in rankings])
    in_turn = np.concatenate(rankings)[np.argsort(places, kind="stable")]
    return np.sort(pd.unique(in_turn)[:count])


def _extent(found: ReportData, shown: int) -> str:
    rows, nodes = found.history.shape
    span = counted(len(found.runs), "run")
    if found.runs == [None]:
        ends = pd.DataFrame({"time": found.history.index[[0, -1]]})
        span = f"{counted(rows, 'row')} · {' to '.join(time_texts(ends))}"
    text = f"{nodes:,} series · {span}"
    if shown < nodes:
        text += (
            f". The answers cover all series. The picker holds {shown:,}: "
            "those with the largest forecast moves, the strongest edges, or "
            "the worst error against naive."
        )
    return text


def _asset(name: str) -> str:
    return (files("keras_gnl.report") / name).read_text("utf-8")
