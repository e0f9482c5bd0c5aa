"""The tables of the event benchmark, and what is extreme in each."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import keras_gnl as gnl
from benchmarks import metr_la
from keras_gnl.events import Grid, read_events, tabulate


class Task(NamedTuple):
    """A table, its graph, its rows before the test, and `Warner`'s options."""

    table: pd.DataFrame
    adjacency: pd.DataFrame
    known: pd.DataFrame
    extreme: dict[str, Any]


def earthquakes(data: Path) -> Task:
    """The day's greatest magnitude in each cell; above 3.5 is extreme."""
    grid = Grid((-120, -116, 32, 36), (16, 16))
    events = read_events(
        data / "earthquakes/catalogue.parquet", grid, "magnitude"
    )
    table = tabulate(events, "D", grid, "magnitude", "max", end="2019-10-10")
    return Task(table, grid.adjacency(), _known(table), {"above": 3.5})


def collisions(data: Path) -> Task:
    """Crashes in six hours; above the area's 99th percentile is extreme."""
    adjacency = gnl.read_adjacency(data / "collisions/edges.csv")
    events = read_events(data / "collisions/manhattan.parquet", "zip_code")
    # The lockdown is left out, and two undercounted months are missing.
    table = tabulate(events, "6h", "zip_code", end="2020-03-01")
    table.loc["2016-03":"2016-04"] = np.nan
    return Task(table, adjacency, _known(table), {"quantile": 0.99})


def congestion(data: Path) -> Task:
    """Speeds in METR-LA; under 35 mph after an hour without is extreme."""
    table = gnl.read_table(data / "metr_la/speed.parquet", missing="0")
    roads = gnl.read_adjacency(data / "metr_la/edges.csv")
    known = table.iloc[: metr_la.test_origins(len(table))[0] + 1]
    extreme = {"below": 35, "calm": 12, "min_nodes": 20}
    return Task(table, roads, known, extreme)


def _known(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[: round(0.8 * len(table))]


TASKS = {task.__name__: task for task in (earthquakes, collisions, congestion)}
