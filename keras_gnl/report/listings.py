"""The page's plain tables: a forecast's parts, changes, and doubtful cells."""

from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.report.data import ReportData
from keras_gnl.report.section import counted, time_texts

MAX_LISTED = 100
NUM_EDGES = 5
"""A forecast's further edges share one row."""

PARTS = {
    "level": "Its level",
    "season": "The season",
    "own": "Its own recent values",
    "covariate": "Covariate",
    "edge": "Further edges",
    "context": "Other series, without an edge",
}


def forecast_parts(
    found: ReportData, shown: np.ndarray
) -> tuple[dict[int, list] | None, np.ndarray]:
    """Returns the rows that explain each series, and the nodes that they name.

    A row has a text or an edge's source, and then a contribution to each of
    the explained steps.
    """
    if found.parts is None:
        return None, shown
    nodes = found.history.columns
    parts = found.parts.assign(node=nodes.get_indexer(found.parts["node"]))
    lost = parts["node"][parts["contribution"].isna()]
    parts = parts[parts["node"].isin(np.setdiff1d(shown, lost))]
    is_edge = parts["part"] == "edge"
    source = np.where(is_edge, nodes.get_indexer(parts["source"]), -1)
    label = parts["part"].map(PARTS)
    label = label.mask(
        parts["part"] == "covariate", label + " " + parts["source"].astype(str)
    )
    size = parts["contribution"].abs()
    size = size.groupby([parts["node"], source]).transform("max").where(is_edge)
    rank = size.groupby(parts["node"]).rank(method="dense", ascending=False)
    named = rank <= NUM_EDGES
    table = parts.assign(
        order=pd.Index(PARTS).get_indexer(parts["part"]),
        rank=rank.where(named, np.inf),
        source=np.where(named, source, -1),
        label=label,
    ).pivot_table(
        "contribution",
        ["node", "order", "rank", "source", "label"],
        "step",
        "sum",
        fill_value=0,
    )
    rows: dict[int, list] = {node: [] for node in shown.tolist()}
    for (node, *_, start, text), *values in table.itertuples():
        short = [float(f"{v:.{6 if abs(v) < 1e5 else 17}g}") for v in values]
        rows[node].append([text if start < 0 else start, *short])
    return rows, source[named]


def recent_changes(changes: pd.DataFrame | None) -> dict[str, Any] | None:
    """Lists how the scored and newer rows depart from the model."""
    if changes is None:
        return None
    listed = changes.sort_values("p_value")[:MAX_LISTED]
    rows = [
        [
            str(row.target)
            if row.source == row.target
            else f"{row.source} → {row.target}",
            row.change,
            time,
        ]
        for row, time in zip(
            listed.itertuples(), time_texts(listed), strict=True
        )
    ]
    count = counted(len(changes), "change")
    summary = f"Lately: {count} that the model has not learned"
    if changes.empty:
        summary = "Lately: no change that the model has not learned"
    return {"summary": summary + _cut(changes, "surest"), "rows": rows}


def set_aside(spans: pd.DataFrame) -> dict[str, Any] | None:
    """Lists the cells that a fit doesn't trust."""
    if spans.empty:
        return None
    listed = spans.nlargest(MAX_LISTED, "cells").sort_index()
    ends = [time_texts(listed.assign(time=listed[e])) for e in ("start", "end")]
    rows = [
        [str(row.node), row.reason, start, end]
        for row, start, end in zip(listed.itertuples(), *ends, strict=True)
    ]
    cells = counted(spans["cells"].sum(), "cell")
    summary = f"Set aside or moved: {cells} in {counted(len(spans), 'span')}"
    return {"summary": summary + _cut(spans, "longest"), "rows": rows}


def _cut(rows: pd.DataFrame, which: str) -> str:
    return f"; the {MAX_LISTED} {which} are listed" * (len(rows) > MAX_LISTED)
