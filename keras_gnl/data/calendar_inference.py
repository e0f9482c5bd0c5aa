"""Works out a table's calendar from its row labels."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from keras_gnl.data.calendar import (
    DAY,
    MONDAY,
    WEEK,
    Calendar,
    Monthly,
    Numbered,
    Offset,
    Ranges,
    Stepped,
    wall_clock,
)


def infer_calendar(indexes: Sequence[pd.Index], freq: str | None) -> Calendar:
    """Returns the calendar of runs with the given sorted labels.

    Args:
        indexes: The row labels of each run: all times or all numbers.
        freq: A pandas offset, `"rows"`, or `None` to infer the step and the
            times at which there are never rows.
    """
    dated = isinstance(indexes[0], pd.DatetimeIndex)
    if freq == "rows" or all(len(index) < 2 for index in indexes):
        return Calendar()
    if freq is not None:
        return _given_calendar(freq, dated)
    if not dated:
        return _numbered(indexes)
    step = int(_usual_step([wall_clock(index) for index in indexes]))
    return _monthly(indexes, step) or _stepped(indexes, step)


def _given_calendar(freq: str, dated: bool) -> Calendar:
    try:
        name = pd.tseries.frequencies.to_offset(freq).freqstr
    except ValueError as error:
        raise ValueError(
            "`freq` must be a pandas offset such as '5min', or 'rows'. "
            f"Received: freq={freq!r}"
        ) from error
    if not dated:
        raise ValueError(
            f"freq={freq!r} needs times, but the index holds numbers."
        )
    return Offset(name)


def _usual_step(clocks: Sequence[np.ndarray]) -> float:
    """Returns the commonest gap, or a smaller common one that divides it."""
    gaps = np.concatenate([np.diff(clock) for clock in clocks])
    sizes, counts = np.unique(gaps[gaps > 0], return_counts=True)
    usual = sizes[counts.argmax()]
    common = counts >= 0.2 * counts.max()
    return sizes[common & (usual % sizes == 0)][0].item()


def _numbered(indexes: Sequence[pd.Index]) -> Calendar:
    clocks = [np.asarray(index) for index in indexes]
    step = _usual_step(clocks)
    if isinstance(step, float):
        # Rounded labels make any one gap inexact; the whole span is better.
        longest = max(clocks, key=len)
        step = float(np.ptp(longest) / (np.diff(longest) / step).round().sum())
    return Numbered(step)


def _monthly(indexes: Sequence[pd.Index], step: int) -> Calendar | None:
    if step < 28 * DAY:
        return None
    if all((np.diff(wall_clock(i)) % step == 0).all() for i in indexes) and (
        step % WEEK == 0 or step == 30 * DAY
    ):
        return None
    months = _usual_step([np.asarray(i.year * 12 + i.month) for i in indexes])
    times = [time for index in indexes for time in index[-100:]]
    for anchor in ("MS", "ME", "BMS", "BME"):
        offset = pd.tseries.frequencies.to_offset(anchor)
        if np.mean([offset.is_on_offset(time) for time in times]) > 0.85:
            return Monthly(int(months), anchor)
    return Monthly(int(months), None)


def _stepped(indexes: Sequence[pd.Index], step: int) -> Calendar:
    choices = [Stepped(step, step >= DAY), Stepped(step, step < DAY)]
    even = [
        choice
        for choice in choices
        if all((np.diff(choice.ticks(i)) % step == 0).all() for i in indexes)
    ]
    calendar = (even or choices)[0]
    if DAY % step:
        return calendar
    clock, present = calendar.attendance(indexes)
    rows = np.isin(clock // DAY, clock[present] // DAY)
    daily = _closed_ranges(clock[rows] % DAY, present[rows], _night)
    calendar = dataclasses.replace(calendar, closed_daily=daily)
    rows = calendar.is_open(pd.DatetimeIndex(clock.astype("datetime64[us]")))
    in_week = (clock[rows] - MONDAY) % WEEK
    # What runs round the clock is no business that weekends are usual for.
    familiar = _weekend if daily or step == DAY else None
    weekly = _closed_ranges(in_week, present[rows], familiar)
    return dataclasses.replace(calendar, closed_weekly=weekly)


def _closed_ranges(
    place: np.ndarray,
    present: np.ndarray,
    familiar: Callable[[np.ndarray, np.ndarray], np.ndarray] | None,
) -> Ranges:
    """Finds the places in a day or week that never have a row.

    A place is closed if it is absent too often for chance, or if it is part
    of a `familiar` closure, for which one absence is enough.
    """
    places, which = np.unique(place, return_inverse=True)
    chances, seen = np.bincount(which), np.bincount(which, present)
    never = seen == 0
    gap_rate = 1 - seen.sum() / chances[~never].sum()
    unlikely = (chances > 1) & (gap_rate**chances * len(places) < 0.05)
    closed = never & (
        unlikely | (familiar(places, seen) if familiar else False)
    )
    edges = np.flatnonzero(np.diff(closed, prepend=False, append=False))
    return [
        [int(places[first]), int(places[stop - 1])]
        for first, stop in edges.reshape(-1, 2)
    ]


def _night(places: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Marks a break of six hours or more over midnight between like days."""
    opening, closing = places[seen > 0][[0, -1]]
    long_break = closing - opening <= 0.75 * DAY and seen.max() > 1
    return long_break & ((places < opening) | (places > closing))


def _weekend(places: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Marks Saturday and Sunday if neither has a row."""
    weekend = places >= 5 * DAY
    return weekend & ~seen[weekend].any()
