"""What every section of the page holds, and how its values are written."""

import base64
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Section(NamedTuple):
    """The reply to one of the page's questions.

    Attributes:
        answer: One sentence of plain text.
        note: Plain text on how to read the chart and what it leaves out.
        chart: JSON values for the script, or `None` with nothing to draw.
    """

    answer: str
    note: str
    chart: dict[str, Any] | None


def pack(values: np.ndarray) -> str:
    """Returns base64 float32 text, which has a fixed size and keeps NaN."""
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def axis_values(times: pd.Index) -> list[Any]:
    """Returns dates as wall-clock text, and numbers as they are."""
    if isinstance(times, pd.DatetimeIndex):
        times = times.tz_localize(None).astype(str)
    return times.tolist()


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
