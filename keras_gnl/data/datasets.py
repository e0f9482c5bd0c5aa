"""Public data sets: downloaded once, checked, and ready for `Forecaster`."""

import json
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

__all__ = ["Dataset", "chickenpox", "exchange_rate", "los_loop"]

HOST = "https://raw.githubusercontent.com"
_T_GCN = "lehaifeng/T-GCN/219a2346f5bf68d54d91a948e7a41a08f9edc46b/data"
FILES = {
    "los_speed.csv": (
        _T_GCN,
        "7b732d86ae32b2930595becba28aff39dacbfb2197e250fc0332e1744ce2cbf4",
    ),
    "los_adj.csv": (
        _T_GCN,
        "7a6eb41e10677992b5af50f5ab187c6c05c5c3a92cb973950cfddbf857361e76",
    ),
    "exchange_rate.txt.gz": (
        "laiguokun/multivariate-time-series-data/"
        "7f402f185cc2435b5e66aed13a3b560ed142e023/exchange_rate",
        "6a4fbb561dcdee43f071a83badbeec9223a335552278348656738b556f1c2e9d",
    ),
    "chickenpox.json": (
        "benedekrozemberczki/pytorch_geometric_temporal/"
        "adefe44265ad8faf239fd6cf3b59b95ca3ee60aa/dataset",
        "724b48cfb274b2ecbb855bdb99b970b5ef9dd3671694fa477435dc1e08293735",
    ),
}
"""Each file's folder on the host, at a fixed commit, and its SHA-256."""

CURRENCIES = ["AUD", "GBP", "CAD", "CHF", "CNY", "JPY", "NZD", "SGD"]


class Dataset(NamedTuple):
    """The first two arguments of `Forecaster.fit`.

    Attributes:
        table: A wide table with no missing values.
        adjacency: A matrix `[source, target]` labelled by node, without
            self-links; `None` where the publisher gives no graph.
    """

    table: pd.DataFrame
    adjacency: pd.DataFrame | None


def los_loop() -> Dataset:
    """Returns a week of speeds on Los Angeles highways (Zhao et al. 2019).

    The table has 2,016 five-minute rows, from 1 to 7 March 2012 in local time,
    and 207 sensors, in miles an hour. The publisher has filled the gaps. The
    adjacency is symmetric, and nearer sensors have weights nearer to 1.
    """
    table = pd.read_csv(_fetch("los_speed.csv"))
    table.index = pd.date_range(
        "2012-03-01", periods=len(table), freq="5min", name="time"
    )
    weights = pd.read_csv(_fetch("los_adj.csv"), names=table.columns)
    return Dataset(table, _adjacency(weights.set_axis(table.columns)))


def exchange_rate() -> Dataset:
    """Returns the US dollar prices of eight currencies (Lai et al. 2018).

    The table has 7,588 daily rows from 1990 to 2016. The publisher gives no
    dates, so they are numbered from 0. There is no adjacency.
    """
    table = pd.read_csv(_fetch("exchange_rate.txt.gz"), names=CURRENCIES)
    return Dataset(table, None)


def chickenpox() -> Dataset:
    """Returns chickenpox in Hungary's counties (Rozemberczki et al. 2021).

    The table has 521 weekly rows, numbered from 0, and 20 counties. Its values
    are standardised, and not counts. The adjacency is 1 between neighbours.
    """
    content = json.loads(_fetch("chickenpox.json").read_bytes())
    names = sorted(content["node_ids"], key=content["node_ids"].get)
    links = pd.DataFrame(0.0, index=names, columns=names)
    for source, target in content["edges"]:
        links.iat[source, target] = 1
    table = pd.DataFrame(content["FX"], columns=names)
    return Dataset(table, _adjacency(links))


def _adjacency(weights: pd.DataFrame) -> pd.DataFrame:
    """Returns a square matrix with named axes and a diagonal of zeros."""
    apart = weights.mask(np.eye(len(weights), dtype=bool), 0)
    return apart.rename_axis(index="source", columns="target")


def _fetch(name: str) -> Path:
    """Returns the path of a sound copy in the cache, downloaded if need be."""
    import pooch

    folder, sha256 = FILES[name]
    url = f"{HOST}/{folder}/{name}"
    cache = os.environ.get("KERAS_GNL_DATA") or pooch.os_cache("keras_gnl")
    path = Path(cache, name).expanduser()
    if path.exists() and pooch.file_hash(str(path)) != sha256:
        warnings.warn(
            f"The cached {path} is damaged: its checksum is wrong. "
            "Downloading it again.",
            stacklevel=3,
        )
    try:
        pooch.retrieve(url, sha256, name, path.parent)
    except OSError as error:
        raise OSError(
            f"Could not download {url} to {path}. Check the network and that "
            f"folder, or put the file there yourself. The cause: {error}"
        ) from error
    except ValueError as error:
        raise OSError(
            f"The download of {url} has the wrong checksum, and was not kept. "
            f"A proxy may have changed it. The right SHA-256 is {sha256}."
        ) from error
    return path
