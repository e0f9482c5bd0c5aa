"""Sets each series' forecast beside its recent history."""

import numpy as np
import pandas as pd

from keras_gnl.report.data import ReportData
from keras_gnl.report.section import (
    Section,
    axis_values,
    counted,
    number,
    pack,
    percent,
    quoted,
)

MAX_SERIES = 2000
MAX_VALUES = 400_000
"""Values of history, forecast and bounds in the page: about 2.1 MB."""


class ForecastSection:
    """The last rows and the next ones, of all series.

    Attributes:
        room: How many series the page can hold.
        ranked: The series, from the largest forecast move to the smallest.
    """

    def __init__(self, found: ReportData) -> None:
        self._found, history, forecast = found, found.history, found.forecast
        if "run" in forecast:
            forecast = forecast[forecast["run"] == found.runs[-1]]
        times = forecast.drop_duplicates("step").set_index("step")["time"]
        self._times = times.sort_index()
        horizon, nodes = len(times), history.shape[1]
        self._type = forecast["forecast"].dtype
        most = MAX_VALUES * 4 // self._type.itemsize
        spare = most // min(nodes, MAX_SERIES) - 3 * horizon
        rows = np.clip(min(8 * horizon, spare), max(60, horizon), 1000)
        self._recent = recent = history.iloc[-rows:]
        fitting = most // (len(recent) + 3 * horizon)
        self.room = int(np.clip(fitting, 1, MAX_SERIES))
        self._future = np.full((3, horizon, nodes), np.nan)
        self._future[
            :,
            self._times.index.get_indexer(forecast["step"]),
            history.columns.get_indexer(forecast["node"]),
        ] = forecast[["forecast", "lower", "upper"]].to_numpy(float).T
        # Series have different units, so each one's spread measures its move.
        self._last = recent.ffill().iloc[-1].to_numpy()
        spread = recent.std().where(recent.max() > recent.min()).to_numpy()
        moves = np.abs(self._future[0, -1] - self._last) / spread
        self._moves = np.nan_to_num(moves, nan=-1)
        self.ranked = np.argsort(-self._moves, kind="stable")

    def build(self, shown: np.ndarray) -> Section:
        """Answers what comes next, with the charts of the series `shown`."""
        found, recent, times = self._found, self._recent, self._times
        note = f"Shows the last {len(recent):,} of {len(found.history):,} rows"
        if found.runs != [None]:
            note += f" of the last run, {quoted(found.runs[-1])}"
        if times.notna().all():
            both = axis_values(recent.index.append(pd.Index(times)))
            axis = ""
        else:
            both = list(range(1 - len(recent), len(times) + 1))
            axis = "Steps after the last row"
        ahead = self._ahead()
        parts = [recent.to_numpy(), *self._future]
        values = np.vstack([part[:, shown] for part in parts]).T
        chart = {
            "past": both[: len(recent)],
            "coming": both[len(recent) :],
            "axis": axis,
            "ahead": ahead,
            "interval": f"{percent(found.coverage)} interval",
            "values": pack(values, self._type.str),
            "double": self._type == "float64",
        }
        return Section(*self._words(ahead), f"{note}.", chart)

    def _ahead(self) -> str:
        """Words the horizon, as a length of time if the steps have one."""
        count, noun = len(self._times), "step"
        if isinstance(self._times.iloc[0], pd.Timestamp):
            step, *others = np.diff([*self._recent.index, *self._times])
            is_even = all(other == step for other in others)
            for unit in ("day", "hour", "minute", "second"):
                whole, rest = divmod(step, pd.Timedelta(1, unit))
                if is_even and not rest:
                    count, noun = count * whole, unit
                    break
        return f"the next {noun if count == 1 else counted(count, noun)}"

    def _words(self, ahead: str) -> tuple[str, str]:
        mover = self.ranked[0]
        name, last = quoted(self._recent.columns[mover]), self._last[mover]
        end, lower, upper = map(number, self._future[:, -1, mover])
        bounds = (
            f"({percent(self._found.coverage)} interval {lower} to {upper})"
        )
        if self._moves[mover] <= 0:
            return "No series moves", (
                f"After {ahead}, {name} is forecast at {end} {bounds}."
            )
        way = "rises" if self._future[0, -1, mover] > last else "falls"
        return f"{name} {way} to {end}", (
            f"Over {ahead}, {name} is forecast to move most for its usual "
            f"spread, from {number(last)} to {end} {bounds}."
        )
