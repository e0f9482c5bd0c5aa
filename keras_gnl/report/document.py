"""The report on a fitted forecaster, for a file or a notebook."""

import html
import os
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.data.tables import Tables, list_names
from keras_gnl.files import replacing
from keras_gnl.forecaster import Forecaster
from keras_gnl.graphs.selection import GRAPH_COLUMNS
from keras_gnl.inference.spans import scored_span
from keras_gnl.report.page import render_page
from keras_gnl.report.survey import survey


class Report:
    """One offline page on a forecaster's skill, forecast, graph and limits.

    It is the `report.html` of `keras-gnl fit`. A notebook shows it when it is
    a cell's last value.

    Args:
        forecaster: A fitted forecaster.
        table: The series. The forecast is for the steps after the last row.
        start: The first origin to score, after which training saw no row.
            Without it and `test_runs`, the table's validation rows are
            scored, and the page says that they flatter the model.
        test_runs: The runs to score, which training did not see.
        title: The page's heading.
        times: As for `Forecaster.predict`.
        past: Covariates known up to the origin.
        future: Covariates for the table and the steps ahead.

    Attributes:
        scores: As from `Forecaster.evaluate`.
        forecast: As from `Forecaster.predict`.
        graph: As from `Forecaster.graph`, at up to 200 evenly spaced times.
        html: The page.

    Example:

    >>> import keras_gnl as gnl
    >>> table = gnl.simulate.network(4, 600, "steady").table
    >>> forecaster = gnl.Forecaster(model="linear").fit(table[:500], verbose=0)
    >>> report = gnl.Report(forecaster, table, start=499)
    >>> report.scores["count"].tolist()
    [400, 400, 400]
    """

    def __init__(
        self,
        forecaster: Forecaster,
        table: Tables,
        start: Any = None,
        *,
        test_runs: Sequence[Hashable] | None = None,
        title: str = "Forecast report",
        times: Iterable | None = None,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> None:
        self.forecast = forecaster.predict(
            table, times, past=past, future=future
        )
        predictor = forecaster.predictor
        panel, origins = scored_span(predictor, table, past, future, start)
        if test_runs is not None:
            places = pd.Index(panel.runs).get_indexer(test_runs)
            if (places < 0).any():
                raise ValueError(
                    f"`test_runs` must be among {list_names(panel.runs)}. "
                    f"Received: {list_names(test_runs)}"
                )
            origins = origins[np.isin(panel.run_numbers(origins), places)]
        elif start is None:
            origins = panel.validation_origins(predictor.window)
        if not len(origins):
            raise ValueError(
                f"No window of {predictor.window} rows is followed by a row "
                "to score. Name an earlier `start`, or longer runs."
            )
        unseen = start is not None or test_runs is not None
        found = survey(predictor, panel, origins, self.forecast, unseen)
        self.scores = found.scores
        self.graph = pd.DataFrame(columns=GRAPH_COLUMNS)
        if found.lagged:
            self.graph = found.lagged.edges
        self.html = render_page(found, title)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page; a failure leaves an old file whole."""
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Report" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 800px; border: 0"></iframe>'
        )
