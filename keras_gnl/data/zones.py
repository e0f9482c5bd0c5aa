"""Finds the time zone behind UTC offsets.

An offset such as `-05:00` tells the local clock of one moment. It does not say
when the clocks change, so it can't stand for a zone.
"""

import datetime
import functools
import itertools
import zoneinfo
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

_FAMILIAR = (
    *(f"America/{c}" for c in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    *(f"Europe/{c}" for c in ("London", "Berlin", "Athens")),
    "Australia/Sydney",
)
"""Of the many zones that share their offsets, these lend their name."""

_MISLEADING = ("Antarctica/", "Africa/Casablanca", "Africa/El_Aaiun")
"""These would make UTC and central Europe's offsets look like one clock."""

_NUM_CHECKS = 100


def is_offset(zone: str | None) -> bool:
    """Tells whether a zone's name is a mere offset. `+00:00` reads as UTC."""
    return zone is not None and (zone == "UTC" or zone[0] in "+-")


def find_zone(
    times: pd.DatetimeIndex,
    offsets: pd.TimedeltaIndex,
    preferred: Iterable[datetime.tzinfo] = (),
) -> datetime.tzinfo | None:
    """Returns a zone that has each offset at its time, if there is one."""
    order = times.argsort()
    changes = np.flatnonzero(np.diff(offsets.asi8[order]))[:_NUM_CHECKS]
    spaced = np.linspace(0, len(times) - 1, _NUM_CHECKS, dtype=int)
    rows = order[np.unique(np.r_[spaced, changes, changes + 1])]
    moments = times[rows].floor("s").to_pydatetime()
    checks = list(zip(moments, offsets[rows].to_pytimedelta(), strict=True))
    fixed = datetime.timezone(checks[0][1])
    for zone in itertools.chain(preferred, [fixed], _named_zones()):
        if all(at.astimezone(zone).utcoffset() == by for at, by in checks):
            return zone
    return None


def common_zone(indexes: Sequence[pd.DatetimeIndex]) -> datetime.tzinfo | None:
    """Returns a zone in which all these times keep their local clock."""
    zones = list(dict.fromkeys(index.tz for index in indexes))
    if len(zones) == 1:
        return zones[0]
    local, utc = (
        pd.DatetimeIndex(np.concatenate([naive(i, None) for i in indexes]))
        for naive in (pd.DatetimeIndex.tz_localize, pd.DatetimeIndex.tz_convert)
    )
    return find_zone(utc.tz_localize("UTC"), local - utc, zones)


@functools.cache
def _named_zones() -> list[zoneinfo.ZoneInfo]:
    names = (
        name
        for name in zoneinfo.available_timezones()
        if "/" in name and not name.startswith(_MISLEADING)
    )
    ranked = sorted(names, key=lambda name: (name not in _FAMILIAR, name))
    return list(map(zoneinfo.ZoneInfo, ranked))
