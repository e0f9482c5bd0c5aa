"""The parser of all commands. Nothing here imports pandas or TensorFlow."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

import keras_gnl
from keras_gnl.cli.arguments import add_results, add_table
from keras_gnl.cli.flags import (
    FORECASTER,
    HINTS,
    QUESTIONS,
    SPAN,
    TRAINING,
    Flags,
    add_flags,
    count,
    share,
    shares,
    spellings,
)
from keras_gnl.model_names import MODEL_CLASSES
from keras_gnl.training.distributed.cluster import rank

COMMANDS = {
    "demo": "Run fit on a simulated network with a known graph.",
    "fit": "Fit a model; write it with its forecast, graph and report.",
    "changes": "Print how new rows depart from a model; exit with 3 if so.",
    "update": "Let a model learn from new rows, and replace its file.",
    "predict": "Print the forecast for the steps after the last row.",
    "graph": "Print the edges at each time.",
    "explain": "Print the parts that each forecast is made of.",
    "root_causes": "Print the series at which a disturbance began.",
    "what_if": "Print the forecast if some series take given values.",
    "responses": "Print how each series responds to an impulse in another.",
    "spillover": "Print each series' forecast variance by its source.",
    "set_aside": "Print the stuck, wild and shifted cells of a table.",
    "evaluate": "Print the scores beside those of naive forecasts.",
    "cross_validate": "Print forecasts from rolling origins, with the truth.",
    "tune": "Choose beta and other options; write what fit does, and trials.",
    "compare": "Fit several models at an equal time budget, and score them.",
    "events": "Fit and score warnings and detection of extreme events.",
    "warn": "Print the chance of an event after the last row.",
    "detect": "Print the surprising steps, and the nodes to blame.",
    "export": "Write the next version for TF Serving, and print its folder.",
    "serve": "Serve exported versions on 127.0.0.1, for trying them out.",
    "query": "Print a server's forecast or graph for a table.",
}
OF_A_TABLE = (
    *("predict", "graph", "set_aside", "evaluate"),
    *("explain", "root_causes", "what_if", "responses", "spillover"),
)
"""The commands that ask a saved model about a table."""

ONE_MACHINE = ("tune", "compare", "events", "update", "cross_validate")
"""The commands that train, but in which every worker would write results."""


def level(text: str) -> float | dict[str, float]:
    if "=" not in text:
        return float(text)
    pairs = (part.rpartition("=") for part in text.split(","))
    return {node: float(value) for node, _, value in pairs}


SEARCH: Flags = {
    "num_trials": (count, "trials in all (default: 10)"),
    "epochs": (count, "passes over the rows in each trial (default: as fit)"),
    "tuner": (["bayesian", "random"], "the search (default: bayesian)"),
}
EFFORT: Flags = {name: TRAINING[name] for name in ("max_minutes", "verbose")}
FOLDS: Flags = {
    "num_folds": (count, "spans of the later half to forecast (default: 5)"),
    "max_minutes": (float, "time for each fold's fit"),
    "verbose": TRAINING["verbose"],
}
SHARED = ("horizon", "window", "missing_value", "freq", "coverage", "seed")
COMPARISON: Flags = {
    "max_minutes": (float, "time for each model's fit (default: 1)"),
    "stride": (count, "rows from one scored origin to the next (default: 1)"),
    "verbose": TRAINING["verbose"],
    **{name: FORECASTER[name] for name in SHARED},
}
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
MOMENT: Flags = {
    "at": (str, "the time whose graph holds (default: the last row)"),
    "steps": (count, "steps ahead (default: the horizon, or 10 if that is 1)"),
}
INCIDENT: Flags = {
    "end": (str, "the last row to search (default: the table's)"),
    "target": (str, "a series, to trace only what disturbed it"),
}
NAME: Flags = {"name": (str, "the model's name on the server (default: gnl)")}
CLIENT: Flags = {
    "address": (str, "the server's host:port (default: 127.0.0.1:8500)"),
    **NAME,
    "version": (int, "the version to ask (default: the newest)"),
    "timeout": (float, "seconds for one request (default: 30)"),
}
CERTIFICATES: Flags = {
    "root_certificates": (Path, "PEM file of authorities; implies --tls"),
    "private_key": (Path, "PEM file of the client's key; implies --tls"),
    "certificate_chain": (Path, "PEM file of the client's certificate"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")

    def parse_args(self, *args: Any, **kwargs: Any) -> Any:
        flags = super().parse_args(*args, **kwargs)
        try:
            if flags.command in ONE_MACHINE and rank() is not None:
                self.error(
                    f"{flags.command} takes no cluster. Unset TF_CONFIG."
                )
        except ValueError as error:
            self.error(" ".join(str(error).split()))
        return flags


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser of all commands."""
    parser = _Parser(
        prog="keras-gnl",
        description="Forecast connected series and find which drives which.",
    )
    parser.add_argument(
        "--version", action="version", version=keras_gnl.__version__
    )
    commands = parser.add_subparsers(dest="command", required=True)
    named = {}
    for name, text in COMMANDS.items():
        first, *aliases = spellings(name)
        named[name] = commands.add_parser(
            first, aliases=aliases, help=text, description=text
        )
        named[name].set_defaults(command=name)
    for name in ("changes", "update", *OF_A_TABLE, "export"):
        named[name].add_argument(
            "saved", metavar="MODEL", type=Path, help="a model.keras"
        )
    for name in ("fit", *OF_A_TABLE, "tune", "compare"):
        add_table(named[name])
    _add_following(named["changes"], named["update"], named["cross_validate"])
    for name in ("demo", "fit", "tune"):
        add_results(
            named[name],
            "folder for the results; a stopped run resumes in it",
            scoring_is_optional=name != "demo",
        )
    for name in ("demo", "fit", "tune", "events"):
        add_flags(named[name], TRAINING if name == "demo" else TRAINING | HINTS)
        add_flags(named[name].add_argument_group("model"), FORECASTER)
    for name in ("fit", "predict", "what_if", "tune", "query"):
        named[name].add_argument(
            "--times", nargs="+", help="times of the steps ahead"
        )
    add_flags(named["predict"], QUESTIONS)
    add_flags(named["graph"], SPAN)
    named["evaluate"].add_argument(
        "--start", required=True, help="the first origin"
    )
    named["evaluate"].add_argument(
        "--by",
        choices=["step", "node"],
        default="step",
        help="what each row scores (default: step)",
    )
    _add_questions(named)
    _add_search(named["tune"].add_argument_group("search"))
    _add_comparison(named["compare"])
    _add_events(named["events"], named["warn"], named["detect"])
    _add_serving(named["export"], named["serve"], named["query"])
    return parser


def _add_following(changes: Any, update: Any, validation: Any) -> None:
    changes.add_argument(
        "--start", help="the first row to test (default: the first new one)"
    )
    update.add_argument(
        "--out",
        dest="target",
        metavar="FILE",
        type=Path,
        help="where to write the model (default: over MODEL)",
    )
    add_flags(update, EFFORT)
    add_flags(validation, FOLDS | HINTS)
    add_flags(validation.add_argument_group("model"), FORECASTER)
    for command in (changes, update, validation):
        add_table(command)


def _add_questions(named: dict[str, Any]) -> None:
    named["explain"].add_argument(
        "--start", help="the first origin (default: the last row)"
    )
    named["root_causes"].add_argument(
        "--start", required=True, help="the first row to search"
    )
    add_flags(named["root_causes"], INCIDENT)
    named["what_if"].add_argument(
        "--scenario",
        metavar="FILE",
        type=Path,
        required=True,
        help="a table of some series' next values; blanks are left free",
    )
    for name in ("responses", "spillover"):
        add_flags(named[name], MOMENT)


def _add_search(search: Any) -> None:
    add_flags(search, SEARCH)
    search.add_argument(
        "--vary",
        nargs="+",
        choices=["beta", "method", "sizes", "slope", "learning_rate"],
        help="the options to search (default: beta)",
    )
    search.add_argument(
        "--beta-range",
        "--beta_range",
        nargs=2,
        type=float,
        metavar=("LEAST", "MOST"),
        help="limits of beta (default: chosen)",
    )
    search.add_argument(
        "--path",
        action="store_true",
        help="follow a warm-started path of beta, which is faster",
    )


def _add_comparison(command: Any) -> None:
    command.add_argument(
        "--models",
        metavar="NAME",
        nargs="+",
        choices=MODEL_CLASSES,
        required=True,
        help=f"any of {', '.join(MODEL_CLASSES)}",
    )
    add_results(command)
    add_flags(command, COMPARISON | HINTS)
    add_flags(command, {"overwrite": TRAINING["overwrite"]})


def _add_events(events: Any, warn: Any, detect: Any) -> None:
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
    add_flags(events.add_argument_group("warnings"), WARNER)
    add_flags(events.add_argument_group("detection"), DETECTOR)
    for command in (events, warn, detect):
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


def _add_serving(exporter: Any, server: Any, client: Any) -> None:
    for parser in (exporter, server):
        parser.add_argument(
            "base_path", metavar="DIR", help="the folder of numbered versions"
        )
    add_flags(server, NAME)
    server.add_argument(
        "--port", type=int, default=8500, help="0 is any (default: 8500)"
    )
    add_flags(client, CLIENT | QUESTIONS)
    add_flags(
        client.add_argument_group("graph"),
        {"graph": (bool, "print the edges, not the forecast"), **SPAN},
    )
    add_flags(
        client.add_argument_group("TLS"),
        {"tls": (bool, "encrypt the connection"), **CERTIFICATES},
    )
    add_table(client)
