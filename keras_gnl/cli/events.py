"""The commands `events`, `warn` and `detect`."""

import argparse
import sys
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

import keras_gnl as gnl
from keras_gnl.cli.flags import (
    COVARIATES,
    FORECASTER,
    HINTS,
    READING,
    TRAINING,
    given,
)
from keras_gnl.cli.inputs import as_labels, read_data, read_hints
from keras_gnl.cli.output import print_table, write_csv
from keras_gnl.cli.parser import DETECTOR, GRID, LISTS, TABULATING, WARNER
from keras_gnl.data.grid import Grid
from keras_gnl.data.holdout import Holdout
from keras_gnl.data.tables import as_runs, natural_order
from keras_gnl.files import replacing
from keras_gnl.io.event_lists import read_events, tabulate

FILES = (
    "model.keras",
    "warner.npz",
    "detector.npz",
    "scores.csv",
    "warnings.csv",
    "detections.csv",
    "latent.png",
)
LIST_FILES = ("table.parquet", "adjacency.csv")
FITTING = {"max_minutes": TRAINING["max_minutes"], "static": HINTS["static"]}


def events(flags: argparse.Namespace) -> None:
    """Fits without the test tail, writes the files and prints the scores."""
    place, out = _place(flags), flags.out
    if flags.above is flags.below is flags.quantile is None:
        raise ValueError("Say what is extreme: --above, --below or --quantile.")
    hints = read_hints(flags)
    table, covariates = _read(flags, linked=_linked(hints))
    if place is not None:
        with replacing(out / "table.parquet") as draft:
            table.to_parquet(draft)
        flags.freq = None  # It was the list's; the table shows its step.
    if isinstance(place, Grid) and "adjacency" not in hints:
        hints["adjacency"] = place.adjacency()
        write_csv(hints["adjacency"], out / "adjacency.csv")

    holdout = Holdout(table, flags.test, covariates)
    known = holdout.covariates(slice(holdout.kept))
    forecaster = _forecaster(flags, holdout.training, hints, known)
    forecaster.save(out / "model.keras")
    warner = gnl.events.Warner(forecaster, **given(flags, WARNER))
    warner.fit(holdout.training, hints.get("adjacency"), **known)
    warner.save(out / "warner.npz")
    detector = gnl.events.Detector(forecaster, **given(flags, DETECTOR))
    detector.fit(holdout.training, **known).save(out / "detector.npz")

    test: Any = holdout.test
    origin = holdout.start
    unseen = holdout.covariates(slice(holdout.kept, None))
    first = None if origin is None else test.index[holdout.kept]
    truth = warner.events(test, **unseen)
    jobs = {
        "warn": warner.evaluate(test, origin, **unseen),
        "detect": detector.evaluate(test, truth, first, **unseen),
    }
    scores = _stack("job", jobs)
    write_csv(scores, out / "scores.csv")
    write_csv(_warnings(warner, table, None, covariates), out / "warnings.csv")
    alarms = _detections(detector, test, first, unseen)
    write_csv(alarms, out / "detections.csv")
    with replacing(out / "latent.png") as draft:
        ax = warner.plot_latent(test, origin, **unseen)
        ax.figure.savefig(draft, dpi=130)
    print_table(scores, ".4f")


def warn(flags: argparse.Namespace) -> None:
    warner = gnl.events.Warner.load(flags.saved)
    table, covariates = _read(flags, warner.forecaster.nodes)
    start = as_labels(flags.start, table)
    write_csv(_warnings(warner, table, start, covariates), sys.stdout)


def detect(flags: argparse.Namespace) -> None:
    detector = gnl.events.Detector.load(flags.saved)
    table, covariates = _read(flags, detector.forecaster.nodes)
    start = as_labels(flags.start, table)
    write_csv(_detections(detector, table, start, covariates), sys.stdout)


def _place(flags: argparse.Namespace) -> str | Grid | None:
    """Returns what locates a list's events, or `None` for a table."""
    grid, options = given(flags, GRID), given(flags, LISTS)
    if not (grid or options):
        return None
    if not flags.freq or (not flags.bounds if grid else not flags.place):
        raise ValueError(
            f"--{next(iter(grid | options)).replace('_', '-')} is for a list "
            "of events, which needs --freq, and --place or --bounds."
        )
    if grid and flags.place:
        raise ValueError("Give --place or a grid's --bounds, not both.")
    if flags.header is False:
        raise ValueError("A list of events needs a header.")
    return Grid(**grid) if grid else flags.place


def _linked(hints: dict[str, pd.DataFrame]) -> set[str]:
    """Returns the nodes that an `adjacency` names, as a list or a matrix."""
    links = hints.get("adjacency", pd.DataFrame())
    if {"source", "target"} <= set(links):
        return {*links["source"], *links["target"]}
    return set(links)


def _read(
    flags: argparse.Namespace,
    nodes: list[Hashable] | None = None,
    linked: Iterable[str] = (),
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Returns the table and its covariates.

    A list gets a column for each of `nodes`, or else for each place that it
    names or that is `linked`.
    """
    if (place := _place(flags)) is None:
        return read_data(flags)
    options = given(flags, READING)
    spelling = {k: v for k, v in options.items() if k not in ("header", "axes")}
    listed = read_events(flags.data, place, flags.value, **spelling)
    if nodes is None and isinstance(place, str):
        nodes = sorted({*listed[place], *linked} - {""}, key=natural_order)
    table = tabulate(
        listed,
        flags.freq,
        place,
        flags.value,
        nodes=nodes,
        start=flags.list_start,
        end=flags.list_end,
        **given(flags, TABULATING),
    )
    paths = given(flags, COVARIATES).items()
    return table, {k: gnl.read_table(path, **options) for k, path in paths}


def _forecaster(
    flags: argparse.Namespace,
    table: Any,
    hints: dict[str, pd.DataFrame],
    covariates: dict[str, Any],
) -> "gnl.Forecaster":
    """Reads or fits it, after the checks that need no training."""
    from keras_gnl.events.base import refuse_many_pairs
    from keras_gnl.events.levels import check_levels
    from keras_gnl.models import MODELS

    settings = given(flags, FORECASTER)
    fitting = [*settings, *given(flags, FITTING)]
    if flags.forecaster and fitting:
        raise ValueError(
            f"--{fitting[0].replace('_', '-')} is for a new model, "
            "not for a --forecaster."
        )
    if flags.forecaster:
        return gnl.load(flags.forecaster)
    nodes = list(next(iter(as_runs(table).values())))
    refuse_many_pairs(len(nodes))
    check_levels(nodes, flags.above, flags.below, flags.quantile)
    if "adjacency" not in MODELS[flags.model or "gnl"].hints:
        # The warner uses the graph even if the model has no use for it.
        hints = {**hints, "adjacency": None}
    return gnl.Forecaster(**{"horizon": flags.within or 1, **settings}).fit(
        table,
        max_minutes=flags.max_minutes,
        verbose=flags.verbose != 0,
        **hints,
        **covariates,
    )


def _warnings(
    warner: Any, table: pd.DataFrame, start: Any, covariates: dict[str, Any]
) -> pd.DataFrame:
    nodes, network = warner.warn(table, start, **covariates)
    return _stack("scope", {"node": nodes, "network": network.assign(node="")})


def _detections(
    detector: Any, table: pd.DataFrame, start: Any, covariates: dict[str, Any]
) -> pd.DataFrame:
    """Returns the alarms, those of the network once for each named node."""
    nodes, network = (
        frame[frame.pop("alarm")]
        for frame in detector.detect(table, start, **covariates)
    )
    network = network.explode("nodes").rename(columns={"nodes": "node"})
    return _stack("scope", {"node": nodes, "network": network})


def _stack(key: str, frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=[key]).reset_index(0).reset_index(drop=True)
