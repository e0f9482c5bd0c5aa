"""The flags of `events`, `warn` and `detect`. Nothing heavy is imported."""

import argparse
from pathlib import Path
from typing import Any

from keras_gnl.cli.arguments import add_results, add_table
from keras_gnl.cli.flags import (
    FORECASTER,
    HINTS,
    TRAINING,
    Flags,
    add_flags,
    count,
    share,
    shares,
)


def level(text: str) -> float | dict[str, float]:
    if "=" not in text:
        return float(text)
    pairs = (part.rpartition("=") for part in text.split(","))
    return {node: float(value) for node, _, value in pairs}


WARNER: Flags = {
    "above": (level, "a greater value is extreme: 80, or by node a=80,b=95"),
    "below": (level, "a smaller value is extreme"),
    "quantile": (shares, "each node's own level: 0.99, 0.01, or 0.01,0.99"),
    "within": (count, "steps ahead that a warning covers (default: 1)"),
    "calm": (int, "warn of onsets, after this many rows without an extreme"),
    "min_nodes": (count, "nodes that make an event of the network"),
    "fpr": (share, "false positive rate of warnings (default: the best F1)"),
}
DETECTOR: Flags = {
    "rate": (share, "share of steps that detection flags (default: 0.01)"),
    "side": (["both", "high", "low"], "surprises to detect (default: both)"),
}
TABULATING: Flags = {
    "aggregate": (["count", "sum", "max", "mean"], "default: sum of --value"),
    "zone": (str, "time zone in which days start"),
    "empty": (float, "value of a step without events"),
    "drop_outside": (bool, "leave out events outside the grid or places"),
}
LISTS: Flags = {
    "place": (str, "column that names each event's place"),
    "value": (str, "column to aggregate (default: count the events)"),
    "list_start": (str, "where the first step starts"),
    "list_end": (str, "where the last step ends"),
    **TABULATING,
}
GRID: Flags = {
    "bounds": (float, "a grid's borders"),
    "shape": (int, "its cells (default: 16 16)"),
    "coordinates": (str, "their columns (default: longitude latitude)"),
}
COMMANDS = {
    "events": "Fit and score warnings and detection of extreme events.",
    "warn": "Print the chance of an event after the last row.",
    "detect": "Print the surprising steps, and the nodes to blame.",
}


def add_commands(commands: Any) -> None:
    """Adds the three commands to argparse's subparsers."""
    events, warn, detect = (
        commands.add_parser(name, help=text, description=text)
        for name, text in COMMANDS.items()
    )
    for command, file, start in [
        (warn, "warner.npz", "warn at each origin from this time on"),
        (detect, "detector.npz", "the first time to look at"),
    ]:
        command.add_argument("saved", metavar="FILE", type=Path, help=file)
        command.add_argument("--start", help=start)
        command.add_argument("--freq", help="the step of a list of events")
    add_results(events)
    events.add_argument(
        "--forecaster",
        metavar="MODEL",
        type=Path,
        help="a model.keras that has not seen the test rows (default: fit one)",
    )
    add_flags(events, TRAINING | HINTS)
    add_flags(events.add_argument_group("warnings"), WARNER)
    add_flags(events.add_argument_group("detection"), DETECTOR)
    add_flags(events.add_argument_group("model"), FORECASTER)
    for command in (events, warn, detect):
        command.set_defaults(run=_run)
        group = command.add_argument_group(
            "lists of events", "These need --freq, and --place or --bounds."
        )
        add_flags(group, LISTS)
        for name, (kind, text) in GRID.items():
            parts = ("W", "E", "S", "N") if name == "bounds" else ("X", "Y")
            group.add_argument(
                f"--{name}",
                type=kind,
                nargs=len(parts),
                metavar=parts,
                help=text,
            )
        add_table(command, "a table or list of events")


def _run(flags: argparse.Namespace) -> None:
    from keras_gnl.cli import event_jobs

    getattr(event_jobs, flags.command)(flags)
