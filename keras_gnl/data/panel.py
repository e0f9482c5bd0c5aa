"""The arrays that windows are cut from."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from keras_gnl.checks import check_count

MIN_WINDOWS = 8
"""A model needs so many to train on."""


@dataclasses.dataclass(frozen=True)
class Features:
    """Columns that all nodes share, beside columns that each node has.

    Attributes:
        shared: Array `(rows, count)`, held once however many nodes there are.
        per_node: Array `(rows, nodes, count)`.
        given: Whether the user's table had each row.
    """

    shared: np.ndarray
    per_node: np.ndarray
    given: np.ndarray

    @property
    def width(self) -> int:
        return self.shared.shape[-1] + self.per_node.shape[-1]

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Returns the array `(*rows.shape, nodes, width)`."""
        per_node = self.per_node[rows]
        shared = np.broadcast_to(
            self.shared[rows][..., None, :],
            (*per_node.shape[:-1], self.shared.shape[-1]),
        )
        return np.concatenate([per_node, shared], axis=-1)

    def of_node(self, rows: np.ndarray | slice, node: int) -> np.ndarray:
        """Returns one node's array `(rows, width)`."""
        return np.hstack([self.per_node[rows, node], self.shared[rows]])


@dataclasses.dataclass(frozen=True)
class Panel:
    """All runs of a table, end to end, with one row for each step.

    Each run is followed by `horizon` rows without values. They carry the
    labels, phases and future covariates of the steps after its last row.

    Attributes:
        values: Float32 array `(rows, nodes)`, with NaN for missing values.
            They are the table's, less the schema's offsets.
        labels: The time or number of each row.
        clock: Its place on the calendar's clock.
        phases: Array `(rows, seasons)` of shares in [0, 1).
        past: Covariates that are known up to the origin.
        future: Covariates that are known ahead.
        runs: The rows of each run, by its name.
        table: The values of the rows that were given, exactly as they were.
        places: The place of each row in `table`, or -1.
    """

    values: np.ndarray
    labels: pd.Index
    clock: np.ndarray
    phases: np.ndarray
    past: Features
    future: Features
    runs: dict[Hashable, range]
    table: np.ndarray
    places: np.ndarray

    def actual(self, rows: np.ndarray | slice) -> np.ndarray:
        """Returns the rows' values in the table's own units and precision."""
        places = self.places[rows]
        return np.where(places[..., None] < 0, np.nan, self.table[places])

    def rows(self) -> np.ndarray:
        """Returns the rows that are in a run."""
        return self.origins(1, 0)

    def origins(self, window: int, ahead: int) -> np.ndarray:
        """Returns the rows that end a window and have `ahead` rows after."""
        return np.concatenate(
            [
                np.arange(run.start + window - 1, run.stop - ahead)
                for run in self.runs.values()
            ]
        )

    def training_origins(self, window: int, horizon: int) -> np.ndarray:
        """Returns those that a whole horizon follows or, if few, any row."""
        whole = self.origins(window, horizon)
        return whole if len(whole) >= MIN_WINDOWS else self.origins(window, 1)

    def run_numbers(self, rows: np.ndarray) -> np.ndarray:
        """Returns the place in `runs` of each row's run."""
        starts = [run.start for run in self.runs.values()]
        return np.searchsorted(starts, rows, side="right") - 1

    def rows_up_to(self, origins: np.ndarray, count: int) -> np.ndarray:
        """Returns the last `count` rows of each origin; -1 before its run."""
        starts = np.array([run.start for run in self.runs.values()])
        rows = origins[:, None] + np.arange(1 - count, 1)
        return np.where(
            rows < starts[self.run_numbers(origins), None], -1, rows
        )

    def values_up_to(self, origins: np.ndarray, count: int) -> np.ndarray:
        """Returns the values of `rows_up_to`. The last row, -1, holds none."""
        return self.values[self.rows_up_to(origins, count)]

    def origins_between(
        self, window: int, start: Any, end: Any, stride: int
    ) -> np.ndarray:
        """Returns every `stride`-th window's end from one label to another."""
        check_count("stride", stride)
        found = []
        for run in self.runs.values():
            labels = self.labels[run.start : run.stop]
            try:
                span = _label_slice(labels, start, end)
            except (KeyError, TypeError, ValueError) as error:
                raise ValueError(
                    f"`start` and `end` must be labels like {labels[0]}. "
                    f"Received: start={start!r}, end={end!r}"
                ) from error
            rows = np.asarray(run, int)[span]
            found.append(rows[rows >= run.start + window - 1][::stride])
        if not sum(map(len, found)):
            raise ValueError(
                f"No window of {window} rows ends between start={start!r} and "
                f"end={end!r}. The table has {len(labels)} rows, from "
                f"{labels[0]} to {labels[-1]}."
            )
        return np.concatenate(found)

    def has_next(
        self, rows: np.ndarray, steps: np.ndarray | int = 1
    ) -> np.ndarray:
        """Tells whether the run of each row goes on for `steps` more."""
        stops = np.array([run.stop for run in self.runs.values()])
        return rows + steps < stops[self.run_numbers(rows)]

    def require_future(self, rows: np.ndarray) -> None:
        """Refuses future covariates that lack one of `rows`.

        A row at which no node was observed needs none.
        """
        rows = rows[~self.future.given[rows]]
        needed = np.isfinite(self.values[rows]).any(axis=1) | ~self.has_next(
            rows, 0
        )
        if needed.any():
            raise ValueError(
                f"`future` has no row for {self.labels[rows[needed][0]]}. It "
                "must cover the rows that are read and the steps ahead."
            )

    def of_nodes(self, places: np.ndarray) -> "Panel":
        """Returns the panel of some of its nodes."""
        past, future = (
            dataclasses.replace(part, per_node=part.per_node[:, places])
            for part in (self.past, self.future)
        )
        values, table = self.values[:, places], self.table[:, places]
        return dataclasses.replace(
            self, values=values, table=table, past=past, future=future
        )

    def of_rows(self, rows: np.ndarray) -> "Panel":
        """Returns some rows as one run. Negative ones have no values."""
        at, absent = rows.clip(0), rows < 0
        past, future = (
            Features(part.shared[at], part.per_node[at], part.given[at])
            for part in (self.past, self.future)
        )
        return Panel(
            np.where(absent[:, None], np.nan, self.values[at]),
            self.labels[at],
            self.clock[at],
            self.phases[at],
            past,
            future,
            {None: range(len(rows))},
            self.table,
            np.where(absent, -1, self.places[at]),
        )

    def for_training(self) -> "Panel":
        """Returns the panel with its validation rows blanked and left out."""
        runs = self.training_runs()
        panel = dataclasses.replace(self, runs=runs)
        values = np.full_like(self.values, np.nan)
        for run in runs.values():
            values[run.start : run.stop] = self.values[run.start : run.stop]
        return dataclasses.replace(panel, values=values)

    def validation_origins(self, window: int) -> np.ndarray:
        """Returns the origins whose targets are all validation rows."""
        origins = self.origins(window, 1)
        training = dataclasses.replace(self, runs=self.training_runs())
        return origins[~np.isin(origins + 1, training.rows())]

    def training_runs(self) -> dict[Hashable, range]:
        """Drops the last eighth of each run or, from eight runs, of the runs.

        Only rows that hold a value count, so an outage can't take all of it.
        """
        if (count := len(self.runs)) >= 8:
            return dict(list(self.runs.items())[: count - count // 8])
        held, runs = np.isfinite(self.values).any(axis=1), {}
        for name, run in self.runs.items():
            rows = np.r_[np.flatnonzero(held[run.start : run.stop]), len(run)]
            runs[name] = run[: rows[-1 - (len(rows) - 1) // 8]]
        return runs


def _label_slice(labels: pd.Index, start: Any, end: Any) -> slice:
    if not isinstance(labels, pd.DatetimeIndex):
        # pandas would compare text with the numbers, and say nothing.
        start, end = (None if at is None else float(at) for at in (start, end))
    return labels.slice_indexer(start, end)
