"""Finds stuck stretches, additive outliers and level shifts in one series.

A fault stands apart from all else that the series does. What is frequent, or
recurs on a schedule, or is the end of a heavy tail, is data. The functions
take the observed values alone, in order of time.
"""

import itertools

import numpy as np
import scipy.ndimage

MEDIAN_ROWS = 51
"""An outlier leaves the median of so many rows. What lasts half is a level."""

CHANCE = 1e-3
"""How often a tail of any weight may seem to have a gap."""

TAIL_SIZES, MIN_TAIL_SIZES = 30, 5
"""The sizes below a gap that tell the tail's weight."""

MAX_TAIL_INDEX = 8.0
"""About that of normal noise. Ties would give any index."""

ABSURD = 100
"""So many times the 99th percentile is no tail, and no shock."""

FEW_OUTLIERS = 0.01
"""The share of cells that may be outliers. Equal ones count as one."""

FADING = 0.2
"""The least share of a shock that is left a row later, if any is."""

MIN_STUCK_ROWS, STUCK_RATIO, MAX_STRETCHES = 6, 4, 10
"""A few stretches are stuck if so much longer than the series' others."""

MAX_SHIFTS, SHIFT_RATIO = 4, 2.5
"""A shift is so many times the most that the level strays between shifts."""

ABRUPT_ROWS, JUMP_RATIO = 6, 1.2
"""At a jump, the mean of so many rows changes by more than anywhere else."""

NOISE_RATIO = 2
"""A shift that changes the noise so many times over is one of scale too."""

MIN_STEP, MAX_MEMORY = 2.0, 0.45
"""In standard deviations: a plain shift, and long means with a short memory."""

OUTAGE_JUMP = 8
"""An outage begins and ends with a jump of so many usual moves."""


def stuck(values: np.ndarray) -> np.ndarray:
    """Marks constant or straight stretches of a series that otherwise moves.

    That is a dead sensor, the time before a launch, or a gap that someone has
    filled forward or by interpolation.
    """
    marks = np.zeros(len(values), bool)
    bends = np.abs(np.diff(values, 2)) > 4 * np.spacing(np.abs(values[1:-1]))
    corners = np.flatnonzero(np.r_[True, bends, True][: len(values)])
    lengths = np.diff(corners)
    top = np.argsort(-lengths, kind="stable")[: MAX_STRETCHES + 1]
    apart = lengths[top[:-1]] >= np.maximum(
        STUCK_RATIO * lengths[top[1:]], MIN_STUCK_ROWS - 1
    )
    top = np.sort(top[: np.flatnonzero(np.r_[True, apart])[-1]])
    if len(lengths) <= 5 * len(top) or _on_schedule(corners[top], 3):
        return marks
    stretches = [slice(corners[at], corners[at + 1] + 1) for at in top]
    for stretch in stretches:
        marks[stretch] = True
    rest = values[~marks]
    if len(rest) < 3:
        return np.zeros_like(marks)
    # A series that comes near a bound as it moves may well rest there: sales
    # at 0, or a share at the ceiling to which it returns.
    move, ceiling = np.abs(np.diff(rest)).mean(), values.max()
    if 0 <= rest.min() <= move:
        for stretch in stretches:
            marks[stretch] = stretch.start == 0 or values[stretch].any()
    full = [part for part in stretches if (values[part] == ceiling).all()]
    if len(full) > 1 and ceiling - rest.max() <= move:
        marks[np.r_[*full]] = False
    return marks


def outliers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Marks the cells that stand apart from the running median (Hampel, 1974).

    Returns:
        The marks, and each cell's departure from that median, over the 99th
        percentile of the others'. That is about 2.6 normal deviations.
    """
    median = scipy.ndimage.median_filter(values, MEDIAN_ROWS, mode="mirror")
    departures = values.astype("float64") - median
    sizes = np.abs(departures)
    marks = sizes >= _lowest_outlier(values, sizes)
    if not sizes.any():
        return marks, sizes
    sizes /= np.quantile(sizes[~marks & (sizes > 0)], 0.99, method="lower")
    # A shock dies away, where a fault ends at once.
    fades = (departures[1:] * departures[:-1] > 0) & (
        sizes[1:] > np.maximum(1, FADING * sizes[:-1])
    )
    while (faded := fades & marks[:-1] & ~marks[1:]).any():
        marks[:-1] &= ~faded
    starts = np.flatnonzero(marks & ~np.r_[False, marks[:-1]])
    if _on_schedule(starts, 5):
        # Only a code for "no value" is both absurd and always the same.
        code = values[starts[0]]
        marks &= (sizes > ABSURD) & (values[marks] == code).all() & (code != 0)
    return marks, sizes


def _lowest_outlier(values: np.ndarray, sizes: np.ndarray) -> float:
    """Returns the size just above the lowest gap that the tail can't explain.

    In a tail of index a, the k-th largest size passes the next by the ratio r
    with probability r ** -(a * k). Hill's (1975) estimator gives a, from the
    sizes below the gap.
    """
    order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    count = min(len(order) - MIN_TAIL_SIZES, len(values) // 3)
    if count < 1:
        return np.inf
    # Small counts differ by large ratios, but by few steps.
    logs = np.log(sizes[order] + 2 * sizes[order[-1]])
    rank = np.arange(1, count + 1)
    last = np.minimum(rank + TAIL_SIZES, len(logs) - 1)
    sums = np.r_[0, np.cumsum(logs)]
    excess = (sums[last] - sums[rank]) / (last - rank) - logs[last]
    index = 1 / np.maximum(excess, 1 / MAX_TAIL_INDEX)
    gaps = logs[:count] - logs[rank]
    apart = (gaps * index * rank > -np.log(CHANCE)) & (gaps > np.log(2))
    usual = logs[
        np.maximum(len(values) // 100, MIN_TAIL_SIZES).clip(max=len(logs) - 1)
    ]
    apart |= logs[:count] > usual + np.log(ABSURD)
    few = max(3, FEW_OUTLIERS * len(values))
    for at in np.flatnonzero(apart)[::-1]:
        above, below = np.split(values[order], [at + 1])
        # Among a few settings, a frequent one is no code for "no value".
        if at < few or len(set(above)) <= few < len(set(below)):
            return sizes[order[at]]
    return np.inf


def outages(values: np.ndarray) -> int:
    """Counts the zeros if the series leaps to them, and on no schedule.

    A dead sensor looks so, but so does a machine that is switched off.
    """
    zero, moves = values == 0, np.abs(np.diff(values))
    edges, usual = zero[1:] != zero[:-1], moves[~(zero[1:] | zero[:-1])]
    if not (edges.any() and usual.any()):
        return 0
    # Rare counts seldom move, but a step of 1 is no leap.
    move = max(usual.mean(), moves[moves > 0].min())
    leaps = np.median(moves[edges]) > OUTAGE_JUMP * move
    starts = np.flatnonzero(edges & zero[1:])
    return int(zero.sum()) if leaps and not _on_schedule(starts, 3) else 0


def _on_schedule(starts: np.ndarray, least: int) -> bool:
    """Tells whether at least so many events come at mostly equal intervals."""
    if len(starts) < least:
        return False
    intervals = np.diff(starts)
    usual = np.median(intervals)
    return bool(np.mean(np.abs(intervals - usual) <= 0.05 * usual) >= 0.6)


def level_shifts(values: np.ndarray) -> list[int]:
    """Returns the rows at which a level begins that differs from the last.

    Binary segmentation (Scott and Knott, 1974) proposes them, and the weakest
    is dropped until all are plain.
    """
    sums = np.r_[0, np.cumsum(values - values.mean(), dtype="float64")]
    bounds = [0, len(values)]
    for _ in range(MAX_SHIFTS):
        saved, cut = max(
            _best_cut(sums, *ends) for ends in itertools.pairwise(bounds)
        )
        if not saved:
            break
        bounds = sorted([*bounds, cut])
        # One end of a plateau is found exactly only when the other is known.
        for at in range(1, len(bounds) - 1):
            bounds[at] = _best_cut(sums, bounds[at - 1], bounds[at + 1])[1]
    while len(bounds) > 2 and min(margins := _margins(sums, bounds)) <= 1:
        del bounds[1 + np.argmin(margins)]
    return bounds[1:-1]


def _margins(sums: np.ndarray, bounds: list[int]) -> list[float]:
    """Returns for each shift a ratio that is above 1 if the shift is plain.

    The series must be flat between shifts. And lest a staircase pass for a
    trend or a random walk, it must jump there. A single shift in a long series
    may instead be shown by its short memory.
    """
    lengths = np.diff(bounds)
    levels = np.diff(sums[bounds]) / lengths
    left = sums - np.r_[0, np.cumsum(levels.repeat(lengths))]
    spread = np.diff(left).std() + 1e-30
    memory = _means(left, MEDIAN_ROWS).std() / spread + 1e-30
    most = np.abs(_jumps(left)).max() + 1e-30
    jumps = _jumps(sums)[np.array(bounds[1:-1]) - ABRUPT_ROWS]
    is_long = len(lengths) == 2 and lengths.max() > 8 * MEDIAN_ROWS
    margins = []
    for at, step in enumerate(np.diff(levels)):
        rows = min(MEDIAN_ROWS, *lengths[at : at + 2] // 2)
        straying = np.abs(_means(left, rows)).max() + 1e-30
        abrupt = jumps[at] * np.sign(step) / (JUMP_RATIO * most)
        steady = min(abs(step) / (MIN_STEP * spread), MAX_MEMORY / memory)
        flat = abs(step) / (SHIFT_RATIO * straying)
        margins.append(min(flat, max(abrupt, steady * is_long)))
    return margins


def _means(sums: np.ndarray, rows: int) -> np.ndarray:
    return (sums[rows:] - sums[:-rows]) / rows


def _jumps(sums: np.ndarray) -> np.ndarray:
    """Returns the changes between adjacent short means, from running sums."""
    means = _means(sums, ABRUPT_ROWS)
    return means[ABRUPT_ROWS:] - means[:-ABRUPT_ROWS]


def _best_cut(sums: np.ndarray, start: int, stop: int) -> tuple[float, int]:
    """Returns the squares that a segment's best cut saves, and that cut."""
    # The running median, mirrored at the end, follows a shorter level.
    least = MEDIAN_ROWS // (4 if stop == len(sums) - 1 else 2)
    cuts = np.arange(start + MEDIAN_ROWS // 2, stop - least + 1)
    if not len(cuts):
        return 0.0, start
    share = (cuts - start) / (stop - start)
    bridge = sums[cuts] - sums[start] - share * (sums[stop] - sums[start])
    saved = bridge**2 / (share * (stop - cuts))
    return saved.max(), int(cuts[saved.argmax()])


def at_last_level(values: np.ndarray, shifts: list[int]) -> np.ndarray:
    """Returns the series as if it had always had its last level and noise."""
    segments = np.split(values.astype("float64"), shifts)
    moves = [np.abs(np.diff(segment)).mean() for segment in segments]
    if not all(moves):
        return values
    for segment, move in zip(segments[:-1], moves, strict=False):
        ratio = moves[-1] / move
        segment -= segment.mean()
        segment *= 1 if max(ratio, 1 / ratio) < NOISE_RATIO else ratio
        segment += segments[-1].mean()
    moved = np.concatenate(segments)
    moved = moved.clip(0) if values.min() >= 0 else moved
    return moved if (values % 1).any() else moved.round()
