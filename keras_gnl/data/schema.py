"""What a model remembers of its table, and how later tables are read."""

import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from keras_gnl.data.alignment import Template
from keras_gnl.data.calendar import REMEDY, Calendar, Dated
from keras_gnl.data.calendar_inference import infer_calendar
from keras_gnl.data.clocks import without_counters
from keras_gnl.data.covariates import CovariateNames, keyed
from keras_gnl.data.limits import refuse_many_values
from keras_gnl.data.offsets import find_offsets
from keras_gnl.data.panel import Features, Panel
from keras_gnl.data.seasons import Season, find_seasons, phases
from keras_gnl.data.tables import (
    Runs,
    Tables,
    as_runs,
    as_time_index,
    list_names,
    match_columns,
    name_text,
)
from keras_gnl.data.zones import common_zone, is_offset

MAX_SOURCES = 23
"""Bound on the given links that a node keeps, lest a dense matrix be saved."""


@dataclasses.dataclass(frozen=True)
class Schema:
    """The nodes, calendar, seasons and covariates of a table.

    Attributes:
        nodes: The names of the series, in the order of a model's node axis.
        dated: Whether rows are labelled by times, not by numbers.
        zone: The time zone of the labels, if they have one.
        missing_value: A value that stands for "not observed", like NaN.
        template: The seasonal shape, if the labels may not tell the season.
        zone_span: If `zone` is a mere UTC offset, the first and the last time
            at which it is known to hold.
        offsets: What is taken off some columns to keep their precision: by
            name, under `values`, `past` or `future`.
        medians: Each series' median in the fitted table, by name.
        naive_errors: The MAE there of the value one season, or row, earlier.
        sources: The names of each node's sources in the given `adjacency`.
    """

    nodes: list[Hashable]
    calendar: Calendar
    dated: bool
    zone: str | None
    missing_value: float | None
    past: CovariateNames
    future: CovariateNames
    seasons: list[Season] = dataclasses.field(default_factory=list)
    template: Template | None = None
    zone_span: list[str] | None = None
    offsets: dict[str, dict] = dataclasses.field(default_factory=dict)
    medians: dict[str, float] = dataclasses.field(default_factory=dict)
    naive_errors: dict[str, float] = dataclasses.field(default_factory=dict)
    sources: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    @classmethod
    def infer(
        cls,
        table: Tables,
        missing_value: float | None = None,
        freq: str | None = None,
        past: Tables | None = None,
        future: Tables | None = None,
    ) -> "Schema":
        """Returns the schema of `table`, as yet without seasons."""
        runs = list(as_runs(table, missing_value).values())
        index = runs[0].index
        zone = _zone_name(
            [run.index for run in runs], getattr(index, "tz", None)
        )
        past_names, future_names = (
            CovariateNames()
            if given is None
            else CovariateNames.of(next(iter(as_runs(given).values())))
            for given in (past, future)
        )
        schema = cls(
            nodes=[_plain(name) for name in without_counters(runs[0])],
            calendar=Calendar(),
            dated=isinstance(index, pd.DatetimeIndex),
            zone=zone,
            missing_value=missing_value,
            past=past_names,
            future=future_names,
        )
        indexes = [schema.localize(run.index) for run in runs]
        calendar = infer_calendar(indexes, freq)
        span = None
        if is_offset(zone):
            ends = sorted(i[end] for i in indexes for end in (0, -1))
            span = [str(ends[0]), str(ends[-1])]
        return dataclasses.replace(schema, calendar=calendar, zone_span=span)

    def with_offsets(self, **tables: Tables | None) -> "Schema":
        """Adds the offsets that the tables `values`, `past`, `future` need."""
        offsets = dict(self.offsets)
        for kind, table in tables.items():
            runs = [] if table is None else as_runs(table).values()
            runs = [run if kind == "values" else keyed(run) for run in runs]
            if runs and (found := find_offsets(pd.concat(runs))):
                offsets[kind] = found | offsets.get(kind, {})
        return dataclasses.replace(self, offsets=offsets)

    def offset(self, kind: str = "values") -> np.ndarray:
        """Returns the offsets: `(nodes,)`, or covariates' `(nodes, width)`."""
        offsets = self.offsets.get(kind, {})
        if kind == "values":
            return self.by_node(offsets, 0)
        return getattr(self, kind).by_node(offsets, self.nodes)

    def by_node(self, numbers: dict[str, float], absent: float) -> np.ndarray:
        """Returns numbers that are kept by name in the order of the nodes."""
        if not numbers:
            return np.full(len(self.nodes), absent, float)
        names = map(name_text, self.nodes)
        return np.array([numbers.get(name, absent) for name in names], float)

    def with_links(self, links: scipy.sparse.sparray | None) -> "Schema":
        """Keeps each target's strongest sources in `links[source, target]`."""
        if links is None:
            return self
        names = list(map(name_text, self.nodes))
        sources: dict[str, list[str]] = {}
        links = scipy.sparse.csc_array(links)
        for name, ends in zip(
            names, itertools.pairwise(links.indptr), strict=True
        ):
            order = np.argsort(-abs(links.data[slice(*ends)]), kind="stable")
            for source in links.indices[slice(*ends)][order[:MAX_SOURCES]]:
                sources.setdefault(name, []).append(names[source])
        return dataclasses.replace(self, sources=sources)

    def links(self) -> np.ndarray:
        """Returns the places `(2, links)` of the kept sources and targets."""
        pairs = [
            (source, target)
            for target, sources in self.sources.items()
            for source in sources
        ]
        names = pd.Index(map(name_text, self.nodes))
        places = names.get_indexer(np.ravel(pairs)).reshape(-1, 2)
        return places[(places >= 0).all(axis=1)].T

    def following(self, indexes: Sequence[Iterable]) -> "Schema":
        """Returns the schema in the zone that later times show it to be in.

        Times with another offset keep their local clock if a zone has both.
        """
        if not self.zone_span:
            return self
        known = pd.date_range(*self.zone_span, periods=50)
        given = [known, *map(as_time_index, indexes)]
        return dataclasses.replace(self, zone=_zone_name(given, known.tz))

    def with_seasons(self, training: Panel) -> "Schema":
        """Returns the schema with the seasons found in the training rows."""
        rows = np.arange(training.rows()[-1] + 1)
        clock = self.calendar.clock(training.labels[rows])
        dated = isinstance(self.calendar, Dated)
        seasons = find_seasons(training.values[: len(rows)], clock, dated)
        template = None
        if seasons and not dated:
            run = max(training.runs.values(), key=len)
            clock = self.calendar.clock(training.labels[run])
            template = Template.fit(training.values[run], clock, seasons)
        return dataclasses.replace(self, seasons=seasons, template=template)

    def with_nodes_of(self, runs: Runs) -> "Schema":
        """Returns the schema for the columns of `runs`, with new ones last."""
        columns = without_counters(next(iter(runs.values())), self.nodes)
        given = {name_text(name): _plain(name) for name in columns}
        kept = [
            n for n in self.nodes if given.pop(name_text(n), None) is not None
        ]
        if not kept:
            raise ValueError(
                f"The table has none of the nodes {list_names(self.nodes)}. "
                f"Received: {list_names(columns)}"
            )
        if kept == self.nodes and not given:
            return self
        places = pd.Index(kept).get_indexer(self.nodes)
        return dataclasses.replace(
            self,
            nodes=[*kept, *given.values()],
            template=self.template and self.template.moved(places),
        )

    def localize(self, labels: Iterable, what: str = "the table") -> pd.Index:
        """Returns labels in this schema's zone, if they are of its kind."""
        index = as_time_index(labels)
        dated = isinstance(index, pd.DatetimeIndex)
        given = _describe(dated, getattr(index, "tz", None))
        if given != (wanted := _describe(self.dated, self.zone)):
            raise ValueError(
                f"Expected {wanted} for the rows of {what}, as in the first "
                f"table that was fitted. Received: {given}"
            )
        if not dated:
            return index
        return (index.tz_convert(self.zone) if self.zone else index).as_unit(
            "us"
        )

    def runs(self, table: Tables) -> Runs:
        """Returns `as_runs` of a table, in which the nodes stay series."""
        form = None if self.dated else "none"
        return as_runs(
            table, self.missing_value, keep=self.nodes, date_format=form
        )

    def encode(
        self,
        table: Tables,
        horizon: int,
        past: Tables | None = None,
        future: Tables | None = None,
        times: Iterable | None = None,
    ) -> Panel:
        """Returns `table` as arrays with one row for each step.

        Args:
            table: A wide or long table, or a list of runs.
            horizon: How many empty rows follow each run.
            past: Covariates known up to each origin, in as many runs.
            future: Covariates known ahead, in as many runs.
            times: The labels of the `horizon` steps after the last row, in
                place of the calendar's.
        """
        runs = self.runs(table)
        times = None if times is None else list(times)
        indexes = [run.index for run in runs.values()]
        schema = self.following(indexes + [times] * bool(times))
        calendar = self.calendar.reopened(list(map(schema.localize, indexes)))
        schema = dataclasses.replace(schema, calendar=calendar)
        blocks, labels, spans, start = [], [], {}, 0
        tables, given_rows, offset = [], [], self.offset()
        for name, run in runs.items():
            run = match_columns(run, self.nodes, "The table")
            steps, rows = schema.locate(run.index)
            refuse_many_values(start + len(steps), len(self.nodes))
            block = np.full(
                (len(steps) + horizon, len(self.nodes)), np.nan, "f4"
            )
            block[rows] = run - offset if offset.any() else run
            tables.append(run.to_numpy())
            given_rows.append(start + rows)
            blocks.append(block)
            labels.append(steps.append(schema._next(steps, horizon, times)))
            spans[name] = range(start, start + len(steps))
            start += len(block)
        values = np.concatenate(blocks) if len(runs) > 1 else blocks[0]
        joined = labels[0].append(labels[1:])
        places = np.full(start, -1)
        places[np.concatenate(given_rows)] = np.arange(sum(map(len, tables)))
        return Panel(
            values,
            joined,
            *self.timing(values, joined, spans),
            past=schema._covariates("past", past, runs, labels),
            future=schema._covariates("future", future, runs, labels),
            runs=spans,
            table=np.concatenate(tables) if len(runs) > 1 else tables[0],
            places=places,
        )

    def timed(self, panel: Panel) -> Panel:
        """Returns `panel` with this schema's clock and phases."""
        clock, phases = self.timing(panel.values, panel.labels, panel.runs)
        return dataclasses.replace(panel, clock=clock, phases=phases)

    def timing(
        self, values: np.ndarray, labels: pd.Index, runs: dict[Hashable, range]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the clock and the phases for these parts of a `Panel`."""
        starts = [*(run.start for run in runs.values()), None]
        clock = np.concatenate(
            [
                self._clock(values[start:stop], labels[start:stop])
                for start, stop in itertools.pairwise(starts)
            ]
        )
        return clock, phases(clock, self.seasons).astype("float32")

    def _clock(self, values: np.ndarray, labels: pd.Index) -> np.ndarray:
        clock = self.calendar.clock(labels)
        if self.template and clock[0] in (0, 1):
            return clock + self.template.shift(values, clock[0], self.seasons)
        return clock

    def locate(self, index: pd.Index) -> tuple[pd.Index, np.ndarray]:
        """Returns the labels of all steps, and the step of each given row."""
        steps, rows = self.calendar.locate(self.localize(index))
        if len(rows) > 2 and np.diff(rows).min() > 1:
            raise ValueError(
                f"No two rows are one step apart: after {steps[0]} the "
                f"calendar has {steps[1]}, but the table has {index[1]}. "
                + REMEDY
            )
        return steps, rows

    def _next(
        self, steps: pd.Index, horizon: int, times: Iterable | None
    ) -> pd.Index:
        if times is None:
            return self.calendar.after(steps, horizon)
        ahead = self.localize(times, "`times`")
        joined = steps[-1:].append(ahead)
        if len(ahead) != horizon or (joined[1:] <= joined[:-1]).any():
            raise ValueError(
                f"`times` must be {horizon} rising times after the last row, "
                f"{steps[-1]}. Received: {list(map(str, ahead))}"
            )
        return ahead

    def _covariates(
        self,
        kind: str,
        given: Tables | None,
        runs: Runs,
        labels: list[pd.Index],
    ) -> Features:
        names: CovariateNames = getattr(self, kind)
        what, offsets = f"`{kind}`", self.offsets.get(kind, {})
        if given is None:
            if names != CovariateNames():
                raise ValueError(
                    f"The model was fitted with the covariates "
                    f"{list_names(names.shared + names.per_node)}. Pass them "
                    f"as {what}."
                )
            rows = sum(map(len, labels))
            none = np.empty((rows, len(self.nodes), 0), "float32")
            return Features(none[:, 0], none, np.ones(rows, bool))
        tables = list(as_runs(given, keep=names.shared).values())
        if len(tables) not in (1, len(runs)):
            raise ValueError(
                f"{what} must be one table, or one for each of the "
                f"{len(runs)} runs. Received: {len(tables)} tables"
            )
        parts = []
        for number, (run, steps) in enumerate(
            zip(runs.values(), labels, strict=True)
        ):
            table = tables[number % len(tables)]
            table = table.set_axis(self.localize(table.index, what))
            if not table.index.isin(self.localize(run.index)).any():
                raise ValueError(
                    f"{what} has no row at any time of the table, which runs "
                    f"from {run.index[0]} to {run.index[-1]}."
                )
            parts.append(names.arrange(table, steps, self.nodes, what, offsets))
        return Features(
            np.concatenate([part.shared for part in parts]),
            np.concatenate([part.per_node for part in parts]),
            np.concatenate([part.given for part in parts]),
        )

    def get_config(self) -> dict[str, Any]:
        calendar = self.calendar.get_config()
        return {**dataclasses.asdict(self), "calendar": calendar}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Schema":
        parts = {
            "calendar": Calendar.from_config(config["calendar"]),
            "past": CovariateNames(**config["past"]),
            "future": CovariateNames(**config["future"]),
            "seasons": [Season(**season) for season in config["seasons"]],
        }
        if config["template"]:
            parts["template"] = Template(**config["template"])
        return cls(**{**config, **parts})


def _plain(name: Hashable) -> Hashable:
    """Returns a node's name as a number or text, which a file can hold."""
    name = name.item() if isinstance(name, np.generic) else name
    return name if isinstance(name, int | float | str) else name_text(name)


def _zone_name(indexes: Sequence[pd.Index], otherwise: Any) -> str | None:
    """Names the zone in which all labels keep their clock, if there is one."""
    has_zones = all(getattr(index, "tz", None) for index in indexes)
    zone = common_zone(indexes) if has_zones else None
    return pa.timestamp("us", zone or otherwise).tz


def _describe(dated: bool, zone: object) -> str:
    if not dated:
        return "numbers"
    return "times with a zone" if zone else "times without a zone"
