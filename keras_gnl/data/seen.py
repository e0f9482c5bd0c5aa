"""Tells the rows that a model has learned from apart from newer ones."""

import dataclasses
import zlib

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel

WHOLE = 0.75
"""A table with this share of all rows can stand in for the whole history."""


@dataclasses.dataclass(frozen=True)
class Seen:
    """What a model remembers of its rows, which is none of their values.

    The defaults stand for a file before format 5, which doesn't say.

    Attributes:
        num_rows: How many its weights rest on.
        last: The latest label that had a value, as a number.
        runs: A checksum of each run.
    """

    num_rows: int = 2000
    last: float | None = None
    runs: list[int] = dataclasses.field(default_factory=list)

    def is_new(self, panel: Panel) -> np.ndarray:
        """Tells for each row of `panel` whether it is yet to be learned from.

        Labels tell, unless there are several runs or the rows are numbered
        afresh. Then a run is new unless it was seen exactly as it is.
        """
        new, places = np.zeros(len(panel.labels), bool), _places(panel)
        for run in panel.runs.values():
            new[run] = _checksum(panel, run) not in self.runs
        if len(panel.runs) > 1 or self.last is None:
            return new
        dated = isinstance(panel.labels, pd.DatetimeIndex)
        afresh = (
            not dated and places[0] in (0, 1) and places[run[-1]] <= self.last
        )
        return new if afresh else new & (places > self.last)

    def share(self, panel: Panel) -> float:
        """Returns the new rows' share of all; 1 for about the whole history."""
        new = self.is_new(panel).sum()
        least = self.num_rows + new * bool(self.runs)
        if len(panel.rows()) >= WHOLE * least:
            return 1.0
        return float(new / (new + self.num_rows))

    def after(self, panel: Panel) -> "Seen":
        """Returns what has been seen once `panel` has been learned from."""
        count = self.num_rows + int(self.is_new(panel).sum())
        places = _places(panel)[np.isfinite(panel.values).any(axis=1)].tolist()
        if self.last is not None:
            places.append(self.last)
        runs = {_checksum(panel, run) for run in panel.runs.values()}
        return Seen(
            len(panel.rows()) if self.share(panel) == 1 else count,
            max(places, default=None),
            sorted(runs.union(self.runs)),
        )


def _places(panel: Panel) -> np.ndarray:
    dated = isinstance(panel.labels, pd.DatetimeIndex)
    return panel.labels.asi8 if dated else panel.labels.to_numpy(float)


def _checksum(panel: Panel, run: range) -> int:
    """Covers the labels too, since a timetable's values repeat."""
    rows = slice(run.start, run.stop)
    labels = zlib.crc32(_places(panel)[rows].tobytes())
    return zlib.crc32(panel.actual(rows).tobytes(), labels)
