"""Tells the rows that a model has learned from apart from newer ones."""

import dataclasses
import zlib

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel


@dataclasses.dataclass(frozen=True)
class Seen:
    """What a model remembers of its rows, which is none of their values.

    Attributes:
        num_rows: How many its weights rest on; 0 for a file that doesn't say.
        last: The latest label that had a value, as a number.
        runs: A checksum of each run.
    """

    num_rows: int = 0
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
        """Returns the new rows' share of all; 1 for the whole history."""
        if len(panel.rows()) >= self.num_rows > 0:
            return 1.0
        count = self.is_new(panel).sum()
        return float(count / (count + (self.num_rows or count)))

    def after(self, panel: Panel) -> "Seen":
        """Returns what has been seen once `panel` has been learned from."""
        rows = panel.rows()
        count = self.num_rows + int(self.is_new(panel).sum())
        places = _places(panel)[np.isfinite(panel.values).any(axis=1)].tolist()
        runs = {_checksum(panel, run) for run in panel.runs.values()}
        return Seen(
            len(rows) if self.share(panel) == 1 else count,
            max(
                places if self.last is None else [self.last, *places],
                default=None,
            ),
            sorted(runs.union(self.runs)),
        )


def _places(panel: Panel) -> np.ndarray:
    dated = isinstance(panel.labels, pd.DatetimeIndex)
    return panel.labels.asi8 if dated else panel.labels.to_numpy(float)


def _checksum(panel: Panel, run: range) -> int:
    """Covers the labels too, since a timetable's values repeat."""
    rows = slice(run.start, run.stop)
    labels = zlib.crc32(_places(panel)[rows].tobytes())
    return zlib.crc32(panel.values[rows].tobytes(), labels)
