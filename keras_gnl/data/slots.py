"""Cuts time into steps, and finds the step of each event."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

MAX_STEPS = 5_000_000
ENDS = (offsets.MonthEnd, offsets.QuarterEnd, offsets.YearEnd)


def make_slots(
    times: pd.Index, freq: str | float, start: Any, end: Any, zone: str | None
) -> tuple[pd.Index, np.ndarray]:
    """Returns the start of each step, and each time's step; -1 for none.

    See `tabulate` for the arguments.
    """
    if zone is not None:
        times = _convert(times, zone)
    start, end = (_bound(at, times) for at in (start, end))
    first = times.min() if start is None else start
    last = times.max() if end is None else end
    make = _dated if isinstance(times, pd.DatetimeIndex) else _numbered
    edges = make(first, max(first, last), freq, start is None)
    if start is None:
        edges = edges[edges.searchsorted(first, "right") - 1 :]
    count = edges.searchsorted(last, "right") - (end is not None)
    if count < 1:
        raise ValueError(
            f"No whole step of freq={freq!r} lies between {first} and {last}."
        )
    rows = edges.searchsorted(times, "right") - 1
    return edges[:count], np.where(rows < count, rows, -1)


def _convert(times: pd.Index, zone: str) -> pd.Index:
    if getattr(times, "tz", None) is None:
        raise ValueError(
            "`zone` needs times with a zone or a UTC offset. These have none, "
            "so they are taken as they stand."
        )
    try:
        return times.tz_convert(zone)
    except KeyError as error:
        raise ValueError(
            f"`zone` must be a name like 'Europe/Oslo'. Received: zone={zone!r}"
        ) from error


def _bound(at: Any, times: pd.Index) -> Any:
    """Returns `start` or `end` as one of `times`, in their zone."""
    if at is None:
        return None
    try:
        if not isinstance(times, pd.DatetimeIndex):
            return pd.to_numeric(at)
        at = pd.Timestamp(at)
        if at.tz is None:
            return at.tz_localize(times.tz)
        return at.tz_convert(times.tz) if times.tz else at.tz_localize(None)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"`start` and `end` must be times like {times[0]}. Received: {at!r}"
        ) from error


def _numbered(
    first: float, last: float, freq: Any, round_down: bool
) -> pd.Index:
    step = pd.to_numeric(str(freq), errors="coerce")
    if not 0 < step < np.inf:
        raise ValueError(
            f"The times are numbers like {first}, so `freq` must be a positive "
            f"number, or `date_format` must tell dates. Received: freq={freq!r}"
        )
    if round_down:
        first = (int(first // step) - 1) * step  # Early, despite any rounding.
    count = _count((last - first) / step, first, last)
    return pd.Index((first + step * np.arange(count)).round(12))


def _dated(
    first: pd.Timestamp, last: pd.Timestamp, freq: Any, round_down: bool
) -> pd.Index:
    """Steps of hours or less are equally long. Others follow the clock."""
    step, zone = to_offset(str(getattr(freq, "freqstr", freq))), first.tz
    if isinstance(step, ENDS) or step.n < 1:
        raise ValueError(
            "`freq` must lead from the start of a step to the next, as 'h', "
            f"'D', 'W-MON', 'MS', 'QS' and 'YS' do. Received: freq={freq!r}"
        )
    even = isinstance(step, offsets.Tick) and not isinstance(step, offsets.Day)
    clock = first.tz_localize(None)
    if not even:
        first = step.rollback(clock.normalize()) if round_down else clock
        last = last.tz_localize(None)
    elif round_down:
        first -= clock - clock.floor(step)
    length = (first + 10 * step - first) / 10
    count = _count(1.1 * ((last - first) / length), first, last)
    edges = pd.date_range(first, periods=count, freq=step)
    if even:
        return edges
    return edges.tz_localize(zone, np.ones(count, bool), "shift_forward")


def _count(steps: float, first: Any, last: Any) -> int:
    """Returns a number of borders that is sure to reach past `last`."""
    if not steps <= MAX_STEPS:
        raise ValueError(
            f"The events from {first} to {last} span too many steps: the limit "
            f"is about {MAX_STEPS:,}. Take a longer `freq`, or set `start` "
            "and `end`."
        )
    return int(steps) + 3
