"""Finds seasonal periods, and tells where in each of them a row lies."""

import dataclasses

import numpy as np
import pandas as pd
import scipy.ndimage
import scipy.signal

DAY = 86_400.0
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
MAX_HARMONICS = {DAY: 12, WEEK: 3, YEAR: 6}
MAX_SAMPLED_NODES = 256
NEIGHBOURS = np.array([-6, -5, -4, -3, -2, 2, 3, 4, 5, 6])


@dataclasses.dataclass(frozen=True)
class Season:
    """A repeating pattern.

    Attributes:
        period: Its length on the calendar's clock: seconds, or rows.
        rows: Its usual length in rows.
        harmonics: How many sine and cosine pairs describe its shape.
    """

    period: float
    rows: int
    harmonics: int


def phases(clock: np.ndarray, seasons: list[Season]) -> np.ndarray:
    """Returns the share of each season gone by, as `(..., seasons)`.

    An export passes its clock as a float64 tensor.
    """
    periods = np.array([season.period for season in seasons])
    return clock[..., None] % periods / periods


def season_settings(seasons: list[Season]) -> dict:
    """Returns a model's `harmonics` and `weekend` for these seasons."""
    return {
        "harmonics": [season.harmonics for season in seasons],
        "weekend": [season.period for season in seasons[:2]] == [DAY, WEEK],
    }


def find_seasons(
    values: np.ndarray, clock: np.ndarray, dated: bool
) -> list[Season]:
    """Returns the seasons of a table, shortest first.

    A season is a sharp peak in the spectrum of the changes from row to row,
    averaged over nodes. Trends and random walks have none.

    Args:
        values: Array `(time, nodes)`, with NaN for missing values.
        clock: The clock of each row.
        dated: Whether the clock is in seconds. Then day, week and year are
            tried first, and other periods only if none of them is found.
    """
    sample = values[:, :: values.shape[1] // MAX_SAMPLED_NODES + 1]
    used = np.flatnonzero(np.isfinite(np.diff(sample, axis=0)).any(axis=1))
    if len(used) < 12:
        return []
    changes = _standard_changes(sample[used[0] : used[-1] + 2])
    clock = clock[used[0] + 1 : used[-1] + 2]
    step = float(np.median(np.abs(np.diff(clock))))
    found = []
    if dated:
        found = [_test(changes, clock, step, *c) for c in MAX_HARMONICS.items()]
    if not any(found):
        periods = _peak_periods(changes)
        if len(periods) == 1:
            # A week beside a day is often too faint to be found unprompted.
            periods.append(7 * periods[0])
        found = [_test(changes, clock, step, p * step, 12) for p in periods]
    return sorted(filter(None, found), key=lambda season: season.period)


def _standard_changes(values: np.ndarray) -> np.ndarray:
    """Returns the changes from row to row, with a size of about 1.

    The change over a gap is spread over its rows: left out, it would drown the
    slow cycles. It is clipped, since the gap may be that between two runs.
    """
    frame = pd.DataFrame(values, dtype="float64")
    seen = frame.diff()
    size = np.sqrt((seen**2).mean())
    bridged = frame.interpolate(limit_area="inside").diff() / size
    changes = (seen / size).fillna(bridged.clip(-4, 4))[1:]
    return (changes - changes.mean()).fillna(0).to_numpy()


def _test(
    changes: np.ndarray,
    clock: np.ndarray,
    step: float,
    period: float,
    most_harmonics: int,
) -> Season | None:
    """Returns the season if one of its harmonics stands out."""
    span = min(np.ptp(clock), 3 * len(clock) * step) + step
    cycles = span / period
    count = min(most_harmonics, int(period / step / 2 + 0.05))
    if count < 1 or cycles < 1.9:
        return None
    ratios = []
    for harmonic in range(1, count + 1):
        # Neighbouring frequencies must not be harmonics themselves.
        away = np.abs((NEIGHBOURS / cycles + 0.5) % 1 - 0.5) * cycles
        shifts = NEIGHBOURS[away > 0.7] if cycles > 3 else NEIGHBOURS / 2 + 0.25
        turns = (harmonic + np.append(0, shifts) / cycles) / period
        angle = 2 * np.pi * np.outer(turns, clock - clock[0])
        power = (np.cos(angle) @ changes) ** 2 + (np.sin(angle) @ changes) ** 2
        power = power.mean(axis=1) / len(clock)
        floor = np.median(power[1:]) + _least_power(turns[0] * step)
        ratios.append(power[0] / floor)
    if max(ratios[:3]) < _chance_ratio(changes):
        return None
    chance = _chance_ratio(changes)
    gains = np.cumsum(np.minimum(ratios, chance) - 0.35 * chance)
    rows = rows_in(period, clock)
    return Season(float(period), rows, int(gains.argmax()) + 1)


def rows_in(period: float, clock: np.ndarray) -> int:
    """Returns how many rows a span of the clock usually holds."""
    ordered, step = np.unique(clock), np.median(np.abs(np.diff(clock)))
    ends = np.searchsorted(ordered, ordered + period - step / 2)
    counts = ends - np.arange(len(ends))
    # Spans that the table's end cuts short don't count.
    return int(np.median(counts[: max(1, np.sum(ends < len(ends)))]))


def _least_power(frequency: np.ndarray) -> np.ndarray:
    """Returns the floor of a spectrum, at a frequency in cycles a row.

    It is a thousandth of what noise has, whose changes hold few slow cycles.
    """
    return 2e-3 * np.sin(np.pi * frequency) ** 2


def _chance_ratio(changes: np.ndarray) -> float:
    """Returns a peak height that noise rarely reaches.

    Averaging over nodes smooths the spectrum as far as they are independent.
    """
    gram = changes.T @ changes
    independent = np.trace(gram) ** 2 / (np.sum(gram**2) + 1e-12)
    return 2 + 13 / max(independent, 1) ** 0.75


def _peak_periods(changes: np.ndarray) -> list[float]:
    """Returns up to two periods, in rows, at which the spectrum peaks."""
    length, padding = len(changes), 8
    power = sum(
        np.abs(np.fft.rfft(column, padding * length)) ** 2
        for column in changes.T
    ) / (length * changes.shape[1])
    power = np.asarray(power)
    floor = scipy.ndimage.median_filter(power, 24 * padding, mode="mirror")
    # The added zero lets the last frequency, a period of two rows, be a peak.
    peaks, _ = scipy.signal.find_peaks(
        np.append(power, 0), distance=3 * padding
    )
    floor = floor[peaks] + _least_power(peaks / (padding * length))
    tall = power[peaks] > 1.5 * _chance_ratio(changes) * floor
    peaks = peaks[tall & (peaks >= 2.5 * padding)]
    if not len(peaks):
        return []
    # Differencing damped the slow cycles; size them as they are in the data.
    size = power[peaks] / np.sin(np.pi * peaks / (padding * length)) ** 2
    notable = size > size.max() / 15
    cycles, size = peaks[notable] / padding, size[notable]
    order = np.round(cycles / cycles[0])
    harmonic = np.abs(cycles - order * cycles[0]) < 0.3 + order / 8
    # A harmonic that towers over the slowest cycle, as a day does over a week,
    # is a season of its own.
    apart = ~harmonic | (
        (order > 4) & (size > 2 * min(size[0], np.median(size)))
    )
    second = cycles[apart][np.argsort(-size[apart])[:1]]
    # The slowest cycle has the fewest turns; its harmonics time it better.
    close = (order <= 12) & (np.abs(cycles / order - cycles[0]) < 0.25)
    weights = close * order**2 * power[peaks][notable]
    slowest = float(np.average(cycles / order, weights=weights))
    return [_rounded_period(length, count) for count in (slowest, *second)]


def _rounded_period(length: int, cycles: float) -> float:
    """Prefers a whole number of rows where the data can't tell it apart."""
    whole = round(length / cycles)
    return whole if abs(length / whole - cycles) < 0.25 else length / cycles
