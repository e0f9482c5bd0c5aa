"""What every section of the page holds, and how its values are written."""

import base64
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

MAX_QUOTED = 60
"""Characters of a name in a sentence."""


class Section(NamedTuple):
    """The reply to one of the page's questions, in plain text.

    Attributes:
        verdict: A few words, for the top of the page.
        answer: A sentence or two.
        note: How to read the chart, and what it leaves out.
        chart: JSON values for the script, or `None` with nothing to draw.
        warns: Whether the verdict is bad news.
    """

    verdict: str
    answer: str
    note: str = ""
    chart: dict[str, Any] | None = None
    warns: bool = False


def pack(values: np.ndarray, kind: str = "<f4") -> str:
    """Returns base64 text, which has a fixed size and keeps NaN."""
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def axis_values(times: pd.Index) -> list[Any]:
    """Returns dates as wall-clock text, and numbers as they are."""
    if not isinstance(times, pd.DatetimeIndex):
        return times.tolist()
    times = times.tz_localize(None)
    texts = times.astype(str)
    if (times == times.floor("min")).all():
        texts = texts.str[: len("2024-01-31 23:59")]
    return texts.tolist()


def time_texts(times: pd.DataFrame) -> list[str]:
    """Writes out each row of a table `time[, run]`."""
    index = pd.Index(times["time"])
    unit = "row " if pd.api.types.is_integer_dtype(index) else ""
    texts = [f"{unit}{time}" for time in axis_values(index)]
    if "run" not in times:
        return texts
    runs = zip(texts, times["run"], strict=True)
    return [f"{text} of run {run}" for text, run in runs]


def quoted(name: Hashable) -> str:
    """Writes a name for a sentence; a long one loses its middle."""
    text, half = str(name), MAX_QUOTED // 2
    if len(text) > MAX_QUOTED:
        text = f"{text[:half]}…{text[-half:]}"
    return f"“{text}”"


def counted(count: int, noun: str) -> str:
    """Writes a count with its noun, such as "1,200 edges"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float, digits: int = 4) -> str:
    """Writes `digits` significant digits but never rounds whole units."""
    if np.isnan(value):
        return "–"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def percent(share: float) -> str:
    """Writes a share, such as 0.975, as a percentage."""
    return "–" if np.isnan(share) else f"{round(100 * share, 1):g}%"
