"""Calendars: which rows a table should have, and which rows come next."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

DAY = 86_400_000_000
WEEK = 7 * DAY
MONDAY = 4 * DAY
"""Lengths and wall-clock times are in microseconds; 1970-01-05 is a Monday."""

MAX_SLOTS_PER_ROW = 50
OPEN_SHARE = 0.25
"""A closure is over in a table that has rows at this share of its times."""

REMEDY = "Resample the table, or pass freq='rows' to take rows as they come."

Ranges = list[list[int]]


def wall_clock(index: pd.DatetimeIndex) -> np.ndarray:
    """Returns local wall-clock microseconds since 1970."""
    return index.tz_localize(None).as_unit("us").asi8


def refuse_sparse(num_slots: float, index: pd.Index) -> None:
    """Refuses a table that would be nearly all gaps, before filling it."""
    if num_slots > MAX_SLOTS_PER_ROW * len(index) + 10_000:
        longest = int(np.argmax(index[1:] - index[:-1]))
        raise ValueError(
            f"The {len(index)} rows are spread over {num_slots:.0f} steps; "
            f"the longest gap is from {index[longest]} to "
            f"{index[longest + 1]}. Pass separate runs as a list. {REMEDY}"
        )


def _refuse_strays(index: pd.Index, stray: np.ndarray, step: object) -> None:
    if stray.any():
        raise ValueError(
            f"The time {index[stray.argmax()]} is not a whole number of steps "
            f"({step}) after {index[0]}. {REMEDY}"
        )


@dataclasses.dataclass(frozen=True)
class Calendar:
    """Takes rows as consecutive steps. Subclasses know about gaps."""

    def locate(self, index: pd.Index) -> tuple[pd.Index, np.ndarray]:
        """Returns the labels of all steps, and the step of each given row."""
        return index, np.arange(len(index))

    def after(self, index: pd.Index, count: int) -> pd.Index:
        """Returns the next `count` labels: NaT where they can't be known."""
        if isinstance(index, pd.DatetimeIndex):
            return pd.DatetimeIndex([pd.NaT] * count, dtype=index.dtype)
        return pd.Index(index[-1] + np.arange(1, count + 1))

    def clock(self, labels: pd.Index) -> np.ndarray:
        """Returns the numbers that seasons are measured in."""
        return np.arange(len(labels), dtype="float64")

    def reopened(self, indexes: Sequence[pd.Index]) -> "Calendar":
        """Returns the calendar without the closures that these rows refute."""
        return self

    def get_config(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, **dataclasses.asdict(self)}

    @staticmethod
    def from_config(config: dict[str, Any]) -> "Calendar":
        kinds = (Calendar, Numbered, Stepped, Monthly, Offset)
        fields = dict(config)
        name = fields.pop("kind")
        return {kind.__name__: kind for kind in kinds}[name](**fields)


@dataclasses.dataclass(frozen=True)
class Numbered(Calendar):
    """Rows labelled by numbers that rise by `step`."""

    step: float

    def locate(self, index: pd.Index) -> tuple[pd.Index, np.ndarray]:
        exact = np.asarray(index - index[0]) / self.step
        refuse_sparse(exact[-1], index)
        steps = exact.round().astype("int64")
        _refuse_strays(index, np.abs(exact - steps) > 0.01, self.step)
        labels = index[0] + self.step * np.arange(steps[-1] + 1)
        labels = labels.astype(np.result_type(labels, np.asarray(index)))
        labels[steps] = index
        return pd.Index(labels), steps

    def after(self, index: pd.Index, count: int) -> pd.Index:
        return pd.Index(index[-1] + self.step * np.arange(1, count + 1))

    def clock(self, labels: pd.Index) -> np.ndarray:
        return np.asarray(labels, "float64") / self.step


@dataclasses.dataclass(frozen=True)
class Dated(Calendar):
    """A calendar whose clock is local wall-clock seconds since 1970."""

    def clock(self, labels: pd.Index) -> np.ndarray:
        return wall_clock(labels) / 1e6


@dataclasses.dataclass(frozen=True)
class Stepped(Dated):
    """Rows a fixed time apart, except while closed.

    Attributes:
        step: Microseconds between rows.
        by_wall_clock: Whether steps follow the local clock when it changes.
        closed_daily: Closed `[first, last]` times of day.
        closed_weekly: Closed `[first, last]` times since Monday. If there are
            any, days without rows are holidays.
    """

    step: int
    by_wall_clock: bool
    closed_daily: Ranges = dataclasses.field(default_factory=list)
    closed_weekly: Ranges = dataclasses.field(default_factory=list)

    def ticks(self, index: pd.DatetimeIndex) -> np.ndarray:
        """Returns the microseconds in which steps are even."""
        if self.by_wall_clock:
            return wall_clock(index)
        return index.as_unit("us").asi8

    def locate(self, index: pd.Index) -> tuple[pd.Index, np.ndarray]:
        ticks = self.ticks(index)
        steps, rest = np.divmod(ticks - ticks[0], self.step)
        _refuse_strays(index, rest != 0, pd.Timedelta(self.step, "us"))
        refuse_sparse(steps[-1], index)
        slots = self._slots(index[:1], steps[-1] + 1)
        keep = self.is_open(slots)
        if self.closed_weekly:
            keep &= np.isin(wall_clock(slots) // DAY, wall_clock(index) // DAY)
        keep[steps] = True
        return slots[keep], np.cumsum(keep)[steps] - 1

    def after(self, index: pd.Index, count: int) -> pd.Index:
        num_slots = count + 1
        while True:
            slots = self._slots(index[-1:], num_slots)[1:]
            slots = slots[self.is_open(slots)]
            if len(slots) >= count:
                return slots[:count]
            if num_slots > (count + 1) * (WEEK // self.step + 1):
                raise ValueError(
                    f"The table ends at {index[-1]}, and the calendar has no "
                    "open time in step with that."
                )
            num_slots *= 4

    def reopened(self, indexes: Sequence[pd.Index]) -> "Stepped":
        if all(self.is_open(index).all() for index in indexes):
            return self
        clock, present = self.attendance(indexes)

        def holding(ranges: Ranges, places: np.ndarray, rows: Any) -> Ranges:
            seen = (present[rows & _within(places, [each])] for each in ranges)
            return [
                each
                for each, has_row in zip(ranges, seen, strict=True)
                # One row is no habit, however short the table.
                if has_row.sum() < max(2, OPEN_SHARE * len(has_row))
            ]

        in_week = (clock - MONDAY) % WEEK
        on_open_days = np.isin(clock // DAY, clock[present] // DAY)
        daily = holding(self.closed_daily, clock % DAY, on_open_days)
        by_day = ~_within(clock % DAY, daily)
        weekly = holding(self.closed_weekly, in_week, by_day)
        return dataclasses.replace(
            self, closed_daily=daily, closed_weekly=weekly
        )

    def attendance(
        self, indexes: Sequence[pd.Index]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the wall clock of every step, and whether it has a row."""
        clocks, present = [], []
        for index in indexes:
            slots, steps = Stepped(self.step, self.by_wall_clock).locate(index)
            clocks.append(wall_clock(slots))
            present.append(np.isin(np.arange(len(slots)), steps))
        return np.concatenate(clocks), np.concatenate(present)

    def is_open(self, slots: pd.DatetimeIndex) -> np.ndarray:
        clock = wall_clock(slots)
        closed = _within(clock % DAY, self.closed_daily)
        return ~(closed | _within((clock - MONDAY) % WEEK, self.closed_weekly))

    def _slots(self, first: pd.DatetimeIndex, count: int) -> pd.DatetimeIndex:
        ticks = self.ticks(first)[0] + self.step * np.arange(count)
        slots = pd.DatetimeIndex(ticks.astype("datetime64[us]"))
        if not self.by_wall_clock:
            return slots.tz_localize("UTC").tz_convert(first.tz)
        return slots.tz_localize(
            first.tz, np.ones(count, bool), nonexistent="shift_forward"
        )


@dataclasses.dataclass(frozen=True)
class Monthly(Dated):
    """One row every `months` months, on any day of the month.

    Attributes:
        months: Months between rows.
        anchor: The pandas offset that dates new rows, such as `"ME"`; `None`
            keeps the day of the month.
    """

    months: int
    anchor: str | None

    def locate(self, index: pd.Index) -> tuple[pd.Index, np.ndarray]:
        month = np.asarray(index.year * 12 + index.month)
        steps, rest = np.divmod(month - month[0], self.months)
        stray = (rest != 0) | pd.Index(steps).duplicated()
        _refuse_strays(index, stray, f"{self.months} months")
        labels = pd.Series(index[:1].append(self.after(index[:1], steps[-1])))
        labels.iloc[steps] = index
        return pd.DatetimeIndex(labels), steps

    def after(self, index: pd.Index, count: int) -> pd.Index:
        ahead = self.months * np.arange(1, count + 1)
        times = [index[-1] + pd.DateOffset(months=int(n)) for n in ahead]
        if self.anchor:
            anchor = pd.tseries.frequencies.to_offset(self.anchor)
            times = [anchor.rollforward(t.replace(day=1)) for t in times]
        return pd.DatetimeIndex(times, dtype=index.dtype)


@dataclasses.dataclass(frozen=True)
class Offset(Dated):
    """Rows at each step of the pandas offset `freq`; none is closed."""

    freq: str

    def locate(self, index: pd.Index) -> tuple[pd.Index, np.ndarray]:
        sample = self.after(index, 10)
        refuse_sparse(
            (index[-1] - index[0]) / (sample[-1] - sample[0]) * 9, index
        )
        labels = pd.date_range(index[0], index[-1], freq=self.freq)
        steps = labels.get_indexer(index)
        _refuse_strays(index, steps < 0, self.freq)
        return labels, steps

    def after(self, index: pd.Index, count: int) -> pd.Index:
        return pd.date_range(index[-1], periods=count + 1, freq=self.freq)[1:]


def _within(times: np.ndarray, ranges: Ranges) -> np.ndarray:
    bounds = [bound for first, last in ranges for bound in (first, last + 1)]
    return np.searchsorted(bounds, times, side="right") % 2 == 1
